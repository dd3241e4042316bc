//! Whether Helm could create the hooks that run (`execHook`).

use super::{Context, Prediction, dry_run};
use crate::cluster::{Error, Reason, Verb, Write};
use crate::findings::{Method, Rejection, Unverified};
use crate::manifest::Json;
use crate::plan::prepare::ObjectPair;

const DELETE_FIRST: &str = "add before-hook-creation to its helm.sh/hook-delete-policy";

pub async fn hook(context: Context<'_>, pair: &ObjectPair) -> Result<Prediction, Error> {
    let plan = &pair.plan;
    let runs = pair.document().events().iter().filter(|event| event.ends_with(plan.hook_event())).count();
    let Some(hook) = pair.rendered.as_ref().filter(|_| runs > 0 && !plan.flags.no_hooks) else {
        return Ok(Prediction::NothingSent);
    };
    let Some(address) = pair.address.clone()? else { return Ok(Prediction::of_unserved_kind(context, pair)) };

    let object = pair.placed(hook);
    let policies = object["metadata"]["annotations"]["helm.sh/hook-delete-policy"].as_str();
    let deletes = |policy| !hook.is_crd() && policies.unwrap_or("before-hook-creation").to_lowercase().contains(policy);
    let is_deleted_first = deletes("before-hook-creation");
    let server_side = plan.method == Method::ServerSide;
    if hook.has_generated_name && (is_deleted_first || server_side) {
        let message = "it has only metadata.generateName, and Helm needs a name to delete or apply it";
        return Ok(Prediction::Rejected(Rejection::new(message)));
    }
    if runs > 1 && !(server_side || is_deleted_first || deletes("hook-succeeded") || hook.has_generated_name) {
        let rejection = Rejection::new("it runs twice, and Helm does not delete it in between");
        return Ok(Prediction::Rejected(rejection.hint(DELETE_FIRST)));
    }

    // A create is validated in full before the server finds that the name is taken.
    let verb = if server_side && !is_deleted_first { Verb::Apply { force: false } } else { Verb::Create };
    let write = Write { verb, body: Json::new(&object), strict: server_side };
    let prediction = Prediction::of_answer(context, pair, dry_run(context, pair, &address, &write).await)?;
    let Prediction::Refused(status) = &prediction else { return Ok(prediction) };
    Ok(match status.reason {
        Reason::NodePortAllocated | Reason::OverQuota if is_deleted_first => {
            Prediction::Unverified(Unverified::HeldByPreviousHook(status.message.clone()))
        }
        Reason::AlreadyExists if is_deleted_first => Prediction::NothingSent,
        Reason::AlreadyExists => Prediction::Rejected(
            Rejection::new("it exists from an earlier run, and Helm does not delete it first").hint(DELETE_FIRST),
        ),
        _ => prediction,
    })
}
