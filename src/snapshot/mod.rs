//! One run's view of one cluster. It holds all the caches, so that a `Cluster` can serve many runs.

mod counts;
mod discovery;
mod lists;
mod live;
mod records;

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::join_all;

pub use discovery::Apis;
pub use records::{Driver, ReleaseEntry};

use crate::cluster::{Api, Cluster};
use crate::manifest::Document;
use counts::Counts;
use discovery::{Discovery, address_of};
use lists::Lists;
use live::LiveObjects;
use records::Records;

pub struct Snapshot<'a> {
    pub cluster: &'a Cluster,
    pub discovery: Discovery<'a>,
    pub records: Records<'a>,
    pub live: LiveObjects<'a>,
    pub lists: Lists<'a>,
}

/// A document whose live object is to be read.
pub struct Wanted<'a> {
    pub document: &'a Document,
    /// For a document that names none.
    pub namespace: &'a str,
    /// Whether it may come from the watch cache, because a dry run will show if that version is current.
    pub may_be_stale: bool,
}

impl<'a> Snapshot<'a> {
    pub fn new(cluster: &'a Cluster, driver: Option<Driver>) -> Self {
        let counts = Rc::new(Counts::new(cluster));
        Snapshot {
            cluster,
            discovery: Discovery::new(cluster),
            records: Records::new(cluster, counts.clone(), driver),
            live: LiveObjects::new(cluster, counts),
            lists: Lists::new(cluster),
        }
    }

    /// Reads live objects in as few requests as it can. `by_helm` says that they should have Helm's label.
    pub async fn read(&self, wanted: impl Iterator<Item = Wanted<'_>>, by_helm: bool) {
        // These need no discovery, which leaves a round trip to count them.
        let numerous: [Arc<Api>; 2] = [Api::secrets(), Api::config_maps()];
        let (mut skimmed, mut others) = (Vec::new(), Vec::new());
        for Wanted { document, namespace, may_be_stale } in wanted {
            match numerous.iter().find(|api| (&api.api_version, &api.kind) == (&document.api_version, &document.kind)) {
                _ if document.is_crd() || document.is_hook() => {}
                Some(api) if may_be_stale => skimmed.push(address_of(document, api, namespace)),
                _ => others.push((document, namespace)),
            }
        }
        let others = async {
            let apis = self.discovery.apis(others.iter().map(|(document, _)| *document)).await;
            let addresses = others.iter().filter_map(|(document, namespace)| apis.served(document, namespace));
            self.live.load(addresses, by_helm).await;
        };
        tokio::join!(others, self.live.skim(skimmed, by_helm));
    }

    /// Reads what a plan is likely to need, before it is known which plan that is.
    pub async fn read_ahead(&self, documents: &[&Document], namespace: &str, by_helm: bool) -> Apis {
        let wanted = documents.iter().map(|document| Wanted { document, namespace, may_be_stale: true });
        tokio::join!(self.discovery.apis(documents.iter().copied()), self.read(wanted, by_helm)).0
    }

    /// One CRD can take the server as long to read as a whole release, so run this beside the plan and not before it.
    /// CRDs are never listed: those of other releases can come to hundreds of megabytes.
    pub async fn read_crds(&self, documents: impl Iterator<Item = &Document>) {
        let crds: Vec<_> = documents.filter(|document| document.is_crd() && !document.is_hook()).collect();
        let apis = self.discovery.apis(crds.iter().copied()).await;
        let addresses: Vec<_> = crds.iter().filter_map(|crd| apis.served(crd, "")).collect();
        join_all(addresses.iter().map(|address| self.live.get(address))).await;
    }

    /// False also where the account may not read namespaces.
    pub async fn lacks_namespace(&self, name: &str) -> bool {
        matches!(self.live.get(&Api::namespaces().address("", name)).await, Ok(None))
    }
}
