//! Works out which request Helm would send for each object, and sends those as dry runs, in parallel.

mod allocations;
mod arrivals;
mod assess;
mod attribution;
mod candidates;
mod causes;
mod chart;
mod check;
mod drift;
mod hooks;
mod local;
mod migration;
mod oddities;
pub mod offline;
mod outcome;
mod reading;
mod record_size;
mod refusals;
mod rejection;
mod release;
mod request;
mod seams;
mod storage;
mod stored;
mod subject;
mod versions;

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use tokio::sync::OnceCell;

pub use attribution::Hints;
pub use release::{Options, Upgrade};
pub use storage::{Driver, Past, release_names};

use crate::cluster::{Cluster, LiveObjects};
use crate::findings::{Fate, Findings, Method, Resource};
use crate::helm::{Helm, Major};
use crate::manifest::{Document, Role};
use crate::selector::Rules;
use arrivals::Arrivals;
use reading::Apis;
use storage::Storage;
use subject::Subject;

pub struct Planner<'a> {
    cluster: &'a Cluster,
    storage: Storage<'a>,
    live: LiveObjects,
    rules: Arc<Rules>,
    options: Options,
    helm_3_minor: OnceCell<Option<u32>>,
    progress: ProgressBar,
}

impl<'a> Planner<'a> {
    pub fn new(
        cluster: &'a Cluster,
        driver: Option<Driver>,
        rules: Arc<Rules>,
        options: Options,
        progress: ProgressBar,
    ) -> Self {
        let storage = Storage::new(cluster, driver);
        Planner {
            cluster,
            storage,
            live: LiveObjects::default(),
            rules,
            options,
            helm_3_minor: OnceCell::new(),
            progress,
        }
    }

    async fn plan(&self, upgrades: &[Upgrade]) -> Findings {
        self.plan_watched(upgrades, |_| ()).await
    }

    /// `watch` sees each entry as soon as it is done.
    async fn plan_watched(&self, upgrades: &[Upgrade], watch: impl Fn(&Resource)) -> Findings {
        let apis = self.read(upgrades).await;
        let mut findings = Findings::default();
        let (mut subjects, mut unlisted) = (Vec::new(), Vec::new());
        for (index, upgrade) in upgrades.iter().enumerate() {
            let (release, procedure) = self.procedure(upgrade, index, &apis).await;
            findings.releases.push(release);
            let (paired, left_out) = subject::pair(upgrade, &Arc::new(procedure), &apis);
            subjects.extend(paired);
            unlisted.extend(left_out.into_iter().map(|document| self.unlisted(document, &upgrade.namespace, &apis)));
        }
        let arrivals = Arrivals::of(&subjects);
        subjects.sort_by(|a, b| (a.procedure.index, &a.id).cmp(&(b.procedure.index, &b.id)));

        self.progress.reset();
        self.progress.set_length(subjects.len() as u64);
        let check = async |(order, subject): (usize, Subject)| {
            let role = subject.document().role.clone();
            let resource = Box::pin(self.check(Arc::new(subject), &arrivals)).await;
            self.progress.inc(1);
            resource.iter().for_each(&watch);
            (order, role, resource)
        };
        // More objects than requests are under way, so that the server never waits for our own computing.
        let checks = stream::iter(subjects.into_iter().enumerate()).map(check);
        let checked = checks.buffer_unordered(self.cluster.concurrency() * 2).collect::<Vec<_>>();
        let fits = join_all(upgrades.iter().map(|upgrade| self.record_fit(upgrade)));
        let (mut checked, fits, unlisted) = tokio::join!(checked, fits, join_all(unlisted));
        findings.unlisted.extend(unlisted.into_iter().flatten());
        fits.into_iter().zip(&mut findings.releases).for_each(|(fit, release)| fit.tell(release));
        checked.sort_unstable_by_key(|(order, ..)| *order);
        for (_, role, resource) in checked {
            if matches!(role, Role::Hook(_)) { &mut findings.hooks } else { &mut findings.resources }.extend(resource);
        }
        self.note_helm_3_on_path(upgrades, &mut findings).await;
        findings
    }

    /// A document that is left out of the plan, if it holds secrets: these must be masked all the same.
    async fn unlisted(&self, document: &Document, namespace: &str, apis: &Apis<'_>) -> Option<Resource> {
        if !self.rules.holds_secrets(&document.kind, &document.name) {
            return None;
        }
        let mut resource = offline::resource(Some(document), None, &self.rules);
        if let Ok(Some(address)) = apis.address(document, namespace) {
            resource.confidential.extend(self.live.get(self.cluster, &address).await.ok().flatten());
        }
        Some(resource)
    }

    /// The record says that Helm 4 will run, and Helm 3 would know nothing of conflicts.
    async fn note_helm_3_on_path(&self, upgrades: &[Upgrade], findings: &mut Findings) {
        let is_by_record = self.options.is_piped && self.options.server_side.is_none();
        let has_conflict = |resource: &Resource| {
            upgrades[resource.release_index].by_helm && resource.drift.iter().any(|drift| drift.fate == Fate::Conflict)
        };
        let is_server_side = findings.releases.iter().any(|release| release.method == Some(Method::ServerSide));
        if is_by_record
            && is_server_side
            && findings.resources.iter().any(has_conflict)
            && self.helm_on_path().await == Major::Three
        {
            findings.notes.push(
                "Helm 4 wrote this release, but the helm on PATH is Helm 3; --server-side=false predicts for that"
                    .into(),
            );
        }
    }

    /// False also where the account may not know.
    async fn lacks_namespace(&self, name: &str) -> bool {
        let Ok(Some(api)) = self.cluster.api("v1", "Namespace").await else { return false };
        matches!(self.cluster.read(&api.address("", name)).await, Ok(None))
    }

    /// Asked only where the answer depends on it, as starting Helm takes longer than a small plan.
    async fn helm_3_on_path(&self) -> Option<u32> {
        *self.helm_3_minor.get_or_init(async || Helm::offline(None).minor_of_three().await).await
    }

    /// Helm 4 where there is no `helm` to ask.
    async fn helm_on_path(&self) -> Major {
        if self.helm_3_on_path().await.is_some() { Major::Three } else { Major::Four }
    }
}
