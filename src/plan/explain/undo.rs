//! Keeps what `-o undo` needs of an object that has drifted, or whose fields another manager holds.

use super::held::Held;
use crate::diff::bookkeeping;
use crate::findings::{Resource, UndoSource};
use crate::manifest::Json;
use crate::plan::prepare::ObjectPair;

/// Call this once the drift is known. It also adds a risk for each manager that holds fields.
pub fn prepare(resource: &mut Resource, pair: &ObjectPair, live: Option<&Json>, held: Vec<Held>) {
    let Some(stored) = pair.stored.as_ref().filter(|_| !resource.drift.is_empty() || !held.is_empty()) else { return };
    let mut stored = pair.stamped(stored);
    if live.is_some() {
        bookkeeping::fold_string_data(&mut stored);
    }
    resource.risks.extend(held.iter().map(|held| held.risk(pair)));
    resource.undo_source = Some(Box::new(UndoSource {
        stored: Json::new(&stored),
        live: live.cloned(),
        field_manager: pair.plan.field_manager.clone(),
        is_server_side: pair.plan.stays_server_side(),
        held: held.into_iter().map(|held| held.fields).collect(),
    }));
}
