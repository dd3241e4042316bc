//! The revisions of a release, and which one an upgrade starts from (`prepareUpgrade`, the same in Helm 3 and 4).

use std::fmt;
use std::sync::Arc;

use super::Record;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RevisionStatus {
    Deployed,
    Superseded,
    Failed,
    Uninstalling,
    Uninstalled,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Unknown,
}

impl RevisionStatus {
    const NAMES: [(RevisionStatus, &str); 8] = [
        (Self::Deployed, "deployed"),
        (Self::Superseded, "superseded"),
        (Self::Failed, "failed"),
        (Self::Uninstalling, "uninstalling"),
        (Self::Uninstalled, "uninstalled"),
        (Self::PendingInstall, "pending-install"),
        (Self::PendingUpgrade, "pending-upgrade"),
        (Self::PendingRollback, "pending-rollback"),
    ];

    pub fn parse(text: &str) -> RevisionStatus {
        Self::NAMES.iter().find(|(_, name)| *name == text).map_or(Self::Unknown, |(status, _)| *status)
    }

    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback)
    }
}

impl fmt::Display for RevisionStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Self::NAMES.iter().find(|(status, _)| status == self).map_or("unknown", |(_, name)| name))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub number: u32,
    pub status: RevisionStatus,
}

/// The revisions of one release, as the labels of its records give them.
#[derive(Clone, Debug, Default)]
pub struct Revisions(pub Vec<Revision>);

impl Revisions {
    pub fn last(&self) -> Option<&Revision> {
        self.0.iter().max_by_key(|revision| revision.number)
    }

    pub fn is_installed(&self) -> bool {
        self.last().is_some_and(|last| last.status != RevisionStatus::Uninstalled)
    }

    /// Whether `helm upgrade --install` would install (`isReleaseUninstalled`). Helm sorts the records by name, where
    /// `v9` comes after `v10`, so a release that was uninstalled at revision 10 counts as installed.
    pub fn lead_to_install(&self) -> bool {
        let last_by_name = self.0.iter().max_by_key(|revision| revision.number.to_string());
        !self.is_installed() && last_by_name.is_none_or(|last| last.status == RevisionStatus::Uninstalled)
    }

    /// The newest deployed revision, else the last.
    pub fn baseline(&self) -> Option<&Revision> {
        let deployed = self.0.iter().filter(|revision| revision.status == RevisionStatus::Deployed);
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
    pub fn of_one(record: Arc<Record>) -> History {
        History { baseline: record.clone(), last: record }
    }

    /// A revision after the baseline, which Helm may have applied in part.
    pub fn attempted(&self) -> Option<&Record> {
        (self.last.revision != self.baseline.revision).then_some(&self.last)
    }
}

/// What the records say about a release.
#[derive(Clone, Debug)]
pub enum ReleaseState {
    NotInstalled,
    Installed(History),
    /// With the reason.
    Unreadable(String),
    /// The user named a release that is not there. The text says where it was looked for.
    NotFound(&'static str),
}

impl ReleaseState {
    pub fn history(&self) -> Option<&History> {
        if let ReleaseState::Installed(history) = self { Some(history) } else { None }
    }

    pub fn baseline(&self) -> Option<&Record> {
        self.history().map(|history| &*history.baseline)
    }
}
