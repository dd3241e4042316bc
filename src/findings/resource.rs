//! What a run found about one object or hook.

use serde_json::Value;

use super::{Rejection, Risk, Undo, UndoSource, Unverified};
use crate::diff::{Path, Shape};
use crate::manifest::Json;

#[derive(Debug, Default)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    /// `None` for a cluster-scoped object.
    pub namespace: Option<String>,
    pub name: String,
    /// For a hook: when it runs.
    pub events: Vec<String>,
    /// The path of the template that renders it.
    pub template: Option<String>,
    pub shape: Shape,
    pub verdict: Verdict,
    pub unverified: Option<Unverified>,
    /// Explains a verdict that may surprise.
    pub note: Option<String>,
    /// From the server, or about what Helm does that the chart does not say.
    pub warnings: Vec<String>,
    /// The data that is lost, such as `the data on the volume`.
    pub destroys: Option<String>,
    pub risks: Vec<Risk>,
    pub changes: Vec<Change>,
    pub drift: Vec<Drift>,
    pub bodies: Bodies,
    /// The live object, where it stays as it is and so has no `bodies`. It may lack `apiVersion` and `kind`.
    pub unchanged: Option<Json>,
    /// From the live object to the predicted one. `rules` makes it, from the changes that are not ignored.
    pub patch: Option<json_patch::Patch>,
    pub undo_source: Option<Box<UndoSource>>,
    /// `rules` makes it, from the drift that is not ignored.
    pub undo: Option<Undo>,
    /// Every version of an object that holds secrets, so that they can be masked wherever they turn up.
    pub confidential: Vec<Json>,
}

/// What the upgrade does to an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Verdict {
    Add,
    Change {
        /// It exists outside the release, and the upgrade takes it over.
        adopts: bool,
        /// It is a workload that replaces its pods when their template changes.
        rolls_out: bool,
    },
    Remove,
    /// It leaves the release, and stays in the cluster.
    Keep,
    #[default]
    Unchanged,
    /// The upgrade fails here.
    Reject(Rejection),
    /// It could not be checked, for this reason.
    Unknown(String),
}

/// The whole object before and after, without bookkeeping.
#[derive(Debug, Default)]
pub struct Bodies {
    pub before: Option<Json>,
    pub after: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    pub field: Path,
    /// `None` where the field is added. For a hook, the stored value.
    pub live: Option<Value>,
    /// `None` where the field is removed.
    pub predicted: Option<Value>,
    pub cause: Cause,
    /// Only the order of a list's items changes. Both values then list the items' keys.
    pub reordered: bool,
    /// The chart gives another value on every render.
    pub volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    Chart,
    Drift,
    /// Admission or defaulting.
    Server,
}

#[derive(Debug)]
pub struct Drift {
    /// Empty where the object was deleted.
    pub field: Path,
    pub stored: Option<Value>,
    pub live: Option<Value>,
    /// `None` for a deletion, or where `managedFields` names no manager.
    pub manager: Option<String>,
    /// When that manager last wrote to the object.
    pub time: Option<String>,
    pub fate: Fate,
    /// The Helm flag that would keep the edit, quoted for a shell.
    pub adopt: Option<String>,
    pub hint: Option<String>,
}

/// What the upgrade does to a drifted field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Reverted,
    Kept,
    /// It makes the upgrade fail.
    Conflict,
    /// The chart now says what the cluster has, so the upgrade ends the drift.
    Adopted,
}

impl Drift {
    pub fn of_object(fate: Fate) -> Drift {
        Drift {
            field: Path::default(),
            stored: None,
            live: None,
            manager: None,
            time: None,
            fate,
            adopt: None,
            hint: None,
        }
    }
}

impl Resource {
    pub fn is_hook(&self) -> bool {
        !self.events.is_empty()
    }

    /// The object that is created, where the report keeps whole objects.
    pub fn added(&self) -> Option<Value> {
        self.bodies.after.as_ref().filter(|_| self.verdict == Verdict::Add).map(Json::value)
    }

    /// Whether it was deleted from the cluster.
    pub fn is_missing(&self) -> bool {
        self.drift.iter().any(|drift| drift.field.0.is_empty())
    }

    /// Only the release record may change for it, but the upgrade is needed all the same.
    pub fn adopts_drift(&self) -> bool {
        self.drift.iter().any(|drift| drift.fate == Fate::Adopted)
    }

    pub fn restarts(&self) -> bool {
        matches!(self.verdict, Verdict::Change { rolls_out: true, .. })
            && self.changes.iter().any(|change| change.field.starts_with(&["spec", "template"]))
    }

    /// All its text that may quote the server, and so a secret.
    pub fn messages_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let of_verdict = match &mut self.verdict {
            Verdict::Reject(Rejection { message, .. }) | Verdict::Unknown(message) => Some(message),
            _ => None,
        };
        let of_unverified = self.unverified.as_mut().and_then(Unverified::server_message_mut);
        let risks = self.risks.iter_mut().map(|risk| &mut risk.message);
        of_verdict.into_iter().chain(of_unverified).chain(&mut self.note).chain(&mut self.warnings).chain(risks)
    }
}

impl Verdict {
    pub fn is_change(&self) -> bool {
        matches!(self, Verdict::Change { .. })
    }

    pub fn is_reject(&self) -> bool {
        matches!(self, Verdict::Reject(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Verdict::Unknown(_))
    }

    /// Whether the object is added, changed or removed.
    pub fn writes(&self) -> bool {
        matches!(self, Verdict::Add | Verdict::Change { .. } | Verdict::Remove)
    }
}
