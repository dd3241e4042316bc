//! Upgrades whose input is a stored manifest: an audit, and a rollback.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{StreamExt, stream};

use crate::helm::marks::ReleaseId;
use crate::helm::{History, Record, ReleaseState, Version};
use crate::plan::{Applier, ApplyFlags, Operation, Upgrade};
use crate::snapshot::{ReleaseEntry, Snapshot};

/// An upgrade of each release to its own stored manifest. Without a namespace, all are audited.
pub async fn audit(
    snapshot: &Snapshot<'_>,
    namespace: Option<&str>,
    names: &[String],
    selector: &str,
) -> Result<Vec<Upgrade>> {
    let mut entries =
        snapshot.records.releases(namespace, selector).await.context("cannot list the release records")?;
    entries.retain(|entry| names.is_empty() || names.contains(&entry.id.name));
    let read = async |entry: &ReleaseEntry| {
        audit_of(&entry.id.namespace, &entry.id.name, snapshot.records.state_of(entry).await)
    };
    let mut upgrades: Vec<_> =
        stream::iter(&entries).map(read).buffered(snapshot.cluster.concurrency()).collect().await;

    let scope = namespace.unwrap_or("any namespace");
    let missing = names.iter().filter(|name| entries.iter().all(|entry| entry.id.name != **name));
    upgrades.extend(missing.map(|name| audit_of(scope, name, ReleaseState::NotFound("there is no such release"))));
    // Otherwise a mistyped namespace or selector would read as "no drift".
    if upgrades.is_empty() {
        if let Some(namespace) = namespace {
            ensure!(!snapshot.lacks_namespace(namespace).await, "there is no namespace {namespace}");
        }
        let labelled = if selector.is_empty() { String::new() } else { format!(" with the labels {selector}") };
        bail!("found no release{labelled} in {scope}, so there is nothing to audit");
    }
    Ok(upgrades)
}

fn audit_of(namespace: &str, name: &str, state: ReleaseState) -> Upgrade {
    let version = Version::of_major(state.history().is_some_and(|history| history.last.is_by_helm_4()), None);
    let rendered = state.baseline().into_iter().flat_map(Record::objects).cloned().collect();
    let namespace = state.baseline().and_then(|record| record.namespace.clone()).unwrap_or(namespace.to_owned());
    let applier = Applier::Helm { name: Some(name.to_owned()), field_manager: None, version };
    Upgrade { operation: Operation::Audit, ..Upgrade::new(&namespace, applier, state, rendered) }
}

/// A rollback starts from the last revision, whatever its status (`prepareRollback`). Revision 0 is the one before.
pub async fn rollback(snapshot: &Snapshot<'_>, id: &ReleaseId, number: u32, flags: ApplyFlags) -> Result<Upgrade> {
    let (last, version) = tokio::join!(revision(snapshot, id, None), Version::installed());
    let last = last?;
    let target =
        revision(snapshot, id, Some(if number == 0 { last.revision.saturating_sub(1) } else { number })).await?;
    let applier = Applier::helm(Some(&id.name), version.unwrap_or(Version::NEWEST_4));
    let state = ReleaseState::Installed(History::of_one(last));
    Ok(Upgrade {
        operation: Operation::Rollback { server_side: target.is_server_side() },
        flags,
        ..Upgrade::new(&id.namespace, applier, state, target.documents.clone())
    })
}

/// The last revision where `number` is `None`.
pub async fn revision(snapshot: &Snapshot<'_>, id: &ReleaseId, number: Option<u32>) -> Result<Arc<Record>> {
    let entry = snapshot.records.find(id).await.context("cannot list the release records")?;
    let entry = entry.with_context(|| format!("there is no release {} in {}", id.name, id.namespace))?;
    let number = number.or(entry.revisions.last().map(|last| last.number)).unwrap_or_default();
    snapshot.records.record(&entry, number).await.map_err(|cause| anyhow!(cause))
}
