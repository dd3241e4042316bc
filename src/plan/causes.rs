//! Why each field changes, and what becomes of each drifted one.

use super::drift::Suspect;
use super::offline;
use super::versions::Versions;
use crate::cluster::Status;
use crate::diff::{Depth, Difference, FieldSet, Path, Step, differences, is_blank};
use crate::findings::{Action, Cause, Drift, Fate, Resource};

pub fn set_causes_and_fates(
    versions: &Versions,
    changes: &[Difference],
    suspects: &[Suspect],
    conflicted: &FieldSet,
    resource: &mut Resource,
) {
    let set_of = |differences: &mut dyn Iterator<Item = &Difference>| {
        differences.map(extent).collect::<Vec<_>>().iter().collect::<FieldSet>()
    };
    let drifted = set_of(&mut suspects.iter().map(|suspect| &suspect.difference));
    // A change beside an edit, within the same added or atomic map, does not undo it.
    let edited = versions.stored.as_ref().filter(|_| !suspects.is_empty() && !changes.is_empty());
    let edited = edited.map(|stored| differences(stored, &versions.live, &versions.shape, Depth::Finest));
    let edited = set_of(&mut edited.iter().flatten());
    let in_stored = versions.finder(versions.stored.as_ref());
    let undoes = |change: &&Difference| {
        drifted.touches(&extent(change))
            && edited.touches(&extent(change))
            && change.from.or(in_stored.get(&change.path)).is_some()
    };
    let undone = set_of(&mut changes.iter().filter(undoes));
    let by_chart = versions.stored.as_ref().zip(versions.rendered.as_ref()).filter(|_| !changes.is_empty());
    let by_chart = by_chart
        .map(|(stored, rendered)| set_of(&mut differences(stored, rendered, &versions.shape, Depth::Finest).iter()));
    let in_rendered = versions.finder(versions.rendered.as_ref());
    for change in changes {
        let wanted = in_rendered.get(&change.path);
        let cause = match &by_chart {
            Some(by_chart) if by_chart.touches(&extent(change)) => Cause::Chart,
            Some(_) if undoes(&change) => Cause::Drift,
            Some(_) if wanted.is_some() && (change.to.is_none() || wanted == change.to) => Cause::Chart,
            None if wanted.is_some() || change.to.is_none() => Cause::Chart,
            _ => Cause::Server,
        };
        resource.changes.push(offline::change(change, &versions.shape, cause));
    }
    for Suspect { difference, manager, is_routine } in suspects {
        let fate = match extent(difference) {
            path if conflicted.touches(&path) => Fate::Conflict,
            path if undone.touches(&path) || resource.action == Action::Remove => Fate::Reverted,
            _ => Fate::Kept,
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

/// Where a difference lies, such that a change of a list's order does not overlap with changes of its items.
fn extent(difference: &Difference) -> Path {
    if difference.reordered { difference.path.join(Step::Index(usize::MAX)) } else { difference.path.clone() }
}

/// Marks the drift that the server's refusal points at, where the chart changes nothing. Returns whether there is any.
pub fn blame_drift(refusal: &Status, resource: &mut Resource) -> bool {
    // The server names a list item by an index that it has in no version of ours.
    let names = |field: &str| {
        field.split('.').map(|name| name.split('[').next().unwrap_or(name).to_owned()).collect::<Vec<_>>()
    };
    let overlaps = |path: &Path, names: &[String]| {
        path.0.iter().filter_map(Step::field).zip(names).all(|(ours, theirs)| ours == theirs)
    };
    let mut is_blamed = false;
    for mut field in refusal.details.causes.iter().map(|cause| names(&cause.field)) {
        // Fields that exclude each other are siblings.
        if field.len() > 2 {
            field.pop();
        }
        if field.len() > 1
            && !resource.changes.iter().any(|change| change.cause == Cause::Chart && overlaps(&change.field, &field))
        {
            for drift in
                resource.drift.iter_mut().filter(|drift| !drift.field.0.is_empty() && overlaps(&drift.field, &field))
            {
                (drift.fate, is_blamed) = (Fate::Conflict, true);
            }
        }
    }
    is_blamed
}
