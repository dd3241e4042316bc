//! A rule that accepts a risk: `RISK[=RULE]`.

use anyhow::{Context, Result};

use super::{Pattern, Selector};
use crate::diff::Path;

#[derive(Clone, Debug)]
pub struct Acceptance {
    /// The kind of risk.
    pub risk: String,
    pub selector: Selector,
    /// For the kind `values`, the rule names a Helm value and no object.
    value: Option<Pattern>,
}

impl Acceptance {
    pub fn parse(text: &str) -> Result<Acceptance> {
        let (risk, rule) = text.split_once('=').map_or((text, None), |(risk, rule)| (risk, Some(rule)));
        Acceptance::new(risk, rule)
    }

    pub fn new(risk: &str, rule: Option<&str>) -> Result<Acceptance> {
        let mut acceptance = Acceptance { risk: risk.into(), selector: Selector::everything(), value: None };
        match rule {
            Some(rule) if risk == "values" => {
                acceptance.value = Some(rule.parse().with_context(|| format!("bad value {rule:?}"))?)
            }
            Some(rule) => acceptance.selector = rule.parse().with_context(|| format!("bad rule {rule:?}"))?,
            None => {}
        }
        Ok(acceptance)
    }

    /// `object` is a kind and a name, and `None` for a risk of the release as a whole.
    pub fn covers(&self, risk: &str, object: Option<(&str, &str)>, field: &Path) -> bool {
        let (kind, name) = object.unwrap_or_default();
        self.risk == risk
            && self.value.as_ref().is_none_or(|value| value.covers(field))
            && self.selector.patterns(kind, name).any(|pattern| pattern.covers(field))
    }
}
