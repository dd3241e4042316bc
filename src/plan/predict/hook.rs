//! Whether Helm could create the hooks that run (`execHook`).

use futures_util::future::OptionFuture;

use super::{Context, Prediction, dry_run};
use crate::cluster::{Error, Reason, Verb, Write};
use crate::findings::{Method, Rejection, Unverified};
use crate::manifest::Json;
use crate::plan::prepare::ObjectPair;

const DELETE_FIRST: &str = "add before-hook-creation to its helm.sh/hook-delete-policy";

pub async fn hook(context: Context<'_>, pair: &ObjectPair) -> Result<Prediction, Error> {
    let (plan, hook) = (&pair.plan, pair.document());
    let Some(run) = pair.hook else { return Ok(Prediction::NothingSent) };
    let Some(address) = pair.address.clone()? else { return Ok(Prediction::of_unserved_kind(context, pair)) };
    let (object, is_deleted_first) = (pair.placed(hook), run.deletes_first);
    let server_side = plan.method == Method::ServerSide;
    if hook.has_generated_name && (is_deleted_first || server_side) {
        let message = "it has only metadata.generateName, and Helm needs a name to delete or apply it";
        return Ok(Prediction::Rejected(Rejection::new(message)));
    }
    if run.runs_before && run.runs_after && !(server_side || run.deletes() || hook.has_generated_name) {
        let rejection = Rejection::new("it runs twice, and Helm does not delete it in between");
        return Ok(Prediction::Rejected(rejection.hint(DELETE_FIRST)));
    }

    // A create is validated in full before the server finds that the name is taken.
    let verb = if server_side && !is_deleted_first { Verb::Apply { force: false } } else { Verb::Create };
    let write = Write { verb, body: Json::new(&object), strict: server_side };
    // Only an apply refuses a list with a repeated key.
    let apply = Write { verb: Verb::Apply { force: true }, ..write.clone() };
    let applied =
        OptionFuture::from((server_side && is_deleted_first).then(|| dry_run(context, pair, &address, &apply)));
    let answer = match tokio::join!(dry_run(context, pair, &address, &write), applied) {
        (_, Some(Err(Error::Refused(status)))) if status.is_malformed_apply() => Err(Error::Refused(status)),
        (answer, _) => answer,
    };
    let prediction = Prediction::of_answer(context, pair, answer)?;
    let status = match &prediction {
        Prediction::Refused(status) => status,
        Prediction::Accepted(_) => {
            let moment = pair.step.as_ref();
            let unverified = moment
                .and_then(|it| context.dependencies.unverified_at(it, &address.api, pair.id.namespace.as_deref()));
            return Ok(unverified.map_or(prediction, Prediction::Unverified));
        }
        _ => return Ok(prediction),
    };
    let is_removed_before =
        !run.runs_before && context.dependencies.twin_of(pair).is_some_and(|it| it.rendered.is_none());
    Ok(match status.reason {
        Reason::NodePortAllocated | Reason::OverQuota if is_deleted_first => {
            Prediction::Unverified(Unverified::HeldByPreviousHook(status.message.clone()))
        }
        Reason::AlreadyExists if is_deleted_first || is_removed_before => Prediction::NothingSent,
        Reason::AlreadyExists => Prediction::Rejected(
            Rejection::new("it exists from an earlier run, and Helm does not delete it first").hint(DELETE_FIRST),
        ),
        _ => prediction,
    })
}
