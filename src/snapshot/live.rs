//! The live objects of a run: read with one list where many of a kind are wanted, and else one by one.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use futures_util::{StreamExt, future::join_all, stream};

use super::counts::Counts;
use crate::cluster::{Address, Api, Cluster, Error, Metadata, Source};
use crate::diff::bookkeeping::MANAGED_BY;
use crate::manifest::Json;
use crate::task::Memo;

const FEWEST_TO_LIST: usize = 8;
/// With this many objects for each wanted one, a list from etcd takes a tenth as long as their dry runs.
const CROWD: usize = 20;

/// A kind and a namespace.
type Collection = (Arc<Api>, Option<String>);

/// An object that came in a list may lack `apiVersion` and `kind`.
pub struct LiveObjects<'a> {
    cluster: &'a Cluster,
    counts: Rc<Counts<'a>>,
    current: Memo<Address, Result<Option<Json>, Error>>,
    from_watch_cache: RefCell<HashMap<Address, Json>>,
}

impl<'a> LiveObjects<'a> {
    pub(super) fn new(cluster: &'a Cluster, counts: Rc<Counts<'a>>) -> Self {
        LiveObjects { cluster, counts, current: Memo::default(), from_watch_cache: RefCell::default() }
    }

    /// `None` where the object does not exist.
    pub async fn get(&self, address: &Address) -> Result<Option<Json>, Error> {
        self.current.get(address.clone(), self.cluster.read(address)).await
    }

    /// The object as the watch cache had it. It may be out of date, unless a dry run starts from this version.
    pub fn cached(&self, address: &Address) -> Option<Json> {
        self.from_watch_cache.borrow().get(address).cloned()
    }

    /// The object if it has been read in either way. Sends no request.
    pub fn known(&self, address: &Address) -> Option<Json> {
        self.current.known(address).and_then(Result::ok).flatten().or_else(|| self.cached(address))
    }

    /// Reads those of `addresses` that have not been read yet.
    pub(super) async fn load(&self, addresses: impl IntoIterator<Item = Address>, by_helm: bool) {
        let mut kinds = HashMap::<_, Vec<_>>::new();
        for ((api, _), addresses) in self.unread(addresses) {
            kinds.entry(api).or_default().push(addresses);
        }
        join_all(kinds.into_iter().map(|(api, by_namespace)| self.load_kind(api, by_namespace, by_helm))).await;
    }

    /// One list of all namespaces is faster than one of each, unless the cluster has far more than is wanted.
    async fn load_kind(&self, api: Arc<Api>, by_namespace: Vec<HashSet<Address>>, by_helm: bool) {
        let wanted = by_namespace.iter().flatten();
        if by_helm
            && by_namespace.len() >= FEWEST_TO_LIST
            && !self.counts.is_at_least(&api, None, wanted.clone().count() * CROWD).await
        {
            let listed = self.list(&(api, None), Source::Etcd).await;
            for (address, object) in wanted.clone().filter_map(|it| Some((it, listed.get(it)?))) {
                self.current.set(address.clone(), Ok(Some(object.clone())));
                self.from_watch_cache.borrow_mut().remove(address);
            }
        }
        let load = |(collection, addresses)| self.load_collection(collection, addresses, by_helm);
        join_all(self.unread(wanted.cloned()).into_iter().map(load)).await;
    }

    /// The same, for kinds that a namespace may have thousands of. In a crowd, the objects are only [`Self::cached`].
    pub(super) async fn skim(&self, addresses: impl IntoIterator<Item = Address>, by_helm: bool) {
        let skim = async |(collection, mut addresses): (Collection, HashSet<Address>)| {
            if is_worth_a_list(&addresses, by_helm)
                && self.counts.is_at_least(&collection.0, collection.1.as_deref(), addresses.len() * CROWD).await
            {
                let mut listed = self.list(&collection, Source::WatchCache).await;
                let found = addresses.iter().filter_map(|it| Some((it.clone(), listed.remove(it)?)));
                self.from_watch_cache.borrow_mut().extend(found);
                addresses.retain(|address| self.cached(address).is_none());
            }
            self.load_collection(collection, addresses, by_helm).await;
        };
        let unread = self.unread(addresses.into_iter().filter(|address| self.cached(address).is_none()));
        join_all(unread.into_iter().map(skim)).await;
    }

    fn unread(&self, addresses: impl IntoIterator<Item = Address>) -> HashMap<Collection, HashSet<Address>> {
        let mut collections = HashMap::<_, HashSet<_>>::new();
        for address in addresses.into_iter().filter(|address| self.current.known(address).is_none()) {
            collections.entry((address.api.clone(), address.namespace.clone())).or_default().insert(address);
        }
        collections
    }

    async fn load_collection(&self, collection: Collection, addresses: HashSet<Address>, by_helm: bool) {
        let listed = if is_worth_a_list(&addresses, by_helm) {
            self.list(&collection, Source::Etcd).await
        } else {
            HashMap::new()
        };
        let load_one = async |address: Address| {
            match listed.get(&address) {
                Some(object) => self.current.set(address.clone(), Ok(Some(object.clone()))),
                // It may only have lost its label.
                None => drop(self.get(&address).await),
            }
            self.from_watch_cache.borrow_mut().remove(&address);
        };
        stream::iter(addresses).for_each_concurrent(self.cluster.concurrency(), load_one).await;
    }

    /// Helm's objects. Empty if the list fails, so that each is read on its own.
    async fn list(&self, (api, namespace): &Collection, source: Source) -> HashMap<Address, Json> {
        let objects = self.cluster.list(api, namespace.as_deref(), &format!("{MANAGED_BY}=Helm"), source).await;
        let address = |it: Metadata| api.address(&it.namespace, &it.name);
        objects.into_iter().flatten().map(|object| (address(Metadata::of(&object)), object)).collect()
    }
}

/// A list finds only what has Helm's label.
fn is_worth_a_list(addresses: &HashSet<Address>, by_helm: bool) -> bool {
    by_helm && addresses.len() >= FEWEST_TO_LIST
}
