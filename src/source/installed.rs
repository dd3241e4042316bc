//! Upgrades whose input is a stored manifest: an audit, a rollback and an uninstall.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{StreamExt, stream};

use crate::helm::marks::ReleaseId;
use crate::helm::{History, Record, ReleaseState, RevisionStatus, Version};
use crate::manifest::Document;
use crate::plan::{Applier, ApplyFlags, Coverage, Operation, Upgrade};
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

pub fn audit_of(namespace: &str, name: &str, state: ReleaseState) -> Upgrade {
    let version = Version::of_major(state.history().is_some_and(|history| history.last.is_by_helm_4()), None);
    let rendered = state.baseline().into_iter().flat_map(Record::objects).cloned().collect();
    let namespace = state.baseline().and_then(|record| record.namespace.clone()).unwrap_or(namespace.to_owned());
    let applier = Applier::Helm { name: Some(name.to_owned()), field_manager: None, version };
    Upgrade { operation: Operation::Audit, ..Upgrade::new(&namespace, applier, state, rendered) }
}

/// A rollback starts from the last revision, whatever its status (`prepareRollback`). Revision 0 is the one before.
pub async fn rollback(snapshot: &Snapshot<'_>, id: &ReleaseId, number: u32, flags: ApplyFlags) -> Result<Upgrade> {
    let (entry, mut upgrade) = start(snapshot, id, Operation::Rollback { server_side: false }, flags).await?;
    let Some((entry, last)) = entry.zip(upgrade.state.baseline()) else {
        warn_of_other_namespaces(snapshot, &mut upgrade).await;
        return Ok(refused(upgrade, no_such_release(id)));
    };
    let number = if number == 0 { last.revision.saturating_sub(1) } else { number };
    let mut kept: Vec<_> = entry.revisions.0.iter().map(|revision| revision.number).collect();
    kept.sort_unstable();
    if !kept.contains(&number) {
        let wanted = if number == 0 { "earlier revision".into() } else { format!("revision {number}") };
        let kept = Vec::from_iter(kept.iter().map(u32::to_string)).join(", ");
        return Ok(refused(upgrade, format!("{} has no {wanted}; its history holds {kept}", id.name)));
    }
    let target = revision(snapshot, id, Some(number)).await?;
    upgrade.operation = Operation::Rollback { server_side: target.is_server_side() };
    upgrade.rendered = target.documents.clone();
    Ok(upgrade)
}

/// The flags of `helm uninstall`.
#[derive(Clone, Debug)]
pub struct Uninstall {
    pub flags: ApplyFlags,
    pub ignores_not_found: bool,
    pub keeps_history: bool,
}

/// An uninstall deletes the objects of the last revision, whatever its status (`Uninstall.Run`).
pub async fn uninstall(snapshot: &Snapshot<'_>, id: &ReleaseId, options: &Uninstall) -> Result<Upgrade> {
    let (_, mut upgrade) = start(snapshot, id, Operation::Uninstall, options.flags.clone()).await?;
    let Some(last) = upgrade.state.baseline() else {
        warn_of_other_namespaces(snapshot, &mut upgrade).await;
        return Ok(if options.ignores_not_found { upgrade } else { refused(upgrade, no_such_release(id)) });
    };
    if last.status != RevisionStatus::Uninstalled {
        upgrade.rendered = last.documents.iter().filter(|document| document.is_hook()).cloned().collect();
        return Ok(upgrade);
    }
    upgrade.state = ReleaseState::NotInstalled;
    if options.keeps_history {
        return Ok(refused(upgrade, format!("{} is already uninstalled", id.name)));
    }
    upgrade.warnings.push("it is already uninstalled, so only its history is deleted".into());
    Ok(upgrade)
}

/// An operation on the release's last revision, with nothing rendered yet.
async fn start(
    snapshot: &Snapshot<'_>,
    id: &ReleaseId,
    operation: Operation,
    flags: ApplyFlags,
) -> Result<(Option<ReleaseEntry>, Upgrade)> {
    let (entry, version) = tokio::join!(snapshot.records.find(id), Version::installed());
    let entry = entry.context("cannot list the release records")?;
    let state = match entry {
        Some(_) => ReleaseState::Installed(History::of_one(revision(snapshot, id, None).await?)),
        None => ReleaseState::NotInstalled,
    };
    let applier = Applier::helm(Some(&id.name), version.unwrap_or(Version::NEWEST_4));
    // The engine is not to advise --install or --create-namespace, which these commands lack.
    let flags = ApplyFlags { install: true, create_namespace: true, ..flags };
    Ok((entry, Upgrade { operation, flags, ..Upgrade::new(&id.namespace, applier, state, Vec::new()) }))
}

/// Helm stops before it touches any object.
fn refused(upgrade: Upgrade, message: String) -> Upgrade {
    Upgrade { render_failure: Some(message), coverage: Coverage::Partial, ..upgrade }
}

fn no_such_release(id: &ReleaseId) -> String {
    format!("there is no release {} in {}", id.name, id.namespace)
}

/// A release that is missing here and installed elsewhere suggests that `-n` was forgotten.
pub async fn warn_of_other_namespaces(snapshot: &Snapshot<'_>, upgrade: &mut Upgrade) {
    const MOST_NAMED: usize = 5;
    if !upgrade.installs() || !upgrade.applier.is_helm() {
        return;
    }
    let (name, chart) = (upgrade.applier.release_name(), upgrade.rendered.iter().find_map(Document::chart));
    let is_alike = async |entry: &ReleaseEntry| match name {
        Some(name) => entry.id.name == name,
        None => snapshot.records.state_of(entry).await.baseline().is_some_and(|it| Some(&*it.chart.name) == chart),
    };
    let mut found = Vec::new();
    // An account that may not list all namespaces gets no hint.
    for entry in snapshot.records.releases(None, "").await.unwrap_or_default() {
        if found.len() < MOST_NAMED && entry.id.namespace != upgrade.namespace && is_alike(&entry).await {
            found.push(entry.id);
        }
    }
    if let Some(ReleaseId { namespace, .. }) = found.first() {
        let places = Vec::from_iter(found.iter().map(|id| format!("{} in {}", id.name, id.namespace))).join(", ");
        let here = &upgrade.namespace;
        upgrade
            .warnings
            .push(format!("it is not installed in {here}, but there is {places}; did you mean -n {namespace}?"));
    }
}

/// The last revision where `number` is `None`.
pub async fn revision(snapshot: &Snapshot<'_>, id: &ReleaseId, number: Option<u32>) -> Result<Arc<Record>> {
    let entry = snapshot.records.find(id).await.context("cannot list the release records")?;
    let entry = entry.with_context(|| no_such_release(id))?;
    let number = number.or(entry.revisions.last().map(|last| last.number)).unwrap_or_default();
    snapshot.records.record(&entry, number).await.map_err(|cause| anyhow!(cause))
}
