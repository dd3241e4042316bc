//! What Helm's flags mean to the engine.

use anyhow::{Result, bail};

use crate::helm::flags::{Given, go_bool};
use crate::plan::ApplyFlags;

pub fn apply_flags(given: &Given) -> Result<ApplyFlags> {
    let last = |name| given.values_of(name).last();
    let labels = given.values_of("labels").flat_map(|list| list.split(','));
    Ok(ApplyFlags {
        server_side: server_side(last("server-side"))?,
        force_conflicts: given.is_on("force-conflicts"),
        force_replace: given.is_on("force-replace") || given.is_on("force"),
        take_ownership: given.is_on("take-ownership"),
        install: given.is_on("install"),
        create_namespace: given.is_on("create-namespace"),
        no_hooks: given.is_on("no-hooks"),
        disable_openapi_validation: given.is_on("disable-openapi-validation"),
        wait: waits(last("wait"))? || given.is_on("atomic") || given.is_on("rollback-on-failure"),
        wait_for_jobs: given.is_on("wait-for-jobs"),
        recreates_pods: given.is_on("recreate-pods"),
        history_max: last("history-max").and_then(|count| count.parse().ok()),
        orphans_dependents: last("cascade") == Some("orphan"),
        labels: labels.map(|label| label.trim_matches('"').to_owned()).collect(),
        given: given.0.iter().map(|(flag, _)| flag.name).collect(),
        ..ApplyFlags::default()
    })
}

/// `None` for `auto`.
pub fn server_side(value: Option<&str>) -> Result<Option<bool>> {
    match value {
        None | Some("auto") => Ok(None),
        Some("true") => Ok(Some(true)),
        Some("false") => Ok(Some(false)),
        Some(other) => bail!("--server-side takes true, false or auto, not {other:?}"),
    }
}

/// `--wait` is a switch in Helm 3, and takes a strategy in Helm 4.
pub fn waits(value: Option<&str>) -> Result<bool> {
    match value.map(|value| (value, go_bool(value))) {
        None | Some(("hookOnly", _)) => Ok(false),
        Some(("watcher" | "legacy", _)) => Ok(true),
        Some((_, Ok(waits))) => Ok(waits),
        Some((other, _)) => bail!("--wait takes true, false, watcher, legacy or hookOnly, not {other:?}"),
    }
}
