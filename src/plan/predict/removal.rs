//! An object that the chart no longer has. Helm deletes these last (`Client.update`).

use super::{Context, Outcome, Prediction};
use crate::cluster::{Address, Api, Error, Metadata, Reason};
use crate::manifest::{CrdSpec, Json};
use crate::plan::prepare::ObjectPair;

pub enum Removal {
    /// By `helm.sh/resource-policy`.
    Kept,
    Deleted {
        /// The data that goes with it.
        destroys: Option<String>,
        /// False where this account lacks the right to try it.
        is_permitted: bool,
    },
    /// With the server's message.
    Refused(String),
}

pub async fn predict(context: Context<'_>, pair: &ObjectPair, address: &Address) -> Result<Outcome, Error> {
    let Some(live) = super::live(context, pair).await? else { return Ok(Outcome::default()) };
    // The live annotation counts, and not the stored one.
    let is_kept = Metadata::of(&live).annotations.get("helm.sh/resource-policy").is_some_and(|policy| policy == "keep");
    let removal = if is_kept { Removal::Kept } else { delete(context, pair, address, &live).await? };
    Ok(Outcome { live: Some(live), prediction: Prediction::Removal(removal), ..Outcome::default() })
}

async fn delete(context: Context<'_>, pair: &ObjectPair, address: &Address, live: &Json) -> Result<Removal, Error> {
    let (answer, destroys) =
        tokio::join!(context.snapshot.cluster.dry_run_delete(address), data_in(context, pair, live));
    match answer {
        Ok(_) => Ok(Removal::Deleted { destroys, is_permitted: true }),
        Err(Error::Refused(status)) => Ok(match status.reason {
            Reason::Forbidden => Removal::Deleted { destroys, is_permitted: false },
            Reason::NotFound | Reason::NamespaceNotFound | Reason::DryRunUnsupported => {
                Removal::Deleted { destroys, is_permitted: true }
            }
            _ => Removal::Refused(status.message.clone()),
        }),
        Err(error) => Err(error),
    }
}

/// What is lost with an object.
async fn data_in(context: Context<'_>, pair: &ObjectPair, live: &Json) -> Option<String> {
    match (pair.id.group.as_str(), pair.id.kind.as_str()) {
        ("", "PersistentVolumeClaim" | "PersistentVolume") => Some("the data on the volume".into()),
        ("", "Namespace") => Some("everything in the namespace".into()),
        _ if pair.document().is_crd() => {
            let spec = CrdSpec::of(live)?;
            let version = spec.versions.iter().find(|version| version.served).or(spec.versions.first())?;
            let api = Api::defined_by(&spec, version);
            match context.snapshot.cluster.count(&api, None).await {
                Ok(0) => None,
                Ok(count) => Some(format!("{count} {} resource{}", api.kind, if count == 1 { "" } else { "s" })),
                Err(_) => Some(format!("every {} resource", api.kind)),
            }
        }
        _ => None,
    }
}
