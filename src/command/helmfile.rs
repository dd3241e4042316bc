//! `helmfile`: plans the steps of `helmfile apply`, each in its own cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::clusters::failed;
use super::session::{Session, render_with};
use super::terminal;
use crate::cluster::{Api, Connection};
use crate::findings::{ClusterFindings, Release, ReleaseStatus, Resource, Verdict};
use crate::helm::marks::ReleaseId;
use crate::helm::{Helm, Inputs, Record, Render, Version};
use crate::plan::{self, Applier, ApplyFlags, Coverage, Upgrade};
use crate::rules::{Secrets, scrub_helm_error};
use crate::snapshot::{Driver, Snapshot, Wanted};
use crate::source::helmfile::{self, Action, ChartUpgrade, Failure, Options, Program, Run, Step, Steps};
use crate::source::{chart, installed};

struct Planner<'a> {
    settings: &'a Arc<plan::Settings>,
    secrets: Secrets,
    /// Limits the Helm processes of all clusters together.
    renders: Semaphore,
}

pub async fn find(
    options: &Options,
    connections: Vec<Connection>,
    settings: &Arc<plan::Settings>,
    secrets: Secrets,
) -> Result<Vec<ClusterFindings>> {
    let program = Program::prepare(options, &connections[0]).await?;
    let mut environments: Vec<_> = options.environments.iter().map(|name| Some(name.as_str())).collect();
    if environments.is_empty() {
        environments.push(None);
    }
    let is_only_run = environments.len() * connections.len() == 1;
    let (mut clusters, mut planned) = (Vec::new(), Vec::new());
    // One run at a time, as hooks and `helm dependency build` write to the user's folders.
    for (&environment, base) in environments.iter().flat_map(|it| connections.iter().map(move |base| (it, base))) {
        let run = Run { environment, context: base.context.as_deref().filter(|_| options.overrides_context) };
        let mut cluster = ClusterFindings { context: run.context.map(Into::into), ..ClusterFindings::default() };
        match terminal::with_progress(helmfile::steps(&program, &run)).await {
            Ok(Steps { steps, unprepared }) => {
                planned.extend(by_cluster(steps, base)?.into_iter().map(|it| (environment, it)));
                for (name, mut namespace, error) in unprepared {
                    if namespace.is_empty() {
                        namespace = default_namespace(base).unwrap_or("default".into());
                    }
                    let error = Some(format!("{:#}", scrub(error, secrets).await));
                    let status = ReleaseStatus::Unreadable;
                    let release =
                        Release { name: Some(name), namespace, is_helm: true, status, error, ..Release::default() };
                    cluster.releases.push(release);
                }
            }
            Err(error) if is_only_run => return Err(scrub(error, secrets).await),
            Err(error) => cluster = failed(cluster.context, &scrub(error, secrets).await),
        }
        if cluster.error.is_some() || !cluster.releases.is_empty() {
            clusters.push(ClusterFindings { environment: environment.map(Into::into), ..cluster });
        }
    }

    let planner = Planner { settings, secrets, renders: chart::render_limit() };
    let check = async |(environment, (connection, steps)): (Option<&str>, (Connection, _))| {
        let context = connection.context.clone();
        let cluster = planner.check(connection, steps).await.unwrap_or_else(|error| failed(context, &error));
        ClusterFindings { environment: environment.map(Into::into), ..cluster }
    };
    clusters.extend(join_all(planned.into_iter().map(check)).await);
    if let Some(cluster) = clusters.first_mut() {
        cluster.secret_values = program.secret_values()?;
    }
    Ok(clusters)
}

fn by_cluster(steps: Vec<Step>, base: &Connection) -> Result<Vec<(Connection, Vec<Step>)>> {
    let mut clusters = BTreeMap::new();
    let current = base.context_in_use()?;
    for step in steps {
        let context =
            step.context.clone().or(if step.kubeconfig.is_some() { base.context.clone() } else { current.clone() });
        let kubeconfig = step.kubeconfig.clone().or(base.kubeconfig.clone());
        clusters.entry((context, kubeconfig)).or_insert_with(Vec::new).push(step);
    }
    let connection = |(context, kubeconfig)| Connection { context, kubeconfig, ..base.clone() };
    Ok(clusters.into_iter().map(|(key, steps)| (connection(key), steps)).collect())
}

async fn scrub(error: anyhow::Error, secrets: Secrets) -> anyhow::Error {
    let Some(Failure { stderr, flags }) = error.downcast_ref() else { return error };
    if secrets == Secrets::Shown {
        return anyhow!("helmfile failed: {}", stderr.trim());
    }
    let inputs = Inputs::read(flags).unwrap_or_default();
    let render = Render { release: String::new(), chart: String::new(), flags: flags.clone(), inputs };
    scrub_helm_error(error, &render, None, secrets).await
}

impl Planner<'_> {
    async fn check(&self, connection: Connection, steps: Vec<Step>) -> Result<ClusterFindings> {
        let session = Session::open(connection).await?;
        let plan = async |snapshot: &Snapshot| {
            read_together(&session, snapshot, &steps).await;
            let upgrades = self.upgrades(&session, snapshot, &steps).await;
            let mut releases = session.plan(snapshot, &upgrades, self.settings).await;
            // Helm cannot refuse the flags of an upgrade that helmfile skips.
            for (upgrade, release) in upgrades.iter().zip(&mut releases) {
                if upgrade.is_skipped_if_unchanged && upgrade.renders_as_stored() && release.objects.iter().all(stays) {
                    release.rejections.clear();
                }
            }
            Ok(releases)
        };
        session.run(Some(Driver::Secret), plan).await
    }

    /// `helmfile apply` diffs all releases against the cluster as it is. Those that it then deploys are rendered with
    /// the CRDs of the earlier stages in `.Capabilities`.
    async fn upgrades(&self, session: &Session, snapshot: &Snapshot<'_>, steps: &[Step]) -> Vec<Upgrade> {
        let first = join_all(steps.iter().map(|step| self.upgrade(session, snapshot, step, &[]))).await;
        let mut pairs: Vec<_> = steps.iter().zip(first).collect();
        let mut new_apis = Vec::new();
        for stage in pairs.chunk_by_mut(|(a, _), (b, _)| a.stage == b.stage) {
            let deployed = stage.iter_mut().filter(|(_, it)| !new_apis.is_empty() && is_deployed(it));
            let render_again = async |(step, upgrade): &mut (&Step, Upgrade)| {
                *upgrade = self.upgrade(session, snapshot, step, &new_apis).await;
            };
            join_all(deployed.map(render_again)).await;
            for (step, upgrade) in stage.iter_mut().filter(|(_, upgrade)| is_deployed(upgrade)) {
                upgrade.warnings.extend_from_slice(&step.warnings);
                new_apis.extend(chart::unserved_apis(snapshot, &upgrade.rendered).await);
            }
        }
        let has_work = |(step, it): &(&Step, Upgrade)| matches!(step.action, Action::Upgrade(_)) || !it.installs();
        pairs.into_iter().filter(has_work).map(|(_, upgrade)| upgrade).collect()
    }

    /// A step that cannot be worked out is a finding about its release.
    async fn upgrade(&self, session: &Session, snapshot: &Snapshot<'_>, step: &Step, new_apis: &[Arc<Api>]) -> Upgrade {
        let id = id_of(session, step);
        let upgrade = match &step.action {
            Action::Upgrade(chart) => self.render(session, snapshot, &id, chart, new_apis).await,
            Action::Uninstall(options) => installed::uninstall(snapshot, &id, options).await,
        };
        let error = match upgrade {
            Ok(upgrade) => return upgrade,
            Err(error) => Some(format!("{error:#}")),
        };
        let (applier, state) = (Applier::helm(Some(&id.name), Version::NEWEST_4), snapshot.records.state(&id).await);
        let flags = ApplyFlags { install: true, create_namespace: true, ..ApplyFlags::default() };
        Upgrade { error, flags, coverage: Coverage::Partial, ..Upgrade::new(&id.namespace, applier, state, Vec::new()) }
    }

    async fn render(
        &self,
        session: &Session,
        snapshot: &Snapshot<'_>,
        id: &ReleaseId,
        chart: &ChartUpgrade,
        new_apis: &[Arc<Api>],
    ) -> Result<Upgrade> {
        let helm = Helm::connected(&session.cluster, &id.namespace)?.with_lazy_garbage_collection();
        let mut helm = helm.with_program(chart.helm.clone()).in_directory(chart.directory.clone());
        helm.add_apis(new_apis.to_vec());
        let (_permit, state) = tokio::join!(self.renders.acquire(), snapshot.records.state(id));
        let mut upgrade =
            render_with(helm, snapshot, id, state, chart.render.clone(), chart.flags.clone(), self.secrets).await?;
        upgrade.is_skipped_if_unchanged = true;
        upgrade.chart_arguments = chart.chart_arguments.clone();
        // What the values risk was reported when they were deployed, and finding it may take more renders.
        let is_unchanged = upgrade.renders_as_stored();
        if let Some(chart) = upgrade.chart.as_mut().filter(|chart| is_unchanged && chart.value_changes.is_empty()) {
            chart.value_findings = None;
        }
        Ok(upgrade)
    }
}

fn id_of(session: &Session, step: &Step) -> ReleaseId {
    let namespace = step.namespace.as_deref().unwrap_or(session.target.namespace());
    ReleaseId { namespace: namespace.into(), name: step.name.clone() }
}

/// A few lists cover all releases, where each on its own would read its objects one by one.
async fn read_together(session: &Session, snapshot: &Snapshot<'_>, steps: &[Step]) {
    let ids = Vec::from_iter(steps.iter().map(|step| id_of(session, step)));
    let states = join_all(ids.iter().map(|id| snapshot.records.state(id))).await;
    let wanted = ids.iter().zip(&states).flat_map(|(id, state)| {
        let objects = state.baseline().into_iter().flat_map(Record::objects);
        objects.map(|document| Wanted { document, namespace: &id.namespace, may_be_stale: false })
    });
    snapshot.read(wanted, true).await;
}

/// Whether helmfile's diff finds a change. It finds none in a new release that renders nothing.
fn is_deployed(upgrade: &Upgrade) -> bool {
    let is_empty = upgrade.installs() && upgrade.rendered.is_empty() && upgrade.render_failure.is_none();
    !is_empty && !upgrade.renders_as_stored()
}

fn stays(object: &Resource) -> bool {
    object.verdict == Verdict::Unchanged && !object.adopts_drift()
}

/// For a release that names none, and whose context is not known.
fn default_namespace(base: &Connection) -> Option<String> {
    let context = base.context_in_use().ok()??;
    base.namespace.clone().or(base.contexts().ok()?.into_iter().find(|(name, _)| *name == context)?.1)
}
