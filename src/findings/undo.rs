//! What returns one object to the state in which Helm left it.

use serde_json::Value;

use crate::diff::Path;
use crate::manifest::Json;

/// The unmasked versions from which `rules` makes an [`Undo`]. No report keeps them.
#[derive(Debug)]
pub struct UndoSource {
    /// As Helm sent it, with its marks.
    pub stored: Json,
    /// With `managedFields`. `None` where it was deleted.
    pub live: Option<Json>,
    pub field_manager: String,
    pub is_server_side: bool,
    /// The fields of each `ownership` risk, which names the first of them.
    pub held: Vec<Vec<Path>>,
}

#[derive(Debug, Default)]
pub struct Undo {
    /// In the order in which they are sent.
    pub requests: Vec<UndoRequest>,
    /// The drifted fields that the requests put back.
    pub restored: Vec<Path>,
    /// Why some or all of the drift stays.
    pub limit: Option<UndoLimit>,
}

#[derive(Debug)]
pub enum UndoRequest {
    Create {
        object: Value,
        field_manager: String,
        is_server_side: bool,
    },
    /// A JSON patch, which starts by testing that its target has not changed.
    Patch {
        operations: Vec<Value>,
        field_manager: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UndoLimit {
    /// The request would spell out a masked value.
    Secret,
    Terminating,
    NotServed,
    OtherRelease,
}
