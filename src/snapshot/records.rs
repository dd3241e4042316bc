//! Finds and reads release records. Only the revisions that an upgrade looks at are fetched.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::future::OptionFuture;

use super::counts::Counts;
use crate::cluster::{Address, Api, Cluster, Error, Reason, Source};
use crate::helm::marks::ReleaseId;
use crate::helm::{History, Record, ReleaseState, Revision, RevisionStatus, Revisions};
use crate::task::{Memo, compute};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Driver {
    Secret,
    ConfigMap,
}

impl Driver {
    /// From `HELM_DRIVER`.
    pub fn from_env() -> Result<Option<Driver>> {
        Ok(match std::env::var("HELM_DRIVER").unwrap_or_default().as_str() {
            "" => None,
            "secret" | "secrets" => Some(Driver::Secret),
            "configmap" | "configmaps" => Some(Driver::ConfigMap),
            other => bail!("HELM_DRIVER is {other:?}, and helmdrift reads only the secret and configmap drivers"),
        })
    }

    pub fn api(self) -> Arc<Api> {
        match self {
            Driver::Secret => Api::secrets(),
            Driver::ConfigMap => Api::config_maps(),
        }
    }
}

/// A release as the labels of its records describe it.
#[derive(Clone, Debug)]
pub struct ReleaseEntry {
    pub id: ReleaseId,
    driver: Driver,
    pub revisions: Revisions,
}

impl ReleaseEntry {
    fn address(&self, revision: u32) -> Address {
        self.driver.api().address(&self.id.namespace, &format!("sh.helm.release.v1.{}.v{revision}", self.id.name))
    }
}

type Index = BTreeMap<ReleaseId, ReleaseEntry>;
/// A driver, a namespace, a label selector and where the list comes from.
type Listing = (Driver, Option<String>, String, Source);

/// From this many objects on, a list from etcd takes longer than a few single reads.
const CROWD: usize = 500;

pub struct Records<'a> {
    cluster: &'a Cluster,
    counts: Rc<Counts<'a>>,
    /// `None` looks in Secrets, and then in ConfigMaps.
    driver: Option<Driver>,
    indexes: Memo<Listing, Result<Rc<Index>, Error>>,
    states: Memo<ReleaseId, ReleaseState>,
    records: Memo<(ReleaseId, u32), Result<Arc<Record>, String>>,
}

impl<'a> Records<'a> {
    pub(super) fn new(cluster: &'a Cluster, counts: Rc<Counts<'a>>, driver: Option<Driver>) -> Self {
        Records { cluster, counts, driver, indexes: Memo::default(), states: Memo::default(), records: Memo::default() }
    }

    /// The one that is looked in first.
    fn usual_driver(&self) -> Driver {
        self.driver.unwrap_or(Driver::Secret)
    }

    /// Of the driver that the Helm command would use.
    pub fn usual_api(&self) -> Arc<Api> {
        self.usual_driver().api()
    }

    /// Saves a round trip where the release to be asked for is the one of this name, or the namespace's only one.
    pub async fn read_ahead(&self, namespace: &str, name: Option<&str>) {
        let (releases, _) = self.survey(namespace).await;
        match releases.keys().find(|id| releases.len() == 1 || Some(id.name.as_str()) == name) {
            Some(id) => drop(self.state(id).await),
            None => drop(self.index(self.usual_driver(), Some(namespace), "", Source::Etcd).await),
        }
    }

    /// The releases that the watch cache knows of, and whether the namespace is crowded.
    async fn survey(&self, namespace: &str) -> (Rc<Index>, bool) {
        let (driver, api) = (self.usual_driver(), self.usual_driver().api());
        let (releases, is_crowded) = tokio::join!(
            self.index(driver, Some(namespace), "", Source::WatchCache),
            self.counts.is_at_least(&api, Some(namespace), CROWD)
        );
        (releases.unwrap_or_default(), is_crowded)
    }

    /// The installed releases of a namespace, or of all, whose last record has the labels of `selector`.
    pub async fn releases(&self, namespace: Option<&str>, selector: &str) -> Result<Vec<ReleaseEntry>, Error> {
        let of_driver = async |driver| {
            let (all, selected) = tokio::try_join!(
                self.index(driver, namespace, "", Source::Etcd),
                self.index(driver, namespace, selector, Source::Etcd)
            )?;
            let last = |entry: &ReleaseEntry| entry.revisions.last().map(|revision| revision.number);
            let is_wanted = |entry: &&ReleaseEntry| {
                entry.revisions.is_installed() && selected.get(&entry.id).and_then(last) == last(entry)
            };
            Ok::<_, Error>(
                all.values().filter(is_wanted).map(|entry| (entry.id.clone(), entry.clone())).collect::<Index>(),
            )
        };
        let second = async {
            match self.driver {
                Some(_) => Ok(Index::new()),
                None => of_driver(Driver::ConfigMap)
                    .await
                    .or_else(|error| if error.is(Reason::Forbidden) { Ok(Index::new()) } else { Err(error) }),
            }
        };
        let (first, mut releases) = tokio::try_join!(of_driver(self.usual_driver()), second)?;
        releases.extend(first);
        Ok(releases.into_values().collect())
    }

    pub async fn find(&self, id: &ReleaseId) -> Result<Option<ReleaseEntry>, Error> {
        let index = async |driver| self.index(driver, Some(&id.namespace), "", Source::Etcd).await;
        let first = index(self.usual_driver()).await.map(|index| index.get(id).cloned());
        if self.driver.is_some() || matches!(first, Ok(Some(_))) {
            return first;
        }
        match index(Driver::ConfigMap).await {
            Ok(index) if index.contains_key(id) => Ok(index.get(id).cloned()),
            Err(error) if !error.is(Reason::Forbidden) => Err(error),
            _ => first,
        }
    }

    pub async fn state(&self, id: &ReleaseId) -> ReleaseState {
        let fetch = async {
            let (releases, is_crowded) = self.survey(&id.namespace).await;
            let cached = releases.get(id);
            if let Some(entry) = cached.filter(|_| is_crowded)
                && let Some(last) = self.confirm_deployed(entry).await
            {
                return ReleaseState::Installed(History::of_one(last));
            }
            let likely_records = OptionFuture::from(cached.map(|entry| self.state_of(entry)));
            match tokio::join!(self.find(id), likely_records).0 {
                Ok(Some(entry)) => self.state_of(&entry).await,
                Ok(None) => ReleaseState::NotInstalled,
                Err(error) => ReleaseState::Unreadable(format!("cannot list the release records: {error}")),
            }
        };
        self.states.get(id.clone(), fetch).await
    }

    /// The last revision that the cache knows of, if it is deployed and still the last. Helm numbers revisions in
    /// a row and prunes the oldest first, so there is no later one while the next is missing and an older one is not.
    async fn confirm_deployed(&self, entry: &ReleaseEntry) -> Option<Arc<Record>> {
        let last = entry.revisions.last()?.number;
        let older = entry.revisions.0.iter().map(|revision| revision.number).filter(|&number| number < last).max()?;
        let exists = async |revision| self.cluster.exists(&entry.address(revision)).await.ok();
        let (record, has_older, has_next) =
            tokio::join!(self.record(entry, last), exists(older), exists(last.checked_add(1)?));
        record.ok().filter(|record| {
            record.status == RevisionStatus::Deployed && (has_older, has_next) == (Some(true), Some(false))
        })
    }

    pub async fn state_of(&self, entry: &ReleaseEntry) -> ReleaseState {
        let revisions = entry.revisions.baseline().zip(entry.revisions.last());
        let Some((baseline, last)) = revisions.filter(|_| !entry.revisions.lead_to_install()) else {
            return ReleaseState::NotInstalled;
        };
        match tokio::try_join!(self.record(entry, baseline.number), self.record(entry, last.number)) {
            Ok((baseline, last)) => ReleaseState::Installed(History { baseline, last }),
            Err(cause) => ReleaseState::Unreadable(cause),
        }
    }

    pub async fn record(&self, entry: &ReleaseEntry, revision: u32) -> Result<Arc<Record>, String> {
        let (name, address) = (&entry.id.name, entry.address(revision));
        let fetch = async {
            let Some(object) = self.cluster.read(&address).await? else { bail!("it does not exist") };
            compute(move || Record::from_storage(&object)).await.map(Arc::new)
        };
        let explained =
            async { fetch.await.map_err(|cause| format!("cannot read revision {revision} of {name}: {cause:#}")) };
        self.records.get((entry.id.clone(), revision), explained).await
    }

    async fn index(
        &self,
        driver: Driver,
        namespace: Option<&str>,
        selector: &str,
        source: Source,
    ) -> Result<Rc<Index>, Error> {
        let fetch = async {
            let selector = format!("owner=helm,{selector}");
            let mut index = Index::new();
            for record in
                self.cluster.list_metadata(&driver.api(), namespace, selector.trim_end_matches(','), source).await?
            {
                let label = |name: &str| record.labels.get(name).cloned();
                let number = label("version").and_then(|number| number.parse().ok());
                let (Some(name), Some(number), Some(status)) = (label("name"), number, label("status")) else {
                    continue;
                };
                let id = ReleaseId { namespace: record.namespace, name };
                let entry =
                    index.entry(id.clone()).or_insert(ReleaseEntry { id, driver, revisions: Revisions::default() });
                entry.revisions.0.push(Revision { number, status: RevisionStatus::parse(&status) });
            }
            Ok(Rc::new(index))
        };
        self.indexes.get((driver, namespace.map(str::to_owned), selector.to_owned(), source), fetch).await
    }
}
