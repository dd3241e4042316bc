//! Turns the drift that no rule ignores into the requests that undo it. They hold no secret, and no mask.

mod owners;
mod patch;

use serde_json::{Value, json};

use crate::diff::bookkeeping::{RELEASE_NAME, RELEASE_NAMESPACE};
use crate::diff::{FieldSet, Path};
use crate::findings::{Fate, Resource, RiskKind, Undo, UndoLimit, UndoRequest, UndoSource};
use patch::Patch;

/// Under Helm's own name, a patch would get a second entry in `managedFields`, which conflicts with Helm's applies.
const INTERIM_MANAGER: &str = "helmdrift-undo";

/// Whether a report would mask anything in a path, or in the value at it.
pub type IsSecret<'a> = &'a mut dyn FnMut(&Path, &Value) -> bool;

/// Call this before the resource is masked.
pub fn add(resource: &mut Resource, is_secret: IsSecret) {
    let Some(source) = resource.undo_source.take() else { return };
    let drift = resource.drift.iter().filter(|drift| drift.fate != Fate::Adopted);
    let drifted: Vec<&Path> = drift.map(|drift| &drift.field).collect();
    let is_unaccepted = |fields: &&Vec<Path>| {
        resource.risks.iter().any(|risk| risk.kind == RiskKind::Ownership && risk.field.as_ref() == fields.first())
    };
    let held: Vec<&Path> = source.held.iter().filter(is_unaccepted).flatten().collect();
    if drifted.is_empty() && held.is_empty() {
        return;
    }
    let is_taken_over = [RELEASE_NAME, RELEASE_NAMESPACE]
        .iter()
        .any(|mark| drifted.contains(&&Path::of(&["metadata", "annotations", mark])));
    let undo = match &source.live {
        None if resource.drift.iter().any(|drift| drift.fate == Fate::Conflict) => Err(UndoLimit::NotServed),
        None => create(&source, is_secret),
        Some(_) if resource.is_missing() => Err(UndoLimit::Terminating),
        Some(_) if is_taken_over => Err(UndoLimit::OtherRelease),
        Some(live) => update(resource, &source, &live.value(), &drifted, &held, is_secret),
    };
    resource.undo = Some(undo.unwrap_or_else(|limit| Undo { limit: Some(limit), ..Undo::default() }));
}

fn create(source: &UndoSource, is_secret: IsSecret) -> Result<Undo, UndoLimit> {
    let mut object = source.stored.value();
    if is_secret(&Path::default(), &object) {
        return Err(UndoLimit::Secret);
    }
    if let Value::Object(metadata) = &mut object["metadata"] {
        metadata.remove("resourceVersion");
    }
    let UndoSource { field_manager, is_server_side, .. } = source;
    let request = UndoRequest::Create { object, field_manager: field_manager.clone(), is_server_side: *is_server_side };
    Ok(Undo { requests: vec![request], restored: vec![Path::default()], limit: None })
}

fn update(
    resource: &Resource,
    source: &UndoSource,
    live: &Value,
    drifted: &[&Path],
    held: &[&Path],
    is_secret: IsSecret,
) -> Result<Undo, UndoLimit> {
    let stored = source.stored.value();
    let mut patch = Patch::new(live, &stored, &resource.shape);
    let restored = patch.restore(drifted, is_secret);
    let limit = (restored.len() < drifted.len()).then_some(UndoLimit::Secret);
    let mut undo = Undo { requests: Vec::new(), restored, limit };
    if undo.restored.is_empty() && held.is_empty() {
        return Ok(undo);
    }

    let returned: FieldSet = patch.changed().iter().chain(held.iter().copied()).collect();
    let has_owners = live["metadata"]["managedFields"].is_array();
    let mut handover = None;
    if source.is_server_side && has_owners && returned.has_children() {
        let entries = owners::hand_back(live, &stored, &resource.shape, &returned, &source.field_manager);
        if owners::list_items(&entries).iter().any(|item| is_secret(item, &Value::Null)) {
            return Err(UndoLimit::Secret);
        }
        // It replaces every entry, so it would lose the record of any later edit.
        patch.test_whole_object(is_secret);
        handover = Some(json!({"op": "replace", "path": "/metadata/managedFields", "value": entries}));
    }

    let field_manager = if handover.is_some() { INTERIM_MANAGER } else { &source.field_manager };
    let request = |operations| UndoRequest::Patch { operations, field_manager: field_manager.into() };
    let mut operations = patch.finish();
    // The server gives a changed field to the manager of the patch, whatever that patch says in `managedFields`.
    if handover.is_some() && !undo.restored.is_empty() {
        undo.requests.push(request(operations));
        operations = vec![patch::test_uid(live)];
    }
    operations.extend(handover);
    undo.requests.push(request(operations));
    Ok(undo)
}
