//! The request that Helm would send for one object (`pkg/kube/client.go`): a plain function on values.

use serde_json::{Map, Value, json};

use crate::cluster::{Metadata, Verb, Write};
use crate::diff::Shape;
use crate::findings::{Method, Rejection, Unverified};
use crate::helm::marks::ReleaseId;
use crate::helm::{Behavior, FLUX};
use crate::manifest::{Document, Json, Role};
use crate::patch::{merge, strategic};
use crate::plan::prepare::{Baseline, ObjectPair, versions};
use crate::plan::{Coverage, CrdPolicy};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `None` where Helm sends nothing.
    pub write: Option<Write>,
    /// Whether it puts back every chart field that differs in the live object.
    pub restores: bool,
    pub warnings: Vec<String>,
    pub unverified: Option<Unverified>,
}

pub fn build(pair: &ObjectPair, live: Option<&Json>) -> Result<Request, Rejection> {
    let (plan, rendered) = (&pair.plan, pair.document());
    let mut object = pair.stamped(rendered);
    let mut request = Request { restores: true, ..Request::default() };
    let server_side = plan.method == Method::ServerSide;
    if rendered.has_generated_name && (server_side || !plan.installs()) {
        return Err(Rejection::new("it has only metadata.generateName, and Helm needs a name to apply or update it"));
    }
    if let Some(live) = live {
        check_ownership(pair, rendered, live)?;
        if !pair.left_alone.is_empty() {
            keep_live_fields(&mut object, &live.parse().unwrap_or_default(), &pair.left_alone);
            request.restores = false;
        }
        if is_unrecorded(pair) && !plan.helm.has(Behavior::PatchesUnrecordedObjects) {
            let message = format!("it exists but is not in the last revision, and Helm {} fails on that", plan.helm);
            return Err(Rejection::new(message).hint("Helm 3.22 and 4.2 update such an object"));
        }
        let is_adopted = pair.marks().is_some() && !is_stored(pair, rendered) && !plan.rolls_back();
        if is_adopted && plan.migrates && plan.helm.has(Behavior::AppliesAdoptedAsRead) {
            let message = format!("Helm {} fails to adopt it: metadata.managedFields must be nil", plan.helm);
            return Err(Rejection::new(message).hint("Helm 4.0.1 adopts such an object"));
        }
    }
    check_duplicate(pair, live.is_some(), &mut request)?;
    // The server validates no List, so Helm checks the items of one against the schema itself.
    let mut strict = rendered.in_list;
    let replaces_crd = rendered.role == Role::Crd && plan.flags.crds == CrdPolicy::CreateReplace;
    let method = if replaces_crd && !server_side { Method::Replace } else { plan.method };
    let verb = match (method, live) {
        (Method::ServerSide, _) if live.is_some() || !posts_new_objects(pair) => {
            strict = true;
            Verb::Apply { force: plan.flags.force_conflicts }
        }
        (_, None) => {
            object["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
            Verb::Create
        }
        // A client-side install skips those of its `crds/` that exist.
        (_, Some(_)) if rendered.role == Role::Crd && !replaces_crd => return Ok(Request::default()),
        (Method::Replace, Some(live)) => {
            strict |= plan.helm.has(Behavior::StrictReplace);
            object["metadata"]["resourceVersion"] = Metadata::of(live).resource_version.into();
            Verb::Replace
        }
        (_, Some(live)) => {
            let verb;
            (verb, object) = patch(pair, rendered, object, live, &mut request)?;
            if object.as_object().is_some_and(Map::is_empty) {
                return Ok(request);
            }
            verb
        }
    };
    Ok(Request { write: Some(Write { verb, body: Json::new(&object), strict }), ..request })
}

/// Makes `object` say what `live` has at each JSON pointer.
fn keep_live_fields(object: &mut Value, live: &Value, pointers: &[String]) {
    for pointer in pointers {
        let operation = match live.pointer(pointer) {
            Some(value) => json!([{"op": "replace", "path": pointer, "value": value}]),
            None => json!([{"op": "remove", "path": pointer}]),
        };
        // This fails where the object does not set the field, and so leaves it alone anyway.
        if let Ok(json_patch::Patch(operations)) = serde_json::from_value(operation) {
            json_patch::patch(object, &operations).ok();
        }
    }
}

/// Whether [`build`] gives the same whatever the live object is, and nothing else is sent that depends on that.
pub fn ignores_live(pair: &ObjectPair) -> bool {
    let plan = &pair.plan;
    plan.method == Method::ServerSide
        && !plan.migrates
        && pair.left_alone.is_empty()
        && !posts_new_objects(pair)
        && pair.rendered.as_ref().is_some_and(|rendered| is_stored(pair, rendered))
}

fn posts_new_objects(pair: &ObjectPair) -> bool {
    pair.plan.helm.has(Behavior::PostsNewObjects) && !pair.plan.installs()
}

/// Whether Helm meets it without an old version. An upgrade never does, as it adopts such objects first.
fn is_unrecorded(pair: &ObjectPair) -> bool {
    let is_new =
        pair.stored.is_none() || pair.changes_version() && pair.plan.helm.has(Behavior::DeletesOnVersionChange);
    pair.plan.rolls_back() && is_new
}

fn is_stored(pair: &ObjectPair, rendered: &Document) -> bool {
    pair.stored.as_ref().is_some_and(|stored| stored.api_version == rendered.api_version)
}

/// `existingResourceConflict`. It goes by `apiVersion` too, so a version bump is checked like a new object.
fn check_ownership(pair: &ObjectPair, rendered: &Document, live: &Json) -> Result<(), Rejection> {
    let is_checked = !is_stored(pair, rendered) && !pair.plan.flags.take_ownership && !pair.plan.rolls_back();
    let Some(marks) = pair.marks().filter(|_| is_checked) else { return Ok(()) };
    let metadata = Metadata::of(live);
    let whose = match ReleaseId::owner_of(&metadata) {
        _ if marks.owns(&metadata) => return Ok(()),
        Some(owner) if owner == *marks => "lacks the label app.kubernetes.io/managed-by: Helm".to_owned(),
        Some(owner) => format!("belongs to the release {} in {}", owner.name, owner.namespace),
        None => "belongs to no release".to_owned(),
    };
    let is_inferred = pair.plan.coverage != Coverage::Complete && pair.plan.installs();
    let or_name = if is_inferred { "; or name the release that this input is for with --release" } else { "" };
    let remedy =
        if pair.plan.field_manager == FLUX { "without disableTakeOwnership, Flux" } else { "--take-ownership" };
    Err(Rejection::new(format!("it exists already, and {whose}")).hint(format!("{remedy} adopts it{or_name}")))
}

fn check_duplicate(pair: &ObjectPair, exists: bool, request: &mut Request) -> Result<(), Rejection> {
    let (Some(duplicate), plan) = (&pair.duplicate, &pair.plan) else { return Ok(()) };
    let places = format!("{} and {}", duplicate.place, pair.document().place);
    // In an upgrade, the second copy meets an object that is not in the old manifest.
    let fails = match plan.installs() {
        true => plan.method != Method::ServerSide,
        false => pair.stored.is_none() && !plan.helm.has(Behavior::PatchesUnrecordedObjects),
    };
    if fails && !exists && pair.marks().is_some() {
        return Err(Rejection::new(format!("it is in the input twice ({places}), and Helm cannot create it twice")));
    }
    if duplicate.differs {
        request.unverified = Some(Unverified::Duplicate(places));
    } else {
        request.warnings.push(format!("it is in the input twice ({places})"));
    }
    Ok(())
}

/// `createPatch`. An adopted object has itself as its stored version.
fn patch(
    pair: &ObjectPair,
    rendered: &Document,
    mut new: Value,
    live: &Json,
    request: &mut Request,
) -> Result<(Verb, Value), Rejection> {
    let plan = &pair.plan;
    let live = || versions::whole(live, rendered).unwrap_or_default();
    let mut old = match &pair.stored {
        _ if is_unrecorded(pair) => live(),
        Some(stored) => pair.placed(stored),
        None => new.clone(),
    };
    if plan.baseline == Baseline::Unreadable {
        request.unverified = Some(Unverified::RecordUnreadable);
    }
    let shape = Shape::of_kind(&rendered.api_version, &rendered.kind);
    if plan.helm.has_type_of(rendered) {
        let patch = strategic::three_way(&old, &new, &live(), &shape);
        let patch = patch.map_err(|error| Rejection::new(format!("Helm cannot build its patch: {error}")))?;
        if !patch.certain {
            request.unverified = Some(Unverified::AmbiguousList);
        }
        return Ok((Verb::StrategicPatch, patch.body));
    }
    if plan.helm.has(Behavior::RoundsLargeIntegers) {
        merge::round_large_integers(&mut old);
        if merge::round_large_integers(&mut new) {
            request.warnings.push("Helm 3 rounds the integers above 2^53 in a patch of this object".into());
        }
    }
    let is_three_way = plan.installs() && plan.flags.take_ownership && plan.helm.has(Behavior::PatchesAdoptedResources);
    if is_three_way || plan.baseline == Baseline::Unreadable {
        return Ok((Verb::MergePatch, merge::overlay(&live(), &new)));
    }
    if pair.stored.is_none() && !is_unrecorded(pair) {
        request
            .warnings
            .push("Helm sends nothing for a custom resource that it adopts client-side, so it stays as it is".into());
    }
    request.restores = false;
    Ok((Verb::MergePatch, merge::two_way(&old, &new)))
}

/// A request of our own, to learn what the server makes of `wanted`.
pub fn json_patch_to(live: &Value, wanted: &Value) -> Write {
    let patch = serde_json::to_value(json_patch::diff(live, wanted)).expect("a patch is JSON");
    Write { verb: Verb::JsonPatch, body: Json::new(&patch), strict: false }
}
