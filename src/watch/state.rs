//! The releases and the watches, and what a notice from a watch makes necessary. It sends no requests.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::audit::Job;
use super::release::Followed;
use crate::cluster::{Collection, Notice};
use crate::helm::RevisionStatus;
use crate::helm::marks::ReleaseId;
use crate::manifest::ObjectId;
use crate::report::prometheus::{ClusterMetrics, ReleaseMetrics};

/// One round audits whole releases until it has this many objects, which bounds its memory.
const OBJECTS_PER_ROUND: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Starting,
    Watching,
    Lost,
    Forbidden,
}

pub struct Watch {
    pub health: Health,
    pub task: AbortHandle,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[derive(Default)]
pub struct State {
    /// Where release records are. The account need not be allowed any but the first.
    pub records: Vec<Collection>,
    pub watches: HashMap<Collection, Watch>,
    pub releases: BTreeMap<ReleaseId, Followed>,
    /// Those whose records must be read again.
    pub stale: BTreeSet<ReleaseId>,
    pub are_all_stale: bool,
    /// Whether every release has been audited since the records were last out of sight.
    pub has_caught_up: bool,
}

impl State {
    /// Returns what the user should know of it.
    pub fn notice(&mut self, collection: &Collection, notice: Notice) -> Option<String> {
        let watch = self.watches.get_mut(collection)?;
        let (before, is_records) = (watch.health, self.records.contains(collection));
        let what = || match &collection.namespace {
            Some(namespace) => format!("{} in {namespace}", collection.api.plural),
            None => collection.api.plural.clone(),
        };
        match notice {
            Notice::Started => {
                watch.health = Health::Watching;
                if is_records {
                    (self.are_all_stale, self.has_caught_up) = (true, false);
                }
                for release in self.releases.values_mut().filter(|it| it.collections.contains(collection)) {
                    let objects = release.objects().filter(|(_, own)| *own == Some(collection));
                    let ids = Vec::from_iter(objects.map(|(id, _)| id.clone()));
                    release.due.extend(ids);
                }
                (before != Health::Starting).then(|| format!("Watching {} again.", what()))
            }
            Notice::Lost { cause, is_forbidden } => {
                watch.health = if is_forbidden { Health::Forbidden } else { Health::Lost };
                (before != watch.health).then(|| format!("warning: cannot watch {}: {cause}", what()))
            }
            Notice::Written(record) if is_records => {
                self.stale.extend(release_of(record));
                None
            }
            Notice::Written(id) => {
                for release in self.releases.values_mut().filter(|release| release.holds(&id)) {
                    release.due.insert(id.clone());
                }
                None
            }
        }
    }

    fn health(&self, collection: &Collection) -> Health {
        self.watches.get(collection).map_or(Health::Starting, |watch| watch.health)
    }

    pub fn sees_records(&self) -> bool {
        self.records.iter().enumerate().all(|(index, records)| match self.health(records) {
            Health::Watching => true,
            Health::Forbidden => index > 0,
            Health::Starting | Health::Lost => false,
        })
    }

    pub fn is_idle(&self) -> bool {
        !self.are_all_stale && self.releases.values().all(|it| it.due.is_empty() || !it.can_be_audited())
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.releases.values().filter_map(|release| release.retry).min()
    }

    /// The releases to read again. `None` stands for all.
    pub fn take_stale(&mut self) -> Option<BTreeSet<ReleaseId>> {
        let mut stale = std::mem::take(&mut self.stale);
        for (id, release) in &mut self.releases {
            if release.retry.take_if(|time| *time <= Instant::now()).is_some() {
                stale.insert(id.clone());
            }
        }
        (!std::mem::take(&mut self.are_all_stale)).then_some(stale)
    }

    /// A release waits for its watches to start, so that no edit falls between its audit and them.
    pub fn take_jobs(&mut self) -> Vec<Job> {
        let is_ready = |(id, release): &(&ReleaseId, &Followed)| {
            !release.due.is_empty()
                && release.can_be_audited()
                && !self.stale.contains(id)
                && release.collections.iter().all(|collection| self.health(collection) != Health::Starting)
        };
        let ready = Vec::from_iter(self.releases.iter().filter(is_ready).map(|(id, _)| id.clone()));
        let (mut jobs, mut count) = (Vec::new(), 0);
        for id in ready {
            if count < OBJECTS_PER_ROUND
                && let Some(Followed { last, contents: Some(contents), due, .. }) = self.releases.get_mut(&id)
            {
                count += due.len();
                jobs.push(Job::new(&id, last.clone(), contents, std::mem::take(due)));
            }
        }
        jobs
    }

    pub fn metrics(&self) -> ClusterMetrics {
        let of_release = |(id, release): (&ReleaseId, &Followed)| {
            let is_unchecked = |(object, collection): &(&ObjectId, Option<&Collection>)| {
                release.is_unreadable
                    || release.unchecked.contains(object)
                    || collection.is_none_or(|collection| self.health(collection) != Health::Watching)
            };
            ReleaseMetrics {
                namespace: release.contents.as_ref().map_or(&id.namespace, |it| &it.namespace).clone(),
                name: id.name.clone(),
                drifted: release.drifted.len(),
                unchecked: release.objects().filter(is_unchecked).count().max(release.is_unreadable.into()),
                is_deployed: release.last.status == RevisionStatus::Deployed && !release.is_unreadable,
            }
        };
        let is_up = self.has_caught_up && self.sees_records();
        ClusterMetrics { context: None, is_up, releases: self.releases.iter().map(of_release).collect() }
    }
}

fn release_of(record: ObjectId) -> Option<ReleaseId> {
    let (name, _revision) = record.name.strip_prefix("sh.helm.release.v1.")?.rsplit_once(".v")?;
    Some(ReleaseId { namespace: record.namespace?, name: name.to_owned() })
}
