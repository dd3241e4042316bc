//! The request that Helm would send for one object (`pkg/kube/client.go`): a plain function on values.

use serde_json::{Map, Value};

use super::release::Standing;
use super::subject::Subject;
use crate::cluster::{Metadata, Verb, Write};
use crate::diff::Shape;
use crate::findings::{Method, Obstacle};
use crate::helm::Major;
use crate::helm::marks::ReleaseId;
use crate::manifest::{Document, Json, Role};
use crate::patch::{merge, strategic};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// `None` where Helm sends nothing.
    pub write: Option<Write>,
    /// Whether it puts back every chart field that differs in the live object.
    pub restores: bool,
    pub warnings: Vec<String>,
    pub doubt: Option<String>,
}

pub fn build(subject: &Subject, rendered: &Document, live: Option<&Json>) -> Result<Request, Obstacle> {
    let procedure = &subject.procedure;
    let mut object = subject.stamped(rendered);
    let mut request = Request { restores: true, ..Request::default() };
    let server_side = procedure.method == Method::ServerSide;
    if rendered.has_generated_name && (server_side || !procedure.installs()) {
        return Err(Obstacle::new("it has only metadata.generateName, and Helm needs a name to apply or update it"));
    }
    if let Some(live) = live {
        check_ownership(subject, rendered, live)?;
    }
    check_duplicate(subject, live.is_some(), &mut request)?;
    // The server validates no List, so Helm checks the items of one against the schema itself.
    let mut strict = rendered.in_list;
    let verb = match (procedure.method, live) {
        (Method::ServerSide, _) => {
            strict = true;
            Verb::Apply { force: procedure.options.force_conflicts }
        }
        (_, None) => {
            object["metadata"].as_object_mut().map(|metadata| metadata.remove("resourceVersion"));
            Verb::Create
        }
        // A client-side install passes over those of its `crds/` that exist.
        (_, Some(_)) if rendered.role == Role::Crd => return Ok(Request::default()),
        (Method::Replace, Some(live)) => {
            strict |= procedure.helm != Some(Major::Three);
            object["metadata"]["resourceVersion"] = Metadata::of(live).resource_version.into();
            Verb::Replace
        }
        (Method::ClientSide, Some(live)) => {
            let verb;
            (verb, object) = patch(subject, rendered, object, live, &mut request)?;
            if object.as_object().is_some_and(Map::is_empty) {
                return Ok(request);
            }
            verb
        }
    };
    Ok(Request { write: Some(Write { verb, body: Json::new(&object), strict }), ..request })
}

/// Whether [`build`] gives the same whatever the live object is, and nothing else is sent that depends on that.
pub fn ignores_live(subject: &Subject) -> bool {
    let procedure = &subject.procedure;
    procedure.method == Method::ServerSide
        && !procedure.migrates
        && subject.rendered.as_ref().is_some_and(|rendered| is_stored(subject, rendered))
}

fn is_stored(subject: &Subject, rendered: &Document) -> bool {
    subject.stored.as_ref().is_some_and(|stored| stored.api_version == rendered.api_version)
}

/// `existingResourceConflict`. It goes by `apiVersion` too, so a version bump is checked like a new object.
fn check_ownership(subject: &Subject, rendered: &Document, live: &Json) -> Result<(), Obstacle> {
    let is_checked =
        !is_stored(subject, rendered) && !subject.procedure.options.take_ownership && !subject.procedure.rolls_back;
    let Some(marks) = subject.marks().filter(|_| is_checked) else { return Ok(()) };
    let metadata = Metadata::of(live);
    let whose = match ReleaseId::owner_of(&metadata) {
        _ if marks.owns(&metadata) => return Ok(()),
        Some(owner) if owner == *marks => "lacks the label app.kubernetes.io/managed-by: Helm".to_owned(),
        Some(owner) => format!("belongs to the release {} in {}", owner.name, owner.namespace),
        None => "belongs to no release".to_owned(),
    };
    let is_inferred = subject.procedure.options.is_piped && subject.procedure.installs();
    let or_name = if is_inferred { "; or name the release that this input is for with --release" } else { "" };
    Err(Obstacle::new(format!("it exists already, and {whose}")).hint(format!("--take-ownership adopts it{or_name}")))
}

fn check_duplicate(subject: &Subject, exists: bool, request: &mut Request) -> Result<(), Obstacle> {
    let (Some(duplicate), procedure) = (&subject.duplicate, &subject.procedure) else { return Ok(()) };
    let places = format!("it is in the input twice ({} and {})", duplicate.place, subject.document().place);
    let is_created_twice = procedure.installs() || procedure.helm == Some(Major::Three) && subject.stored.is_none();
    if procedure.method != Method::ServerSide && !exists && is_created_twice && subject.document().role == Role::Object
    {
        return Err(Obstacle::new(format!("{places}, and Helm cannot create it twice")));
    }
    if duplicate.differs {
        request.doubt = Some(format!("{places}; Helm applies both, and only the last was checked"));
    } else {
        request.warnings.push(places);
    }
    Ok(())
}

/// `createPatch`. An adopted object has itself as its stored version.
fn patch(
    subject: &Subject,
    rendered: &Document,
    mut new: Value,
    live: &Json,
    request: &mut Request,
) -> Result<(Verb, Value), Obstacle> {
    let procedure = &subject.procedure;
    let mut old = subject.stored.as_ref().map_or_else(|| new.clone(), |stored| subject.placed(stored));
    let live = || super::versions::whole(live, rendered).unwrap_or_default();
    if procedure.standing == Standing::Unreadable {
        request.doubt =
            Some("the release record cannot be read, so fields that the chart has dropped are not found".into());
    }
    let shape = Shape::of_kind(&rendered.api_version, &rendered.kind);
    if shape.is_built_in() {
        let patch = strategic::three_way(&old, &new, &live(), &shape);
        let patch = patch.map_err(|error| Obstacle::new(format!("Helm cannot build its patch: {error}")))?;
        if !patch.certain {
            request.doubt = Some("a long list has two items with one key, and Helm may pair them otherwise".into());
        }
        return Ok((Verb::StrategicPatch, patch.body));
    }
    if procedure.helm == Some(Major::Three) {
        merge::round_large_integers(&mut old);
        if merge::round_large_integers(&mut new) {
            request.warnings.push("Helm 3 rounds the integers above 2^53 in a patch of this object".into());
        }
    }
    let is_three_way = procedure.installs() && procedure.options.take_ownership && !procedure.is_before_3_18;
    if is_three_way || procedure.standing == Standing::Unreadable {
        return Ok((Verb::MergePatch, merge::overlay(&live(), &new)));
    }
    if subject.stored.is_none() {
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
