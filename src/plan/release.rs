//! The findings about a release as a whole.

use std::sync::Arc;

use futures_util::future::join_all;

use super::explain::manifests;
use super::predict::{self, Context, RecordPrediction};
use super::prepare::{Baseline, ObjectPair, PreparedRelease, ReleasePlan, record_size};
use super::{Applier, Coverage, Operation, Upgrade, ValueFindings, crds};
use crate::findings::{ChartVersions, Release, ReleaseStatus, Resource, Risk, RiskKind, Verdict};
use crate::helm::{Installer, ReleaseState};
use crate::manifest::Document;
use crate::snapshot::{Apis, Snapshot};

/// The release without the objects that the other stages check.
pub async fn findings(
    context: Context<'_>,
    apis: &Apis,
    upgrade: &Upgrade,
    prepared: &PreparedRelease,
    unapplied_crds: &[Arc<ObjectPair>],
) -> Release {
    let (plan, chart) = (&prepared.plan, upgrade.chart.as_ref());
    let (size, record, crds, unlisted) = tokio::join!(
        record_size::check(upgrade),
        predict::record(context, upgrade, plan),
        crds::check(context, upgrade, unapplied_crds.iter().filter(|pair| pair.plan.index == plan.index)),
        unlisted_secrets(context.snapshot, apis, prepared)
    );
    let (mut rejections, mut warnings) = (prepared.rejections.clone(), warnings(upgrade, plan));
    match size {
        Ok(warning) => warnings.extend(warning),
        Err(rejection) => rejections.push(rejection),
    }
    let values = match chart.and_then(|chart| chart.value_findings.clone()) {
        Some(findings) => findings.await,
        None => ValueFindings::default(),
    };
    warnings.extend(values.warnings);
    let mut errors = Vec::from_iter(upgrade.error.clone());
    match record {
        Ok(RecordPrediction::Stored) => {}
        Ok(RecordPrediction::Doubtful(warning)) => warnings.push(warning),
        Ok(RecordPrediction::Rejected(rejection)) => rejections.push(rejection),
        Err(error) => errors.push(format!("cannot check the release record: {error}")),
    }
    let (status, error) = match &upgrade.state {
        ReleaseState::NotInstalled => (ReleaseStatus::NotInstalled, None),
        ReleaseState::Installed(history) => {
            (ReleaseStatus::Installed { revision: history.baseline.revision, last: history.last.status }, None)
        }
        ReleaseState::Unreadable(_) if upgrade.coverage == Coverage::Partial => (ReleaseStatus::Unreadable, None),
        ReleaseState::Unreadable(cause) => {
            (ReleaseStatus::Unreadable, Some(format!("{cause}; so removals and drift are unknown")))
        }
        ReleaseState::NotFound(cause) => (ReleaseStatus::NotFound, Some(cause.to_string())),
    };
    let has_method = !upgrade.rendered.is_empty() || upgrade.state.history().is_some();
    Release {
        name: upgrade.applier.release_name().map(str::to_owned),
        namespace: upgrade.namespace.clone(),
        is_helm: upgrade.applier.is_helm(),
        uninstalls: upgrade.operation == Operation::Uninstall,
        chart: upgrade.rendered.iter().find_map(Document::chart).map(str::to_owned),
        chart_versions: ChartVersions {
            stored: upgrade.state.baseline().map(|record| record.chart.version.clone()),
            rendered: chart.map(|chart| chart.version.clone()),
        },
        installer: installer(plan).map(str::to_owned),
        status,
        method: has_method.then_some(plan.method),
        rejections,
        error: error.into_iter().chain(errors).reduce(|a, b| format!("{a}\n{b}")),
        warnings,
        risks: values.risks.into_iter().chain(crds.risk).chain(recreated_pods(plan)).collect(),
        value_changes: chart.map(|chart| chart.value_changes.clone()).unwrap_or_default(),
        secret_values: upgrade.secret_values.clone(),
        objects: crds.unchecked,
        hooks: Vec::new(),
        has_unread_secrets: status == ReleaseStatus::Unreadable || unlisted.iter().any(|it| it.verdict.is_unknown()),
        unlisted,
    }
}

fn recreated_pods(plan: &ReleasePlan) -> Option<Risk> {
    let message = "--recreate-pods deletes all pods of the release at once, without a rolling update";
    (plan.flags.recreates_pods && !plan.installs()).then(|| Risk::new(RiskKind::Downtime, message))
}

fn installer(plan: &ReleasePlan) -> Option<&str> {
    plan.installers.last.as_ref().and_then(Installer::name)
}

fn warnings(upgrade: &Upgrade, plan: &ReleasePlan) -> Vec<String> {
    let mut warnings = upgrade.warnings.clone();
    warnings.extend(plan.helm.note_if_newer());
    if let (ReleaseState::Unreadable(cause), Coverage::Partial) = (&upgrade.state, upgrade.coverage) {
        warnings.push(cause.clone());
    }
    if let Applier::Helm { field_manager: Some(manager), .. } = &upgrade.applier
        && plan.installers.last.as_ref().is_some_and(|last| last.field_manager != *manager)
        && let Some(installer) = installer(plan)
    {
        warnings.push(format!("{installer} manages this release, and may undo what the Helm command does"));
    }
    if let Some(target) = upgrade.state.baseline().and_then(|record| record.namespace.as_ref())
        && plan.baseline == Baseline::InOtherNamespace
    {
        warnings.push(format!(
            "another program, such as Flux, manages this release and installed it into {target}; \
             the Helm command would put objects that name no namespace into {}",
            plan.namespace
        ));
    }
    warnings
}

/// Documents that are left out of the plan, but whose secrets must be masked all the same.
async fn unlisted_secrets(snapshot: &Snapshot<'_>, apis: &Apis, prepared: &PreparedRelease) -> Vec<Resource> {
    let rules = &prepared.plan.settings.rules;
    let read = async |document: &Document| {
        let live = match apis.address(document, &prepared.plan.namespace) {
            Ok(Some(address)) => snapshot.live.get(&address).await,
            unserved => unserved.map(|_| None),
        };
        let verdict = live.as_ref().err().map_or(Verdict::Unchanged, |error| Verdict::Unknown(error.to_string()));
        let mut resource = manifests::resource(Some(document), None, rules, verdict);
        resource.confidential.extend(live.ok().flatten());
        resource
    };
    join_all(prepared.left_out.iter().filter(|it| rules.holds_secrets(&it.kind, &it.name)).map(read)).await
}
