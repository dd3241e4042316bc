//! Names the values that the chart does not read: typos, and keys that were renamed or removed.
//!
//! A key is named only if the chart does not know it, a render with another value comes out the same, and nothing
//! suggests that the chart would read it with other settings.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::known::Known;
use super::nearest;
use super::probe::{Answer, Probe, Prober};
use super::tree::{self, Key};
use crate::findings::{Risk, RiskKind};
use crate::helm::Content;
use crate::plan::ValueFindings;

static ANCHORED_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([\w.-]+)["']?:\s+(?:-\s+)?&[\w-]"#).expect("the pattern is fixed"));

/// What it would mean if a change of an unknown key had no effect.
#[derive(PartialEq)]
enum Suspicion {
    /// Nothing: the chart may read it with other settings.
    None,
    /// It is unread, if the map that holds it is in use.
    IfMapIsUsed,
    Unread,
}

struct Evidence<'a> {
    known: &'a Known,
    keys: BTreeSet<Key>,
    given: &'a Value,
    /// The given values over the defaults.
    merged: Value,
    last_defaults: &'a Value,
    /// The names that have a YAML anchor in a values file.
    anchored: HashSet<String>,
}

/// `last_defaults` are those of the last release's chart.
pub async fn find(prober: &Prober, known: &Known, last_defaults: &Value) -> ValueFindings {
    let mut merged = known.defaults.clone();
    tree::merge(&mut merged, &prober.given);
    let (given, anchored) = (&prober.given, anchored_names(prober));
    let evidence = Evidence { known, keys: known.keys(), given, merged, last_defaults, anchored };
    let mut suspects = known.unknown_keys(given);
    suspects.retain(|key| evidence.suspicion(key) != Suspicion::None);

    let change = |key: &Key| {
        let value = tree::get(given, key).filter(|value| !tree::is_empty(value)).unwrap_or(&Value::Null);
        Probe { key: key.clone(), value: prober.marked(value, true) }
    };
    let answers = prober.ask(&Vec::from_iter(suspects.iter().map(change))).await;
    let with_answer = |wanted| suspects.iter().zip(&answers).filter(move |(_, it)| **it == wanted).map(|(key, _)| key);
    let (mut unread, doubtful): (Vec<_>, Vec<_>) =
        with_answer(Answer::NoEffect).partition(|key| evidence.suspicion(key) == Suspicion::Unread);
    let used = used_maps(prober, &evidence.merged, doubtful.iter().map(|key| parent(key)).collect()).await;
    unread.extend(doubtful.into_iter().filter(|key| used.contains(parent(key))));
    unread.sort();

    let mut findings = ValueFindings::default();
    findings.risks.extend(unread.into_iter().map(|key| evidence.risk(key)));
    let undecided = Vec::from_iter(with_answer(Answer::Undecided));
    if !undecided.is_empty() {
        findings.warnings.push(format!("could not check whether the chart reads {}", super::list(&undecided)));
    }
    findings
}

/// The maps whose settings reach the output. Booleans stay as they are, since one of them may be the feature's switch.
async fn used_maps(prober: &Prober, merged: &Value, maps: BTreeSet<&[String]>) -> HashSet<Key> {
    let change =
        |key: &[String]| Some(Probe { key: key.to_vec(), value: prober.marked(tree::get(merged, key)?, false) });
    let probes = Vec::from_iter(maps.into_iter().filter_map(change));
    let answers = prober.ask(&probes).await;
    probes.into_iter().zip(answers).filter(|(_, answer)| *answer == Answer::HasEffect).map(|(it, _)| it.key).collect()
}

impl Evidence<'_> {
    fn suspicion(&self, key: &[String]) -> Suspicion {
        let value = tree::get(self.given, key).unwrap_or(&Value::Null);
        let is_passed_on = self.known.mentions.pass_on(key);
        let may_be_looked_up = is_passed_on && self.is_looked_up(key);
        let is_typo = !may_be_looked_up && nearest::misspelled(key, &self.keys).is_some();
        // An empty value asks for nothing, unless it is there to delete a default.
        let was_declared = tree::get(self.last_defaults, key).is_some_and(|it| !tree::is_empty(it) || it != value);
        if self.holds_anchors(key, value) || tree::is_empty(value) && !is_typo && !was_declared {
            Suspicion::None
        } else if !is_passed_on || is_typo {
            Suspicion::Unread
        } else if self.is_switched_off(key) || may_be_looked_up && !was_declared {
            Suspicion::None
        } else {
            Suspicion::IfMapIsUsed
        }
    }

    /// Whether a template looks the key's name up in a map that could be the key's.
    fn is_looked_up(&self, key: &[String]) -> bool {
        let Some(name) = key.last() else { return false };
        let is_about_another_key = |map: &str| {
            let ending = [map.to_owned(), name.clone()];
            !key.ends_with(&ending) && self.keys.iter().any(|other| other.ends_with(&ending))
        };
        // A common name is looked up somewhere in any large chart. That weighs less than a key that is much like it.
        let has_likelier_key =
            nearest::close_to(key, key, &self.keys).is_some_and(|other| other[0] == key[0] || key.len() == 1);
        let mut look_ups = self.known.mentions.look_ups(key);
        look_ups.any(|it| (it.is_near || !has_likelier_key) && !it.map.is_some_and(is_about_another_key))
    }

    fn is_switched_off(&self, key: &[String]) -> bool {
        let mut sections = (1..key.len()).filter_map(|length| tree::get(&self.merged, &key[..length]));
        sections.any(|section| section["enabled"] == false)
    }

    /// A top-level key may be there only so that the rest of the file can refer to it.
    fn holds_anchors(&self, key: &[String], value: &Value) -> bool {
        let below = tree::nodes(value);
        key.len() == 1 && key.iter().chain(below.keys().flatten()).any(|name| self.anchored.contains(name))
    }

    fn risk(&self, unknown: &[String]) -> Risk {
        // As the user wrote it: `servcie.type`, and not only `servcie`.
        let below = tree::get(self.given, unknown).map(tree::leaves).unwrap_or_default();
        let only_leaf = below.keys().next().filter(|_| below.len() == 1);
        let key = [unknown, only_leaf.map_or(&[], Vec::as_slice)].concat();
        let reads = if tree::get(self.last_defaults, unknown).is_some() { "no longer reads" } else { "does not read" };
        let mut message = format!("{} is set, but the chart {reads} it", tree::path(&key));
        if let Some(nearest) = nearest::to(&key, unknown, &self.keys) {
            message += &format!("; it has {}", tree::path(nearest));
        }
        Risk::new(RiskKind::Values, message).at(tree::path(&key))
    }
}

fn parent(key: &[String]) -> &[String] {
    &key[..key.len().saturating_sub(1)]
}

fn anchored_names(prober: &Prober) -> HashSet<String> {
    let mut names = HashSet::new();
    for (_, file) in prober.renderer.render.inputs.contents().filter(|(content, _)| *content == Content::Values) {
        names.extend(ANCHORED_KEY.captures_iter(&String::from_utf8_lossy(&file)).map(|found| found[1].to_owned()));
    }
    names
}
