//! Checks the user's values against the chart and the last release. `docs/values.md` has the rules.

pub(super) mod adopt;
mod effects;
mod known;
mod lost;
mod mentions;
mod nearest;
mod probe;
pub(super) mod tree;
mod unread;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::findings::{Cause, Change};
use crate::helm::Record;
use crate::plan::ValueFindings;
use crate::task::compute;
use crate::words::listed;
use known::Known;
pub(super) use probe::Prober;
use tree::Key;

/// How the user's values differ from those of the last release.
pub(super) fn changes(last: &Record, given: &Value) -> Vec<Change> {
    let last = tree::parse(last.values.as_deref());
    let [old, new] = [&last, given].map(tree::leaves);
    let differing: BTreeSet<_> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
    let change = |key: &Key| Change {
        field: tree::path(key),
        live: old.get(key).copied().cloned(),
        predicted: new.get(key).copied().cloned(),
        cause: Cause::Chart,
        reordered: false,
        volatile: false,
    };
    differing.into_iter().map(change).collect()
}

pub(super) async fn check(prober: &Prober, last: Option<&Record>) -> ValueFindings {
    let (render, record) = (&prober.renderer.render, &prober.first.record);
    // Helm has merged in the defaults of the enabled subcharts, and what `import-values` takes from them.
    let in_effect = tree::parse(record.defaults.as_deref());
    let last_given = tree::parse(last.and_then(|last| last.values.as_deref()));
    let forgotten = lost::forgotten(prober, &last_given, &in_effect).await;

    // With `--reuse-values`, Helm prints the last release's defaults in place of the chart's.
    let has_old_defaults = render.flags.is_on("reuse-values")
        && !render.flags.is_on("reset-values")
        && last.is_some_and(|last| last.chart.version != record.chart.version || Path::new(&render.chart).exists());
    if !has_old_defaults && !has_unknown_keys(prober, &in_effect) {
        return ValueFindings { risks: forgotten, warnings: Vec::new() };
    }
    let Some(files) = render.chart_files(may_use_values).await else {
        let warning = "could not download the chart again, so its values were not checked";
        return ValueFindings { risks: forgotten, warnings: vec![warning.into()] };
    };
    let mut known = compute(move || Known::of_files(files)).await;
    let mut hidden = Vec::new();
    if has_old_defaults {
        hidden = lost::hidden_defaults(prober, &known.defaults, &in_effect).await;
    } else {
        tree::merge(&mut known.defaults, &in_effect);
    }
    known.add_templates_in(&prober.given);
    let last_defaults = tree::parse(last.and_then(|last| last.defaults.as_deref()));
    let mut findings = unread::find(prober, &known, &last_defaults).await;
    findings.risks.extend(forgotten.into_iter().chain(hidden));
    findings
}

/// Judges by what Helm has printed, which needs no download.
fn has_unknown_keys(prober: &Prober, defaults: &Value) -> bool {
    let mut known = Known::of_defaults(defaults.clone());
    if known.unknown_keys(&prober.given).is_empty() {
        return false;
    }
    prober.first.templates().iter().for_each(|template| known.mentions.add(&[], template));
    !known.unknown_keys(&prober.given).is_empty()
}

/// Any file may be given to `tpl`, but not these.
fn may_use_values(path: &Path) -> bool {
    let is_in = |folder: &str| path.iter().any(|part| part == folder);
    let is_text_for_people = path.extension().is_some_and(|ending| ending == "md" || ending == "gotmpl");
    is_in("templates") || !(is_text_for_people || ["crds", "ci", "tests", ".git"].into_iter().any(is_in))
}

/// Such as `a, b.c and 7 more`.
fn list(keys: &[&Key]) -> String {
    const MOST_NAMED: usize = 8;
    listed(keys.iter().map(|key| tree::path(key)), MOST_NAMED)
}
