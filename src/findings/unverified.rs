//! Why the server could not confirm a prediction.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unverified {
    /// With the verb that the account lacks.
    #[error(
        "predicted locally, as this account may not {0} it; `kubectl helmdrift rbac` prints one that can ask the server"
    )]
    Forbidden(String),
    #[error("predicted locally, as this account does not hold all the rights that it grants")]
    Escalation,
    #[error("its new pods were not tried, as this account may not create pods")]
    PodsForbidden,
    #[error("this account may not read all that its pods need")]
    NeedsUnreadable,
    #[error("a hook deletes it and creates it anew")]
    RecreatedByHook,
    /// With the server's message.
    #[error("{0}")]
    DryRunUnsupported(String),
    #[error("its namespace does not exist yet")]
    NamespaceMissing,
    #[error("the {kind} {name} comes with the same upgrade")]
    DependencyArrives { kind: String, name: String },
    #[error("its CRD comes with the same upgrade")]
    CrdArrives,
    #[error("its CRD changes in the same upgrade")]
    CrdChanges,
    #[error(
        "the cluster does not know the kind {kind} in {api_version}, so the chart must bring it in crds/; \
         `helm template --include-crds` would show that"
    )]
    CrdNotInInput { api_version: String, kind: String },
    #[error("the {kind} {name} has a say on it, and is added or changed by the same upgrade")]
    AdmissionChanges { kind: String, name: String },
    #[error("its node port is freed by the same upgrade")]
    NodePortFreed,
    /// With the port or the address.
    #[error("a dry run does not check that {0} can be had")]
    NotAllocated(String),
    /// With the server's message.
    #[error("unless its last run holds what it lacks: {0}")]
    HeldByPreviousHook(String),
    /// With both places.
    #[error("it is in the input twice ({0}); Helm applies both, and only the last was checked")]
    Duplicate(String),
    #[error("the release record cannot be read, so fields that the chart has dropped are not found")]
    RecordUnreadable,
    #[error("a long list has two items with one key, and Helm may pair them otherwise")]
    AmbiguousList,
    #[error("someone kept writing to it, so only the chart's own fields were compared")]
    ConcurrentWrites,
}

impl Unverified {
    pub(super) fn server_message_mut(&mut self) -> Option<&mut String> {
        match self {
            Unverified::DryRunUnsupported(message) | Unverified::HeldByPreviousHook(message) => Some(message),
            _ => None,
        }
    }
}
