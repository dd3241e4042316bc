//! Why each field changes, and what becomes of each drifted one.

use std::cell::LazyCell;

use serde_json::Value;

use super::manifests;
use super::suspects::{Origin, Suspect};
use crate::diff::{Depth, Difference, FieldSet, Path, Step, differences, is_blank};
use crate::findings::{Cause, Change, Drift, Fate};
use crate::plan::prepare::versions::Versions;

/// `changes` go from live to predicted. `conflicted` has the fields on which the apply fails.
pub fn explain(
    versions: &Versions,
    changes: &[Difference],
    suspects: &[Suspect],
    conflicted: &FieldSet,
    is_removed: bool,
) -> (Vec<Change>, Vec<Drift>) {
    if changes.is_empty() && suspects.is_empty() {
        return Default::default();
    }
    let from_stored_to = |other: Option<&Value>| {
        Some(extents(&differences(versions.stored.as_ref()?, other?, &versions.shape, Depth::Finest)))
    };
    let by_chart = from_stored_to(versions.rendered.as_ref());
    let [in_stored, in_rendered] = [&versions.stored, &versions.rendered].map(|it| versions.finder(it.as_ref()));

    let edits: Vec<_> = suspects.iter().map(Suspect::difference).collect();
    let drifted = extents(&edits);
    // A change beside an edit, within the same added or atomic map, does not undo it.
    let edited = from_stored_to(Some(&versions.live).filter(|_| !edits.is_empty())).unwrap_or_default();
    let undoes = |change: &Difference| {
        let path = extent(change);
        drifted.touches(&path) && edited.touches(&path) && change.from.or(in_stored.get(&change.path)).is_some()
    };
    let undone = extents(changes.iter().filter(|change| undoes(change)));

    let cause = |change: &Difference| {
        let wanted = in_rendered.get(&change.path);
        match &by_chart {
            Some(by_chart) if by_chart.touches(&extent(change)) => Cause::Chart,
            Some(_) if undoes(change) => Cause::Drift,
            Some(_) if wanted.is_some() && (change.to.is_none() || wanted == change.to) => Cause::Chart,
            None if wanted.is_some() || change.to.is_none() => Cause::Chart,
            _ => Cause::Server,
        }
    };
    let is_changed_by_chart = |path: &Path| by_chart.as_ref().is_some_and(|by_chart| by_chart.touches(path));
    let unlike_chart = LazyCell::new(|| {
        let found =
            versions.rendered.iter().flat_map(|it| differences(it, &versions.live, &versions.shape, Depth::Finest));
        extents(&found.filter(|difference| !difference.is_normalization(&versions.shape)).collect::<Vec<_>>())
    });
    let is_adopted = |path: &Path| is_changed_by_chart(path) && !unlike_chart.touches(path);
    let drift = |(suspect, edit): (&Suspect, &Difference)| {
        let fate = match extent(edit) {
            path if conflicted.touches(&path) => Fate::Conflict,
            path if undone.touches(&path) || is_removed => Fate::Reverted,
            path if is_adopted(&path) => Fate::Adopted,
            _ => Fate::Kept,
        };
        // An empty `caBundle` or `rules` in a chart is there to be filled in.
        if suspect.origin == Origin::Controller && fate == Fate::Kept && edit.from.is_some_and(is_blank) {
            return None;
        }
        let [stored, live] = manifests::shown_values(edit, &versions.shape);
        let (manager, time) = (suspect.manager.clone(), suspect.time.clone());
        let hint = suspect.hint().map(str::to_owned);
        Some(Drift { field: edit.path.clone(), stored, live, manager, time, fate, adopt: None, hint })
    };
    (
        changes.iter().map(|change| manifests::change(change, &versions.shape, cause(change))).collect(),
        suspects.iter().zip(&edits).filter_map(drift).collect(),
    )
}

/// Where a difference lies, such that a change of a list's order does not overlap with changes of its items.
fn extent(difference: &Difference) -> Path {
    if difference.reordered { difference.path.join(Step::Index(usize::MAX)) } else { difference.path.clone() }
}

fn extents<'a>(differences: impl IntoIterator<Item = &'a Difference<'a>>) -> FieldSet {
    let mut set = FieldSet::default();
    differences.into_iter().for_each(|difference| set.insert(&extent(difference)));
    set
}
