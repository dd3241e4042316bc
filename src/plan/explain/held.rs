//! Fields of the chart that another field manager holds although they have the chart's value.
//!
//! An edit that was undone by hand, or adopted by the chart, leaves them. They are no drift, but a server-side apply
//! conflicts as soon as the chart changes one.

use serde_json::Value;

use crate::diff::{Difference, Manager, Path, Step, bookkeeping};
use crate::findings::{Risk, RiskKind};
use crate::plan::prepare::ObjectPair;
use crate::plan::prepare::versions::Versions;

pub struct Held {
    manager: String,
    /// Sorted, and never empty.
    pub fields: Vec<Path>,
}

/// One for each manager.
pub fn find(pair: &ObjectPair, versions: &Versions) -> Vec<Held> {
    let plan = &pair.plan;
    if !plan.stays_server_side() || plan.flags.force_conflicts {
        return Vec::new();
    }
    let [in_stored, in_rendered, in_live] =
        [versions.stored.as_ref(), versions.rendered.as_ref(), Some(&versions.live)].map(|it| versions.finder(it));
    let string_data = string_data(pair, versions);
    let is_string_data = |path: &Path| match &path.0[..] {
        [Step::Field(map), Step::Field(key)] => map == "data" && string_data.get(key).is_some(),
        _ => false,
    };
    let would_conflict = |path: &Path, manager: &Manager| {
        let (Some(stored), Some(live)) = (in_stored.get(path), in_live.get(path)) else { return false };
        let difference = Difference { path: path.clone(), from: Some(stored), to: Some(live), reordered: false };
        is_leaf(path, live, versions)
            && in_rendered.get(path) == Some(stored)
            && (stored == live || difference.is_normalization(&versions.shape))
            && !is_string_data(path)
            && !plan.settings.rules.is_routine(&pair.id.kind, &pair.id.name, path, &manager.name)
    };
    let mut found: Vec<Held> = Vec::new();
    for manager in versions.ownership.others() {
        let fields = manager.fields.members().into_iter().filter(|path| would_conflict(path, manager));
        // A manager has an entry for each operation and subresource.
        match found.iter_mut().find(|held| held.manager == manager.name) {
            Some(held) => held.fields.extend(fields),
            None => found.push(Held { manager: manager.name.clone(), fields: fields.collect() }),
        }
    }
    found.retain(|held| !held.fields.is_empty());
    found.sort_by(|a, b| a.manager.cmp(&b.manager));
    for held in &mut found {
        held.fields.sort_by_cached_key(Path::to_string);
        held.fields.dedup();
    }
    found
}

/// Only a whole value conflicts. A list item with another key is another item.
fn is_leaf(path: &Path, value: &Value, versions: &Versions) -> bool {
    let has_parts = |manager: &Manager| manager.fields.at(path).is_some_and(|fields| fields.has_children());
    path.0.last().and_then(Step::field).is_some()
        && !path.is_list_key()
        && !value.as_object().is_some_and(|map| map.is_empty())
        && !versions.ownership.0.iter().any(has_parts)
}

/// The server moves a Secret's `stringData` into `data` after it has looked for conflicts.
fn string_data(pair: &ObjectPair, versions: &Versions) -> Value {
    if bookkeeping::is_secret(&versions.live) {
        pair.stamped(pair.document())["stringData"].take()
    } else {
        Value::Null
    }
}

impl Held {
    pub fn risk(&self, pair: &ObjectPair) -> Risk {
        let (manager, first) = (&self.manager, &self.fields[0]);
        let (fields, them) = match self.fields.len() {
            1 => (first.to_string(), "it"),
            2 => (format!("{first} and {}", self.fields[1]), "them"),
            count => (format!("{first} and {} more fields", count - 1), "them"),
        };
        let object = format!("{} {}", pair.id.kind, pair.id.name);
        let message = format!("{manager} holds {fields} of {object}, so an upgrade that changes {them} will conflict");
        let hint = format!("-o undo prints the command that gives {them} back to Helm");
        Risk::new(RiskKind::Ownership, message).at(first.clone()).hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures;

    #[test]
    fn a_field_is_held_where_another_manager_has_the_charts_value() {
        // Helm's version, rendered, live, and who has `replicas` and `paused`. Stored is `replicas: 1`.
        for (helm, rendered, live, manager, expected) in [
            (4, "replicas: 1", "replicas: 1, paused: true", "k9s", "k9s spec.replicas"),
            (4, "replicas: 1", "replicas: 1", "helm", ""),
            (4, "replicas: 1", "replicas: 1", "kube-controller-manager", ""),
            (3, "replicas: 1", "replicas: 1", "k9s", ""),
            // These are drift, and a conflict.
            (4, "replicas: 1", "replicas: 5", "k9s", ""),
            (4, "replicas: 2", "replicas: 1", "k9s", ""),
        ] {
            let pair = fixtures::pair(helm, "replicas: 1", rendered);
            let versions = Versions::new(&pair, &fixtures::live(helm, live, &[(manager, "replicas paused")])).unwrap();
            let describe =
                |it: &Held| it.fields.iter().map(|field| format!("{} {field}", it.manager)).collect::<String>();
            assert_eq!(find(&pair, &versions).iter().map(describe).collect::<String>(), expected, "{live} {manager}");
        }
    }
}
