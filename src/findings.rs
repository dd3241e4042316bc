//! What a run found. These types are also the JSON report, and their comments its schema's descriptions.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::diff::{Path, Shape};
use crate::manifest::Json;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Question {
    /// What will this upgrade do?
    #[default]
    Upgrade,
    /// What is not as Helm left it?
    Audit,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Findings {
    #[serde(skip)]
    pub question: Question,
    /// The kubeconfig context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    pub releases: Vec<Release>,
    pub resources: Vec<Resource>,
    pub hooks: Vec<Resource>,
    /// What holds for the run as a whole.
    pub notes: Vec<String>,
    /// Objects of the releases that the report leaves out, and whose secrets must be masked all the same.
    #[serde(skip)]
    pub unlisted: Vec<Resource>,
    /// A Secret or a release record could not be read, so any value from the cluster may hold an unknown secret.
    #[serde(skip)]
    pub has_unread_secrets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    ServerSide,
    ClientSide,
    Replace,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// Null for input that is not from Helm, or a first install whose name the input does not give.
    pub name: Option<String>,
    pub namespace: String,
    /// False for input that is not from Helm.
    pub helm: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    /// The revision that the upgrade starts from; null for a first install.
    pub revision: Option<u32>,
    /// The status of the last revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    /// Why the upgrade as a whole would fail.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejections: Vec<Obstacle>,
    /// Why the release could not be checked in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Obstacle {
    /// Why the upgrade would fail.
    pub rejection: String,
    /// What gets past it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Obstacle {
    pub fn new(rejection: impl Into<String>) -> Obstacle {
        Obstacle { rejection: rejection.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Obstacle {
        Obstacle { hint: Some(hint.into()), ..self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Add,
    Change,
    Remove,
    #[default]
    Unchanged,
    /// Leaves the release, and stays in the cluster.
    Keep,
    /// The upgrade fails here.
    Reject,
    /// Could not be checked.
    Unknown,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    /// Absent for a cluster-scoped object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    pub release: Option<String>,
    /// The place of its release in `Findings::releases`.
    #[serde(skip)]
    pub release_index: usize,
    pub action: Action,
    /// False where the server could not be asked; `note` says why.
    pub verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(flatten)]
    pub obstacle: Option<Obstacle>,
    /// From the server, or about what Helm does that the chart does not say.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// It exists outside the release, and the upgrade takes it over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// The change replaces its pods.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    /// The data that goes with it when it is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destroys: Option<String>,
    /// For a hook: when it runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
    /// For `change`: RFC 6902 operations that turn the live object into the predicted one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<Value>>")]
    pub patch: Option<json_patch::Patch>,
    pub changes: Vec<Change>,
    pub drift: Vec<Drift>,
    #[serde(skip)]
    pub bodies: Bodies,
    /// Every version of an object that holds secrets, so that they can be masked wherever they turn up.
    #[serde(skip)]
    pub confidential: Vec<Json>,
    #[serde(skip)]
    pub shape: Shape,
    #[serde(skip)]
    pub template: Option<String>,
}

/// The whole object before and after, without bookkeeping, for the formats that print it.
#[derive(Debug, Default)]
pub struct Bodies {
    pub before: Option<Json>,
    pub after: Option<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Chart,
    Drift,
    /// Admission or defaulting changes it.
    Server,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Change {
    #[schemars(with = "String")]
    pub field: Path,
    /// Absent where the field is added. For a hook, the stored value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Value>,
    /// Absent where the field is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted: Option<Value>,
    pub cause: Cause,
    /// Only the order of a list's items changes; both values then list their keys.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reordered: bool,
    /// The chart gives another value on every render.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    /// The upgrade overwrites it.
    Reverted,
    /// It stays.
    Kept,
    /// It makes the upgrade fail.
    Conflict,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Drift {
    /// Empty where the object was deleted.
    #[schemars(with = "String")]
    pub field: Path,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Value>,
    /// The field manager; null for a deletion, or where `managedFields` names none.
    pub manager: Option<String>,
    /// When that manager last wrote to the object.
    pub time: Option<String>,
    pub fate: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Serialize for Path {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Drift {
    pub fn of_object(fate: Fate) -> Drift {
        Drift { field: Path::default(), stored: None, live: None, manager: None, time: None, fate, hint: None }
    }
}

impl Resource {
    pub fn is_secret(&self) -> bool {
        self.kind == "Secret" && self.api_version == "v1"
    }

    pub fn is_missing(&self) -> bool {
        self.drift.iter().any(|drift| drift.field.0.is_empty())
    }

    pub fn reject(&mut self, obstacle: Obstacle) {
        (self.action, self.obstacle) = (Action::Reject, Some(obstacle));
    }

    pub fn doubt(&mut self, note: impl Into<String>) {
        (self.verified, self.note) = (false, Some(note.into()));
    }

    pub fn give_up(&mut self, cause: impl ToString) {
        self.action = Action::Unknown;
        self.doubt(cause.to_string());
    }
}
