//! Helm's first write is the release record (`Storage.Create`), which a quota or a policy may refuse.

use base64::prelude::*;
use serde_json::json;

use super::Context;
use crate::cluster::{Error, Reason, Verb, Write};
use crate::findings::Rejection;
use crate::manifest::Json;
use crate::plan::prepare::ReleasePlan;
use crate::plan::{Operation, Upgrade};

/// Helm's default for `--history-max`.
const USUAL_HISTORY: u32 = 10;

pub enum RecordPrediction {
    /// Also where this account may not ask.
    Stored,
    Doubtful(String),
    Rejected(Rejection),
}

pub async fn record(context: Context<'_>, upgrade: &Upgrade, plan: &ReleasePlan) -> Result<RecordPrediction, Error> {
    let writes_record = matches!(plan.operation, Operation::Upgrade | Operation::Rollback { .. });
    let Some(marks) = plan.marks.as_ref().filter(|_| writes_record && !plan.may_skip_dry_runs) else {
        return Ok(RecordPrediction::Stored);
    };
    let revision = upgrade.state.history().map_or(1, |history| history.last.revision.saturating_add(1));
    let namespace = plan.flags.storage_namespace.as_ref().unwrap_or(&plan.namespace);
    let address = plan.record_api.address(namespace, &format!("sh.helm.release.v1.{}.v{revision}", marks.name));
    let status = format!("pending-{}", plan.hook_event());
    let mut record = json!({
        "apiVersion": "v1", "kind": address.api.kind,
        "metadata": {
            "name": address.name,
            "labels": {"owner": "helm", "name": marks.name, "status": status, "version": revision.to_string()},
        },
        "data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode("{}"))},
    });
    if address.api.kind == "Secret" {
        record["type"] = "helm.sh/release.v1".into();
    }
    let own_labels = plan.flags.labels.iter().filter_map(|label| label.split_once('='));
    for (key, value) in plan.record_labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).chain(own_labels) {
        record["metadata"]["labels"][key] = value.into();
    }

    let write = Write { verb: Verb::Create, body: Json::new(&record), strict: false };
    let status = match context.snapshot.cluster.dry_run(&address, &plan.field_manager, &write).await {
        Ok(_) => return Ok(RecordPrediction::Stored),
        Err(Error::Refused(status)) => status,
        Err(error) => return Err(error),
    };
    let message = format!("Helm cannot store the release record: {}", status.message);
    let history_max = plan.flags.history_max.unwrap_or(USUAL_HISTORY);
    Ok(match status.reason {
        Reason::OverQuota if (1..revision).contains(&history_max) => {
            RecordPrediction::Doubtful(format!("{message}; it first deletes the oldest record, which may make room"))
        }
        Reason::OverQuota | Reason::Denied | Reason::NotAdmitted => RecordPrediction::Rejected(Rejection::new(message)),
        _ => RecordPrediction::Stored,
    })
}
