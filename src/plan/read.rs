//! The first stage: reads the live objects, and what else `prepare` must know about the cluster.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;

use super::{Coverage, CrdPolicy, Settings, Upgrade};
use crate::cluster::Api;
use crate::helm::Installers;
use crate::manifest::Role;
use crate::snapshot::{Apis, Snapshot, Wanted};

/// How many objects of a release are looked at to find its installer.
const SAMPLE: usize = 8;

/// What the cluster shows about one release.
#[derive(Debug, Default)]
pub struct Observed {
    pub installers: Installers,
    /// Where the next record goes.
    pub record_api: Option<Arc<Api>>,
    /// Looked at only for a first install whose flags are known.
    pub lacks_namespace: bool,
    /// The names of those in `crds/` that the cluster has. Looked at only where the policy depends on it.
    pub existing_crds: HashSet<String>,
}

pub async fn read(snapshot: &Snapshot<'_>, upgrades: &[Upgrade], settings: &Settings) -> (Apis, Vec<Observed>) {
    let wanted = upgrades.iter().flat_map(|upgrade| {
        // Client-side, an unchanged object gets no dry run that would confirm its version.
        let may_be_stale = upgrade.state.history().is_some_and(|history| history.last.is_server_side())
            && !upgrade.may_skip_dry_runs(settings);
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
    let observe = async |(upgrade, lacks_namespace)| Observed {
        installers: installers(snapshot, &apis, upgrade).await,
        record_api: Some(snapshot.records.usual_api()),
        lacks_namespace,
        existing_crds: existing_crds(snapshot, &apis, upgrade).await,
    };
    let observed = join_all(upgrades.iter().zip(lacking).map(observe)).await;
    (apis, observed)
}

async fn existing_crds(snapshot: &Snapshot<'_>, apis: &Apis, upgrade: &Upgrade) -> HashSet<String> {
    if upgrade.flags.crds == CrdPolicy::OnInstall {
        return HashSet::new();
    }
    let crds = upgrade.rendered.iter().filter(|document| document.role == Role::Crd);
    snapshot.read_crds(crds.clone()).await;
    let addresses = crds.filter_map(|crd| apis.served(crd, ""));
    addresses.filter(|address| snapshot.live.known(address).is_some()).map(|address| address.name).collect()
}

async fn installers(snapshot: &Snapshot<'_>, apis: &Apis, upgrade: &Upgrade) -> Installers {
    if upgrade.installs() {
        return Installers::default();
    }
    let documents = if upgrade.state.history().is_some() { upgrade.stored() } else { &upgrade.rendered };
    let objects = documents.iter().filter(|document| document.role == Role::Object);
    let addresses = objects.filter_map(|document| Some((document, apis.served(document, &upgrade.namespace)?)));
    let others = addresses.clone().filter(|(document, _)| !document.is_crd());
    let mut sample: Vec<_> = others.filter_map(|(_, address)| snapshot.live.known(&address)).take(SAMPLE).collect();
    // CRDs are large and not read yet, so one is used only where there is nothing else.
    if let Some((_, crd)) = addresses.clone().find(|(document, _)| document.is_crd()).filter(|_| sample.is_empty()) {
        sample.extend(snapshot.live.get(&crd).await.ok().flatten());
    }
    Installers::of(&sample.iter().filter_map(|object| object.parse().ok()).collect::<Vec<_>>())
}

impl Observed {
    /// How Helm wrote the live objects, for where the record cannot tell.
    pub fn applied_server_side(&self) -> Option<bool> {
        self.installers.last.as_ref().map(|installer| installer.applied_server_side)
    }
}
