//! The counts that the verdict of a report comes from.

use schemars::JsonSchema;
use serde::Serialize;

use crate::findings::{Fate, Release, Resource, Verdict};
use crate::rules::Report;

/// Counts of objects, except where a description says otherwise.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub add: usize,
    pub change: usize,
    pub remove: usize,
    pub keep: usize,
    pub unchanged: usize,
    /// Objects, hooks and whole releases.
    pub reject: usize,
    /// Objects, hooks and whole releases.
    pub unknown: usize,
    pub unverified: usize,
    /// Hooks that differ from the stored ones.
    pub hooks: usize,
    pub destroy: usize,
    pub restart: usize,
    /// Drifted fields and deleted objects.
    pub drifted: usize,
    /// Of those, the ones that the upgrade leaves in place.
    pub drift_kept: usize,
    /// Of those, the ones that the upgrade undoes.
    pub drift_reverted: usize,
    /// Of those, the ones that the chart now agrees with.
    #[serde(skip_serializing_if = "is_zero")]
    pub drift_adopted: usize,
    /// Changes, drifted fields and whole objects that rules left out.
    pub ignored: usize,
    /// Risks that rules accepted, and that `risks` leaves out.
    #[serde(skip_serializing_if = "is_zero")]
    pub accepted: usize,
}

/// A key that older reports lack must stay optional.
fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Summary {
    pub fn of(report: &Report) -> Summary {
        let summary = Summary::of_releases(&Vec::from_iter(report.releases()));
        let unknown = summary.unknown + report.errors().count();
        Summary { unknown, ignored: report.ignored, accepted: report.accepted, ..summary }
    }

    pub(super) fn of_releases(releases: &[&Release]) -> Summary {
        let all_objects = || releases.iter().flat_map(|release| &release.objects);
        let all_hooks = || releases.iter().flat_map(|release| &release.hooks);
        let objects = |test: fn(&Resource) -> bool| all_objects().filter(|object| test(object)).count();
        let with = |test: fn(&Verdict) -> bool| all_objects().filter(|object| test(&object.verdict)).count();
        let hooks = |test: fn(&Verdict) -> bool| all_hooks().filter(|hook| test(&hook.verdict)).count();
        let drift = || all_objects().flat_map(|object| &object.drift);
        let rejected_releases = releases.iter().filter(|release| !release.rejections.is_empty()).count();
        let unknown_releases = releases.iter().filter(|release| release.error.is_some()).count();
        Summary {
            add: with(|verdict| *verdict == Verdict::Add),
            change: with(Verdict::is_change),
            remove: with(|verdict| *verdict == Verdict::Remove),
            keep: with(|verdict| *verdict == Verdict::Keep),
            unchanged: with(|verdict| *verdict == Verdict::Unchanged),
            reject: with(Verdict::is_reject) + hooks(Verdict::is_reject) + rejected_releases,
            unknown: with(Verdict::is_unknown) + hooks(Verdict::is_unknown) + unknown_releases,
            unverified: objects(|object| object.unverified.is_some()),
            hooks: hooks(Verdict::writes),
            destroy: all_objects().chain(all_hooks()).filter(|it| it.destroys.is_some()).count(),
            restart: objects(Resource::restarts),
            drifted: drift().count(),
            drift_kept: drift().filter(|drift| drift.fate == Fate::Kept).count(),
            drift_reverted: drift().filter(|drift| drift.fate == Fate::Reverted).count(),
            drift_adopted: drift().filter(|drift| drift.fate == Fate::Adopted).count(),
            ignored: 0,
            accepted: 0,
        }
    }

    pub fn has_changes(&self) -> bool {
        self.add + self.change + self.remove + self.hooks + self.drift_adopted > 0
    }
}
