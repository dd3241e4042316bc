//! Plans whose input is a stored manifest: an audit, and a rollback.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::{StreamExt, stream};

use super::storage::Entry;
use super::{Past, Planner, Upgrade};
use crate::findings::{Findings, Question, Release};
use crate::helm::marks::ReleaseId;
use crate::helm::{History, Record};

impl Planner<'_> {
    /// An upgrade of each release to its own stored manifest. Without a namespace, all are audited.
    pub async fn audit(&self, namespace: Option<&str>, names: &[String], selector: &str) -> Result<Findings> {
        let mut entries =
            self.storage.releases(namespace, selector).await.context("cannot list the release records")?;
        entries.retain(|entry| names.is_empty() || names.contains(&entry.id.name));
        let upgrade_of = async |entry: &Entry| {
            let past = self.storage.past_of(entry).await;
            let documents = past.baseline().into_iter().flat_map(Record::objects).cloned().collect();
            Upgrade::new(&entry.id.namespace, Some(&entry.id.name), past, documents)
        };
        let upgrades: Vec<_> =
            stream::iter(&entries).map(upgrade_of).buffered(self.cluster.concurrency()).collect().await;
        let mut findings = Findings { question: Question::Audit, ..self.plan(&upgrades).await };
        let scope = namespace.unwrap_or("any namespace");
        for name in names.iter().filter(|name| !entries.iter().any(|entry| entry.id.name == **name)) {
            let (name, status, error) =
                (Some(name.clone()), Some("not found".into()), Some("there is no such release".into()));
            findings.releases.push(Release {
                name,
                namespace: scope.into(),
                helm: true,
                status,
                error,
                ..Release::default()
            });
        }
        if findings.releases.is_empty() {
            let is_mistyped =
                if let Some(namespace) = namespace { self.lacks_namespace(namespace).await } else { false };
            ensure!(!is_mistyped, "there is no namespace {scope}");
            findings.notes.push(format!("there are no releases in {scope}"));
        }
        Ok(findings)
    }

    /// `revision` is the last one where it is `None`.
    pub async fn revision(&self, id: &ReleaseId, revision: Option<u32>) -> Result<Arc<Record>> {
        let entry = self.storage.find(id).await.context("cannot list the release records")?;
        let entry = entry.with_context(|| format!("there is no release {} in {}", id.name, id.namespace))?;
        let revision = revision.or(entry.revisions.last().map(|last| last.number)).unwrap_or_default();
        self.storage.record(&entry, revision).await.map_err(|cause| anyhow!(cause))
    }

    /// A rollback starts from the last revision, whatever its status. Revision 0 is the one before that.
    pub async fn rollback(&self, id: &ReleaseId, revision: u32) -> Result<Findings> {
        let last = self.revision(id, None).await?;
        let target =
            self.revision(id, Some(if revision == 0 { last.revision.saturating_sub(1) } else { revision })).await?;
        let past = Past::Installed(History { baseline: last.clone(), last });
        let upgrade = Upgrade {
            helm: Some(self.helm_on_path().await),
            rolls_back: Some(target.is_server_side()),
            ..Upgrade::new(&id.namespace, Some(&id.name), past, target.documents.clone())
        };
        Ok(self.plan(&[upgrade]).await)
    }
}
