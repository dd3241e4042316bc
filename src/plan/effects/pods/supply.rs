//! Whether what a pod needs will be there when it starts.

use std::sync::Arc;

use super::needs::{Need, service_account};
use super::workload::Workload;
use crate::cluster::Error;
use crate::manifest::{Json, Keys};
use crate::plan::predict::{Context, is_kept};
use crate::plan::prepare::{ObjectPair, Phase, Step};

pub enum Supply {
    Present,
    /// The upgrade creates it, so a dry run does not find it yet.
    Arrives,
    Missing,
    /// A Job or a custom resource of the upgrade may create it.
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
    Ok(makers.find(|actor| may_create(actor, need)).cloned().map_or(Supply::Missing, Supply::MayComeFrom))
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
