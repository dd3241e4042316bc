//! Finds and reads release records. Only the revisions that an upgrade looks at are fetched.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::future::OptionFuture;

use crate::cluster::{Address, Api, Cluster, Error, Reason, Source};
use crate::helm::marks::ReleaseId;
use crate::helm::{History, Record, Revision, Revisions};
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

    fn api(self) -> Arc<Api> {
        match self {
            Driver::Secret => Api::secrets(),
            Driver::ConfigMap => Api::config_maps(),
        }
    }
}

/// What is on record of a release.
#[derive(Clone, Debug)]
pub enum Past {
    NotInstalled,
    Installed(History),
    Unreadable(String),
}

impl Past {
    pub fn history(&self) -> Option<&History> {
        if let Past::Installed(history) = self { Some(history) } else { None }
    }

    pub fn baseline(&self) -> Option<&Record> {
        self.history().map(|history| &*history.baseline)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: ReleaseId,
    driver: Driver,
    pub revisions: Revisions,
}

impl Entry {
    fn address(&self, revision: u32) -> Address {
        self.driver.api().address(&self.id.namespace, &format!("sh.helm.release.v1.{}.v{revision}", self.id.name))
    }
}

type Index = BTreeMap<ReleaseId, Entry>;
/// A driver, a namespace, a label selector and who answers.
type Listing = (Driver, Option<String>, String, Source);

/// From this many objects on, a list from storage takes longer than a few single reads.
const CROWD: usize = 500;

pub struct Storage<'a> {
    cluster: &'a Cluster,
    /// `None` looks in Secrets, and then in ConfigMaps.
    driver: Option<Driver>,
    indexes: Memo<Listing, Result<Rc<Index>, Error>>,
    pasts: Memo<ReleaseId, Past>,
    records: Memo<(ReleaseId, u32), Result<Arc<Record>, String>>,
}

impl<'a> Storage<'a> {
    pub fn new(cluster: &'a Cluster, driver: Option<Driver>) -> Self {
        Storage { cluster, driver, indexes: Memo::default(), pasts: Memo::default(), records: Memo::default() }
    }

    /// The one that is looked in first.
    fn usual_driver(&self) -> Driver {
        self.driver.unwrap_or(Driver::Secret)
    }

    /// Saves a round trip where the release to be asked for is the one of this name, or the namespace's only one.
    pub async fn read_ahead(&self, namespace: &str, name: Option<&str>) {
        let (releases, _) = self.survey(namespace).await;
        match releases.keys().find(|id| releases.len() == 1 || Some(id.name.as_str()) == name) {
            Some(id) => drop(self.past(id).await),
            None => drop(self.index(self.usual_driver(), Some(namespace), "", Source::Storage).await),
        }
    }

    /// The releases that the server's cache knows of, and whether the namespace is crowded.
    async fn survey(&self, namespace: &str) -> (Rc<Index>, bool) {
        let (driver, api) = (self.usual_driver(), self.usual_driver().api());
        let (releases, count) = tokio::join!(
            self.index(driver, Some(namespace), "", Source::Cache),
            self.cluster.count(&api, Some(namespace))
        );
        (releases.unwrap_or_default(), count.is_ok_and(|count| count >= CROWD))
    }

    /// The installed releases of a namespace, or of all, whose last record has the labels of `selector`.
    pub async fn releases(&self, namespace: Option<&str>, selector: &str) -> Result<Vec<Entry>, Error> {
        let of_driver = async |driver| {
            let (all, selected) = tokio::try_join!(
                self.index(driver, namespace, "", Source::Storage),
                self.index(driver, namespace, selector, Source::Storage)
            )?;
            let last = |entry: &Entry| entry.revisions.last().map(|revision| revision.number);
            let is_wanted = |entry: &&Entry| {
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

    pub async fn find(&self, id: &ReleaseId) -> Result<Option<Entry>, Error> {
        let index = async |driver| self.index(driver, Some(&id.namespace), "", Source::Storage).await;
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

    pub async fn past(&self, id: &ReleaseId) -> Past {
        let fetch = async {
            let (releases, is_crowded) = self.survey(&id.namespace).await;
            let cached = releases.get(id);
            if let Some(entry) = cached.filter(|_| is_crowded)
                && let Some(last) = self.confirm_deployed(entry).await
            {
                return Past::Installed(History { baseline: last.clone(), last });
            }
            let likely_records = OptionFuture::from(cached.map(|entry| self.past_of(entry)));
            match tokio::join!(self.find(id), likely_records).0 {
                Ok(Some(entry)) => self.past_of(&entry).await,
                Ok(None) => Past::NotInstalled,
                Err(error) => Past::Unreadable(format!("cannot list the release records: {error}")),
            }
        };
        self.pasts.get(id.clone(), fetch).await
    }

    /// The last revision that the cache knows of, if it is deployed and still the last. Helm numbers revisions in
    /// a row and prunes the oldest first, so there is no later one while the next is missing and an older one is not.
    async fn confirm_deployed(&self, entry: &Entry) -> Option<Arc<Record>> {
        let last = entry.revisions.last()?.number;
        let older = entry.revisions.0.iter().map(|revision| revision.number).filter(|&number| number < last).max()?;
        let exists = async |revision| self.cluster.exists(&entry.address(revision)).await.ok();
        let (record, has_older, has_next) =
            tokio::join!(self.record(entry, last), exists(older), exists(last.checked_add(1)?));
        record.ok().filter(|record| record.status == "deployed" && (has_older, has_next) == (Some(true), Some(false)))
    }

    pub async fn past_of(&self, entry: &Entry) -> Past {
        let revisions = entry.revisions.baseline().zip(entry.revisions.last());
        let Some((baseline, last)) = revisions.filter(|_| !entry.revisions.lead_to_install()) else {
            return Past::NotInstalled;
        };
        match tokio::try_join!(self.record(entry, baseline.number), self.record(entry, last.number)) {
            Ok((baseline, last)) => Past::Installed(History { baseline, last }),
            Err(cause) => Past::Unreadable(cause),
        }
    }

    pub async fn record(&self, entry: &Entry, revision: u32) -> Result<Arc<Record>, String> {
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
                let entry = index.entry(id.clone()).or_insert(Entry { id, driver, revisions: Revisions::default() });
                entry.revisions.0.push(Revision { number, status });
            }
            Ok(Rc::new(index))
        };
        self.indexes.get((driver, namespace.map(str::to_owned), selector.to_owned(), source), fetch).await
    }
}

pub async fn release_names(cluster: &Cluster, driver: Option<Driver>, namespace: &str) -> Result<Vec<String>, Error> {
    Ok(Storage::new(cluster, driver)
        .releases(Some(namespace), "")
        .await?
        .into_iter()
        .map(|entry| entry.id.name)
        .collect())
}
