//! The requests that read objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::JSON;
use super::discovery::escape;
use super::{Address, Api, Cluster, Error, Reason};
use crate::manifest::{CrdSpec, CrdVersion, Json, group_of};

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// Always current. With an old etcd, the server reads the whole namespace whatever the selector.
    Etcd,
    /// `resourceVersion=0`: fast, but may lag.
    WatchCache,
}

fn list_path(api: &Api, namespace: Option<&str>, selector: &str, source: Source) -> String {
    let version = if source == Source::WatchCache { "&resourceVersion=0" } else { "" };
    format!("{}?labelSelector={}{version}", api.path(namespace), escape(selector))
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    #[serde(rename = "resourceVersion")]
    pub resource_version: String,
    pub uid: String,
    #[serde(rename = "ownerReferences")]
    pub owner_references: Vec<OwnerReference>,
}

#[derive(Deserialize)]
struct WithMetadata<T> {
    metadata: T,
}

#[derive(Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
    #[serde(default)]
    metadata: ListMetadata,
}

#[derive(Default, Deserialize)]
struct ListMetadata {
    #[serde(default, rename = "remainingItemCount")]
    remaining: usize,
}

impl Api {
    pub fn claims() -> Arc<Api> {
        Api::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true)
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// At any version that is served.
    pub fn serving(crd: &CrdSpec) -> Option<Arc<Api>> {
        Some(Api::defined_by(crd, crd.versions.iter().find(|version| version.served).or(crd.versions.first())?))
    }

    pub fn defined_by(crd: &CrdSpec, version: &CrdVersion) -> Arc<Api> {
        Api::new(&crd.api_version(version), &crd.names.kind, &crd.names.plural, crd.is_namespaced())
    }
}

impl Metadata {
    pub fn of(object: &Json) -> Metadata {
        serde_json::from_slice::<WithMetadata<_>>(object.bytes()).map(|object| object.metadata).unwrap_or_default()
    }
}

impl Cluster {
    /// `None` where the object does not exist.
    pub async fn read(&self, address: &Address) -> Result<Option<Json>, Error> {
        self.read_as(address, JSON).await
    }

    pub async fn exists(&self, address: &Address) -> Result<bool, Error> {
        Ok(self.read_as(address, METADATA).await?.is_some())
    }

    async fn read_as(&self, address: &Address, accept: &'static str) -> Result<Option<Json>, Error> {
        match self.get(&address.path(), accept, &[&address.api.kind, "PartialObjectMetadata"]).await {
            Err(error) if error.is(Reason::NotFound) || error.is(Reason::NamespaceNotFound) => Ok(None),
            object => object.map(Some),
        }
    }

    /// `selector` is for labels. Without a namespace, all are listed.
    pub async fn list_metadata(
        &self,
        api: &Api,
        namespace: Option<&str>,
        selector: &str,
        source: Source,
    ) -> Result<Vec<Metadata>, Error> {
        let path = list_path(api, namespace, selector, source);
        let list: List<WithMetadata<Metadata>> = self.get_as(&path, METADATA_LIST, "List").await?;
        Ok(list.items.into_iter().flatten().map(|item| item.metadata).collect())
    }

    /// How many objects of a kind there are in a namespace, or in all.
    pub async fn count(&self, api: &Api, namespace: Option<&str>) -> Result<usize, Error> {
        let path = format!("{}?limit=1", api.path(namespace));
        let list: List<serde::de::IgnoredAny> = self.get_as(&path, METADATA_LIST, "List").await?;
        Ok(list.items.map_or(0, |items| items.len()) + list.metadata.remaining)
    }

    /// The objects that have the labels of `selector`.
    pub async fn list(
        &self,
        api: &Api,
        namespace: Option<&str>,
        selector: &str,
        source: Source,
    ) -> Result<Vec<Json>, Error> {
        let body = self.get(&list_path(api, namespace, selector, source), JSON, &["List"]).await?;
        let list: List<&RawValue> = serde_json::from_slice(body.bytes()).map_err(|_| self.unexpected_answer())?;
        let slice = |item: &RawValue| Json::from_checked(body.bytes().slice_ref(item.get().as_bytes()));
        Ok(list.items.into_iter().flatten().map(slice).collect())
    }
}
