//! An object that the chart no longer has (`Client.update`), or that is uninstalled (`deleteRelease`).

use super::{Context, Outcome, Prediction};
use crate::cluster::{Address, Error, Metadata, Reason};
use crate::findings::{Rejection, Verdict};
use crate::helm::Behavior;
use crate::helm::marks::ReleaseId;
use crate::manifest::Json;
use crate::plan::prepare::ObjectPair;

const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

pub enum Removal {
    Deleted,
    /// This account may not try the delete.
    Forbidden,
    ByHook,
    /// Helm takes the object under its new `apiVersion` for the old one.
    ByVersionChange,
    KeptByPolicy,
    /// An uninstall leaves what another release has taken over.
    KeptAsForeign,
    /// With the server's message.
    Refused(String),
}

pub async fn predict(context: Context<'_>, pair: &ObjectPair, address: &Address) -> Result<Outcome, Error> {
    let Some(live) = super::live(context, pair).await? else { return Ok(Outcome::default()) };
    let (plan, metadata) = (&pair.plan, Metadata::of(&live));
    let checks_owner = plan.uninstalls() && plan.helm.has(Behavior::UninstallsOnlyOwnObjects);
    let removal = if is_kept(pair, &live) {
        Removal::KeptByPolicy
    } else if checks_owner && pair.marks().is_some_and(|marks| !marks.owns(&metadata)) {
        Removal::KeptAsForeign
    } else {
        delete(context, address).await?
    };
    let mut outcome = Outcome { live: Some(live), ..Outcome::default() };
    if let Some(owner) = ReleaseId::owner_of(&metadata).filter(|owner| Some(owner) != pair.marks())
        && matches!(removal, Removal::Deleted | Removal::Forbidden)
    {
        let ReleaseId { name, namespace } = owner;
        outcome
            .request
            .warnings
            .push(format!("it now belongs to the release {name} in {namespace}, and is deleted anyway"));
    }
    Ok(Outcome { prediction: Prediction::Removal(removal), ..outcome })
}

/// An upgrade goes by the live annotation. An uninstall goes by the stored one, and leaves the object whatever its
/// value is (`filterManifestsToKeep`).
pub fn is_kept(pair: &ObjectPair, live: &Json) -> bool {
    if pair.plan.uninstalls() {
        return Metadata::of(&pair.document().json).annotations.contains_key(RESOURCE_POLICY);
    }
    has_keep_policy(live)
}

pub fn has_keep_policy(object: &Json) -> bool {
    Metadata::of(object).annotations.get(RESOURCE_POLICY).is_some_and(|policy| policy == "keep")
}

async fn delete(context: Context<'_>, address: &Address) -> Result<Removal, Error> {
    match context.snapshot.cluster.dry_run_delete(address).await {
        Ok(_) => Ok(Removal::Deleted),
        Err(Error::Refused(status)) => Ok(match status.reason {
            Reason::Forbidden => Removal::Forbidden,
            Reason::NotFound | Reason::NamespaceNotFound | Reason::DryRunUnsupported => Removal::Deleted,
            _ => Removal::Refused(status.message.clone()),
        }),
        Err(error) => Err(error),
    }
}

impl Removal {
    /// With a note where the verdict may surprise.
    pub fn verdict(&self, pair: &ObjectPair) -> (Verdict, Option<String>) {
        let helm = pair.plan.helm;
        match self {
            Removal::Deleted | Removal::ByHook => (Verdict::Remove, None),
            Removal::Forbidden => (
                Verdict::Remove,
                Some("this account may not delete it, so the account that deploys needs that right".into()),
            ),
            Removal::ByVersionChange => {
                let note =
                    format!("Helm {helm} deletes an object whose apiVersion changes; Helm 4.1.1 and later do not");
                (Verdict::Remove, Some(note))
            }
            Removal::KeptByPolicy => (Verdict::Keep, None),
            Removal::KeptAsForeign => (Verdict::Keep, Some("its label or annotations name another owner".into())),
            Removal::Refused(why) if pair.plan.uninstalls() || helm.has(Behavior::FailsOnRefusedDelete) => {
                (Verdict::Reject(Rejection::new(format!("it cannot be deleted: {why}"))), None)
            }
            Removal::Refused(why) => {
                (Verdict::Keep, Some(format!("it cannot be deleted, and Helm 3 ignores that error: {why}")))
            }
        }
    }
}
