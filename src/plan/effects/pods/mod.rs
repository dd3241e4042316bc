//! Whether a workload's new pods are admitted and can start. Helm succeeds either way, unless it waits for them.

mod needs;
mod supply;
mod workload;

use std::sync::Arc;

use futures_util::future::try_join_all;

use super::Effects;
use crate::cluster::{Api, Error, Reason, Status, Verb, Write};
use crate::findings::{Rejection, Resource, Risk, RiskKind, Unverified, Verdict};
use crate::manifest::Json;
use crate::plan::predict::Context;
use crate::plan::prepare::{ObjectPair, Step};
use crate::task::compute;
use needs::Need;
use supply::Supply;
use workload::Workload;

pub async fn check(context: Context<'_>, pair: &Arc<ObjectPair>, resource: &Resource) -> Result<Effects, Error> {
    let mut effects = Effects::default();
    let Some(workload) = workload_of(context, pair, resource).await.filter(Workload::wants_pods) else {
        return Ok(effects);
    };
    // Helm waits for a hook's Job or Pod before it goes on. Other pods are retried until what they need is there.
    let is_awaited_hook = pair.hook.is_some() && pair.runs_to_completion();
    let moment = pair.step.clone().filter(|_| is_awaited_hook).unwrap_or(Step::afterwards(pair.plan.index));
    let starts = pair.hook.is_some() || resource.verdict.writes() && workload.creates_pods();

    let mut needs = needs::needs(&workload);
    needs.retain(|need| starts || context.dependencies.withdrawals.has(need.kind, &need.name, need.key.as_deref()));
    let supplies = try_join_all(needs.iter().map(|need| supply::supply(context, pair, &moment, need))).await?;
    let (mut problems, mut has_account, mut lacking) = (Vec::new(), true, None::<&Need>);
    for (need, supply) in needs.iter().zip(supplies) {
        has_account &= need.kind != "ServiceAccount" || matches!(supply, Supply::Present | Supply::Unknown);
        // The keys of an object that is not there need no words of their own.
        if lacking.is_some_and(|object| (object.kind, &object.name) == (need.kind, &need.name)) {
            continue;
        }
        match &supply {
            Supply::Present | Supply::Arrives => continue,
            Supply::Missing => problems.push(format!("cannot start without {need}, which will not exist")),
            Supply::MayComeFrom(maker) => effects.warnings.push(format!(
                "its pods need {need}, which does not exist yet; the {} {} may create it",
                maker.id.kind, maker.id.name
            )),
            Supply::Unknown => effects.unverified = Some(Unverified::NeedsUnreadable),
        }
        lacking = Some(need).filter(|need| need.key.is_none());
    }
    // A bare Pod has had its own dry run, and an account that may not try the workload may not try its pod.
    if starts && workload.kind() != "Pod" && !matches!(resource.unverified, Some(Unverified::Forbidden(_))) {
        match admit(context, pair, &moment, &workload, has_account).await? {
            Ok(unverified) => effects.unverified = unverified.or(effects.unverified),
            Err(refusal) => problems.insert(0, format!("will be refused: {refusal}")),
        }
    }

    let subject = format!("{} {}", pair.id.kind, pair.id.name);
    let which = if starts { "New pods" } else { "Once they restart, the pods" };
    effects.risks =
        problems.iter().map(|it| Risk::new(RiskKind::Rollout, format!("{which} of {subject} {it}"))).collect();
    if let Some(problem) = problems.first().filter(|_| starts && (is_awaited_hook || is_awaited(pair))) {
        effects.rejection = Some(Rejection::new(format!("Helm waits for its pods, and they {problem}")));
    }
    Ok(effects)
}

/// `None` for an object that has no pods, or whose pods the upgrade cannot affect.
async fn workload_of(context: Context<'_>, pair: &ObjectPair, resource: &Resource) -> Option<Workload> {
    let rendered = pair.rendered.as_ref().filter(|_| workload::is_workload(&pair.id.group, &pair.id.kind))?;
    let changes_spec = || resource.changes.iter().any(|change| change.field.starts_with(&["spec"]));
    let (after, before) = match resource.verdict {
        _ if pair.hook.is_some() => (rendered.json.clone(), None),
        Verdict::Add => (rendered.json.clone(), None),
        Verdict::Change { .. } if changes_spec() => (resource.bodies.after.clone()?, resource.bodies.before.clone()),
        Verdict::Change { .. } | Verdict::Unchanged
            if !context.dependencies.withdrawals.is_empty() && !pair.runs_to_completion() =>
        {
            (rendered.json.clone(), Some(rendered.json.clone()))
        }
        _ => return None,
    };
    Some(compute(move || Workload { object: after.value(), before: before.as_ref().map(Json::value) }).await)
}

/// `ReadyChecker.IsReady`.
fn is_awaited(pair: &ObjectPair) -> bool {
    let flags = &pair.plan.flags;
    pair.hook.is_none() && flags.wait && pair.id.kind != "CronJob" && (pair.id.kind != "Job" || flags.wait_for_jobs)
}

/// Sends one pod as a dry run. Gives the server's refusal, or else a reason why the answer may not hold.
async fn admit(
    context: Context<'_>,
    pair: &ObjectPair,
    moment: &Step,
    workload: &Workload,
    has_account: bool,
) -> Result<Result<Option<Unverified>, String>, Error> {
    let (dependencies, namespace) = (context.dependencies, pair.id.namespace.as_deref());
    let mut pod = workload.pod(&pair.id.name);
    // The server stops at the first thing that is missing, so what the upgrade brings is left out of the pod.
    if let Some(spec) = pod["spec"].as_object_mut() {
        if !has_account {
            spec.retain(|field, _| field != "serviceAccountName" && field != "serviceAccount");
        }
        for (field, kind) in [("priorityClassName", "PriorityClass"), ("runtimeClassName", "RuntimeClass")] {
            let name = spec.get(field).and_then(|name| name.as_str()).unwrap_or_default();
            if dependencies.named(kind, None, name).any(|it| it.stored.is_none() && it.precedes(moment)) {
                spec.remove(field);
            }
        }
    }
    let api = Api::new("v1", "Pod", "pods", true);
    let write = Write { verb: Verb::Create, body: Json::new(&pod), strict: false };
    let address = api.address(namespace.unwrap_or_default(), &pair.id.name);
    let status = match context.snapshot.cluster.dry_run(&address, "kube-controller-manager", &write).await {
        Ok(_) => return Ok(Ok(dependencies.unverified_at(moment, &api, namespace))),
        Err(Error::Refused(status)) => status,
        Err(error) => return Err(error),
    };
    Ok(match (status.reason, dependencies.lifted_at(moment, &api, namespace, &status)) {
        // A controller creates the account `default` in each namespace. Others are among the pod's needs.
        (Reason::NamespaceNotFound | Reason::ServiceAccountNotFound, _) => Ok(None),
        (Reason::Forbidden, _) => Ok(Some(Unverified::PodsForbidden)),
        (_, Some(reason)) => Ok(Some(reason)),
        (Reason::OverQuota, _) if is_freed_first(context, pair, workload, &status) => Ok(None),
        _ => Err(status.cause().into_owned()),
    })
}

/// Whether pods that go make room in the quota: the workload's own, or those of one that the upgrade removes.
fn is_freed_first(context: Context<'_>, pair: &ObjectPair, workload: &Workload, status: &Status) -> bool {
    let shortfalls = status.quota_shortfalls();
    let is_removed_nearby = |other: &Arc<ObjectPair>| {
        let is_removed = other.rendered.is_none() && other.id.namespace == pair.id.namespace;
        is_removed && pair.hook.is_none() && workload::is_workload(&other.id.group, &other.id.kind)
    };
    let is_covered =
        |(resource, lacking): &(String, f64)| workload.freed_first(resource).is_none_or(|it| it >= *lacking);
    !shortfalls.is_empty() && (shortfalls.iter().all(is_covered) || context.dependencies.all().any(is_removed_nearby))
}
