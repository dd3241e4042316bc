//! Turns the versions of one object and the server's answers into its entry in the report.

use serde_json::Value;

use super::outcome::{Outcome, Prediction, Probe};
use super::subject::Subject;
use super::versions::{Versions, comparable};
use super::{causes, drift, local, oddities, offline, rejection};
use crate::cluster::{Metadata, Write};
use crate::diff::bookkeeping::MANAGED_BY;
use crate::diff::{Depth, Path, bookkeeping, differences, graft};
use crate::findings::{Action, Bodies, Drift, Fate, Obstacle, Resource};
use crate::manifest::Json;

pub enum Assessment {
    Done(Box<Resource>),
    /// Send this, and ask again with its answer.
    NeedsProbe(Write),
}

pub fn assess(
    subject: &Subject,
    live: Option<&Json>,
    mut outcome: Outcome,
    probe: Probe,
) -> Result<Assessment, String> {
    let mut resource = subject.resource();
    if !resource.confidential.is_empty() {
        resource.confidential.extend(live.cloned());
        resource.confidential.extend(if let Prediction::Server(answer) = &outcome.prediction {
            Some(answer.clone())
        } else {
            None
        });
    }
    resource.warnings = std::mem::take(&mut outcome.request.warnings);
    if let Some(note) = outcome.excuse.clone().or(outcome.request.doubt.take()) {
        resource.doubt(note);
    }
    match live {
        None => absent(subject, &outcome, &mut resource),
        Some(live) => {
            if let Some(write) = present(subject, live, &outcome, probe, &mut resource)? {
                return Ok(Assessment::NeedsProbe(write));
            }
        }
    }
    let refused = outcome.refusal.map(|refusal| match rejection::explain(&refusal, &resource.changes) {
        obstacle if causes::blame_drift(&refusal, &mut resource) => {
            obstacle.hint("an edit in the cluster clashes with the chart; undo it first")
        }
        obstacle => obstacle,
    });
    if let Some(obstacle) = outcome.obstacle.or(resource.obstacle.take()).or(refused) {
        resource.reject(obstacle);
    }
    let options = &subject.procedure.options;
    if options.counts_record && resource.action == Action::Unchanged && subject.marks().is_some() {
        offline::set_difference(
            &mut resource,
            subject.stored.as_ref(),
            subject.rendered.as_ref(),
            options.keeps_bodies,
        );
        resource.note =
            resource.note.or((resource.action != Action::Unchanged).then(|| "only the release record changes".into()));
    }
    Ok(Assessment::Done(resource.into()))
}

fn absent(subject: &Subject, outcome: &Outcome, resource: &mut Resource) {
    if let Some(rendered) = &subject.rendered {
        resource.action = Action::Add;
        if subject.procedure.options.keeps_bodies {
            // Not the answer: the addresses and ports that a dry run allocates are not the real ones.
            let mut object = comparable(subject, rendered);
            bookkeeping::align_empty_maps(&Value::Null, &mut object);
            resource.bodies.after = Some(Json::new(&object));
        }
    }
    if subject.should_exist() {
        let is_restored = subject.rendered.is_some() && outcome.refusal.is_none();
        let fate = if is_restored { Fate::Reverted } else { Fate::Kept };
        resource.drift.push(Drift::of_object(fate));
    }
}

/// Returns the probe, if one must be sent first.
fn present(
    subject: &Subject,
    live: &Json,
    outcome: &Outcome,
    probe: Probe,
    resource: &mut Resource,
) -> Result<Option<Write>, String> {
    let versions = &Versions::new(subject, live)?;
    let answer = match &outcome.prediction {
        Prediction::Server(answer) => Some(versions.answer(subject, answer)?),
        Prediction::Untouched => Some(versions.live.clone()),
        Prediction::Local => None,
    };
    let restored = answer.as_ref().filter(|_| outcome.request.restores && !outcome.is_racing);
    let suspects = match drift::confirm(subject, versions, drift::suspects(subject, versions), restored, probe)? {
        Ok(suspects) => suspects,
        Err(write) => return Ok(Some(write)),
    };

    let mut conflicts = outcome.conflicts.clone();
    let mut predicted = match (answer, &versions.rendered) {
        (Some(answer), _) => answer,
        (None, rendered) => {
            let drifted = suspects.iter().map(|suspect| &suspect.difference.path).collect();
            let guess = local::predict(
                subject,
                versions,
                rendered.as_ref().unwrap_or(&versions.live),
                outcome.request.write.as_ref(),
                &drifted,
            );
            if outcome.excuse.is_some() {
                conflicts.extend(guess.conflicts);
                resource.warnings.extend(
                    guess.unknown_fields.iter().map(|path| format!("{path} is not a field that helmdrift knows")),
                );
            }
            guess.object
        }
    };
    if outcome.is_racing {
        leave_out_other_writers(versions, &mut predicted);
        resource.doubt("someone kept writing to it, so only the chart's own fields were compared");
    }
    let (conflicted, obstacle) = rejection::conflicts(&conflicts, versions, &predicted);
    resource.obstacle = obstacle;

    let changes = differences(&versions.live, &predicted, &versions.shape, Depth::Finest);
    resource.action = action(subject, live, outcome, !changes.is_empty(), resource);
    causes::set_causes_and_fates(versions, &changes, &suspects, &conflicted.iter().collect(), resource);
    resource.restarts = rolls_out(&predicted);
    resource.shape = versions.shape.clone();
    if matches!(outcome.prediction, Prediction::Server(_)) {
        resource.warnings.extend(oddities::warnings(subject, versions, &predicted));
    }
    if versions.live["metadata"].get("deletionTimestamp").is_some() {
        resource.warnings.push("it is being deleted, and goes once its finalizers are done".into());
        resource.drift.extend(subject.should_exist().then(|| Drift::of_object(Fate::Kept)));
    }
    if subject.should_exist() && subject.rendered.is_some() {
        note_changed_marks(subject, versions, live, outcome, resource);
    }
    if subject.procedure.options.keeps_bodies && resource.action != Action::Unchanged {
        let after = subject.rendered.as_ref().map(|_| Json::new(&predicted));
        resource.bodies = Bodies { before: Some(Json::new(&versions.live)), after };
    }
    Ok(None)
}

fn action(subject: &Subject, live: &Json, outcome: &Outcome, changes: bool, resource: &mut Resource) -> Action {
    if subject.rendered.is_none() {
        // The live annotation counts, and not the stored one.
        let policy = Metadata::of(live).annotations.remove("helm.sh/resource-policy");
        return if policy.is_some_and(|policy| policy == "keep") { Action::Keep } else { Action::Remove };
    }
    let is_new_to_release = subject.stored.is_none() && outcome.obstacle.is_none();
    let marks = subject.marks().filter(|marks| is_new_to_release && !marks.owns(&Metadata::of(live)));
    resource.adopted = marks.is_some() && outcome.request.write.is_some();
    if changes || resource.adopted { Action::Change } else { Action::Unchanged }
}

/// Marks are left out of the comparison, but one that names another owner is drift. Another release writes under
/// the same manager name, so nothing else shows that it has taken an object over.
fn note_changed_marks(subject: &Subject, versions: &Versions, live: &Json, outcome: &Outcome, resource: &mut Resource) {
    let Some(ours) = subject.marks() else { return };
    let metadata = Metadata::of(live);
    for (section, key, stored) in ours.marks() {
        let map = if key == MANAGED_BY { &metadata.labels } else { &metadata.annotations };
        let Some(live) = map.get(key).map(String::as_str).filter(|&live| live != stored) else { continue };
        // A two-way patch lacks a mark that the chart sets itself.
        let is_sent = |write: &Write| write.body.value()["metadata"][section][key] == stored;
        let fate = if outcome.conflicts.iter().any(|conflict| conflict.field.ends_with(key)) {
            Fate::Conflict
        } else if outcome.request.write.as_ref().is_some_and(is_sent) {
            Fate::Reverted
        } else {
            Fate::Kept
        };
        let field = Path::of(&["metadata", section, key]);
        let manager = versions.ownership.other_owner(&field);
        let hint = (key != MANAGED_BY).then(|| "another release has taken it over".to_owned());
        resource.warnings.push(format!("its {key} is {live}: {}", hint.as_deref().unwrap_or("another tool claims it")));
        resource.drift.push(Drift {
            field,
            stored: Some(stored.into()),
            live: Some(live.into()),
            manager: manager.map(|manager| manager.name.clone()),
            time: manager.and_then(|manager| manager.time.clone()),
            fate,
            hint,
        });
    }
}

fn leave_out_other_writers(versions: &Versions, predicted: &mut Value) {
    let [in_stored, in_rendered] =
        [&versions.stored, &versions.rendered].map(|version| versions.finder(version.as_ref()));
    let changes = differences(&versions.live, predicted, &versions.shape, Depth::Owned);
    let foreign = changes
        .iter()
        .map(|change| &change.path)
        .filter(|path| in_stored.get(path).or(in_rendered.get(path)).is_none());
    let foreign = foreign.collect();
    graft(predicted, &versions.live, &foreign, &versions.shape);
}

/// Whether a change of its pod template replaces its pods.
fn rolls_out(object: &Value) -> bool {
    let spec = &object["spec"];
    let is_workload = object["apiVersion"] == "apps/v1"
        && matches!(object["kind"].as_str(), Some("Deployment" | "StatefulSet" | "DaemonSet"));
    is_workload && spec["updateStrategy"]["type"] != "OnDelete" && spec["paused"] != true && spec["replicas"] != 0
}

/// An object whose kind the cluster does not serve.
pub fn unserved(subject: &Subject, arrival: Result<String, Obstacle>) -> Resource {
    let mut resource = subject.resource();
    absent(subject, &Outcome::default(), &mut resource);
    resource.drift.clear();
    match arrival {
        Ok(note) => resource.doubt(note),
        Err(obstacle) => resource.reject(obstacle),
    }
    resource
}

pub fn unserved_in_record(subject: &Subject) -> Resource {
    let mut resource = subject.resource();
    absent(subject, &Outcome::default(), &mut resource);
    resource.drift.iter_mut().for_each(|drift| drift.fate = Fate::Conflict);
    resource.drift.retain(|_| !matches!(subject.address, Ok(Some(_))));
    let api_version = subject.stored.as_ref().map_or("", |stored| &stored.api_version);
    let obstacle =
        Obstacle::new(format!("the stored manifest has it as {api_version}, which the cluster no longer serves"));
    resource.reject(obstacle.hint("install its CRD again, or mend the release record, as the mapkubeapis plugin does"));
    resource
}
