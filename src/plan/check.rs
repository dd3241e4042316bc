//! Takes one object through `predict` and `explain`, and makes the findings about a release as a whole.

use std::sync::Arc;

use futures_util::future::join_all;

use super::explain::{self, Explanation, volatile};
use super::predict::{self, Context};
use super::prepare::{ObjectPair, PreparedRelease, record_size};
use super::{Coverage, Upgrade};
use crate::cluster::Error;
use crate::findings::{Release, ReleaseStatus, Resource, Verdict};
use crate::helm::ReleaseState;
use crate::manifest::{Document, Role};
use crate::snapshot::{Apis, Snapshot};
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

/// The release without its objects.
pub async fn release(snapshot: &Snapshot<'_>, apis: &Apis, upgrade: &Upgrade, prepared: &PreparedRelease) -> Release {
    let rules = &prepared.plan.settings.rules;
    let with_secrets = prepared.left_out.iter().filter(|it| rules.holds_secrets(&it.kind, &it.name));
    let unlisted = async |document: &Document| {
        let live = match apis.address(document, &upgrade.namespace) {
            Ok(Some(address)) => snapshot.live.get(&address).await,
            unserved => unserved.map(|_| None),
        };
        let verdict = live.as_ref().err().map_or(Verdict::Unchanged, |error| Verdict::Unknown(error.to_string()));
        let mut resource = explain::manifests::resource(Some(document), None, rules, verdict);
        resource.confidential.extend(live.ok().flatten());
        resource
    };
    let (size, unlisted) = tokio::join!(record_size::check(upgrade), join_all(with_secrets.map(unlisted)));

    let has_unread_secrets = matches!(upgrade.state, ReleaseState::Unreadable(_))
        || unlisted.iter().any(|resource| resource.verdict.is_unknown());

    let (mut rejections, mut warnings) = (prepared.rejections.clone(), upgrade.warnings.clone());
    let (status, error) = match &upgrade.state {
        ReleaseState::NotInstalled => (ReleaseStatus::NotInstalled, None),
        ReleaseState::Installed(history) => {
            (ReleaseStatus::Installed { revision: history.baseline.revision, last: history.last.status }, None)
        }
        ReleaseState::Unreadable(cause) if upgrade.coverage == Coverage::Partial => {
            warnings.push(cause.clone());
            (ReleaseStatus::Unreadable, None)
        }
        ReleaseState::Unreadable(cause) => {
            (ReleaseStatus::Unreadable, Some(format!("{cause}; so removals and drift are unknown")))
        }
        ReleaseState::NotFound(cause) => (ReleaseStatus::NotFound, Some(cause.to_string())),
    };
    match size {
        Ok(warning) => warnings.extend(warning),
        Err(rejection) => rejections.push(rejection),
    }
    let has_method = !upgrade.rendered.is_empty() || upgrade.state.history().is_some();
    Release {
        name: upgrade.applier.release_name().map(str::to_owned),
        namespace: upgrade.namespace.clone(),
        is_helm: upgrade.applier.is_helm(),
        chart: upgrade.rendered.iter().find_map(Document::chart).map(str::to_owned),
        status,
        method: has_method.then_some(prepared.plan.method),
        rejections,
        error: error.or(upgrade.error.clone()),
        warnings,
        unlisted,
        has_unread_secrets,
        ..Release::default()
    }
}
