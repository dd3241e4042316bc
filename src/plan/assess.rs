//! Turns the versions of one object and the server's answers into its entry in the report.

use serde_json::Value;

use super::drift::{self, Suspect};
use super::outcome::{Outcome, Prediction, Probe};
use super::release::Standing;
use super::subject::Subject;
use super::versions::{Versions, comparable};
use super::{local, migration, offline, rejection};
use crate::cluster::{Metadata, Write};
use crate::diff::{Depth, Difference, FieldSet, Path, Step, bookkeeping, differences, graft, is_blank};
use crate::findings::{Action, Bodies, Cause, Drift, Fate, Method, Obstacle, Resource};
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
    let refused = outcome.refusal.map(|refusal| rejection::explain(&refusal, &resource.changes));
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
        resource.drift.push(Drift {
            field: Path::default(),
            stored: None,
            live: None,
            manager: None,
            time: None,
            fate,
            hint: None,
        });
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
    let suspects = match confirm(subject, versions, drift::suspects(subject, versions), restored, probe)? {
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
    set_causes_and_fates(versions, &changes, &suspects, &conflicted.iter().collect(), resource);
    resource.restarts = rolls_out(&predicted);
    resource.shape = versions.shape.clone();
    if matches!(outcome.prediction, Prediction::Server(_)) {
        resource.warnings.extend(oddities(subject, versions, &predicted));
    }
    if versions.live["metadata"].get("deletionTimestamp").is_some() {
        resource.warnings.push("it is being deleted, and goes once its finalizers are done".into());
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

/// Keeps the suspects that differ from what the server makes of the stored value, or asks for the probe that tells.
fn confirm<'a>(
    subject: &Subject,
    versions: &'a Versions,
    suspects: Vec<Suspect<'a>>,
    restored: Option<&Value>,
    probe: Probe,
) -> Result<Result<Vec<Suspect<'a>>, Write>, String> {
    let probed = if let Probe::Answered(answer) = &probe { Some(versions.answer(subject, answer)?) } else { None };
    let [in_rendered, in_restored, in_probed] =
        [versions.rendered.as_ref(), restored, probed.as_ref()].map(|version| versions.finder(version));
    let mut confirmed = Vec::new();
    let mut open = FieldSet::default();
    for suspect in suspects {
        let Difference { path, from, to, .. } = &suspect.difference;
        // The upgrade's own dry run is such a probe wherever the chart is as before, except that a strategic
        // patch leaves a key that someone has added to an atomic map.
        let is_probed = restored.is_some() && from.is_some() && in_rendered.get(path) == *from;
        let is_drift = match &probe {
            _ if is_probed && in_restored.get(path) != *to => true,
            _ if is_probed && suspect.manager.is_none() => false,
            Probe::Answered(_) => in_probed.get(path) != *to,
            Probe::Refused => suspect.is_likely(versions),
            Probe::NotSent => {
                open.insert(path);
                continue;
            }
        };
        confirmed.extend(is_drift.then_some(suspect));
    }
    let Some(stored) = versions.stored.as_ref().filter(|_| open.has_children()) else { return Ok(Ok(confirmed)) };
    let mut undone = versions.live.clone();
    graft(&mut undone, stored, &open, &versions.shape);
    Ok(Err(migration::json_patch_to(&versions.live, &undone)))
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

/// Where a difference lies, such that a change of a list's order does not overlap with changes of its items.
fn extent(difference: &Difference) -> Path {
    if difference.reordered { difference.path.join(Step::Index(usize::MAX)) } else { difference.path.clone() }
}

fn set_causes_and_fates(
    versions: &Versions,
    changes: &[Difference],
    suspects: &[Suspect],
    conflicted: &FieldSet,
    resource: &mut Resource,
) {
    let set_of = |differences: &mut dyn Iterator<Item = &Difference>| {
        differences.map(extent).collect::<Vec<_>>().iter().collect::<FieldSet>()
    };
    let (changed, drifted) =
        (set_of(&mut changes.iter()), set_of(&mut suspects.iter().map(|suspect| &suspect.difference)));
    let by_chart = versions.stored.as_ref().zip(versions.rendered.as_ref()).filter(|_| !changes.is_empty());
    let by_chart = by_chart
        .map(|(stored, rendered)| set_of(&mut differences(stored, rendered, &versions.shape, Depth::Finest).iter()));
    let in_rendered = versions.finder(versions.rendered.as_ref());
    for change in changes {
        let wanted = in_rendered.get(&change.path);
        let cause = match &by_chart {
            Some(by_chart) if by_chart.touches(&extent(change)) => Cause::Chart,
            Some(_) if drifted.touches(&extent(change)) => Cause::Drift,
            Some(_) if wanted.is_some() && (change.to.is_none() || wanted == change.to) => Cause::Chart,
            None if wanted.is_some() || change.to.is_none() => Cause::Chart,
            _ => Cause::Server,
        };
        resource.changes.push(offline::change(change, &versions.shape, cause));
    }
    for Suspect { difference, manager, is_routine } in suspects {
        let fate = match () {
            () if conflicted.touches(&extent(difference)) => Fate::Conflict,
            () if changed.touches(&extent(difference)) || resource.action == Action::Remove => Fate::Reverted,
            () => Fate::Kept,
        };
        // An empty `caBundle` or `rules` in a chart is there to be filled in.
        if *is_routine && fate == Fate::Kept && difference.from.is_some_and(is_blank) {
            continue;
        }
        let [stored, live] = offline::shown_values(difference, &versions.shape);
        resource.drift.push(Drift {
            field: difference.path.clone(),
            stored,
            live,
            manager: manager.map(|manager| manager.name.clone()),
            time: manager.and_then(|manager| manager.time.clone()),
            fate,
            hint: is_routine.then(|| "a controller manages this field; leave it out of the chart".into()),
        });
    }
}

/// Whether a change of its pod template replaces its pods.
fn rolls_out(object: &Value) -> bool {
    let spec = &object["spec"];
    let is_workload = object["apiVersion"] == "apps/v1"
        && matches!(object["kind"].as_str(), Some("Deployment" | "StatefulSet" | "DaemonSet"));
    is_workload && spec["updateStrategy"]["type"] != "OnDelete" && spec["paused"] != true && spec["replicas"] != 0
}

/// Where the result is not what the chart says.
fn oddities(subject: &Subject, versions: &Versions, predicted: &Value) -> Vec<String> {
    let (Some(stored), Some(rendered)) = (&subject.stored, &versions.rendered) else { return Vec::new() };
    let mut warnings = Vec::new();
    if bookkeeping::is_secret(predicted) {
        let plain = stored.json.value()["stringData"].take();
        let keys = plain.as_object().into_iter().flat_map(|map| map.keys());
        let lingering = keys.filter(|key| rendered["data"].get(key).is_none() && predicted["data"].get(key).is_some());
        warnings.extend(
            lingering
                .map(|key| format!("{} stays, although the chart drops it from stringData", Path::of(&["data", key]))),
        );
    }
    if subject.procedure.method == Method::ClientSide
        && versions.shape.is_built_in()
        && subject.procedure.standing != Standing::Unreadable
    {
        let missing =
            differences(rendered, predicted, &versions.shape, Depth::Owned).into_iter().filter(|it| it.to.is_none());
        let items = missing.filter(|difference| matches!(difference.path.0.last(), Some(Step::Key(_))));
        warnings.extend(items.map(|item| format!("{} is in the chart, but Helm's patch loses it", item.path)));
    }
    warnings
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

/// A file of `crds/` in an upgrade. It has an entry only to say that the cluster differs from it.
pub fn unapplied_crd(subject: &Subject, live: Option<&Json>) -> Option<Resource> {
    let state = match live {
        None => "is not in the cluster",
        Some(live) => {
            let versions = Versions::new(subject, live).ok()?;
            let found = differences(&versions.live, versions.rendered.as_ref()?, &versions.shape, Depth::Finest);
            found.iter().find(|it| it.path.starts_with(&["spec"]) && it.to.is_some_and(|value| !is_blank(value)))?;
            "differs from the cluster's"
        }
    };
    let warning = format!("the chart's version in crds/ {state}, and an upgrade never applies crds/");
    Some(Resource { warnings: vec![warning], ..subject.resource() })
}
