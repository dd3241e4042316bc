//! Compares manifests with each other, without a cluster: hooks, revisions, and two charts.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::diff::{Depth, Difference, Path, Shape, bookkeeping, differences};
use crate::findings::{Action, Bodies, Cause, Change, Findings, Release, Resource};
use crate::manifest::{Document, Json};
use crate::selector::Rules;

#[derive(Clone, Copy, PartialEq)]
pub enum Pairing {
    ByName,
    /// For two releases of one chart, whose objects have different names.
    ByTemplate,
}

pub fn compare(old: &[Document], new: &[Document], release: Release, pairing: Pairing, rules: &Rules) -> Findings {
    let mut pairs = BTreeMap::<_, [Vec<&Document>; 2]>::new();
    for (side, document) in old.iter().map(|document| (0, document)).chain(new.iter().map(|document| (1, document))) {
        let mut id = document.id_in(Some(document.namespace.as_deref().unwrap_or(&release.namespace)));
        if pairing == Pairing::ByTemplate {
            (id.namespace, id.name) = (None, document.template.as_deref().unwrap_or(&document.name).to_owned());
        }
        pairs.entry((id, document.events())).or_default()[side].push(document);
    }
    let mut findings = Findings::default();
    for [old, new] in pairs.into_values() {
        for index in 0..old.len().max(new.len()) {
            let (old, new) = (old.get(index).copied(), new.get(index).copied());
            let mut resource = Resource { release: release.name.clone(), ..resource(old, new, rules) };
            resource.namespace.get_or_insert_with(|| release.namespace.clone());
            set_difference(&mut resource, old, new, true);
            if resource.events.is_empty() { &mut findings.resources } else { &mut findings.hooks }.push(resource);
        }
    }
    findings.releases.push(release);
    findings
}

/// The entry of the report for an object with at least one of these two versions.
pub(super) fn resource(old: Option<&Document>, new: Option<&Document>, rules: &Rules) -> Resource {
    let document = new.or(old).expect("one version exists");
    let is_confidential = rules.holds_secrets(&document.kind, &document.name);
    Resource {
        api_version: document.api_version.clone(),
        kind: document.kind.clone(),
        namespace: document.namespace.clone(),
        name: document.name.clone(),
        verified: true,
        events: document.events().to_vec(),
        confidential: old
            .into_iter()
            .chain(new)
            .filter(|_| is_confidential)
            .map(|version| version.json.clone())
            .collect(),
        shape: Shape::of_kind(&document.api_version, &document.kind),
        template: document.template.as_deref().map(str::to_owned),
        ..Resource::default()
    }
}

/// Sets the action, the changes and the bodies from two manifests' versions of the object.
pub(super) fn set_difference(
    resource: &mut Resource,
    old: Option<&Document>,
    new: Option<&Document>,
    keeps_bodies: bool,
) {
    if old.map(|old| &old.json) == new.map(|new| &new.json) {
        return;
    }
    let [old, new] = [old, new].map(|document| {
        let mut object = document?.json.value();
        bookkeeping::strip(&mut object, false);
        Some(object)
    });
    if let (Some(old), Some(new)) = (&old, &new) {
        let found = differences(old, new, &resource.shape, Depth::Finest);
        resource.changes = found.iter().map(|difference| change(difference, &resource.shape, Cause::Chart)).collect();
    }
    resource.action = match (&old, &new) {
        (None, _) => Action::Add,
        (_, None) => Action::Remove,
        _ if resource.changes.is_empty() => return,
        _ => Action::Change,
    };
    if keeps_bodies {
        resource.bodies = Bodies { before: old.as_ref().map(Json::new), after: new.as_ref().map(Json::new) };
    }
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
