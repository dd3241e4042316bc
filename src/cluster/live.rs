//! The live objects of a run: read with one list where many of a kind are wanted, and else one by one.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, future::join_all, stream};

use super::{Address, Api, Cluster, Error, Source};
use crate::manifest::Json;
use crate::task::Memo;

const FEWEST_TO_LIST: usize = 8;
/// With this many objects for each wanted one, a list from storage takes a tenth as long as their dry runs.
const CROWD: usize = 20;

/// A kind and a namespace.
type Collection = (Arc<Api>, Option<String>);

/// A list finds only what has Helm's label.
fn is_worth_a_list(addresses: &HashSet<Address>, by_helm: bool) -> bool {
    by_helm && addresses.len() >= FEWEST_TO_LIST
}

/// An object that came in a list may lack `apiVersion` and `kind`.
#[derive(Default)]
pub struct LiveObjects {
    current: RefCell<HashMap<Address, Result<Option<Json>, Error>>>,
    cached: RefCell<HashMap<Address, Json>>,
    on_demand: Memo<Address, Result<Option<Json>, Error>>,
}

impl LiveObjects {
    /// Reads those of `addresses` that have not been read yet.
    pub async fn load(&self, cluster: &Cluster, addresses: impl IntoIterator<Item = Address>, by_helm: bool) {
        let load = |(collection, addresses)| self.load_collection(cluster, collection, addresses, by_helm);
        join_all(self.unread(addresses).into_iter().map(load)).await;
    }

    /// The same, for kinds that a namespace may have thousands of. In a crowd, the objects are only [`Self::cached`].
    pub async fn skim(&self, cluster: &Cluster, addresses: impl IntoIterator<Item = Address>, by_helm: bool) {
        let skim = async |(collection, mut addresses): (Collection, HashSet<Address>)| {
            let (api, namespace) = (&collection.0, collection.1.as_deref());
            if is_worth_a_list(&addresses, by_helm)
                && cluster.count(api, namespace).await.is_ok_and(|count| count >= addresses.len() * CROWD)
            {
                let mut listed = cluster.list_managed_by_helm(api, namespace, Source::Cache).await.unwrap_or_default();
                let found = addresses.iter().filter_map(|it| Some((it.clone(), listed.remove(&it.name)?)));
                self.cached.borrow_mut().extend(found);
                addresses.retain(|address| self.cached(address).is_none());
            }
            self.load_collection(cluster, collection, addresses, by_helm).await;
        };
        let unread = self.unread(addresses.into_iter().filter(|address| self.cached(address).is_none()));
        join_all(unread.into_iter().map(skim)).await;
    }

    fn unread(&self, addresses: impl IntoIterator<Item = Address>) -> HashMap<Collection, HashSet<Address>> {
        let mut collections = HashMap::<_, HashSet<_>>::new();
        for address in addresses.into_iter().filter(|address| !self.current.borrow().contains_key(address)) {
            collections.entry((address.api.clone(), address.namespace.clone())).or_default().insert(address);
        }
        collections
    }

    async fn load_collection(
        &self,
        cluster: &Cluster,
        (api, namespace): Collection,
        addresses: HashSet<Address>,
        by_helm: bool,
    ) {
        let lists = is_worth_a_list(&addresses, by_helm);
        let listed =
            if lists { cluster.list_managed_by_helm(&api, namespace.as_deref(), Source::Storage).await } else { None };
        let listed = listed.unwrap_or_default();
        let load_one = async |address: Address| {
            // An object that the list lacks may only have lost its label.
            let object = match listed.get(&address.name) {
                Some(object) => Ok(Some(object.clone())),
                None => Box::pin(cluster.read(&address)).await,
            };
            self.cached.borrow_mut().remove(&address);
            self.current.borrow_mut().insert(address, object);
        };
        stream::iter(addresses).for_each_concurrent(cluster.concurrency(), load_one).await;
    }

    /// The object as the server's cache had it. It may be out of date, unless a dry run starts from this version.
    pub fn cached(&self, address: &Address) -> Option<Json> {
        self.cached.borrow().get(address).cloned()
    }

    pub async fn get(&self, cluster: &Cluster, address: &Address) -> Result<Option<Json>, Error> {
        let known = self.current.borrow().get(address).cloned();
        match known {
            Some(object) => object,
            None => self.on_demand.get(address.clone(), cluster.read(address)).await,
        }
    }
}
