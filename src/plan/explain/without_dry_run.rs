//! What `managedFields` alone can tell about a live object.

use super::suspects::{self, Origin};
use super::{drift, held, marks, undo};
use crate::cluster::Metadata;
use crate::findings::{Drift, Fate, Resource, Verdict};
use crate::manifest::Json;
use crate::plan::predict::Outcome;
use crate::plan::prepare::ObjectPair;
use crate::plan::prepare::versions::Versions;

/// The finding for an object that renders as stored, if nothing suggests that it has drifted.
pub fn untouched(pair: &ObjectPair, live: Json) -> Option<Resource> {
    let versions = Versions::new(pair, &live).ok()?;
    let is_untouched = suspects::find(pair, &versions).is_empty()
        && versions.live["metadata"].get("deletionTimestamp").is_none()
        && marks::changed(pair, &versions, &Metadata::of(&live), &Outcome::default()).0.is_empty();
    if !is_untouched {
        return None;
    }
    let outcome = Outcome { live: Some(live), ..Outcome::default() };
    let mut resource = super::resource(pair, &outcome, None, Verdict::Unchanged);
    resource.shape = versions.shape.clone();
    undo::prepare(&mut resource, pair, outcome.live.as_ref(), held::find(pair, &versions));
    Some(Resource { unchanged: outcome.live, ..resource })
}

/// What others have set in the object of a hook's last run. Helm deletes that object, so no edit stays.
pub fn edits_of_hook(pair: &ObjectPair, live: &Json) -> Vec<Drift> {
    let Ok(versions) = Versions::new(pair, live) else { return Vec::new() };
    let mut suspects = suspects::find(pair, &versions);
    drift::judge_by_probe(&mut suspects, &versions, None);
    let edit = |it: suspects::Suspect| Drift {
        field: it.path,
        stored: it.stored,
        live: it.live,
        manager: it.manager,
        time: it.time,
        ..Drift::of_object(Fate::Reverted)
    };
    suspects.into_iter().filter(|suspect| suspect.origin == Origin::Manager).map(edit).collect()
}
