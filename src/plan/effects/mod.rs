//! The stage after `explain`, per object: what follows once Helm's request has succeeded. Controllers delete data and
//! start pods, stored resources meet a new schema, and the requests add up against a quota.

mod crd;
mod data;
mod hook;
mod owned;
mod pods;
pub mod quota;

use std::sync::Arc;

use super::predict::Context;
use super::prepare::ObjectPair;
use crate::cluster::Error;
use crate::findings::{Drift, Rejection, Resource, Risk, Unverified, Verdict};

#[derive(Default)]
pub struct Effects {
    /// The data that is lost.
    destroys: Vec<String>,
    risks: Vec<Risk>,
    warnings: Vec<String>,
    /// Edits that go when a hook is created anew.
    drift: Vec<Drift>,
    unverified: Option<Unverified>,
    /// Helm fails after all.
    rejection: Option<Rejection>,
}

/// Completes the finding for an object. `by_quota` was found while the dry run was under way.
pub async fn add(
    context: Context<'_>,
    pair: &Arc<ObjectPair>,
    resource: Resource,
    by_quota: Result<Effects, Error>,
) -> Resource {
    if matches!(resource.verdict, Verdict::Reject(_) | Verdict::Unknown(_)) || pair.step.is_none() || pair.plan.audits()
    {
        return resource;
    }
    let found = tokio::try_join!(
        data::check(context, pair, &resource),
        hook::check(context, pair),
        pods::check(context, pair, &resource),
        crd::check(context, pair, &resource),
        async { by_quota }
    );
    match found {
        Ok(effects) => <[Effects; 5]>::from(effects).into_iter().fold(resource, with),
        Err(error) => Resource { verdict: Verdict::Unknown(error.to_string()), ..resource },
    }
}

fn with(mut resource: Resource, effects: Effects) -> Resource {
    let lost: Vec<_> = resource.destroys.into_iter().chain(effects.destroys).collect();
    resource.risks.extend(effects.risks);
    resource.warnings.extend(effects.warnings);
    resource.drift.extend(effects.drift);
    Resource {
        verdict: effects.rejection.map_or(resource.verdict, Verdict::Reject),
        unverified: resource.unverified.or(effects.unverified),
        destroys: (!lost.is_empty()).then(|| lost.join(", and ")),
        ..resource
    }
}
