//! The fourth stage, per object and without requests: turns what the server said into a verdict, changes and drift.

mod causes;
mod comparison;
mod drift;
mod estimate;
mod held;
pub mod manifests;
mod marks;
mod rejection;
mod suspects;
mod undo;
pub mod volatile;
mod warnings;
mod without_dry_run;

use std::sync::Arc;

use serde_json::Value;

pub use without_dry_run::{edits_of_hook, untouched};

use super::predict::{Outcome, Prediction};
use super::prepare::versions::comparable;
use super::prepare::{ObjectPair, OrderEffect};
use crate::cluster::Write;
use crate::diff::bookkeeping;
use crate::findings::{Drift, Fate, Rejection, Resource, Unverified, Verdict};
use crate::manifest::Json;
use comparison::Comparison;

pub enum Explanation {
    Done(Box<Resource>),
    /// Only the server can tell whether some differences are drift. Send this, and finish with its answer.
    NeedsProbe(Box<Comparison>, Write),
}

/// Fails where the server's answer is not an object.
pub fn object(pair: Arc<ObjectPair>, outcome: Outcome) -> Result<Explanation, String> {
    let Some(live) = outcome.live.clone() else { return Ok(Explanation::Done(absent(&pair, outcome).into())) };
    let comparison = Comparison::new(pair, live, outcome)?;
    Ok(match comparison.probe() {
        Some(probe) => Explanation::NeedsProbe(comparison.into(), probe),
        None => Explanation::Done(comparison.finish(None)?.into()),
    })
}

/// Helm creates hooks anew, so they are compared from stored to rendered.
pub fn hook(pair: &ObjectPair, prediction: Prediction) -> Resource {
    let resource = pair.difference_of_manifests();
    match prediction {
        Prediction::Accepted(answer) => Resource { warnings: answer.warnings, ..resource },
        Prediction::Refused(status) => {
            Resource { verdict: Verdict::Reject(rejection::explain(pair, &status, &[])), ..resource }
        }
        Prediction::Rejected(rejection) => Resource { verdict: Verdict::Reject(rejection), ..resource },
        Prediction::Unverified(ref reason) => {
            let rejection = if prediction.is_withheld() { estimate::rejection_of_hook(pair) } else { None };
            let verdict = rejection.map_or(resource.verdict, Verdict::Reject);
            Resource { verdict, unverified: Some(reason.clone()), ..resource }
        }
        Prediction::NothingSent | Prediction::Removal(_) => resource,
    }
}

/// An object that is not in the cluster.
fn absent(pair: &ObjectPair, outcome: Outcome) -> Resource {
    let rejection = match &outcome.prediction {
        Prediction::Refused(status) => Some(rejection::explain(pair, status, &[])),
        Prediction::Rejected(rejection) => Some(rejection.clone()),
        _ => estimate::rejection_of_new(pair, &outcome),
    };
    let verdict = if pair.rendered.is_some() && !pair.is_left_alone() { Verdict::Add } else { Verdict::Unchanged };
    let mut resource = resource(pair, &outcome, rejection, verdict);
    if let Some(rendered) = &pair.rendered {
        // Not the answer: the addresses and ports that a dry run allocates are not the real ones.
        let mut object = comparable(pair, rendered);
        bookkeeping::align_empty_maps(&Value::Null, &mut object);
        resource.bodies.after = Some(Json::new(&object));
    }
    // If only one of its two versions is served, it was not looked for.
    if pair.should_exist() && pair.stored_is_served == pair.is_served() {
        resource.drift.push(Drift::of_object(match outcome.prediction {
            _ if pair.is_left_alone() => Fate::Kept,
            _ if !pair.stored_is_served => Fate::Conflict,
            Prediction::Refused(_) => Fate::Kept,
            _ if pair.rendered.is_none() => Fate::Adopted,
            _ => Fate::Reverted,
        }));
    }
    undo::prepare(&mut resource, pair, None, Vec::new());
    with_record_change(pair, resource)
}

/// The one place that settles an object's verdict: a rejection outranks what would happen otherwise.
fn resource(pair: &ObjectPair, outcome: &Outcome, rejection: Option<Rejection>, otherwise: Verdict) -> Resource {
    let order_effect = outcome.order_effect.clone().filter(|effect| {
        rejection.is_none()
            && (otherwise.writes() || matches!(effect, OrderEffect::Unverified(Unverified::AdmissionChanges { .. })))
    });
    let (rejection, by_order) = match order_effect {
        Some(OrderEffect::Fails(rejection)) => (Some(rejection), None),
        Some(OrderEffect::Unverified(reason)) => (None, Some(reason)),
        None => (rejection, None),
    };
    let mut resource = pair.resource(rejection.map_or(otherwise, Verdict::Reject));
    resource.unverified = outcome.request.unverified.clone().or(by_order);
    resource.warnings = outcome.request.warnings.clone();
    let mut versions = Vec::from_iter(outcome.live.clone());
    match &outcome.prediction {
        Prediction::Accepted(answer) => {
            resource.warnings.extend(answer.warnings.iter().cloned());
            versions.push(answer.object.clone());
        }
        Prediction::Unverified(reason) => resource.unverified = Some(reason.clone()),
        _ => {}
    }
    if !resource.confidential.is_empty() {
        resource.confidential.extend(versions);
    }
    resource
}

/// To helm-diff's callers, an object also changes if only its stored manifest does.
fn with_record_change(pair: &ObjectPair, resource: Resource) -> Resource {
    if !pair.plan.settings.counts_record_changes || resource.verdict != Verdict::Unchanged || pair.marks().is_none() {
        return resource;
    }
    let Resource { verdict, changes, bodies, .. } = pair.difference_of_manifests();
    let note = verdict.writes().then(|| "only the release record changes".into());
    Resource { verdict, changes, bodies, note, ..resource }
}

impl ObjectPair {
    pub fn resource(&self, verdict: Verdict) -> Resource {
        let resource =
            manifests::resource(self.stored.as_ref(), self.rendered.as_ref(), &self.plan.settings.rules, verdict);
        Resource { namespace: self.id.namespace.clone(), ..resource }
    }

    fn difference_of_manifests(&self) -> Resource {
        let resource = manifests::difference(self.stored.as_ref(), self.rendered.as_ref(), &self.plan.settings);
        Resource { namespace: self.id.namespace.clone(), ..resource }
    }
}
