//! What came of asking the server about one object.

use std::sync::Arc;

use super::request::Request;
use crate::cluster::Refusal;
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

#[derive(Clone)]
pub struct Conflict {
    pub manager: String,
    /// In the server's spelling.
    pub field: String,
}

#[derive(Clone, Default)]
pub struct Outcome {
    pub request: Request,
    pub prediction: Prediction,
    /// What stops Helm before it sends anything.
    pub obstacle: Option<Obstacle>,
    pub refusal: Option<Arc<Refusal>>,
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

impl Conflict {
    pub fn all_in(refusal: &Refusal) -> Vec<Conflict> {
        let causes = refusal.details.causes.iter().filter(|cause| cause.reason == "FieldManagerConflict");
        // The message reads `conflict with "kubectl-edit" using apps/v1`.
        causes
            .map(|cause| Conflict {
                manager: cause.message.split('"').nth(1).unwrap_or("another manager").into(),
                field: cause.field.clone(),
            })
            .collect()
    }
}
