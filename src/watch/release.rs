//! What is known of one release, and which of its objects must be audited again.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::Collection;
use crate::helm::{History, Record, Revision, RevisionStatus};
use crate::manifest::{Document, ObjectId};
use crate::report::event::{DriftedObject, EventKind};

const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// A release as its records describe it.
pub struct Stored {
    pub last: Revision,
    /// `None` while Helm is at work on it.
    pub contents: Option<Result<Contents, String>>,
}

pub struct Contents {
    /// Where its objects go.
    pub namespace: String,
    pub history: History,
    /// With the collection that has each. That is `None` where the server does not serve the kind.
    pub objects: BTreeMap<ObjectId, Option<Collection>>,
}

/// An object's drift, or why it is not known.
pub type Outcome = Result<Option<DriftedObject>, String>;
pub type Change = (EventKind, DriftedObject);

pub struct Followed {
    pub last: Revision,
    /// The last that could be read.
    pub contents: Option<Contents>,
    pub collections: HashSet<Collection>,
    pub is_unreadable: bool,
    pub drifted: BTreeMap<ObjectId, DriftedObject>,
    pub unchecked: BTreeSet<ObjectId>,
    /// To be audited.
    pub due: BTreeSet<ObjectId>,
    /// When to read it again, after a fault whose end no watch would show.
    pub retry: Option<Instant>,
    failures: u32,
}

pub fn is_under_way(status: RevisionStatus) -> bool {
    status.is_pending() || status == RevisionStatus::Uninstalling
}

impl Contents {
    /// The history of a release that has only these objects.
    pub fn history_of(&self, ids: &BTreeSet<ObjectId>) -> History {
        let is_wanted = |document: &Document| {
            let namespace = document.namespace.as_ref().unwrap_or(&self.namespace);
            ids.contains(&document.id_in(Some(namespace))) || ids.contains(&document.id_in(None))
        };
        reduced(&self.history, is_wanted)
    }
}

pub fn reduced(history: &History, is_wanted: impl Fn(&Document) -> bool) -> History {
    let reduce = |record: &Record| Arc::new(record.with_only(&is_wanted));
    let baseline = reduce(&history.baseline);
    History { last: history.attempted().map_or(baseline.clone(), reduce), baseline }
}

impl Followed {
    pub fn new(last: Revision) -> Followed {
        Followed {
            last,
            contents: None,
            collections: HashSet::new(),
            is_unreadable: false,
            drifted: BTreeMap::new(),
            unchecked: BTreeSet::new(),
            due: BTreeSet::new(),
            retry: None,
            failures: 0,
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = (&ObjectId, Option<&Collection>)> {
        self.contents.iter().flat_map(|it| &it.objects).map(|(id, collection)| (id, collection.as_ref()))
    }

    pub fn holds(&self, id: &ObjectId) -> bool {
        self.contents.as_ref().is_some_and(|contents| contents.objects.contains_key(id))
    }

    pub fn can_be_audited(&self) -> bool {
        !self.is_unreadable && !is_under_way(self.last.status)
    }

    /// Objects keep their drift until they are audited again. That of objects which have left the release ends.
    pub fn replace(&mut self, contents: Contents) -> Vec<Change> {
        let objects = &contents.objects;
        let left = self.drifted.extract_if(.., |id, _| !objects.contains_key(id));
        let changes = left.map(|(_, drift)| (EventKind::Resolved, drift)).collect();
        let is_unchecked = |id: &&ObjectId| !self.holds(id) || self.unchecked.contains(id);
        self.unchecked = objects.keys().filter(is_unchecked).cloned().collect();
        self.due = objects.keys().cloned().collect();
        self.collections = objects.values().flatten().cloned().collect();
        self.contents = Some(contents);
        self.is_unreadable = false;
        changes
    }

    pub fn is_news(&self, id: &ObjectId, outcome: &Outcome) -> bool {
        outcome.as_ref().is_ok_and(|drift| drift.as_ref() != self.drifted.get(id))
    }

    pub fn record(&mut self, id: ObjectId, outcome: Outcome) -> Option<Change> {
        let Ok(drift) = outcome else {
            self.unchecked.insert(id);
            return None;
        };
        self.unchecked.remove(&id);
        match drift {
            Some(drift) if self.drifted.get(&id) == Some(&drift) => None,
            Some(drift) => {
                self.drifted.insert(id, drift.clone());
                Some((EventKind::Drifted, drift))
            }
            None => self.drifted.remove(&id).map(|drift| (EventKind::Resolved, drift)),
        }
    }

    /// Returns whether a fault has just begun.
    pub fn plan_retry(&mut self) -> bool {
        let lacks_kind = self.objects().any(|(_, collection)| collection.is_none());
        if !self.is_unreadable && self.unchecked.is_empty() && !lacks_kind {
            (self.failures, self.retry) = (0, None);
        } else if self.retry.is_none() {
            self.retry = Some(Instant::now() + Duration::from_secs(1 << self.failures.min(8)).min(LONGEST_WAIT));
            self.failures += 1;
            return self.failures == 1;
        }
        false
    }
}
