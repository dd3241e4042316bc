//! Puts the server's refusal into words that name the field, and the way past it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::outcome::Conflict;
use super::versions::Versions;
use crate::cluster::{Reason, Status};
use crate::diff::{Depth, Path, differences};
use crate::findings::{Change, Obstacle};

/// `changes` tell which field is to blame where the server names only `spec`.
pub fn explain(refusal: &Status, changes: &[Change]) -> Obstacle {
    if refusal.reason == Reason::NamespaceNotFound {
        let obstacle = Obstacle::new(format!("the namespace {} does not exist", refusal.details.name));
        return obstacle.hint("create it first; --create-namespace makes only the release's own, on a first install");
    }
    let mut lines = BTreeSet::new();
    let mut is_immutable = false;
    for cause in refusal.details.causes.iter().filter(|cause| !cause.field.is_empty() && cause.field != "patch") {
        if cause.is_immutable() {
            is_immutable = true;
            lines.extend(
                immutable_fields(&cause.field, &cause.message, changes)
                    .iter()
                    .map(|field| format!("{field} cannot change once it is created")),
            );
        } else {
            lines.insert(format!("{}: {}", cause.field, cause.message));
        }
    }
    if lines.is_empty() {
        return Obstacle::new(without_preamble(&refusal.message));
    }
    let obstacle = Obstacle::new(lines.into_iter().collect::<Vec<_>>().join("\n"));
    if refusal.message.contains("rollingUpdate: Forbidden") {
        return obstacle.hint(
            "an apply cannot remove that default; change the strategy by hand first, or use --server-side=false once",
        );
    }
    if is_immutable { obstacle.hint("undo that change, or delete the object first") } else { obstacle }
}

/// Of a `spec` that is immutable but for the fields that the message lists, the changed fields that it does not list.
fn immutable_fields(field: &str, message: &str, changes: &[Change]) -> BTreeSet<String> {
    let allowed = message.lines().next().unwrap_or_default();
    let below_spec = changes.iter().filter(|change| field == "spec" && change.field.starts_with(&["spec"]));
    let names = below_spec.filter_map(|change| change.field.0.get(1)?.field()).filter(|name| !allowed.contains(name));
    let blamed: BTreeSet<_> = names.map(|name| format!("spec.{name}")).collect();
    if blamed.is_empty() { [field.to_owned()].into() } else { blamed }
}

fn without_preamble(message: &str) -> String {
    if let Some((_, unknown)) = message.rsplit_once("strict decoding error: ") {
        return unknown.to_owned();
    }
    if let Some((_, cause)) = message
        .strip_prefix("failed to convert new object")
        .and_then(|rest| rest.split_once("unable to convert")?.1.split_once(": "))
    {
        return format!("a value has the wrong form: {cause}");
    }
    let after_object =
        message.strip_prefix("failed to create typed patch object").and_then(|rest| rest.split_once("): "));
    after_object.map_or(message, |(_, rest)| rest.trim_start_matches('.').trim_start_matches("errors:\n")).to_owned()
}

/// The conflicts' fields as paths, and the rejection that they make.
pub fn conflicts(conflicts: &[Conflict], versions: &Versions, predicted: &Value) -> (Vec<Path>, Option<Obstacle>) {
    if conflicts.is_empty() {
        return (Vec::new(), None);
    }
    let changed = differences(&versions.live, predicted, &versions.shape, Depth::Owned).into_iter().map(|it| it.path);
    let owned = versions.ownership.0.iter().flat_map(|manager| manager.fields.members()).chain(changed);
    let paths: HashMap<String, Path> = owned.map(|path| (path.server_spelling(), path)).collect();
    let mut managers = BTreeMap::<_, BTreeSet<_>>::new();
    for Conflict { manager, field } in conflicts {
        let field = paths.get(field).map_or_else(|| field.trim_start_matches('.').to_owned(), Path::to_string);
        managers.entry(field).or_default().insert(manager.as_str());
    }
    let line = |(field, managers): (String, BTreeSet<&str>)| {
        format!("conflict: {field} belongs to {}", Vec::from_iter(managers).join(" and "))
    };
    let obstacle = Obstacle::new(managers.into_iter().map(line).collect::<Vec<_>>().join("\n"))
        .hint("--force-conflicts overwrites it");
    (conflicts.iter().filter_map(|conflict| paths.get(&conflict.field).cloned()).collect(), Some(obstacle))
}
