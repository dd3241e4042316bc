//! What came of asking the server about one object.

use std::sync::Arc;

use super::request::Request;
pub use crate::cluster::FieldConflict as Conflict;
use crate::cluster::Status;
use crate::findings::Obstacle;
use crate::manifest::Json;

#[derive(Clone, Default)]
pub enum Prediction {
    /// Helm sends nothing.
    #[default]
    Untouched,
    Server(Json),
    /// The server gave no object, so one is worked out locally.
    Local,
}

#[derive(Clone, Default)]
pub struct Outcome {
    pub request: Request,
    pub prediction: Prediction,
    /// What stops Helm before it sends anything.
    pub obstacle: Option<Obstacle>,
    pub refusal: Option<Arc<Status>>,
    pub conflicts: Vec<Conflict>,
    /// Why the server could not be asked.
    pub excuse: Option<String>,
    /// Someone kept writing to the object, so the answer and the live object are of different moments.
    pub is_racing: bool,
}

/// The answer to a dry run that undoes what looks like drift.
#[derive(Clone)]
pub enum Probe {
    NotSent,
    Refused,
    Answered(Json),
}
