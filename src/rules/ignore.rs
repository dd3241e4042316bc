//! Takes out what ignore rules cover. That an upgrade would fail is never taken out.

use serde_json::Value;

use crate::diff::{FieldSet, Path, Shape, graft};
use crate::findings::{Cause, Change, Drift, Resource, Verdict};
use crate::manifest::Json;
use crate::selector::{Pattern, Rules};

/// Returns how many objects, changes and drifted fields were taken out.
pub fn apply(rules: &Rules, resources: &mut Vec<Resource>) -> usize {
    let mut ignored = 0;
    if !rules.ignore.is_empty() {
        resources.retain_mut(|resource| {
            let (count, stays) = apply_to(rules, resource);
            ignored += count;
            stays
        });
    }
    ignored
}

fn apply_to(rules: &Rules, resource: &mut Resource) -> (usize, bool) {
    let Resource { kind, name, shape, changes, drift, .. } = resource;
    let for_anyone = rules.ignore.iter().filter(|rule| rule.manager.is_none());
    let patterns: Vec<&Pattern> = for_anyone.flat_map(|rule| rule.selector.patterns(kind, name)).collect();
    if patterns.iter().any(|pattern| pattern.is_empty()) && !resource.verdict.is_reject() {
        return (usize::from(resource.verdict != Verdict::Unchanged || !drift.is_empty()), false);
    }
    let is_covered = |path: &Path, a: &Option<Value>, b: &Option<Value>| covered(&patterns, shape, path, [a, b]);

    let ignores_drift = |drift: &mut Drift| {
        is_covered(&drift.field, &drift.stored, &drift.live)
            || rules.ignore.iter().any(|rule| rule.covers(kind, name, &drift.field, drift.manager.as_deref()))
    };
    let ignored_drift: Vec<Drift> = drift.extract_if(.., ignores_drift).collect();
    let drifted: FieldSet = ignored_drift.iter().map(|drift| &drift.field).collect();
    let still_drifted: FieldSet = drift.iter().map(|drift| &drift.field).collect();
    let ignores_change = |change: &mut Change| {
        is_covered(&change.field, &change.live, &change.predicted)
            || change.cause == Cause::Drift && drifted.touches(&change.field) && !still_drifted.touches(&change.field)
    };
    let ignored_changes: Vec<Change> = changes.extract_if(.., ignores_change).collect();
    let changed: FieldSet = ignored_changes.iter().map(|change| &change.field).collect();

    if let (false, Some(before), Some(after)) =
        (ignored_changes.is_empty(), &resource.bodies.before, &mut resource.bodies.after)
    {
        let mut value = after.value();
        graft(&mut value, &before.value(), &changed, shape);
        *after = Json::new(&value);
    }
    if matches!(resource.verdict, Verdict::Change { adopts: false, .. })
        && !ignored_changes.is_empty()
        && changes.is_empty()
    {
        resource.verdict = Verdict::Unchanged;
    }
    (ignored_changes.len() + ignored_drift.iter().filter(|drift| !changed.touches(&drift.field)).count(), true)
}

/// Whether the two values at `path` differ only in what the patterns match.
fn covered(patterns: &[&Pattern], shape: &Shape, path: &Path, sides: [&Option<Value>; 2]) -> bool {
    if patterns.is_empty() || patterns.iter().any(|pattern| pattern.covers(path)) {
        return !patterns.is_empty();
    }
    let mut matched = false;
    let [a, b] = sides.map(|side| {
        let mut value = side.clone().unwrap_or_default();
        for pattern in patterns {
            pattern.visit(path, &mut value, shape, &mut |part| (matched, *part) = (true, Value::Null));
        }
        without_nulls(value)
    });
    matched && a == b
}

fn without_nulls(value: Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::Object(map) if !map.is_empty() => {
            let rest = map.into_iter().filter_map(|(name, value)| Some((name, without_nulls(value)?)));
            Some(rest.collect::<serde_json::Map<_, _>>()).filter(|rest| !rest.is_empty()).map(Value::Object)
        }
        Value::Array(items) if !items.is_empty() => {
            Some(items.into_iter().filter_map(without_nulls).collect::<Vec<_>>())
                .filter(|rest| !rest.is_empty())
                .map(Value::Array)
        }
        value => Some(value),
    }
}
