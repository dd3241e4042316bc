//! Compares manifests with each other, without a cluster: hooks, revisions, and two charts.

use serde_json::Value;

use crate::diff::{Depth, Difference, Path, Shape, bookkeeping, differences};
use crate::findings::{Bodies, Cause, Change, Release, Resource, Verdict};
use crate::helm::marks::ReleaseId;
use crate::manifest::{Document, Json, pair_by};
use crate::plan::Settings;
use crate::selector::Rules;

#[derive(Clone, Copy, PartialEq)]
pub enum Pairing {
    ByName,
    /// For two releases of one chart, whose objects have different names.
    ByTemplate,
}

pub fn compare(old: &[Document], new: &[Document], id: ReleaseId, pairing: Pairing, settings: &Settings) -> Release {
    let key = |document: &Document| {
        let mut key = document.id_in(Some(document.namespace.as_deref().unwrap_or(&id.namespace)));
        if pairing == Pairing::ByTemplate {
            (key.namespace, key.name) = (None, document.template.as_deref().unwrap_or(&document.name).to_owned());
        }
        (key, document.events().to_vec())
    };
    let mut release = Release { is_helm: true, ..Release::default() };
    for [old, new] in pair_by([old, new], key).into_values() {
        for index in 0..old.len().max(new.len()) {
            let mut resource = difference(old.get(index).copied(), new.get(index).copied(), settings);
            resource.namespace.get_or_insert_with(|| id.namespace.clone());
            release.add(resource);
        }
    }
    Release { name: Some(id.name), namespace: id.namespace, ..release }
}

/// The finding for an object with at least one of these two versions, so far without changes.
pub fn resource(old: Option<&Document>, new: Option<&Document>, rules: &Rules, verdict: Verdict) -> Resource {
    let document = new.or(old).expect("one version exists");
    let holds_secrets = rules.holds_secrets(&document.kind, &document.name);
    Resource {
        api_version: document.api_version.clone(),
        kind: document.kind.clone(),
        namespace: document.namespace.clone(),
        name: document.name.clone(),
        events: document.events().to_vec(),
        template: document.template.as_deref().map(str::to_owned),
        shape: Shape::of_kind(&document.api_version, &document.kind),
        verdict,
        confidential: old.into_iter().chain(new).filter(|_| holds_secrets).map(|it| it.json.clone()).collect(),
        ..Resource::default()
    }
}

/// How an object differs between two manifests.
pub(super) fn difference(old: Option<&Document>, new: Option<&Document>, settings: &Settings) -> Resource {
    let unchanged = resource(old, new, &settings.rules, Verdict::Unchanged);
    if old.map(|old| &old.json) == new.map(|new| &new.json) {
        return unchanged;
    }
    let [old, new] = [old, new].map(|document| {
        let mut object = document?.json.value();
        bookkeeping::strip(&mut object, false);
        if unchanged.shape.is_built_in() {
            bookkeeping::strip_status(&mut object);
        }
        Some(object)
    });
    let (verdict, found) = match (&old, &new) {
        (None, _) => (Verdict::Add, Vec::new()),
        (_, None) => (Verdict::Remove, Vec::new()),
        (Some(old), Some(new)) => match differences(old, new, &unchanged.shape, Depth::Finest) {
            found if found.is_empty() => return unchanged,
            found => (Verdict::Change { adopts: false, rolls_out: false }, found),
        },
    };
    let changes = found.iter().map(|difference| change(difference, &unchanged.shape, Cause::Chart)).collect();
    let [before, after] = [&old, &new].map(|object| object.as_ref().map(Json::new));
    Resource { verdict, changes, bodies: Bodies { before, after }, ..unchanged }
}

pub(super) fn change(difference: &Difference, root: &Shape, cause: Cause) -> Change {
    let [live, predicted] = shown_values(difference, root);
    Change { field: difference.path.clone(), live, predicted, cause, reordered: difference.reordered, volatile: false }
}

/// Both sides; for a change of order, only the keys of their items.
pub(super) fn shown_values(difference: &Difference, root: &Shape) -> [Option<Value>; 2] {
    [difference.from, difference.to].map(|side| match side? {
        Value::Array(items) if difference.reordered => {
            let steps = root.at(&difference.path).steps_of(items).into_iter().flatten();
            Some(steps.map(|step| Path(vec![step]).to_string().trim_matches(['[', ']']).to_owned()).collect())
        }
        value => Some(value.clone()),
    })
}
