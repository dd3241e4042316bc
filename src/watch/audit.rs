//! The requests of a watch: reads releases, and audits some of their objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};

use super::Scope;
use super::release::{Contents, Outcome, Stored, is_under_way, reduced};
use crate::cluster::{Address, Cluster, Collection, Error};
use crate::findings::{ClusterFindings, Findings, Question, Release, Resource, Verdict};
use crate::helm::marks::ReleaseId;
use crate::helm::{History, ReleaseState, Revision};
use crate::manifest::{Document, ObjectId, group_of};
use crate::plan::{self, Upgrade};
use crate::report::event::DriftedObject;
use crate::rules::Secrets;
use crate::snapshot::{ReleaseEntry, Snapshot};
use crate::source::installed;

pub struct Auditor<'a> {
    pub cluster: &'a Cluster,
    pub scope: Scope,
    pub settings: Arc<plan::Settings>,
}

/// Some objects of one release.
pub struct Job {
    pub release: ReleaseId,
    pub last: Revision,
    pub objects: BTreeSet<ObjectId>,
    pub upgrade: Upgrade,
    pub whole: History,
}

impl Job {
    pub fn new(release: &ReleaseId, last: Revision, contents: &Contents, objects: BTreeSet<ObjectId>) -> Job {
        let state = ReleaseState::Installed(contents.history_of(&objects));
        let upgrade = installed::audit_of(&release.namespace, &release.name, state);
        Job { release: release.clone(), last, objects, upgrade, whole: contents.history.clone() }
    }
}

impl Auditor<'_> {
    fn snapshot(&self) -> Snapshot<'_> {
        Snapshot::new(self.cluster, self.scope.driver)
    }

    /// Those of `ids` that are installed now. `None` stands for all releases.
    pub async fn entries(&self, ids: Option<&BTreeSet<ReleaseId>>) -> Result<Vec<ReleaseEntry>, Error> {
        let (snapshot, Scope { namespace, selector, .. }) = (self.snapshot(), &self.scope);
        let namespaces: BTreeSet<_> = match ids {
            Some(ids) => ids.iter().map(|id| Some(id.namespace.as_str())).collect(),
            None => [namespace.as_deref()].into(),
        };
        let lists = namespaces.into_iter().map(|namespace| snapshot.records.releases(namespace, selector));
        let mut entries = try_join_all(lists).await?.concat();
        entries.retain(|entry| ids.is_none_or(|ids| ids.contains(&entry.id)));
        Ok(entries)
    }

    pub async fn read(&self, entries: &[ReleaseEntry]) -> BTreeMap<ReleaseId, Stored> {
        let shared = self.snapshot();
        let read = async |entry: &ReleaseEntry| {
            let last = entry.revisions.last()?.clone();
            let contents = if is_under_way(last.status) { None } else { Some(self.contents(&shared, entry).await) };
            Some((entry.id.clone(), Stored { last, contents }))
        };
        let all = stream::iter(entries).map(read).buffer_unordered(self.cluster.concurrency());
        all.filter_map(std::future::ready).collect().await
    }

    async fn contents(&self, shared: &Snapshot<'_>, entry: &ReleaseEntry) -> Result<Contents, String> {
        // From a snapshot of its own, so that the whole records of all releases are never in memory at once.
        let history = match self.snapshot().records.state_of(entry).await {
            ReleaseState::Installed(history) => reduced(&history, |_| true),
            ReleaseState::Unreadable(cause) => return Err(cause),
            ReleaseState::NotInstalled | ReleaseState::NotFound(_) => return Err("it has no record".into()),
        };
        let namespace = history.baseline.namespace.clone().unwrap_or(entry.id.namespace.clone());
        let apis = shared.discovery.apis(history.baseline.objects()).await;
        let locate = |document: &Document| match apis.served(document, &namespace) {
            Some(Address { api, namespace, .. }) => {
                let id = document.id_in(namespace.as_deref());
                let namespace = namespace.filter(|_| self.scope.namespace.is_some());
                (id, Some(Collection { api, namespace, selector: "" }))
            }
            None => (document.id_in(Some(document.namespace.as_ref().unwrap_or(&namespace))), None),
        };
        let is_wanted = |(id, _): &(ObjectId, _)| {
            let namespace = id.namespace.as_ref().unwrap_or(&namespace);
            !self.settings.rules.ignores_whole(namespace, &entry.id.name, &id.kind, &id.name)
        };
        let objects = history.baseline.objects().map(locate).filter(is_wanted).collect();
        Ok(Contents { namespace, history, objects })
    }

    /// The outcomes of each job.
    pub async fn audit(&self, jobs: Vec<Job>) -> Vec<(ReleaseId, Revision, Vec<(ObjectId, Outcome)>)> {
        let (upgrades, jobs): (Vec<_>, Vec<_>) =
            jobs.into_iter().map(|job| (job.upgrade, (job.release, job.last, job.objects, job.whole))).unzip();
        let releases = plan::run(&self.snapshot(), &upgrades, &self.settings, drop).await;
        let judge = |((id, last, objects, whole), release)| (id, last, self.outcomes(release, objects, &whole));
        jobs.into_iter().zip(releases).map(judge).collect()
    }

    fn outcomes(&self, mut release: Release, ids: BTreeSet<ObjectId>, whole: &History) -> Vec<(ObjectId, Outcome)> {
        let rules = &self.settings.rules;
        if release.objects.iter().any(|object| !object.drift.is_empty() || object.verdict.is_unknown()) {
            // A field's name or the server's message may quote a Secret that is not among the audited objects.
            let documents =
                whole.baseline.documents.iter().chain(whole.attempted().into_iter().flat_map(|it| &it.documents));
            let secrets = documents.filter(|document| rules.holds_secrets(&document.kind, &document.name));
            release.unlisted.extend(secrets.map(|document| Resource {
                api_version: document.api_version.clone(),
                kind: document.kind.clone(),
                name: document.name.clone(),
                confidential: vec![document.json.clone()],
                ..Resource::default()
            }));
        }
        let clusters = vec![ClusterFindings { releases: vec![release], ..ClusterFindings::default() }];
        let report = rules.apply(Findings { question: Question::Audit, clusters }, Secrets::Masked, false);
        let error = report.releases().find_map(|release| release.error.as_ref());
        let found: BTreeMap<_, _> = report.objects().map(|resource| (id_of(resource), resource)).collect();
        let outcome = |id: &ObjectId| match (
            found.get(id).or_else(|| found.get(&ObjectId { namespace: None, ..id.clone() })),
            error,
        ) {
            (Some(Resource { verdict: Verdict::Unknown(cause), .. }), _) | (None, Some(cause)) => Err(cause.clone()),
            (Some(resource), _) => Ok(DriftedObject::of(resource)),
            (None, None) => Err("the audit has no result for it".into()),
        };
        ids.iter().map(|id| (id.clone(), outcome(id))).collect()
    }
}

fn id_of(Resource { api_version, kind, namespace, name, .. }: &Resource) -> ObjectId {
    ObjectId {
        namespace: namespace.clone(),
        kind: kind.clone(),
        name: name.clone(),
        group: group_of(api_version).into(),
    }
}
