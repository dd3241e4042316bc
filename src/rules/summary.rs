//! The counts that the last line of a report and the exit status come from.

use schemars::JsonSchema;
use serde::Serialize;

use crate::findings::{Action, Fate, Findings, Resource};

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
    /// Changes, drifted fields and whole objects that rules left out.
    pub ignored: usize,
}

impl Summary {
    pub(super) fn of(findings: &Findings, ignored: usize) -> Summary {
        let objects =
            |test: &dyn Fn(&Resource) -> bool| findings.resources.iter().filter(|resource| test(resource)).count();
        let with = |action| objects(&|resource| resource.action == action);
        let hooks = |actions: &[Action]| findings.hooks.iter().filter(|hook| actions.contains(&hook.action)).count();
        let drift = || findings.resources.iter().flat_map(|resource| &resource.drift);
        let releases = || findings.releases.iter();
        Summary {
            add: with(Action::Add),
            change: with(Action::Change),
            remove: with(Action::Remove),
            keep: with(Action::Keep),
            unchanged: with(Action::Unchanged),
            reject: with(Action::Reject)
                + hooks(&[Action::Reject])
                + releases().filter(|r| !r.rejections.is_empty()).count(),
            unknown: with(Action::Unknown)
                + hooks(&[Action::Unknown])
                + releases().filter(|r| r.error.is_some()).count(),
            unverified: objects(&|resource| !resource.verified && resource.action != Action::Unknown),
            hooks: hooks(&[Action::Add, Action::Change, Action::Remove]),
            destroy: objects(&|resource| resource.destroys.is_some()),
            restart: objects(&|resource| resource.restarts),
            drifted: drift().count(),
            drift_kept: drift().filter(|drift| drift.fate == Fate::Kept).count(),
            drift_reverted: drift().filter(|drift| drift.fate == Fate::Reverted).count(),
            ignored,
        }
    }

    pub fn has_changes(&self) -> bool {
        self.add + self.change + self.remove + self.hooks > 0
    }
}
