//! Finds and reads release records. Only the revisions that an upgrade looks at are fetched.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::cluster::{Api, Cluster, Error};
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
            Driver::Secret => Api::core("Secret", "secrets"),
            Driver::ConfigMap => Api::core("ConfigMap", "configmaps"),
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

type Index = BTreeMap<ReleaseId, Entry>;
/// A driver, a namespace and a label selector.
type Listing = (Driver, Option<String>, String);

pub struct Storage<'a> {
    cluster: &'a Cluster,
    /// `None` looks in Secrets, and then in ConfigMaps.
    driver: Option<Driver>,
    indexes: Memo<Listing, Result<Rc<Index>, Error>>,
    records: Memo<(ReleaseId, u32), Result<Arc<Record>, String>>,
}

impl<'a> Storage<'a> {
    pub fn new(cluster: &'a Cluster, driver: Option<Driver>) -> Self {
        Storage { cluster, driver, indexes: Memo::default(), records: Memo::default() }
    }

    /// The releases of the driver that is looked in first.
    pub async fn usual_releases(&self, namespace: &str) -> Result<Rc<Index>, Error> {
        self.index(self.driver.unwrap_or(Driver::Secret), Some(namespace), "").await
    }

    /// The installed releases of a namespace, or of all, whose last record has the labels of `selector`.
    pub async fn releases(&self, namespace: Option<&str>, selector: &str) -> Result<Vec<Entry>, Error> {
        let of_driver = async |driver| {
            let (all, selected) =
                tokio::try_join!(self.index(driver, namespace, ""), self.index(driver, namespace, selector))?;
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
                    .or_else(|error| if error.has_code(403) { Ok(Index::new()) } else { Err(error) }),
            }
        };
        let (first, mut releases) = tokio::try_join!(of_driver(self.driver.unwrap_or(Driver::Secret)), second)?;
        releases.extend(first);
        Ok(releases.into_values().collect())
    }

    pub async fn find(&self, id: &ReleaseId) -> Result<Option<Entry>, Error> {
        let first = self.usual_releases(&id.namespace).await.map(|index| index.get(id).cloned());
        if self.driver.is_some() || matches!(first, Ok(Some(_))) {
            return first;
        }
        match self.index(Driver::ConfigMap, Some(&id.namespace), "").await {
            Ok(index) if index.contains_key(id) => Ok(index.get(id).cloned()),
            Err(error) if !error.has_code(403) => Err(error),
            _ => first,
        }
    }

    pub async fn past(&self, id: &ReleaseId) -> Past {
        match self.find(id).await {
            Ok(Some(entry)) => self.past_of(&entry).await,
            Ok(None) => Past::NotInstalled,
            Err(error) => Past::Unreadable(format!("cannot list the release records: {error}")),
        }
    }

    pub async fn past_of(&self, entry: &Entry) -> Past {
        let revisions = entry.revisions.baseline().zip(entry.revisions.last());
        let Some((baseline, last)) = revisions.filter(|_| entry.revisions.is_installed()) else {
            return Past::NotInstalled;
        };
        match tokio::try_join!(self.record(entry, baseline.number), self.record(entry, last.number)) {
            Ok((baseline, last)) => Past::Installed(History { baseline, last }),
            Err(cause) => Past::Unreadable(cause),
        }
    }

    pub async fn record(&self, entry: &Entry, revision: u32) -> Result<Arc<Record>, String> {
        let ReleaseId { namespace, name } = &entry.id;
        let address = entry.driver.api().address(namespace, &format!("sh.helm.release.v1.{name}.v{revision}"));
        let fetch = async {
            let Some(object) = self.cluster.read(&address).await? else { bail!("it does not exist") };
            compute(move || Record::from_storage(&object)).await.map(Arc::new)
        };
        let explained =
            async { fetch.await.map_err(|cause| format!("cannot read revision {revision} of {name}: {cause:#}")) };
        self.records.get((entry.id.clone(), revision), explained).await
    }

    async fn index(&self, driver: Driver, namespace: Option<&str>, selector: &str) -> Result<Rc<Index>, Error> {
        let fetch = async {
            let selector = format!("owner=helm,{selector}");
            let query = [("labelSelector", selector.trim_end_matches(','))];
            let mut index = Index::new();
            for record in self.cluster.list_metadata(&driver.api(), namespace, &query).await? {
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
        self.indexes.get((driver, namespace.map(str::to_owned), selector.to_owned()), fetch).await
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
