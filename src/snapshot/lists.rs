//! Whole collections, for questions about objects that are not the release's own.

use std::rc::Rc;
use std::sync::Arc;

use crate::cluster::{Api, Cluster, Error, Metadata, Source};
use crate::manifest::Json;
use crate::task::Memo;

type Cache<T> = Memo<(Arc<Api>, Option<String>), Result<Rc<[T]>, Error>>;

/// Without a namespace, a list is of all namespaces.
pub struct Lists<'a> {
    cluster: &'a Cluster,
    objects: Cache<Json>,
    metadata: Cache<Metadata>,
}

impl<'a> Lists<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Lists { cluster, objects: Memo::default(), metadata: Memo::default() }
    }

    pub async fn objects(&self, api: &Arc<Api>, namespace: Option<&str>) -> Result<Rc<[Json]>, Error> {
        let fetch = async { Ok(self.cluster.list(api, namespace, "", Source::Etcd).await?.into()) };
        self.objects.get((api.clone(), namespace.map(str::to_owned)), fetch).await
    }

    pub async fn metadata(&self, api: &Arc<Api>, namespace: Option<&str>) -> Result<Rc<[Metadata]>, Error> {
        let fetch = async { Ok(self.cluster.list_metadata(api, namespace, "", Source::Etcd).await?.into()) };
        self.metadata.get((api.clone(), namespace.map(str::to_owned)), fetch).await
    }
}
