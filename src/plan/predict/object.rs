//! The dry run for an ordinary object (`Client.update`), from a live version that is known to be current.

use std::sync::Arc;

use futures_util::future::OptionFuture;

use super::{Context, Outcome, Prediction, Removal, dry_run, migration, removal, replaced, request, schema};
use crate::cluster::{Address, Error, Metadata, Reason, Status, Verb, Write};
use crate::findings::{Rejection, Unverified};
use crate::helm::Behavior;
use crate::manifest::Json;
use crate::plan::prepare::ObjectPair;
use crate::task::compute;

/// How often an object is read again when someone wrote to it between the read and the dry run.
const MAX_REREADS: usize = 3;

pub async fn object(context: Context<'_>, pair: &Arc<ObjectPair>) -> Result<Outcome, Error> {
    let without_request = |prediction| Ok(Outcome { prediction, ..Outcome::default() });
    if pair.is_left_alone() {
        return Ok(Outcome { live: super::live(context, pair).await?, ..Outcome::default() });
    }
    let address = match pair.address.clone()? {
        // An uninstall does not look up the kinds of what it keeps.
        None if pair.plan.uninstalls() && removal::is_kept(pair, &pair.document().json) => {
            return Ok(Outcome::default());
        }
        _ if !pair.stored_is_served => return without_request(Prediction::Rejected(stored_kind_is_gone(pair))),
        None => return without_request(Prediction::of_unserved_kind(context, pair)),
        Some(address) => address,
    };
    if let Some(outcome) = replaced::predict(context, pair, &address).await? {
        return Ok(outcome);
    }
    if pair.rendered.is_none() {
        return removal::predict(context, pair, &address).await;
    }
    if let Some(cached) = context.snapshot.live.cached(&address) {
        let outcome = attempt(context, pair, &address, Some(cached)).await?;
        if matches!(outcome.prediction, Prediction::Accepted(_)) && !is_out_of_date(&outcome) {
            return Ok(outcome);
        }
    }
    // A request that does not depend on the live object need not wait for it.
    let early = OptionFuture::from(request::ignores_live(pair).then(|| attempt(context, pair, &address, None)));
    let outcome = match tokio::join!(super::live(context, pair), early) {
        (live, Some(outcome)) => Outcome { live: live?, ..outcome? },
        (live, None) => attempt(context, pair, &address, live?).await?,
    };
    let outcome = repeat_until_current(context, pair, &address, outcome).await?;
    let is_applied =
        outcome.conflicts.is_empty() && !matches!(outcome.prediction, Prediction::Refused(_) | Prediction::Rejected(_));
    if is_applied && pair.changes_version() && pair.plan.helm.has(Behavior::DeletesOnVersionChange) {
        let removal = removal::predict(context, pair, &address).await?;
        if matches!(removal.prediction, Prediction::Removal(Removal::Deleted | Removal::Forbidden)) {
            return Ok(Outcome { prediction: Prediction::Removal(Removal::ByVersionChange), ..removal });
        }
    }
    Ok(outcome)
}

/// Helm builds the stored manifest too, and fails on a kind that it cannot look up (`performUpgrade`).
fn stored_kind_is_gone(pair: &ObjectPair) -> Rejection {
    let api_version = pair.stored.as_ref().map_or("", |stored| &stored.api_version);
    Rejection::new(format!("the stored manifest has it as {api_version}, which the cluster no longer serves"))
        .hint("install its CRD again, or fix the release record, as the mapkubeapis plugin does")
}

/// Otherwise another writer's edit would be shown as a change of the upgrade.
async fn repeat_until_current(
    context: Context<'_>,
    pair: &Arc<ObjectPair>,
    address: &Address,
    mut outcome: Outcome,
) -> Result<Outcome, Error> {
    let is_refused = |outcome: &Outcome| matches!(outcome.prediction, Prediction::Refused(_));
    for _ in 0..MAX_REREADS {
        if !is_out_of_date(&outcome) {
            return Ok(outcome);
        }
        let live = context.snapshot.cluster.read(address).await?;
        // Nobody wrote, so the refusal is the request's own doing, such as a `resourceVersion` in the chart.
        if is_refused(&outcome) && live.is_some() && version_of(live.as_ref()) == version_of(outcome.live.as_ref()) {
            return Ok(outcome);
        }
        outcome = attempt(context, pair, address, live).await?;
    }
    outcome.is_racing = is_out_of_date(&outcome);
    if outcome.is_racing && is_refused(&outcome) {
        return Err(Error::NoAnswer("someone kept changing it while it was checked".into()));
    }
    Ok(outcome)
}

async fn attempt(
    context: Context<'_>,
    pair: &Arc<ObjectPair>,
    address: &Address,
    live: Option<Json>,
) -> Result<Outcome, Error> {
    let inputs = (pair.clone(), live.clone());
    let mut request = match compute(move || request::build(&inputs.0, inputs.1.as_ref())).await {
        Ok(request) => request,
        Err(rejection) => {
            return Ok(Outcome { live, prediction: Prediction::Rejected(rejection), ..Outcome::default() });
        }
    };
    let Some(write) = &request.write else { return Ok(Outcome { live, request, ..Outcome::default() }) };

    let mut answer = dry_run(context, pair, address, write).await;
    let mut conflicts = answer.as_ref().err().and_then(Error::status).map(Status::field_conflicts).unwrap_or_default();
    if !conflicts.is_empty() {
        // Only to see what the upgrade does once the conflict is settled.
        answer = dry_run(context, pair, address, &Write { verb: Verb::Apply { force: true }, ..write.clone() }).await;
    }
    if let Some(live) = live.clone().filter(|_| pair.plan.migrates && pair.marks().is_some()) {
        conflicts.retain(|conflict| conflict.manager != pair.plan.field_manager);
        // An invalid merge may be valid once the fields that Helm gives up are gone.
        if answer.as_ref().err().is_none_or(Error::names_invalid_fields) {
            let (shared, merged) = (pair.clone(), answer.as_ref().ok().map(|answer| answer.object.clone()));
            if let Some(write) = compute(move || migration::write(&shared, &live, merged.as_ref())).await {
                answer = dry_run(context, pair, address, &write).await;
            }
        }
    }
    if answer.is_ok() && context.dependencies.changes_crd_of(pair) {
        request.unverified.get_or_insert(Unverified::CrdChanges);
    }
    let (prediction, order_effect) =
        (Prediction::of_answer(context, pair, answer)?, context.dependencies.effect_on(pair));
    if matches!(prediction, Prediction::Refused(_)) || !conflicts.is_empty() {
        request.warnings.extend(context.dependencies.note_on_earlier_job(pair));
    }
    let crd = schema::crd_for_estimate(context, pair, &prediction).await;
    Ok(Outcome { live, request, prediction, conflicts, order_effect, is_racing: false, crd })
}

fn version_of(object: Option<&Json>) -> String {
    object.map(Metadata::of).unwrap_or_default().resource_version
}

/// A dry run's answer has the `resourceVersion` of the object that it started from.
fn is_out_of_date(Outcome { live, prediction, .. }: &Outcome) -> bool {
    match prediction {
        Prediction::Accepted(answer) => version_of(Some(&answer.object)) != version_of(live.as_ref()),
        Prediction::Refused(status) => match status.reason {
            Reason::VersionConflict | Reason::AlreadyExists => true,
            Reason::NotFound => live.is_some(),
            _ => false,
        },
        _ => false,
    }
}
