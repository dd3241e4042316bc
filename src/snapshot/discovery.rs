//! Where each kind is served. Only the group versions in use are asked for, so a broken one costs others nothing.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::future::join_all;

use crate::cluster::{Address, Api, Cluster, Error, GroupVersion};
use crate::manifest::Document;
use crate::task::Memo;

type Discovered = Result<Arc<GroupVersion>, Error>;

pub struct Discovery<'a> {
    cluster: &'a Cluster,
    known: Memo<String, Discovered>,
}

/// The kinds of some documents' group versions, by `apiVersion`.
pub struct Apis(HashMap<String, Discovered>);

impl<'a> Discovery<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Discovery { cluster, known: Memo::default() }
    }

    async fn group_version(&self, api_version: &str) -> Discovered {
        self.known.get(api_version.to_owned(), async { self.cluster.discover(api_version).await.map(Arc::new) }).await
    }

    /// `None` where the server does not know the kind at this version.
    pub async fn api(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Api>>, Error> {
        Ok(self.group_version(api_version).await?.get(kind).cloned())
    }

    pub async fn apis(&self, documents: impl Iterator<Item = &Document>) -> Apis {
        let versions: BTreeSet<_> = documents.map(|document| &document.api_version).collect();
        let discover = async |version: &String| (version.clone(), self.group_version(version).await);
        Apis(join_all(versions.into_iter().map(discover)).await.into_iter().collect())
    }
}

impl Apis {
    /// `namespace` is for a document that names none. `None` where the kind is not served.
    pub fn address(&self, document: &Document, namespace: &str) -> Result<Option<Address>, Error> {
        let apis = self.0[&document.api_version].clone()?;
        Ok(apis.get(&document.kind).map(|api| address_of(document, api, namespace)))
    }

    /// `None` also where discovery failed.
    pub fn served(&self, document: &Document, namespace: &str) -> Option<Address> {
        self.address(document, namespace).ok().flatten()
    }

    /// As if the server had every kind of `documents`. Kinds that start with `Cluster` are cluster-scoped.
    #[cfg(test)]
    pub fn serving<'d>(documents: impl Iterator<Item = &'d Document>) -> Apis {
        let mut versions = HashMap::<_, GroupVersion>::new();
        for Document { api_version, kind, .. } in documents {
            let api = Api::new(api_version, kind, "", !kind.starts_with("Cluster"));
            versions.entry(api_version.clone()).or_default().insert(kind.clone(), api);
        }
        Apis(versions.into_iter().map(|(version, apis)| (version, Ok(Arc::new(apis)))).collect())
    }
}

pub(super) fn address_of(document: &Document, api: &Arc<Api>, namespace: &str) -> Address {
    api.address(document.namespace.as_deref().unwrap_or(namespace), &document.name)
}
