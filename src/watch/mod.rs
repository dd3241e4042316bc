//! Follows releases and their objects with watches, and audits an object again when someone has written to it.

mod audit;
mod release;
mod server;
mod state;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::OptionFuture;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::{Notify, mpsc};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, sleep_until};

pub use server::serve;

use crate::cluster::{Cluster, Collection, Error, Notice};
use crate::helm::marks::ReleaseId;
use crate::plan;
use crate::report::event::{Event, EventKind};
use crate::report::prometheus::ClusterMetrics;
use crate::selector::Rules;
use crate::snapshot::Driver;
use audit::{Auditor, Job};
use release::{Change, Followed};
use state::{Health, State, Watch};

/// Writes that come within this time of each other are audited together.
const PAUSE: Duration = Duration::from_millis(50);
const WAIT_AFTER_FAULT: Duration = Duration::from_secs(5);

pub struct Scope {
    /// `None` for all.
    pub namespace: Option<String>,
    /// For the labels of releases.
    pub selector: String,
    pub driver: Option<Driver>,
}

pub enum News {
    Event(Box<Event>),
    /// About the watch itself.
    Remark(String),
}

pub struct Watcher<'a> {
    auditor: Auditor<'a>,
    state: RefCell<State>,
}

type Notices = mpsc::UnboundedSender<(Collection, Notice)>;

impl<'a> Watcher<'a> {
    pub fn new(cluster: &'a Cluster, scope: Scope, rules: Rules) -> Self {
        let drivers = scope.driver.map_or(vec![Driver::Secret, Driver::ConfigMap], |driver| vec![driver]);
        let records =
            |it: Driver| Collection { api: it.api(), namespace: scope.namespace.clone(), selector: "owner=helm" };
        let state = State { records: drivers.into_iter().map(records).collect(), ..State::default() };
        let settings = plan::Settings { rules: rules.into(), audits_only_suspects: true, ..Default::default() };
        Watcher { auditor: Auditor { cluster, scope, settings: Arc::new(settings) }, state: state.into() }
    }

    pub fn metrics(&self) -> ClusterMetrics {
        self.state.borrow().metrics()
    }

    /// Ends only if `tell` fails.
    pub async fn run(&self, tell: &impl Fn(News) -> Result<()>) -> Result<()> {
        let (notices, mut inbox) = mpsc::unbounded_channel();
        let has_work = Notify::new();
        let listen = async {
            while let Some((collection, notice)) = inbox.recv().await {
                if let Some(remark) = self.state.borrow_mut().notice(&collection, notice) {
                    tell(News::Remark(remark))?;
                }
                has_work.notify_one();
            }
            Ok(())
        };
        let both = async { tokio::try_join!(listen, self.work(&notices, &has_work, tell)) };
        LocalSet::new().run_until(both).await.map(drop)
    }

    async fn work(&self, notices: &Notices, has_work: &Notify, tell: &impl Fn(News) -> Result<()>) -> Result<()> {
        self.adjust_watches(notices);
        let (mut has_begun, mut has_failed) = (false, false);
        loop {
            let retry = self.state.borrow().next_retry();
            tokio::select! {
                () = has_work.notified() => {}
                Some(()) = OptionFuture::from(retry.map(sleep_until)) => {}
            }
            sleep(PAUSE).await;
            let mut news = Vec::new();
            let result = self.round(notices, &mut news).await;
            news.into_iter().try_for_each(tell)?;
            match &result {
                Ok(true) => has_work.notify_one(),
                Ok(false) => {}
                Err(error) => {
                    if !has_failed {
                        tell(News::Remark(format!("warning: cannot list the release records: {error}")))?;
                    }
                    self.state.borrow_mut().has_caught_up = false;
                    self.state.borrow_mut().are_all_stale = true;
                    sleep(WAIT_AFTER_FAULT).await;
                    has_work.notify_one();
                }
            }
            has_failed = result.is_err();

            let mut state = self.state.borrow_mut();
            state.has_caught_up |= state.sees_records() && state.is_idle();
            if state.has_caught_up && !std::mem::replace(&mut has_begun, true) {
                let objects = state.releases.values().flat_map(Followed::objects).count();
                tell(News::Remark(format!("Watching. Releases: {}, objects: {objects}.", state.releases.len())))?;
            }
        }
    }

    /// Returns whether there may be more to do.
    async fn round(&self, notices: &Notices, news: &mut Vec<News>) -> Result<bool, Error> {
        self.auditor.cluster.try_again().await;
        let stale = self.state.borrow_mut().take_stale();
        if stale.as_ref().is_none_or(|stale| !stale.is_empty()) {
            self.read_again(stale, news).await?;
            self.adjust_watches(notices);
        }
        let jobs = self.state.borrow_mut().take_jobs();
        if jobs.is_empty() {
            return Ok(false);
        }
        self.audit(jobs, news).await.map(|()| true)
    }

    async fn read_again(&self, stale: Option<BTreeSet<ReleaseId>>, news: &mut Vec<News>) -> Result<(), Error> {
        let found = self.auditor.read(&self.auditor.entries(stale.as_ref()).await?).await;
        let releases = &mut self.state.borrow_mut().releases;
        let is_gone = |id: &ReleaseId| stale.as_ref().is_none_or(|stale| stale.contains(id)) && !found.contains_key(id);
        for (id, release) in releases.extract_if(.., |id, _| is_gone(id)) {
            let ended = release.drifted.values().map(|drift| (EventKind::Resolved, drift.clone()));
            news.extend(ended.map(|change| event(&id, &release, change)));
        }
        for (id, stored) in found {
            let release = releases.entry(id.clone()).or_insert_with(|| Followed::new(stored.last.clone()));
            release.last = stored.last;
            match stored.contents {
                None => {}
                Some(Ok(contents)) => {
                    let changes = release.replace(contents);
                    news.extend(changes.into_iter().map(|change| event(&id, release, change)));
                }
                Some(Err(cause)) => {
                    release.is_unreadable = true;
                    if release.plan_retry() {
                        news.push(warning(&id, &cause));
                    }
                }
            }
        }
        Ok(())
    }

    async fn audit(&self, jobs: Vec<Job>, news: &mut Vec<News>) -> Result<(), Error> {
        let audited = self.auditor.audit(jobs).await;
        // Helm writes a record before it touches an object, but the object's watch may be the faster one.
        let mut with_news = BTreeSet::new();
        for (id, _, outcomes) in &audited {
            let release = &self.state.borrow().releases[id];
            if outcomes.iter().any(|(object, outcome)| release.is_news(object, outcome)) {
                with_news.insert(id.clone());
            }
        }
        let entries = self.auditor.entries(Some(&with_news)).await?;
        let current: BTreeMap<_, _> = entries.iter().filter_map(|it| Some((&it.id, it.revisions.last()?))).collect();

        let state = &mut *self.state.borrow_mut();
        for (id, last, outcomes) in audited {
            if with_news.contains(&id) && current.get(&id) != Some(&&last) {
                state.stale.insert(id.clone());
            }
            let Some(release) = state.releases.get_mut(&id).filter(|_| !state.stale.contains(&id)) else { continue };
            let fault = outcomes.iter().find_map(|(object, outcome)| {
                Some(format!("cannot check {} {}: {}", object.kind, object.name, outcome.as_ref().err()?))
            });
            for (object, outcome) in outcomes {
                if let Some(change) = release.record(object, outcome) {
                    news.push(event(&id, release, change));
                }
            }
            if release.plan_retry() {
                news.push(warning(&id, fault.as_deref().unwrap_or("the cluster does not serve all its kinds")));
            }
        }
        Ok(())
    }

    /// Starts the watches that the releases need, and ends the others.
    fn adjust_watches(&self, notices: &Notices) {
        let State { records, watches, releases, .. } = &mut *self.state.borrow_mut();
        let needed: HashSet<_> = releases.values().flat_map(|it| &it.collections).chain(&*records).collect();
        watches.retain(|collection, _| needed.contains(collection));
        for collection in needed {
            watches.entry(collection.clone()).or_insert_with(|| {
                let (notices, sender) = (notices.clone(), collection.clone());
                let tell = move |notice| drop(notices.send((sender.clone(), notice)));
                let task = spawn_local(self.auditor.cluster.watch(collection.clone(), tell)).abort_handle();
                Watch { health: Health::Starting, task }
            });
        }
    }
}

fn event(id: &ReleaseId, release: &Followed, (kind, object): Change) -> News {
    let namespace = release.contents.as_ref().map_or(&id.namespace, |contents| &contents.namespace).clone();
    let time = format!("{:.0}", Timestamp::now());
    News::Event(Event { time, kind, namespace, release: id.name.clone(), object }.into())
}

fn warning(id: &ReleaseId, text: &str) -> News {
    News::Remark(format!("warning: {}/{}: {text}", id.namespace, id.name))
}
