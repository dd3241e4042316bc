//! Takes out what ignore rules cover. That an upgrade would fail is never taken out.

use serde_json::Value;

use crate::diff::{FieldSet, Path, Shape, graft};
use crate::findings::{Bodies, Cause, Change, Drift, Release, Resource, Verdict};
use crate::manifest::Json;
use crate::selector::{Pattern, Rule, Rules};

/// Returns how many objects, changes and drifted fields were taken out.
///
/// What is taken out goes to [`Release::unlisted`], since it still happens, and other objects' risks depend on it.
pub fn apply(rules: &Rules, release: &mut Release) -> usize {
    if rules.ignore.is_empty() {
        return 0;
    }
    let mut ignored = 0;
    for resources in [&mut release.objects, &mut release.hooks] {
        for mut resource in std::mem::take(resources) {
            let namespace = resource.namespace.as_ref().unwrap_or(&release.namespace);
            let in_scope =
                rules.ignore.iter().filter(|rule| rule.selector.applies_in(namespace, release.name.as_deref()));
            let (count, stays) = apply_to(&in_scope.collect::<Vec<_>>(), &mut resource, &mut release.unlisted);
            ignored += count;
            if stays { &mut *resources } else { &mut release.unlisted }.push(resource);
        }
    }
    ignored
}

impl Rules {
    /// Whether a rule leaves out a whole object, whoever edits it.
    pub fn ignores_whole(&self, namespace: &str, release: &str, kind: &str, name: &str) -> bool {
        let for_anyone = self.ignore.iter().filter(|rule| rule.manager.is_none());
        let in_scope = for_anyone.filter(|rule| rule.selector.applies_in(namespace, Some(release)));
        in_scope.flat_map(|rule| rule.selector.patterns(kind, name)).any(|pattern| pattern.is_empty())
    }
}

fn apply_to(rules: &[&Rule], resource: &mut Resource, unlisted: &mut Vec<Resource>) -> (usize, bool) {
    let Resource { kind, name, shape, changes, drift, .. } = resource;
    let for_anyone = rules.iter().filter(|rule| rule.manager.is_none());
    let patterns: Vec<&Pattern> = for_anyone.flat_map(|rule| rule.selector.patterns(kind, name)).collect();
    if patterns.iter().any(|pattern| pattern.is_empty()) && !resource.verdict.is_reject() {
        return (usize::from(resource.verdict != Verdict::Unchanged || !drift.is_empty()), false);
    }
    let is_covered = |path: &Path, a: &Option<Value>, b: &Option<Value>| covered(&patterns, shape, path, [a, b]);

    let ignores_drift = |drift: &mut Drift| {
        is_covered(&drift.field, &drift.stored, &drift.live)
            || rules.iter().any(|rule| rule.covers(kind, name, &drift.field, drift.manager.as_deref()))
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

    let count = ignored_changes.len() + ignored_drift.iter().filter(|drift| !changed.touches(&drift.field)).count();
    if !ignored_changes.is_empty() {
        unlisted.push(with_changes(resource, ignored_changes));
        undo(resource, &changed);
    }
    (count, true)
}

fn with_changes(resource: &Resource, changes: Vec<Change>) -> Resource {
    Resource {
        api_version: resource.api_version.clone(),
        kind: resource.kind.clone(),
        namespace: resource.namespace.clone(),
        name: resource.name.clone(),
        events: resource.events.clone(),
        verdict: resource.verdict.clone(),
        bodies: Bodies { before: resource.bodies.before.clone(), after: resource.bodies.after.clone() },
        changes,
        ..Resource::default()
    }
}

/// Makes the object look as if these fields stayed as they are.
pub(super) fn undo(resource: &mut Resource, fields: &FieldSet) {
    let Bodies { before, after } = &mut resource.bodies;
    if matches!(resource.verdict, Verdict::Change { adopts: false, .. }) && resource.changes.is_empty() {
        resource.verdict = Verdict::Unchanged;
        after.clone_from(before);
    } else if let (Some(before), Some(after)) = (before, after) {
        let mut value = after.value();
        graft(&mut value, &before.value(), fields, &resource.shape);
        *after = Json::new(&value);
    }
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
