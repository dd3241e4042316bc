//! Why each field changes, and what becomes of each drifted one.

use super::drift::Suspect;
use super::offline;
use super::versions::Versions;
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
        let fate = match extent(difference) {
            path if conflicted.touches(&path) => Fate::Conflict,
            path if changed.touches(&path) || resource.action == Action::Remove => Fate::Reverted,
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
