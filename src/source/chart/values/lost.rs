//! Names what Helm's rules for reusing values (`reuseValues` in `upgrade.go`) leave out: the last release's values, or
//! the new chart's defaults. What would change nothing in the output is not named.

use serde_json::Value;

use super::probe::{Answer, Probe, Prober};
use super::tree::{self, Key};
use crate::diff::Path;
use crate::findings::{Risk, RiskKind};

/// More values than these share one risk.
const MOST_SEPARATE_RISKS: usize = 3;

/// The values of the last release that this upgrade drops, where that looks like an accident.
pub async fn forgotten(prober: &Prober, last_given: &Value, defaults: &Value) -> Vec<Risk> {
    let render = &prober.renderer.render;
    let last = tree::leaves(last_given);
    let is_kept = |key: &Key| is_set(&prober.given, key);
    // A file that still has some of the last values is the same file, and the others were taken out of it.
    let is_edited_file = render.flags.values_of("values").next().is_some() && last.keys().any(is_kept);
    if is_edited_file || render.says_whether_to_reuse() {
        return Vec::new();
    }
    let dropped = last.into_iter().filter(|(key, value)| !is_kept(key) && differs(defaults, key, value));
    let message = |keys: &str| format!("the upgrade forgets {keys}, which the last release set");
    let hint = "--reset-then-reuse-values keeps the last release's values, and --reset-values drops them on purpose";
    risks(prober, dropped, message, hint).await
}

/// The defaults of the new chart that `--reuse-values` replaces with those that are `in_effect`.
pub async fn hidden_defaults(prober: &Prober, defaults: &Value, in_effect: &Value) -> Vec<Risk> {
    let is_hidden = |(key, value): &(Key, &Value)| !is_set(&prober.given, key) && differs(in_effect, key, value);
    let message = |keys: &str| format!("--reuse-values hides the chart's new default for {keys}");
    let hint = "--reset-then-reuse-values keeps your values and takes the new defaults";
    risks(prober, tree::leaves(defaults).into_iter().filter(is_hidden), message, hint).await
}

/// Whether `given` sets the key, or replaces a map that holds it.
fn is_set(given: &Value, key: &[String]) -> bool {
    let is_replaced = |length| tree::get(given, &key[..length]).is_some_and(|value| !value.is_object());
    tree::get(given, key).is_some() || (1..key.len()).any(is_replaced)
}

fn differs(values: &Value, key: &[String], value: &Value) -> bool {
    tree::get(values, key).map_or(!tree::is_empty(value), |other| other != value)
}

async fn risks(
    prober: &Prober,
    lost: impl Iterator<Item = (Key, &Value)>,
    message: impl Fn(&str) -> String,
    hint: &str,
) -> Vec<Risk> {
    let probes = Vec::from_iter(lost.map(|(key, value)| Probe { key, value: value.clone() }));
    let answers = prober.ask(&probes).await;
    let with_answer = |wanted| probes.iter().zip(&answers).filter(move |(_, it)| **it == wanted).map(|(it, _)| &it.key);
    let keys = Vec::from_iter(with_answer(Answer::HasEffect).chain(with_answer(Answer::Undecided)));
    if keys.len() > MOST_SEPARATE_RISKS {
        return vec![Risk::new(RiskKind::Values, message(&super::list(&keys))).hint(hint)];
    }
    let risk = |path: Path| Risk::new(RiskKind::Values, message(&path.to_string())).at(path).hint(hint);
    keys.into_iter().map(|key| risk(tree::path(key))).collect()
}
