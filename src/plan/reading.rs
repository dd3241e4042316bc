//! Finds where documents are served, and reads their live objects before these are checked.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;

use super::{Planner, Upgrade};
use crate::cluster::{Address, Api, Error};
use crate::manifest::Document;

/// Where each kind is served, by `apiVersion` and `kind`.
pub(super) struct Apis<'a>(HashMap<(&'a str, &'a str), Discovered>);
type Discovered = Result<Option<Arc<Api>>, Error>;

impl Apis<'_> {
    /// `namespace` is for a document that names none. `None` where the kind is not served.
    pub fn address(&self, document: &Document, namespace: &str) -> Result<Option<Address>, Error> {
        let api = self.0[&(document.api_version.as_str(), document.kind.as_str())].clone()?;
        Ok(api.map(|api| address_of(document, &api, namespace)))
    }
}

fn address_of(document: &Document, api: &Arc<Api>, namespace: &str) -> Address {
    api.address(document.namespace.as_deref().unwrap_or(namespace), &document.name)
}

/// A document whose live object is to be read.
struct Wanted<'a> {
    document: &'a Document,
    namespace: &'a str,
    /// Whether a dry run is to come, which tells if an object from the server's cache is current.
    may_be_cached: bool,
}

impl Planner<'_> {
    /// Reads what a plan is likely to need, before it is known which plan that is.
    pub(super) async fn read_ahead<'d>(&self, documents: &[&'d Document], namespace: &str, by_helm: bool) -> Apis<'d> {
        let wanted = documents.iter().map(|document| Wanted { document, namespace, may_be_cached: true });
        self.read_wanted(documents, wanted, by_helm).await
    }

    pub(super) async fn read<'d>(&self, upgrades: &'d [Upgrade]) -> Apis<'d> {
        let all = upgrades.iter().flat_map(|upgrade| upgrade.all_documents().chain(upgrade.attempted()));
        let wanted = upgrades.iter().flat_map(|upgrade| {
            let may_be_cached = upgrade.past.history().is_some_and(|history| history.last.is_server_side());
            upgrade.all_documents().map(move |document| Wanted {
                document,
                namespace: &upgrade.namespace,
                may_be_cached,
            })
        });
        self.read_wanted(&Vec::from_iter(all), wanted, upgrades.iter().any(|upgrade| upgrade.by_helm)).await
    }

    /// Also finds where each of `documents` is served.
    async fn read_wanted<'d>(
        &self,
        documents: &[&'d Document],
        wanted: impl Iterator<Item = Wanted<'_>>,
        by_helm: bool,
    ) -> Apis<'d> {
        // These need no discovery, which leaves a round trip to count them.
        let plentiful = [Api::secrets(), Api::config_maps()];
        let (mut skimmed, mut others) = (Vec::new(), Vec::new());
        for Wanted { document, namespace, may_be_cached } in wanted {
            match plentiful.iter().find(|api| (&api.api_version, &api.kind) == (&document.api_version, &document.kind))
            {
                _ if document.is_crd() || !document.events().is_empty() => {}
                Some(api) if may_be_cached => skimmed.push(address_of(document, api, namespace)),
                _ => others.push((document, namespace)),
            }
        }
        let others = async {
            let apis = self.apis(documents.iter().copied()).await;
            let addresses =
                others.into_iter().filter_map(|(document, namespace)| apis.address(document, namespace).ok()?);
            self.live.load(self.cluster, addresses, by_helm).await;
            apis
        };
        tokio::join!(others, self.live.skim(self.cluster, skimmed, by_helm)).0
    }

    /// A CRD can take the server as long to read as a whole release, so this runs beside the plan and not before it.
    /// They are never listed: other releases' CRDs can come to hundreds of megabytes.
    pub(super) async fn read_crds(&self, documents: impl Iterator<Item = &Document>) {
        let crds: Vec<_> = documents.filter(|document| document.is_crd() && document.events().is_empty()).collect();
        let apis = self.apis(crds.iter().copied()).await;
        let addresses: Vec<_> = crds.iter().filter_map(|crd| apis.address(crd, "").ok()?).collect();
        join_all(addresses.iter().map(|address| self.live.get(self.cluster, address))).await;
    }

    async fn apis<'d>(&self, documents: impl Iterator<Item = &'d Document>) -> Apis<'d> {
        let kinds: BTreeSet<_> =
            documents.map(|document| (document.api_version.as_str(), document.kind.as_str())).collect();
        let discover = async |(api_version, kind): (&'d str, &'d str)| {
            ((api_version, kind), self.cluster.api(api_version, kind).await)
        };
        Apis(join_all(kinds.into_iter().map(discover)).await.into_iter().collect())
    }
}
