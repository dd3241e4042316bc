//! Tells the server's verdict on a request from a failure to get one.

use std::sync::Arc;

use http::StatusCode;
use serde::Deserialize;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The server's considered answer, which the same request would get again.
    #[error("{}", .0.message)]
    Refused(Arc<Refusal>),
    /// No answer, even after retries. It says nothing about the upgrade.
    #[error("{0}")]
    Fault(String),
}

impl Error {
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Error::Refused(refusal) => Some(refusal),
            Error::Fault(_) => None,
        }
    }

    pub fn has_code(&self, code: u16) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == code)
    }
}

/// A `Status` object.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub details: Details,
    kind: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    pub kind: String,
    pub name: String,
    pub causes: Vec<Cause>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub reason: String,
    pub message: String,
    pub field: String,
}

/// Faults in a request that the server reports with status 500, because its patch code returns plain errors.
const FAULTS_OF_THE_REQUEST: &[&str] = &[
    "unable to convert unstructured object",
    "unknown patch type",
    "strconv.ParseUint",
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to create manager for existing fields",
    "The order in patch list",
    "does not contain declared merge key",
    "list element types are not identical",
    "unable to find api field",
    "invalid patch format",
    "cannot restore ",
    "unrecognized type",
    "denied the request",
    "request is too large",
    "message larger than max",
];

impl Refusal {
    pub(super) fn read(status: StatusCode, body: &[u8]) -> Refusal {
        // Any other body is a front end's, and may echo the request.
        let refusal = serde_json::from_slice(body).ok().filter(Refusal::is_from_api_server);
        let refusal = refusal
            .unwrap_or_else(|| Refusal { message: format!("the server answered {status}"), ..Refusal::default() });
        Refusal { code: status.as_u16(), ..refusal }
    }

    pub fn is_from_api_server(&self) -> bool {
        self.kind == "Status"
    }

    pub(super) fn may_pass(&self) -> bool {
        let is_verdict = FAULTS_OF_THE_REQUEST.iter().any(|text| self.message.contains(text));
        matches!(self.code, 408 | 429 | 500..) && !is_verdict
    }

    /// Whether the account lacks a right, as opposed to admission objecting to the object.
    pub fn is_about_rights(&self) -> bool {
        let phrases = ["\" cannot ", "attempting to grant RBAC permissions", "must have cluster-admin privileges"];
        self.code == 403 && !self.message.contains("denied") && phrases.iter().any(|text| self.message.contains(text))
    }
}
