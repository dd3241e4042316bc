//! The first server-side apply to an object that Helm wrote client-side (`upgradeClientSideFieldManager`).
//!
//! Helm first stores a change of `managedFields`, by which its apply then removes what the chart no longer sets.
//! A dry run cannot build on such a change. So the removal is done here, and the server judges the result.

use super::request;
use crate::cluster::Write;
use crate::diff::{Depth, FieldSet, Manager, Path, differences, graft};
use crate::manifest::Json;
use crate::plan::prepare::ObjectPair;
use crate::plan::prepare::versions::{Finder, Versions};

/// `merged` is the server's answer to a forced apply, if it gave one. `None` where there is nothing to migrate.
pub fn write(pair: &ObjectPair, live: &Json, merged: Option<&Json>) -> Option<Write> {
    let versions = Versions::new(pair, live).ok()?;
    let rendered = versions.rendered.as_ref()?;
    let (own, others): (Vec<&Manager>, _) =
        versions.ownership.0.iter().partition(|it| it.name == pair.plan.field_manager && it.subresource.is_none());
    if own.iter().all(|manager| manager.applied) {
        return None;
    }
    let mut result = match merged {
        Some(merged) => versions.answer(pair, merged).ok()?,
        None => {
            let set = differences(&versions.live, rendered, &versions.shape, Depth::Owned);
            let mut merged = versions.live.clone();
            graft(
                &mut merged,
                rendered,
                &set.iter().filter(|it| it.to.is_some()).map(|it| &it.path).collect(),
                &versions.shape,
            );
            merged
        }
    };
    let mut abandoned = FieldSet::default();
    for manager in own {
        find_abandoned(&manager.fields, &Path::default(), &versions.finder(Some(rendered)), &others, &mut abandoned);
    }
    graft(&mut result, rendered, &abandoned, &versions.shape);
    Some(request::json_patch_to(&versions.live, &result))
}

/// `prune` in structured-merge-diff: a field stays if another manager has a part of it, a list item only if
/// another has the item itself.
fn find_abandoned(owned: &FieldSet, parent: &Path, rendered: &Finder, others: &[&Manager], abandoned: &mut FieldSet) {
    for (step, below) in owned.children() {
        let path = parent.join(step.clone());
        let holds = |set: &FieldSet| step.field().is_some() || set.is_member();
        let is_wanted =
            rendered.get(&path).is_some() || others.iter().any(|other| other.fields.at(&path).is_some_and(holds));
        if holds(below) && !is_wanted {
            abandoned.insert(&path);
        } else {
            find_abandoned(below, &path, rendered, others, abandoned);
        }
    }
}
