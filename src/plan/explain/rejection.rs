//! Puts the server's refusal into words that name the field, and how to fix it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use crate::cluster::{FieldConflict, Reason, Status};
use crate::diff::{Depth, FieldSet, Path, Step, differences};
use crate::findings::{Cause, Change, Drift, Fate, Rejection};
use crate::manifest::Document;
use crate::plan::prepare::ObjectPair;
use crate::plan::prepare::versions::Versions;

pub const ROLLING_UPDATE_HINT: &str =
    "an apply cannot remove that default; change the strategy by hand first, or use --server-side=false once";

/// `changes` tell which field is to blame where the server names only `spec`.
pub fn explain(pair: &ObjectPair, status: &Status, changes: &[Change]) -> Rejection {
    if status.reason == Reason::NamespaceNotFound {
        let rejection = Rejection::new(format!("the namespace {} does not exist", status.details.name));
        return rejection.hint("create it first; --create-namespace makes only the release's own, on a first install");
    }
    let mut lines = BTreeSet::new();
    let mut is_immutable = false;
    for cause in status.details.causes.iter().filter(|cause| !cause.field.is_empty() && cause.field != "patch") {
        if cause.is_immutable() {
            is_immutable = true;
            lines.extend(immutable_fields(&cause.field, &cause.message, changes).into_iter().map(cannot_change));
        } else {
            lines.insert(format!("{}: {}", cause.field, cause.message));
        }
    }
    if lines.is_empty() {
        return Rejection::new(without_preamble(&status.message));
    }
    let rejection = Rejection::new(lines.into_iter().collect::<Vec<_>>().join("\n"));
    if status.message.contains("rollingUpdate: Forbidden") {
        return rejection.hint(ROLLING_UPDATE_HINT);
    }
    if is_immutable { rejection.hint(immutable_hint(pair.document())) } else { rejection }
}

pub fn immutable(document: &Document, fields: BTreeSet<String>) -> Rejection {
    Rejection::new(fields.into_iter().map(cannot_change).collect::<Vec<_>>().join("\n")).hint(immutable_hint(document))
}

fn cannot_change(field: String) -> String {
    format!("{field} cannot change once it is created")
}

fn immutable_hint(document: &Document) -> &'static str {
    match (document.group(), document.kind.as_str()) {
        ("", "PersistentVolumeClaim" | "PersistentVolume") => {
            "undo that change, or move the data to a new volume; deleting this one can delete its data"
        }
        _ if document.is_crd() => "undo that change; deleting the CRD would delete all its resources and their data",
        ("apps", "StatefulSet") => {
            "undo that change, or delete it first with --cascade=orphan; without that flag, its claims and their data can go too"
        }
        ("", "Secret" | "ConfigMap") => "undo that change, or delete the object first, which loses the data in it",
        _ => "undo that change, or delete the object first",
    }
}

/// For an object that exists. Drift that the server points at, where the chart changes nothing, becomes a conflict.
pub fn of_update(pair: &ObjectPair, status: &Status, changes: &[Change], drift: &mut [Drift]) -> Rejection {
    // The server names a list item by an index that it has in no version of ours, so only field names are compared.
    let overlaps = |path: &Path, names: &[&str]| {
        path.0.iter().filter_map(Step::field).zip(names).all(|(ours, theirs)| ours == *theirs)
    };
    let mut rejection = explain(pair, status, changes);
    for cause in &status.details.causes {
        let mut names: Vec<_> = cause.field.split('.').map(|name| name.split('[').next().unwrap_or(name)).collect();
        // Fields that exclude each other are siblings.
        if names.len() > 2 {
            names.pop();
        }
        if names.len() < 2 || changes.iter().any(|it| it.cause == Cause::Chart && overlaps(&it.field, &names)) {
            continue;
        }
        for drift in drift.iter_mut().filter(|drift| !drift.field.0.is_empty() && overlaps(&drift.field, &names)) {
            drift.fate = Fate::Conflict;
            rejection = rejection.hint("an edit in the cluster clashes with the chart; undo it first");
        }
    }
    rejection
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
pub fn conflicts(conflicts: &[FieldConflict], versions: &Versions, predicted: &Value) -> (FieldSet, Option<Rejection>) {
    if conflicts.is_empty() {
        return (FieldSet::default(), None);
    }
    let changed = differences(&versions.live, predicted, &versions.shape, Depth::Owned).into_iter().map(|it| it.path);
    let owned = versions.ownership.0.iter().flat_map(|manager| manager.fields.members()).chain(changed);
    let paths: HashMap<String, Path> = owned.map(|path| (path.server_spelling(), path)).collect();
    let mut managers = BTreeMap::<_, BTreeSet<_>>::new();
    for FieldConflict { manager, field } in conflicts {
        let field = paths.get(field).map_or_else(|| field.trim_start_matches('.').to_owned(), Path::to_string);
        managers.entry(field).or_default().insert(manager.as_str());
    }
    let line = |(field, managers): (String, BTreeSet<&str>)| {
        format!("conflict: {field} belongs to {}", Vec::from_iter(managers).join(" and "))
    };
    let rejection = Rejection::new(managers.into_iter().map(line).collect::<Vec<_>>().join("\n"))
        .hint("--force-conflicts overwrites it");
    (conflicts.iter().filter_map(|conflict| paths.get(&conflict.field)).collect(), Some(rejection))
}
