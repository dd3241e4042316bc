//! What is lost when a hook deletes the live object of its name (`deleteHookByPolicy`).

use std::sync::Arc;

use super::{Effects, data};
use crate::cluster::Error;
use crate::diff::bookkeeping;
use crate::manifest::Json;
use crate::plan::explain;
use crate::plan::predict::{self, Context, has_keep_policy};
use crate::plan::prepare::ObjectPair;
use crate::task::compute;

pub async fn check(context: Context<'_>, pair: &Arc<ObjectPair>) -> Result<Effects, Error> {
    // A Job or a Pod is meant to be replaced, and holds nothing.
    if !pair.hook.is_some_and(|run| run.deletes()) || pair.runs_to_completion() {
        return Ok(Effects::default());
    }
    let Some(live) = predict::live(context, pair).await? else { return Ok(Effects::default()) };
    let mut effects = Effects { destroys: data::lost_with(context, pair, &live).await?, ..Effects::default() };
    let twin = context.dependencies.twin_of(pair);
    let is_removed = twin.is_some_and(|twin| twin.rendered.is_none()) && !has_keep_policy(&pair.document().json);
    if has_keep_policy(&live) && loses_data(pair, &live, is_removed) {
        effects.destroys.push(format!("the content of the {}, although it is marked keep", pair.id.kind));
    }
    // Edits of an ordinary object are reported with that object.
    if twin.is_none() {
        let shared = pair.clone();
        effects.drift = compute(move || explain::edits_of_hook(&shared, &live)).await;
        for drift in &effects.drift {
            let by = drift.manager.as_deref().unwrap_or_default();
            effects
                .warnings
                .push(format!("Helm deletes it for this run, which undoes the edit of {} by {by}", drift.field));
        }
        if pair.stored.is_none() && !pair.plan.installs() {
            effects.warnings.push("an object of this name exists, and Helm deletes it to run the hook".into());
        }
    }
    Ok(effects)
}

/// A hook that copies its own data by `lookup` loses nothing.
fn loses_data(hook: &ObjectPair, live: &Json, is_removed: bool) -> bool {
    let (live, mut new) = (live.parse().unwrap_or_default(), hook.document().json.value());
    bookkeeping::fold_string_data(&mut new);
    let is_gone = is_removed || hook.hook.is_some_and(|run| run.deletes_afterwards);
    let mut entries = live["data"].as_object().into_iter().flatten();
    hook.id.group.is_empty() && entries.any(|(key, value)| is_gone || new["data"][key] != *value)
}
