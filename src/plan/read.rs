//! The first stage: reads the live objects, and what else `prepare` must know about the cluster.

use futures_util::future::join_all;

use super::{Coverage, Upgrade};
use crate::diff::Ownership;
use crate::helm::ReleaseState;
use crate::snapshot::{Apis, Snapshot, Wanted};

/// What the cluster shows about one release.
#[derive(Debug, Default)]
pub struct Observed {
    /// How Helm wrote the live objects. Looked at only where the record cannot tell.
    pub applied_server_side: Option<bool>,
    /// Looked at only for a first install whose flags are known.
    pub lacks_namespace: bool,
}

pub async fn read(snapshot: &Snapshot<'_>, upgrades: &[Upgrade]) -> (Apis, Vec<Observed>) {
    let wanted = upgrades.iter().flat_map(|upgrade| {
        // Client-side, an unchanged object gets no dry run that would confirm its version.
        let may_be_stale = upgrade.state.history().is_some_and(|history| history.last.is_server_side());
        let documents = upgrade.rendered.iter().chain(upgrade.stored());
        documents.map(move |document| Wanted { document, namespace: &upgrade.namespace, may_be_stale })
    });
    let documents = upgrades.iter().flat_map(|it| it.rendered.iter().chain(it.stored()).chain(it.attempted()));
    let lacks_namespace = async |upgrade: &Upgrade| {
        upgrade.installs()
            && upgrade.coverage == Coverage::Complete
            && snapshot.lacks_namespace(&upgrade.namespace).await
    };
    let (apis, (), lacking) = tokio::join!(
        snapshot.discovery.apis(documents),
        snapshot.read(wanted, upgrades.iter().any(|upgrade| upgrade.applier.is_helm())),
        join_all(upgrades.iter().map(lacks_namespace))
    );
    let observe = |(upgrade, lacks_namespace)| Observed {
        applied_server_side: applied_server_side(snapshot, &apis, upgrade),
        lacks_namespace,
    };
    let observed = upgrades.iter().zip(lacking).map(observe).collect();
    (apis, observed)
}

fn applied_server_side(snapshot: &Snapshot, apis: &Apis, upgrade: &Upgrade) -> Option<bool> {
    let ReleaseState::Unreadable(_) = upgrade.state else { return None };
    upgrade.rendered.iter().find_map(|document| {
        let live = snapshot.live.known(&apis.served(document, &upgrade.namespace)?)?;
        Ownership::of(&live.parse().ok()?).0.iter().find(|manager| manager.is_helm()).map(|manager| manager.applied)
    })
}
