//! Takes one object through `predict` and `explain`.

use std::sync::Arc;

use super::Upgrade;
use super::explain::{self, Explanation, volatile};
use super::predict::{self, Context};
use super::prepare::ObjectPair;
use crate::cluster::Error;
use crate::findings::{Resource, Verdict};
use crate::manifest::Role;
use crate::task::compute;

/// `None` for a file of `crds/` that the cluster already has.
pub async fn check(context: Context<'_>, pair: Arc<ObjectPair>, upgrade: &Upgrade) -> Option<Resource> {
    let checked = match pair.document().role {
        Role::Hook(_) => predict::hook(context, &pair).await.map(|it| Some(explain::hook(&pair, it))),
        Role::Crd if !pair.plan.installs() && pair.is_served() => unapplied_crd(context, pair.clone()).await,
        _ => object(context, pair.clone()).await.map(Some),
    };
    let mut resource = checked.unwrap_or_else(|error| Some(pair.resource(Verdict::Unknown(error.to_string()))))?;
    if let Some(second) = upgrade.chart.as_ref().and_then(|chart| chart.second_render.as_ref())
        && volatile::is_suspected(&resource, &second.versions)
    {
        volatile::mark(&mut resource, pair.document(), &*second.differing.clone().await);
    }
    Some(resource)
}

async fn object(context: Context<'_>, pair: Arc<ObjectPair>) -> Result<Resource, Error> {
    let outcome = predict::object(context, &pair).await?;
    let shared = pair.clone();
    match compute(move || explain::object(shared, outcome)).await.map_err(Error::NoAnswer)? {
        Explanation::Done(resource) => Ok(*resource),
        Explanation::NeedsProbe(comparison, probe) => {
            let answer = predict::probe(context, &pair, &probe).await?;
            compute(move || comparison.finish(answer.as_ref())).await.map_err(Error::NoAnswer)
        }
    }
}

async fn unapplied_crd(context: Context<'_>, pair: Arc<ObjectPair>) -> Result<Option<Resource>, Error> {
    let live = predict::live(context, &pair).await?;
    Ok(compute(move || explain::unapplied_crd(&pair, live.as_ref())).await)
}
