//! The engine. It works out which request Helm would send for each object, and sends those as dry runs, in parallel.
//!
//! Its stages are `read`, `prepare` (per release, pure), `predict` (per object, the dry runs), `explain` (per object,
//! pure) and `effects` (per object, what controllers do next). `docs/architecture.md` follows one object through them.

mod adopt;
mod check;
mod crds;
mod effects;
mod explain;
#[cfg(test)]
mod fixtures;
mod predict;
mod prepare;
mod read;
mod release;
mod upgrade;

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

pub use explain::manifests::{Pairing, compare};
pub use upgrade::{
    Applier, ApplyFlags, Coverage, CrdPolicy, Edit, Operation, RenderedChart, SecondRender, Upgrade, ValueFindings,
};

use crate::findings::Release;
use crate::selector::Rules;
use crate::snapshot::Snapshot;
use predict::Context;
use prepare::Dependencies;

/// What the report needs.
#[derive(Debug, Default)]
pub struct Settings {
    pub rules: Arc<Rules>,
    /// A difference between stored and rendered is a change even where the cluster stays as it is.
    pub counts_record_changes: bool,
    /// An audit sends no dry run for an object without a sign of drift, and so does not learn if it would be refused.
    pub audits_only_suspects: bool,
}

pub enum Event {
    Started { objects: usize },
    ObjectChecked,
}

/// Returns one release for each upgrade.
pub async fn run(
    snapshot: &Snapshot<'_>,
    upgrades: &[Upgrade],
    settings: &Arc<Settings>,
    events: impl Fn(Event),
) -> Vec<Release> {
    let (apis, observed) = read::read(snapshot, upgrades, settings).await;
    let (plans, pairs) = prepare::prepare(upgrades, observed, &apis, settings);
    let dependencies = &Dependencies::of(&pairs, |address| snapshot.live.known(address));
    let context = Context { snapshot, dependencies };
    // An upgrade never applies `crds/`, so those are reported with the release and not as objects.
    let (unapplied, pairs): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|pair| crds::is_unapplied(pair));

    events(Event::Started { objects: pairs.len() });
    let check = async |(order, pair): (usize, Arc<prepare::ObjectPair>)| {
        let index = pair.plan.index;
        let resource = Box::pin(check::check(context, pair, &upgrades[index])).await;
        events(Event::ObjectChecked);
        (order, index, resource)
    };
    // More objects than requests are under way, so that the server never waits for our own computing.
    let checks = stream::iter(pairs.into_iter().enumerate()).map(check);
    let checks = checks.buffer_unordered(snapshot.cluster.concurrency() * 2).collect::<Vec<_>>();
    let releases =
        upgrades.iter().zip(&plans).map(|(upgrade, plan)| release::findings(context, &apis, upgrade, plan, &unapplied));
    let (mut checked, mut releases) = tokio::join!(checks, join_all(releases));

    checked.sort_unstable_by_key(|(order, ..)| *order);
    for (_, index, resource) in checked {
        releases[index].add(resource);
    }
    for (upgrade, release) in upgrades.iter().zip(&mut releases) {
        adopt::add_flags(upgrade, release, &settings.rules).await;
    }
    releases
}
