//! One HelmRelease becomes the upgrade that the controller would run, or two where it first uninstalls.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::objects::HELM_RELEASE;
use super::origin::{self, Build, Origin};
use super::spec::{HelmRelease, HistoryEntry};
use super::values::{self, Values};
use super::{Flux, Request, post_render, reconcile};
use crate::cluster::Api;
use crate::diff::{Ownership, Path};
use crate::helm::marks::ReleaseId;
use crate::helm::{ChartFailure, FLUX, Record, ReleaseState, Render, Version};
use crate::manifest::Document;
use crate::plan::{Applier, ApplyFlags, Coverage, Operation, Upgrade};
use crate::source::chart::parse_values;

/// The Helm in helm-controller 1.7.
const HELM: Version = Version(4, 3, 3);

/// A HelmRelease, and what the cluster has of it.
struct Reconciliation<'a> {
    release: &'a HelmRelease,
    /// Empty if it is new.
    live: HelmRelease,
    state: ReleaseState,
}

impl<R: AsyncFn(Request) -> Result<Upgrade>> Flux<'_, R> {
    pub(super) async fn upgrades_of(
        &self,
        document: &Document,
        release: &HelmRelease,
        new_apis: &[Arc<Api>],
    ) -> Vec<Upgrade> {
        let (metadata, storage) = (&release.metadata, release.storage());
        let (live, state) = tokio::join!(
            self.objects.live(HELM_RELEASE, &metadata.namespace, &metadata.name),
            self.objects.snapshot.records.state(&storage)
        );
        let mut reconciliation = Reconciliation { release, live: HelmRelease::default(), state };
        let mut given = None;
        let found = async {
            let live = live?;
            if let Some(live) = &live {
                reconciliation.live =
                    HelmRelease::of(live, &metadata.namespace).context("cannot read the cluster's copy")?;
            }
            if release.spec.suspend.unwrap_or_else(|| live.as_ref().is_some_and(is_suspended_by_hand)) {
                let note = format!("the HelmRelease {} is suspended, so Flux does nothing", metadata.name);
                return Ok(vec![Upgrade { warnings: vec![note], ..reconciliation.idle() }]);
            }
            if let Some(reason) = self.objects.why_not_final(&document.json.value(), live.as_ref()) {
                bail!("it {reason}");
            }
            ensure!(release.spec.kube_config.is_none(), "its kubeConfig makes it deploy to another cluster");
            let (values, build) = tokio::join!(
                values::read(&self.objects, release),
                origin::find(&self.objects, release, self.checkouts)
            );
            Box::pin(self.follow(&reconciliation, given.insert(values?), &build?, new_apis)).await
        };
        let mut upgrades =
            Box::pin(found).await.unwrap_or_else(|error| vec![stopped(release, reconciliation.state.clone(), error)]);
        for upgrade in &mut upgrades {
            upgrade.secret_values = self.secret_values(&reconciliation, given.as_ref(), &upgrade.state).await;
        }
        upgrades
    }

    async fn follow(
        &self,
        reconciliation: &Reconciliation<'_>,
        values: &Values,
        build: &Build,
        new_apis: &[Arc<Api>],
    ) -> Result<Vec<Upgrade>> {
        let Reconciliation { release, live: HelmRelease { status, .. }, state } = reconciliation;
        let in_sync = state.history().map(|history| &*history.last).filter(|last| {
            reconcile::is_in_sync(release, status, last, &values.tree)
                && reconcile::replaced(release, status, &last.chart.name).is_none()
        });
        if in_sync.is_some_and(|last| is_pinned_to(build, last)) {
            return Ok(vec![Box::pin(self.without_upgrade(reconciliation)).await?]);
        }
        let _permit = self.processes.acquire().await;
        let chart = self.charts.get(&self.objects, build).await?;
        // The commit that Flux will see is not made yet.
        let is_new_commit = matches!(build.origin, Origin::Checkout { by_revision: true, .. });
        let is_deployed = |last: &Record| (&last.chart.name, &last.chart.version) == (&chart.name, &chart.version);
        if !is_new_commit && in_sync.is_some_and(is_deployed) {
            return Ok(vec![Box::pin(self.without_upgrade(reconciliation)).await?]);
        }

        let replaced = reconcile::replaced(release, status, &chart.name);
        let reuses_records = |(old, _): (&HistoryEntry, _)| {
            (&status.storage_namespace, &old.name) == (&release.storage().namespace, &release.target().name)
        };
        let state = if replaced.is_some_and(reuses_records) { ReleaseState::NotInstalled } else { state.clone() };
        let id = release.target();
        let mut flags = release.apply_flags(&state);
        flags.create_namespace |= self.objects.is_in_input("Namespace", "", &id.namespace);
        let switches = release.render_switches(&state).into_iter().map(|name| (name, "true".to_owned()));
        let arguments = switches.chain(values.integers.iter().map(|assignment| ("set", assignment.clone())));
        let render = Render::of_values(&id.name, &chart.path.to_string_lossy(), &values.tree, arguments)?;
        let mut upgrade = (self.render)(Request { id, state, render, flags, new_apis: new_apis.to_vec() }).await?;
        upgrade.applier = applier(&release.target().name);
        if let Some(rendered) = &mut upgrade.chart {
            // A HelmRelease takes no `--set`.
            rendered.adopting_flags = None;
        }
        post_render::apply(release, &mut upgrade).await?;
        if let Origin::Checkout { by_revision: false, .. } = build.origin {
            upgrade.error = upgrade.error.take().or_else(|| edited_without_new_version(&upgrade));
        }
        let Some((old, changed)) = replaced else { return Ok(vec![upgrade]) };
        let uninstall = self.uninstall(reconciliation, old, changed).await;
        upgrade.error = upgrade.error.take().or_else(|| recreated_objects(&uninstall, &upgrade));
        Ok(vec![uninstall, upgrade])
    }

    /// The release is in sync, so the controller at most corrects drift.
    async fn without_upgrade(&self, reconciliation: &Reconciliation<'_>) -> Result<Upgrade> {
        let (mut upgrade, snapshot) = (reconciliation.idle(), self.objects.snapshot);
        if reconciliation.release.spec.drift_detection.mode == "enabled" {
            let documents = Vec::from_iter(&upgrade.rendered);
            let (apis, ()) = tokio::join!(
                snapshot.read_ahead(&documents, &upgrade.namespace, true),
                snapshot.read_crds(upgrade.rendered.iter())
            );
            let live = |it: &Document| snapshot.live.known(&apis.served(it, &upgrade.namespace)?)?.parse().ok();
            upgrade.left_alone = reconcile::not_corrected(reconciliation.release, &upgrade.rendered, live)?;
            // It compares by a forced apply, however the release was installed.
            (upgrade.flags.server_side, upgrade.flags.force_conflicts) = (Some(true), true);
        }
        Ok(upgrade)
    }

    async fn uninstall(&self, reconciliation: &Reconciliation<'_>, old: &HistoryEntry, changed: &str) -> Upgrade {
        let storage =
            ReleaseId { namespace: reconciliation.live.status.storage_namespace.clone(), name: old.name.clone() };
        let state = self.objects.snapshot.records.state(&storage).await;
        let documents = state.baseline().into_iter().flat_map(|record| &record.documents);
        let hooks = documents.filter(|document| document.is_hook()).cloned().collect();
        Upgrade {
            operation: Operation::Uninstall,
            flags: ApplyFlags { install: true, ..reconciliation.release.uninstall_flags() },
            warnings: vec![format!("the {changed} changes, so Flux uninstalls this release and installs a new one")],
            ..Upgrade::new(&old.namespace, applier(&old.name), state, hooks)
        }
    }

    /// A Secret may have changed since the last revision, so all of its values count that nothing else explains.
    async fn secret_values(
        &self,
        reconciliation: &Reconciliation<'_>,
        given: Option<&Values>,
        state: &ReleaseState,
    ) -> Vec<String> {
        let Reconciliation { release, live, .. } = reconciliation;
        if !release.spec.values_from.iter().chain(&live.spec.values_from).any(values::is_secret) {
            return Vec::new();
        }
        let public = given.map_or(&Value::Null, |given| &given.public);
        let mut secrets = given.map(|given| values::secrets_in(&given.tree, &[public])).unwrap_or_default();
        let public_before = values::public_in_cluster(&self.objects, live).await;
        for record in state.history().into_iter().flat_map(|history| [&history.baseline, &history.last]) {
            secrets.extend(values::secrets_in(&parse_values(record.values.as_deref()), &[public, &public_before]));
        }
        secrets
    }
}

impl Reconciliation<'_> {
    /// Nothing is sent, and only drift is reported.
    fn idle(&self) -> Upgrade {
        let ReleaseId { namespace, name } = self.release.target();
        let stored = Vec::from_iter(self.state.baseline().into_iter().flat_map(Record::objects).cloned());
        let namespace = self.state.baseline().and_then(|record| record.namespace.clone()).unwrap_or(namespace);
        Upgrade {
            operation: Operation::Audit,
            left_alone: stored.iter().map(|document| (document.id(), vec![String::new()])).collect(),
            flags: ApplyFlags { install: true, create_namespace: true, unlocks: true, ..ApplyFlags::default() },
            ..Upgrade::new(&namespace, applier(&name), self.state.clone(), stored)
        }
    }
}

fn applier(release: &str) -> Applier {
    Applier::Helm { name: Some(release.to_owned()), field_manager: Some(FLUX.into()), version: HELM }
}

/// A release that fails before Helm sends anything, or that cannot be followed.
pub fn stopped(release: &HelmRelease, state: ReleaseState, error: anyhow::Error) -> Upgrade {
    let ReleaseId { namespace, name } = release.target();
    let mut upgrade = Upgrade::new(&namespace, applier(&name), state, Vec::new());
    // Not an upgrade, so that no record is tried.
    (upgrade.operation, upgrade.coverage) = (Operation::Audit, Coverage::Partial);
    upgrade.flags = ApplyFlags { install: true, unlocks: true, ..ApplyFlags::default() };
    match error.downcast() {
        Ok(ChartFailure(message)) => upgrade.render_failure = Some(message),
        Err(error) => {
            upgrade.error = Some(format!("cannot follow the HelmRelease {}: {error:#}", release.metadata.name))
        }
    }
    upgrade
}

/// `flux suspend` sets the field in the cluster, and an apply that lacks it leaves it there. kustomize-controller does
/// undo what kubectl has set.
fn is_suspended_by_hand(live: &Value) -> bool {
    let (ownership, field) = (Ownership::of(live, |_| false), Path::of(&["spec", "suspend"]));
    let owner = ownership.others().find(|manager| manager.fields.at(&field).is_some());
    live["spec"]["suspend"] == true && owner.is_some_and(|it| !it.applied && !it.name.starts_with("kubectl"))
}

/// Whether it is plain without a download that the chart is the deployed one.
fn is_pinned_to(build: &Build, last: &Record) -> bool {
    let Origin::Repository { address, chart, version } = &build.origin else { return false };
    address.is_in_cluster
        && build.values_files.is_empty()
        && *chart == last.chart.name
        && *version == last.chart.version
}

/// source-controller packs a chart from Git only when its version changes, so it would not use these files.
fn edited_without_new_version(upgrade: &Upgrade) -> Option<String> {
    let (rendered, last) = (upgrade.chart.as_ref()?, upgrade.state.baseline()?);
    (rendered.version == last.chart.version && rendered.templates_hash != last.templates_hash).then(|| {
        format!(
            "the chart's templates have changed, but its version is still {}, so Flux would keep the old ones; \
             raise the version, or set reconcileStrategy: Revision",
            rendered.version
        )
    })
}

/// Their dry runs start from the live objects, which will be gone by then.
fn recreated_objects(uninstall: &Upgrade, install: &Upgrade) -> Option<String> {
    let ids = |upgrade: &Upgrade, documents: &[Document]| {
        let objects = documents.iter().filter(|document| !document.is_hook());
        HashSet::<_>::from_iter(objects.map(|it| it.id_in(Some(it.namespace.as_ref().unwrap_or(&upgrade.namespace)))))
    };
    let (old, new) = (ids(uninstall, uninstall.stored()), ids(install, &install.rendered));
    let first = old.intersection(&new).min()?;
    Some(format!(
        "objects such as the {} {} are deleted and then created again, which a dry run cannot check",
        first.kind, first.name
    ))
}
