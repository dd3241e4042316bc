//! Reads live objects: with one list where many of a kind are wanted, and else one by one.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, future::join_all, stream};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::client::JSON;
use super::discovery::escape;
use super::{Address, Api, Cluster, Error};
use crate::diff::bookkeeping::MANAGED_BY;
use crate::manifest::Json;

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const FEWEST_TO_LIST: usize = 8;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    #[serde(rename = "resourceVersion")]
    pub resource_version: String,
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

impl Metadata {
    pub fn of(object: &Json) -> Metadata {
        serde_json::from_slice::<WithMetadata<_>>(object.bytes()).map(|object| object.metadata).unwrap_or_default()
    }
}

impl Cluster {
    /// `None` where the object does not exist.
    pub async fn read(&self, address: &Address) -> Result<Option<Json>, Error> {
        match self.get(&address.path(), JSON).await {
            Err(Error::Refused(refusal)) if refusal.reason == "NotFound" => Ok(None),
            object => object.map(Some),
        }
    }

    /// `query` holds list options, such as `labelSelector`. Without a namespace, all are listed.
    pub async fn list_metadata(
        &self,
        api: &Api,
        namespace: Option<&str>,
        query: &[(&str, &str)],
    ) -> Result<Vec<Metadata>, Error> {
        let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
        let path = format!("{}?{}", api.path(namespace), query.join("&"));
        let list: List<WithMetadata<Metadata>> = self.get_as(&path, METADATA_ONLY).await?;
        Ok(list.items.into_iter().flatten().map(|item| item.metadata).collect())
    }

    /// How many objects of a kind there are in all namespaces.
    pub async fn count(&self, api: &Api) -> Result<usize, Error> {
        let list: List<serde::de::IgnoredAny> =
            self.get_as(&format!("{}?limit=1", api.path(None)), METADATA_ONLY).await?;
        Ok(list.items.map_or(0, |items| items.len()) + list.metadata.remaining)
    }

    async fn list_managed_by_helm(&self, api: &Api, namespace: Option<&str>) -> Option<HashMap<String, Json>> {
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let path = format!("{}?labelSelector={}", api.path(namespace), escape(&format!("{MANAGED_BY}=Helm")));
        let body = self.get(&path, JSON).await.ok()?;
        let list: List<&RawValue> = serde_json::from_slice(body.bytes()).ok()?;
        let named = |item: &RawValue| {
            let name = serde_json::from_str::<WithMetadata<Named>>(item.get()).ok()?.metadata.name;
            Some((name, Json::from_checked(body.bytes().slice_ref(item.get().as_bytes()))))
        };
        list.items.into_iter().flatten().map(named).collect()
    }
}

/// The objects read so far. One that came in a list may lack `apiVersion` and `kind`.
#[derive(Default)]
pub struct LiveObjects(RefCell<HashMap<Address, Result<Option<Json>, Error>>>);

impl LiveObjects {
    /// Reads those of `addresses` that have not been read yet.
    pub async fn load(&self, cluster: &Cluster, addresses: impl IntoIterator<Item = Address>, by_helm: bool) {
        let mut groups: HashMap<(Arc<Api>, Option<String>), HashSet<Address>> = HashMap::new();
        for address in addresses.into_iter().filter(|address| !self.0.borrow().contains_key(address)) {
            groups.entry((address.api.clone(), address.namespace.clone())).or_default().insert(address);
        }
        let load_group = async |((api, namespace), addresses): ((Arc<Api>, Option<String>), HashSet<Address>)| {
            // Other releases' CRDs can come to hundreds of megabytes.
            let lists = by_helm && addresses.len() >= FEWEST_TO_LIST && !api.is_crd();
            let listed = if lists { cluster.list_managed_by_helm(&api, namespace.as_deref()).await } else { None };
            let listed = listed.unwrap_or_default();
            let load_one = async |address: Address| {
                // An object that the list lacks may only have lost its label.
                let object = match listed.get(&address.name) {
                    Some(object) => Ok(Some(object.clone())),
                    None => Box::pin(cluster.read(&address)).await,
                };
                self.0.borrow_mut().insert(address, object);
            };
            stream::iter(addresses).for_each_concurrent(cluster.concurrency(), load_one).await;
        };
        join_all(groups.into_iter().map(load_group)).await;
    }

    /// The object, if it has been read and exists.
    pub fn known(&self, address: &Address) -> Option<Json> {
        self.0.borrow().get(address)?.clone().ok()?
    }

    pub async fn get(&self, cluster: &Cluster, address: &Address) -> Result<Option<Json>, Error> {
        let known = self.0.borrow().get(address).cloned();
        match known {
            Some(object) => object,
            None => Box::pin(cluster.read(address)).await,
        }
    }
}
