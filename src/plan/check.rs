//! Takes one object through `predict`, `explain` and `effects`.

use std::sync::Arc;

use super::explain::{self, Explanation, volatile};
use super::predict::{self, Context};
use super::prepare::ObjectPair;
use super::{Upgrade, effects};
use crate::cluster::Error;
use crate::findings::{Resource, Verdict};
use crate::task::compute;

pub async fn check(context: Context<'_>, pair: Arc<ObjectPair>, upgrade: &Upgrade) -> Resource {
    let explained = async {
        if pair.document().is_hook() {
            predict::hook(context, &pair).await.map(|prediction| explain::hook(&pair, prediction))
        } else {
            object(context, pair.clone()).await
        }
    };
    let (explained, by_quota) = tokio::join!(explained, effects::quota::check(context, &pair));
    let resource = explained.unwrap_or_else(|error| pair.resource(Verdict::Unknown(error.to_string())));
    let mut resource = effects::add(context, &pair, resource, by_quota).await;
    if let Ok(Some(address)) = &pair.address
        && let Some(warning) = context.snapshot.cluster.deprecation(address)
    {
        add_deprecation(&mut resource, warning);
    }
    if let Some(second) = upgrade.chart.as_ref().and_then(|chart| chart.second_render.as_ref())
        && volatile::is_suspected(&resource, &second.versions)
    {
        volatile::mark(&mut resource, pair.document(), &*second.differing.clone().await);
    }
    resource
}

/// Not every object gets a dry run, so this comes from its read. A CRD may word it as it likes.
fn add_deprecation(resource: &mut Resource, mut warning: String) {
    resource.warnings.retain(|of_dry_run| *of_dry_run != warning);
    if !warning.contains("deprecated") {
        warning = format!("{} {} is deprecated: {warning}", resource.api_version, resource.kind);
    }
    resource.warnings.push(warning);
}

async fn object(context: Context<'_>, pair: Arc<ObjectPair>) -> Result<Resource, Error> {
    if pair.plan.may_skip_dry_runs
        && let Some(live) = predict::live(context, &pair).await?
    {
        let shared = pair.clone();
        if let Some(resource) = compute(move || explain::untouched(&shared, live)).await {
            return Ok(resource);
        }
    }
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
