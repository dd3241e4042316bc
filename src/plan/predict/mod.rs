//! The third stage, per object: sends Helm's request as a dry run, and returns what came of it.

mod hook;
mod migration;
mod object;
mod record;
mod removal;
mod replaced;
pub mod request;
mod schema;

use std::sync::Arc;

pub use hook::hook;
pub use object::object;
pub use record::{RecordPrediction, record};
pub use removal::{Removal, has_keep_policy, is_kept};

use super::prepare::{Dependencies, ObjectPair, OrderEffect};
use crate::cluster::{Address, Answer, Error, FieldConflict, Status, Write};
use crate::findings::{Rejection, Unverified};
use crate::manifest::Json;
use crate::snapshot::Snapshot;
use request::Request;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub dependencies: &'a Dependencies,
}

#[derive(Default)]
pub enum Prediction {
    /// Helm sends nothing, so the object stays as it is.
    #[default]
    NothingSent,
    Accepted(Answer),
    /// The server refuses Helm's request.
    Refused(Arc<Status>),
    /// Helm fails before it sends the request.
    Rejected(Rejection),
    /// The dry run says nothing about the real upgrade, so `explain` makes a local estimate.
    Unverified(Unverified),
    Removal(Removal),
}

/// All that `explain` needs to know about one object.
#[derive(Default)]
pub struct Outcome {
    /// The version that the prediction starts from.
    pub live: Option<Json>,
    pub request: Request,
    pub prediction: Prediction,
    /// Where there are any, `prediction` is that of the forced apply.
    pub conflicts: Vec<FieldConflict>,
    pub order_effect: Option<OrderEffect>,
    /// Someone kept writing to the object, so the answer and the live object are of different moments.
    pub is_racing: bool,
    /// Of a custom resource that gets a local estimate.
    pub crd: Option<Json>,
}

impl Prediction {
    fn of_unserved_kind(context: Context, pair: &ObjectPair) -> Prediction {
        context.dependencies.of_unserved_kind(pair).map_or_else(Prediction::Rejected, Prediction::Unverified)
    }

    /// Fails only where the server gave no verdict.
    fn of_answer(context: Context, pair: &ObjectPair, answer: Result<Answer, Error>) -> Result<Prediction, Error> {
        let drops_fields = |answer: &Answer| answer.warnings.iter().any(|text| text.contains("unknown field"));
        match answer {
            Ok(answer) if drops_fields(&answer) && context.dependencies.changes_crd_of(pair) => {
                Ok(Prediction::Unverified(Unverified::CrdChanges))
            }
            Ok(answer) => Ok(Prediction::Accepted(answer)),
            Err(Error::Refused(status)) => Ok(context
                .dependencies
                .lifted(pair, &status)
                .map_or(Prediction::Refused(status), Prediction::Unverified)),
            Err(error) => Err(error),
        }
    }
}

/// `None` where the object does not exist.
pub async fn live(context: Context<'_>, pair: &ObjectPair) -> Result<Option<Json>, Error> {
    match pair.address.clone()? {
        Some(address) if !pair.document().has_generated_name => context.snapshot.live.get(&address).await,
        _ => Ok(None),
    }
}

/// Sends a request of our own that undoes suspected drift. `None` where the server refuses it.
pub async fn probe(context: Context<'_>, pair: &ObjectPair, write: &Write) -> Result<Option<Json>, Error> {
    let Some(address) = pair.address.clone()? else { return Ok(None) };
    match dry_run(context, pair, &address, write).await {
        Ok(answer) => Ok(Some(answer.object)),
        Err(Error::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

async fn dry_run(context: Context<'_>, pair: &ObjectPair, address: &Address, write: &Write) -> Result<Answer, Error> {
    context.snapshot.cluster.dry_run(address, &pair.plan.field_manager, write).await
}
