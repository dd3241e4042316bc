//! The order in which Helm works: the record, `crds/`, pre-hooks, objects, removals, post-hooks (`releasingUpgrade`).

use super::ReleasePlan;
use crate::cluster::Metadata;
use crate::manifest::{Document, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Crds,
    PreHooks,
    Objects,
    Removals,
    PostHooks,
    /// Controllers go on working once Helm is done.
    Afterwards,
}

/// The moment at which Helm gets to an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub release: usize,
    pub phase: Phase,
    /// Hooks go by weight, and then by name (`hookByWeight`).
    hook_order: (i64, String),
    position: usize,
}

/// How a hook runs in this operation (`execHook`).
#[derive(Clone, Copy, Debug)]
pub struct HookRun {
    pub runs_before: bool,
    pub runs_after: bool,
    /// `before-hook-creation`: an object of its name is deleted first.
    pub deletes_first: bool,
    /// `hook-succeeded`.
    pub deletes_afterwards: bool,
    weight: i64,
}

impl HookRun {
    /// `None` for a document that is not a hook, or one that does not run.
    pub fn of(hook: &Document, plan: &ReleasePlan) -> Option<HookRun> {
        let [runs_before, runs_after] = ["pre-", "post-"]
            .map(|when| hook.events().iter().any(|it| it.strip_prefix(when) == Some(plan.hook_event())));
        if plan.flags.no_hooks || !(runs_before || runs_after) {
            return None;
        }
        let annotations = Metadata::of(&hook.json).annotations;
        let policies = annotations.get("helm.sh/hook-delete-policy").map_or("before-hook-creation", String::as_str);
        // Helm never deletes a CRD that is a hook.
        let deletes = |policy| !hook.is_crd() && policies.to_lowercase().contains(policy);
        Some(HookRun {
            runs_before,
            runs_after,
            deletes_first: deletes("before-hook-creation"),
            deletes_afterwards: deletes("hook-succeeded"),
            weight: annotations.get("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0),
        })
    }

    pub fn deletes(self) -> bool {
        self.deletes_first || self.deletes_afterwards
    }
}

impl Step {
    /// `position` is the document's place in the rendered manifest. `None` for a document that Helm leaves alone.
    pub fn of(document: &Document, position: Option<usize>, run: Option<HookRun>, plan: &ReleasePlan) -> Option<Step> {
        let phase = match (&document.role, run) {
            (_, Some(run)) if run.runs_before => Phase::PreHooks,
            (_, Some(_)) => Phase::PostHooks,
            (Role::Crd, _) if plan.applies_crd(document) => Phase::Crds,
            (Role::Object, _) if position.is_some() => Phase::Objects,
            (Role::Object, _) => Phase::Removals,
            _ => return None,
        };
        let hook_order = run.map(|run| (run.weight, document.name.clone())).unwrap_or_default();
        Some(Step { release: plan.index, phase, hook_order, position: position.unwrap_or_default() })
    }

    pub fn afterwards(release: usize) -> Step {
        Step { release, phase: Phase::Afterwards, hook_order: Default::default(), position: 0 }
    }

    /// Another release's steps may come first, as an input does not say in which order releases are deployed.
    pub fn may_precede(&self, other: &Step) -> bool {
        self.release != other.release || self < other
    }
}
