//! Whether what a pod needs will be there when it starts.

use std::sync::Arc;

use serde_json::Value;

use super::needs::{Need, needs, service_account};
use super::workload::Workload;
use crate::cluster::Error;
use crate::manifest::json::{items, strings};
use crate::manifest::{Json, Keys};
use crate::plan::predict::{Context, is_kept};
use crate::plan::prepare::{ObjectPair, Phase, Step};

pub enum Supply {
    Present,
    /// The upgrade creates it, so a dry run does not find it yet.
    Arrives,
    Missing,
    /// A Job, a custom resource or an operator of the upgrade may create it.
    MayComeFrom(Arc<ObjectPair>),
    /// This account may not look.
    Unknown,
}

/// For a pod of `workload` that starts at this moment.
pub async fn supply(context: Context<'_>, workload: &ObjectPair, moment: &Step, need: &Need) -> Result<Supply, Error> {
    let namespace = workload.id.namespace.as_deref();
    let has_key = |object: &Json| need.key.as_ref().is_none_or(|key| Keys::of(object).has(key));
    // A hook that is deleted on success is there only for the other hooks of its phase.
    let lasts = |it: &&Arc<ObjectPair>| match (it.hook.filter(|run| run.deletes_afterwards), moment.phase) {
        (None, _) => true,
        (Some(run), Phase::PreHooks) => run.runs_before,
        (Some(run), phase) => run.runs_after && phase == Phase::PostHooks,
    };
    let steps = context.dependencies.named(need.kind, namespace, &need.name).filter(|it| it.precedes(moment));
    let last = steps.filter(lasts).max_by_key(|it| (it.rendered.is_some(), &it.step));
    if let Some(pair) = last.filter(|it| it.rendered.as_ref().is_some_and(|rendered| has_key(&rendered.json))) {
        let exists = pair.address.as_ref().ok().and_then(|it| context.snapshot.live.known(it.as_ref()?)).is_some();
        return Ok(if exists { Supply::Present } else { Supply::Arrives });
    }

    let Some(api) = context.snapshot.discovery.api("v1", need.kind).await? else { return Ok(Supply::Unknown) };
    let live = match context.snapshot.live.get(&api.address(namespace.unwrap_or_default(), &need.name)).await {
        Err(Error::Refused(_)) => return Ok(Supply::Unknown),
        live => live?,
    };
    let stays = |live: &Json| match last {
        None => true,
        Some(pair) if pair.rendered.is_none() => is_kept(pair, live),
        Some(pair) if pair.hook.is_some_and(|run| run.deletes_first) => false,
        Some(_) => !context.dependencies.withdrawals.has(need.kind, &need.name, need.key.as_deref()),
    };
    if live.is_some_and(|live| has_key(&live) && stays(&live)) {
        return Ok(Supply::Present);
    }
    let mut makers = context.dependencies.actors_before(moment).filter(|actor| actor.id != workload.id);
    let maker = makers.find(|actor| may_create(actor, need)).or_else(|| operator_for(context, workload, moment, need));
    Ok(maker.cloned().map_or(Supply::Missing, Supply::MayComeFrom))
}

/// Some operators issue their own certificates. Such a workload names the object and starts without it, and a role of
/// its release may create it.
fn operator_for<'a>(
    context: Context<'a>,
    needy: &ObjectPair,
    moment: &Step,
    need: &Need,
) -> Option<&'a Arc<ObjectPair>> {
    let is_before =
        |it: &&Arc<ObjectPair>| it.plan.index == needy.plan.index && it.rendered.is_some() && it.precedes(moment);
    let earlier = || context.dependencies.all().filter(is_before);
    let resource = format!("{}s", need.kind.to_lowercase());
    let allows_create = |rule: &Value| {
        let has = |list: &str, word: &str| strings(&rule[list]).any(|it| it == word || it == "*");
        has("verbs", "create") && has("resources", &resource)
    };
    let mut roles = earlier().filter(|it| it.id.kind.ends_with("Role")).map(|role| role.document().json.value());
    if !roles.any(|role| items(&role["rules"]).iter().any(allows_create)) {
        return None;
    }
    let is_operator = |pair: &&Arc<ObjectPair>| {
        let workload = Workload { object: pair.document().json.value(), before: None };
        service_account(workload.pod_spec()).is_some()
            && workload.pod_spec().to_string().contains(&need.name)
            && !needs(&workload).contains(need)
    };
    earlier().filter(|it| it.id.group == "apps" && it.id != needy.id).filter(is_operator).min_by_key(|it| &it.id)
}

/// A Job needs an account of its own to create anything. An operator names what it makes after its resource, or the
/// resource says the name.
fn may_create(actor: &ObjectPair, need: &Need) -> bool {
    let object = actor.document().json.value();
    if actor.runs_to_completion() {
        return service_account(Workload { object, before: None }.pod_spec()).is_some();
    }
    let only_reads = actor.id.group == "monitoring.coreos.com" && actor.id.kind.ends_with("Monitor")
        || actor.id.kind == "PrometheusRule";
    !only_reads && (need.name.contains(&actor.id.name) || object["spec"].to_string().contains(&need.name))
}
