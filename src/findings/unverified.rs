//! Why the server could not confirm a prediction.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unverified {
    /// With the verb that the account lacks.
    #[error("predicted locally, as this account may not {0} it; see `kubectl helmdrift rbac --help`")]
    Forbidden(String),
    #[error("predicted locally, as it grants rights that this account does not have")]
    Escalation,
    #[error("its new pods got no dry run, as this account may not create pods")]
    PodsForbidden,
    #[error("this account may not read all the objects that its pods need")]
    NeedsUnreadable,
    #[error("a hook deletes it and creates it again")]
    RecreatedByHook,
    /// With the server's message.
    #[error("{0}")]
    DryRunUnsupported(String),
    #[error("its namespace does not exist yet")]
    NamespaceMissing,
    #[error("it needs the {kind} {name}, which an earlier step creates")]
    DependencyArrives { kind: String, name: String },
    #[error("an earlier step creates its CRD")]
    CrdArrives,
    #[error("an earlier step changes its CRD")]
    CrdChanges,
    #[error(
        "the cluster does not know the kind {kind} in {api_version}, so the chart must bring it in crds/; \
         `helm template --include-crds` would show that"
    )]
    CrdNotInInput { api_version: String, kind: String },
    #[error("the {kind} {name} applies to it, and an earlier step adds or changes that")]
    AdmissionChanges { kind: String, name: String },
    #[error("an earlier step frees its node port")]
    NodePortFreed,
    /// With the port or the address.
    #[error("a dry run does not check that {0} is available")]
    NotAllocated(String),
    /// With the server's message.
    #[error("the previous run of this hook may still hold this quota or port: {0}")]
    HeldByPreviousHook(String),
    /// With both places.
    #[error("it is in the input twice ({0}); Helm applies both, and only the last was checked")]
    Duplicate(String),
    #[error("the release record cannot be read, so fields that the chart has dropped are not found")]
    RecordUnreadable,
    #[error("a long list has two items with one key, and Helm may match them differently")]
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
