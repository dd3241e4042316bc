//! An ordinary object that has the name of a hook. The hook deletes it and creates its own copy, so Helm's request for
//! the object no longer meets the live version.

use std::sync::Arc;

use serde_json::Value;

use super::removal::{self, Removal};
use super::{Context, Outcome, Prediction, dry_run, request};
use crate::cluster::{Address, Answer, Error, Reason, Verb, Write};
use crate::findings::{Method, Rejection, Unverified};
use crate::helm::Behavior;
use crate::manifest::Json;
use crate::plan::prepare::{HookRun, ObjectPair};

/// `None` where no hook makes a difference.
pub async fn predict(
    context: Context<'_>,
    pair: &Arc<ObjectPair>,
    address: &Address,
) -> Result<Option<Outcome>, Error> {
    let Some((hook, run)) = context.dependencies.twin_of(pair).and_then(|hook| Some((hook, hook.hook?))) else {
        return Ok(None);
    };
    let Some(live) = super::live(context, pair).await? else {
        let rejected = |rejection| Outcome { prediction: Prediction::Rejected(rejection), ..Outcome::default() };
        return Ok(clash_on_creation(pair, run).map(rejected));
    };
    // Helm checks ownership before it runs any hook.
    if !run.deletes() || pair.rendered.is_some() && request::build(pair, Some(&live)).is_err() {
        return Ok(None);
    }
    let prediction = match final_manifest(pair, hook, run) {
        Some(object) => recreate(context, pair, address, object).await?,
        None => Prediction::Removal(Removal::ByHook),
    };
    let mut outcome = Outcome { live: Some(live), prediction, ..Outcome::default() };
    outcome.request.warnings.push("a hook of the same name deletes it".into());
    Ok(Some(outcome))
}

/// Neither exists yet, and whichever comes second finds the other.
fn clash_on_creation(pair: &ObjectPair, run: HookRun) -> Option<Rejection> {
    let (plan, is_client_side) = (&pair.plan, pair.plan.method != Method::ServerSide);
    let meets_hook = run.runs_before && !run.deletes_afterwards && pair.stored.is_none();
    let fails = match plan.installs() {
        _ if run.runs_after && !run.deletes_first && is_client_side => true,
        true => meets_hook && is_client_side,
        false => meets_hook && !plan.helm.has(Behavior::PatchesUnrecordedObjects),
    };
    let message = format!("a hook has the same name, and Helm {} fails on whichever it creates second", plan.helm);
    (fails && pair.rendered.is_some()).then(|| Rejection::new(message).hint("give the hook another name"))
}

/// What the object is made from in the end. `None` where it is gone.
fn final_manifest(pair: &ObjectPair, hook: &ObjectPair, run: HookRun) -> Option<Value> {
    let mut of_hook = hook.placed(hook.document());
    let Some(rendered) = pair.rendered.as_ref().filter(|_| !run.runs_after) else {
        // After a pre-hook, Helm removes the hook's copy unless that says `keep` itself.
        let stays = !run.deletes_afterwards && (run.runs_after || removal::has_keep_policy(&hook.document().json));
        return stays.then_some(of_hook);
    };
    // An apply removes the hook's fields, as both have the same manager. A patch leaves them.
    if run.deletes_afterwards || pair.plan.method != Method::ClientSide {
        return Some(pair.stamped(rendered));
    }
    json_patch::merge(&mut of_hook, &pair.stamped(rendered));
    Some(of_hook)
}

/// A dry run cannot delete first, so the object is created under another name.
async fn recreate(
    context: Context<'_>,
    pair: &ObjectPair,
    address: &Address,
    mut object: Value,
) -> Result<Prediction, Error> {
    let name = &address.name;
    object["metadata"]["name"] = format!("{}-dry-run", &name[..name.floor_char_boundary(40)]).into();
    let write = Write { verb: Verb::Create, body: Json::new(&object), strict: pair.plan.method == Method::ServerSide };
    Ok(match Prediction::of_answer(context, pair, dry_run(context, pair, address, &write).await)? {
        Prediction::Accepted(Answer { object, warnings }) => {
            let mut object = object.parse().map_err(|error| Error::NoAnswer(error.to_string()))?;
            object["metadata"]["name"] = name.as_str().into();
            Prediction::Accepted(Answer { object: Json::new(&object), warnings })
        }
        // The hook's own dry run finds what is wrong with it. This refusal may be due to the name or to the live object.
        Prediction::Refused(status) if status.reason != Reason::Invalid || status.is_about("metadata.name") => {
            Prediction::Unverified(Unverified::RecreatedByHook)
        }
        prediction => prediction,
    })
}
