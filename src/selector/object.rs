//! `KIND[/NAME][:PATH]`: which objects, and which of their fields, a rule is about.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use super::pattern::{Pattern, Word};

#[derive(Clone, Debug)]
pub struct Selector {
    kind: Word,
    /// One, except that the name of a role may itself hold colons, which gives one reading for each.
    readings: Vec<(Word, Pattern)>,
}

impl Selector {
    pub fn everything() -> Selector {
        Selector { kind: Word::Any, readings: vec![(Word::Any, Pattern::default())] }
    }

    pub fn patterns<'a>(&'a self, kind: &str, name: &'a str) -> impl Iterator<Item = &'a Pattern> + use<'a> {
        let readings = if self.kind.matches(&kind.to_lowercase()) { &self.readings[..] } else { &[] };
        readings.iter().filter(move |(word, _)| word.matches(name)).map(|(_, pattern)| pattern)
    }
}

impl FromStr for Selector {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Selector> {
        let (kind, rest) = text.split_at(text.find(['/', ':']).unwrap_or(text.len()));
        let kind = kind.to_lowercase();
        ensure!(
            !kind.is_empty() && kind.chars().all(|c| c.is_ascii_alphanumeric() || "*?-".contains(c)),
            "a rule is KIND[/NAME][:PATH], as in Deployment/web:spec.replicas or *:metadata.labels"
        );
        let reading = |end: usize| -> Result<(Word, Pattern)> {
            let name = if end == 0 { "*" } else { &rest[1..end] };
            ensure!(!name.is_empty(), "a name is missing after the /");
            let pattern =
                rest.get(end + 1..).map(|path| path.parse().context("the path cannot be read")).transpose()?;
            Ok((Word::new(name)?, pattern.unwrap_or_default()))
        };
        let mut ends = rest.match_indices(':').map(|(at, _)| at).chain([rest.len()]);
        let mut readings = vec![reading(ends.next().unwrap_or_default())?];
        if kind.contains("role") && rest.starts_with('/') {
            readings.extend(ends.take(16).filter_map(|end| reading(end).ok()));
        }
        Ok(Selector { kind: Word::new(&kind)?, readings })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::Path;

    #[test]
    fn a_role_name_may_hold_colons() {
        let covers = |rule: &str, path: &[&str]| {
            let selector: Selector = rule.parse().unwrap();
            selector.patterns("ClusterRole", "system:app").any(|pattern| pattern.covers(&Path::of(path)))
        };
        assert!(covers("clusterrole/system:app", &[]));
        assert!(covers("ClusterRole/system:app:rules", &["rules"]));
        assert!(covers("*:rules", &["rules"]));
        assert!(!covers("ClusterRole/system:app:rules", &["metadata"]));
        assert!(!covers("Role", &["rules"]));
    }
}
