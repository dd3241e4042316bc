//! Which revision an upgrade starts from (`prepareUpgrade`, the same in Helm 3 and 4).

use std::sync::Arc;

use super::Record;

#[derive(Clone, Debug)]
pub struct Revision {
    pub number: u32,
    pub status: String,
}

/// The revisions of one release, as the labels of its records give them.
#[derive(Clone, Debug, Default)]
pub struct Revisions(pub Vec<Revision>);

impl Revisions {
    pub fn last(&self) -> Option<&Revision> {
        self.0.iter().max_by_key(|revision| revision.number)
    }

    pub fn is_installed(&self) -> bool {
        self.last().is_some_and(|last| last.status != "uninstalled")
    }

    /// Whether `helm upgrade --install` would install. It goes by the last record in the order of their names, so
    /// it takes a release for installed that was uninstalled at revision 10.
    pub fn lead_to_install(&self) -> bool {
        let last_by_name = self.0.iter().max_by_key(|revision| revision.number.to_string());
        !self.is_installed() && last_by_name.is_none_or(|last| last.status == "uninstalled")
    }

    /// The newest deployed revision, else the last.
    pub fn baseline(&self) -> Option<&Revision> {
        let deployed = self.0.iter().filter(|revision| revision.status == "deployed");
        deployed.max_by_key(|revision| revision.number).or(self.last())
    }
}

/// The two records that decide an upgrade. They are the same one unless the last upgrade did not succeed.
#[derive(Clone, Debug)]
pub struct History {
    pub baseline: Arc<Record>,
    pub last: Arc<Record>,
}

impl History {
    /// Why Helm would refuse to start, and what gets past that.
    pub fn obstacle(&self) -> Option<(String, &'static str)> {
        let Record { revision, status, .. } = &*self.last;
        if status.starts_with("pending-") {
            let hint = "wait for it; if it was interrupted, `helm rollback` ends it";
            return Some((format!("another operation is in progress: revision {revision} is {status}"), hint));
        }
        let can_start = matches!(self.baseline.status.as_str(), "deployed" | "failed" | "superseded");
        let hint = "finish with `helm uninstall`, then install";
        (!can_start).then(|| (format!("the release has no deployed revision: revision {revision} is {status}"), hint))
    }

    /// A revision after the baseline, which Helm may have applied in part.
    pub fn attempted(&self) -> Option<&Record> {
        (self.last.revision != self.baseline.revision).then_some(&self.last)
    }
}
