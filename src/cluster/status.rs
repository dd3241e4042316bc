//! Classifies the API server's answers, so that no other module has to match on their text.
//!
//! Messages quote names and values that the chart chose. So every match is anchored at the start of the server's
//! own sentence: a ConfigMap named `access-denied` or `quota` changes nothing.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Deserialize;

use crate::diff::quantity::amount;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The API server's verdict, which the same request would get again.
    #[error("{}", .0.message)]
    Refused(Arc<Status>),
    /// No verdict, even after retries. It says nothing about the upgrade.
    #[error("{0}")]
    NoAnswer(String),
}

impl Error {
    pub fn status(&self) -> Option<&Status> {
        match self {
            Error::Refused(status) => Some(status),
            Error::NoAnswer(_) => None,
        }
    }

    pub fn is(&self, reason: Reason) -> bool {
        self.status().is_some_and(|status| status.reason == reason)
    }

    /// Whether the object could be decoded, and then failed validation.
    pub fn names_invalid_fields(&self) -> bool {
        self.status().is_some_and(|status| status.reason == Reason::Invalid && !status.details.causes.is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The object does not exist, or the path is not served.
    NotFound,
    NamespaceNotFound,
    AlreadyExists,
    /// The object has changed since the `resourceVersion` in the request.
    VersionConflict,
    /// A server-side apply sets fields that another manager owns.
    FieldConflict,
    /// The account lacks a right. Another account may get a different answer.
    Forbidden,
    /// The account may not grant rights that it does not hold.
    Escalation,
    DryRunUnsupported,
    OverQuota,
    OutsideLimitRange,
    NodePortAllocated,
    /// By an admission webhook or policy.
    Denied,
    PodSecurity,
    /// A claim's class does not allow expansion.
    NotResizable,
    ServiceAccountNotFound,
    /// By another of the server's admission plugins, or because a webhook's Service does not exist.
    NotAdmitted,
    /// The object or the patch is malformed, or fails validation.
    Invalid,
    Throttled,
    /// A timeout or an internal error. A retry may succeed.
    Transient,
}

/// The `Status` object of a failed request.
#[derive(Debug)]
pub struct Status {
    pub reason: Reason,
    pub message: String,
    pub details: Details,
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
    reason: String,
    pub message: String,
    pub field: String,
}

#[derive(Clone, Debug)]
pub struct FieldConflict {
    pub manager: String,
    /// In the server's spelling, such as `.spec.containers[name="web"].image`.
    pub field: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    kind: String,
    reason: String,
    message: String,
    details: Details,
}

/// A string as Go's `%q` prints it.
const QUOTED: &str = r#""(?:[^"\\]|\\.)*""#;

/// What `NewForbidden`, `NewInvalid` and `NewInternalError` put before the cause.
static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^(?:(?:\S+ )?(?:{QUOTED} )?is (?:forbidden|invalid): |forbidden: |Internal error occurred: )"))
});

/// The first match wins. Compiled on the first failed request that is not a plain 404.
static CAUSES: LazyLock<[(Reason, Regex); 11]> = LazyLock::new(|| {
    [
        (Reason::DryRunUnsupported, format!("admission webhook {QUOTED} does not support dry run")),
        (Reason::Denied, format!("admission webhook {QUOTED} denied the request|ValidatingAdmissionPolicy '")),
        (Reason::NotAdmitted, format!("failed calling webhook .*: service {QUOTED} not found$")),
        (Reason::Transient, "failed calling webhook".to_owned()),
        (Reason::Forbidden, format!("User {QUOTED} cannot |cannot set (?:blockOwnerDeletion|an ownerRef)")),
        (
            Reason::Escalation,
            format!(r"user {QUOTED} \(groups=.*\) is attempting to grant|must have cluster-admin privileges"),
        ),
        (Reason::PodSecurity, "violates PodSecurity ".to_owned()),
        (Reason::NotResizable, "only dynamically provisioned pvc can be resized".to_owned()),
        (Reason::ServiceAccountNotFound, "error looking up service account ".to_owned()),
        (Reason::OverQuota, "(?:exceeded|failed) quota: ".to_owned()),
        (Reason::OutsideLimitRange, r"\[?(?:minimum|maximum) \S+ usage per ".to_owned()),
    ]
    .map(|(reason, text)| (reason, pattern(&format!("^(?:{text})"))))
});

/// Mistakes in a request that the server answers with status 500, because its patch code returns plain errors.
const INVALID_WITH_STATUS_500: &[&str] = &[
    "unable to convert unstructured object",
    "unknown patch type",
    "strconv.ParseUint",
    UNTYPED_PATCH,
    "failed to create typed live object",
    "failed to create manager for existing fields",
    "The order in patch list",
    "does not contain declared merge key",
    "list element types are not identical",
    "unable to find api field",
    "invalid patch format",
    "cannot restore ",
    "unrecognized type",
    "field not declared in schema",
    "failed to prune fields",
    "failed to merge config",
    "failed to update ManagedFields",
    "request is too large",
    "message larger than max",
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

const UNTYPED_PATCH: &str = "failed to create typed patch object";

impl Status {
    /// `None` where the body is not a `Status`. It then comes from a proxy, and is no verdict.
    pub(super) fn parse(code: u16, body: &[u8]) -> Option<Status> {
        let body = serde_json::from_slice::<Body>(body).ok().filter(|body| body.kind == "Status")?;
        Some(Status { reason: classify(code, &body), message: body.message, details: body.details })
    }

    /// Whether an apply was refused for its own content, whatever the live object is.
    pub fn is_malformed_apply(&self) -> bool {
        self.message.contains(UNTYPED_PATCH)
    }

    pub fn field_conflicts(&self) -> Vec<FieldConflict> {
        // The message reads `conflict with "kubectl-edit" using apps/v1`.
        let conflict = |cause: &Cause| FieldConflict {
            manager: cause.message.split('"').nth(1).unwrap_or("another manager").into(),
            field: cause.field.clone(),
        };
        self.details.causes.iter().filter(|cause| cause.is_field_conflict()).map(conflict).collect()
    }

    /// The message without the name of the object.
    pub fn cause(&self) -> Cow<'_, str> {
        PREAMBLE.replace(&self.message, "")
    }

    pub fn is_about(&self, field: &str) -> bool {
        self.details.causes.iter().any(|cause| cause.field == field)
    }

    /// The verb in `User "ci" cannot patch resource ...`.
    pub fn missing_right(&self) -> String {
        let cause = self.cause();
        cause.split_once("\" cannot ").and_then(|(_, rest)| rest.split(' ').next()).unwrap_or("write").to_owned()
    }

    /// By how much each resource is short, from `exceeded quota: q, requested: cpu=2, used: cpu=3, limited: cpu=4`.
    pub fn quota_shortfalls(&self) -> Vec<(String, f64)> {
        let mut shortfalls = BTreeMap::<String, f64>::new();
        for (label, sign) in [(", requested: ", 1.0), (", used: ", 1.0), (", limited: ", -1.0)] {
            let list =
                self.message.rsplit_once(label).and_then(|(_, rest)| rest.split(", ").next()).unwrap_or_default();
            for (resource, quantity) in list.split(',').filter_map(|entry| entry.split_once('=')) {
                *shortfalls.entry(resource.to_owned()).or_default() +=
                    sign * amount(&quantity.into()).unwrap_or_default();
            }
        }
        shortfalls.into_iter().collect()
    }

    /// Whether the request refers to an object that does not exist, such as a role or a priority class.
    pub fn names_missing_object(&self) -> bool {
        self.message.contains(" not found") || self.message.contains(" was found")
    }
}

impl Cause {
    fn is_field_conflict(&self) -> bool {
        self.reason == "FieldManagerConflict"
    }

    pub fn is_immutable(&self) -> bool {
        static VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(QUOTED));
        let message = VALUE.replace_all(&self.message, "");
        ["is immutable", "updates to statefulset spec", "may not change", "cannot change"]
            .iter()
            .any(|text| message.contains(text))
    }
}

fn classify(code: u16, body: &Body) -> Reason {
    // A webhook chooses its own code and reason, and sends no details.
    match (code, body.reason.as_str(), body.details.kind.as_str()) {
        (404, "NotFound", "namespaces") => return Reason::NamespaceNotFound,
        (404, "NotFound", kind) if !kind.is_empty() => return Reason::NotFound,
        _ => {}
    }
    let cause = PREAMBLE.replace(&body.message, "");
    if let Some((reason, _)) = CAUSES.iter().find(|(_, pattern)| pattern.is_match(&cause)) {
        return *reason;
    }
    let causes = &body.details.causes;
    match code {
        403 => Reason::NotAdmitted,
        404 => Reason::NotFound,
        409 if body.reason == "AlreadyExists" => Reason::AlreadyExists,
        409 if causes.iter().any(Cause::is_field_conflict) => Reason::FieldConflict,
        409 => Reason::VersionConflict,
        422 if causes.iter().any(|cause| cause.message.ends_with("port is already allocated")) => {
            Reason::NodePortAllocated
        }
        429 => Reason::Throttled,
        500 if INVALID_WITH_STATUS_500.iter().any(|text| cause.contains(text)) => Reason::Invalid,
        408 | 500.. => Reason::Transient,
        _ => Reason::Invalid,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reason(code: u16, mut body: Value) -> Reason {
        body["kind"] = "Status".into();
        Status::parse(code, body.to_string().as_bytes()).unwrap().reason
    }

    #[test]
    fn messages_are_classified_by_the_servers_words_and_never_by_a_name() {
        use Reason::*;
        let table = [
            (
                403,
                r#"configmaps "access-denied" is forbidden: User "ci" cannot patch resource "configmaps""#,
                Forbidden,
            ),
            (403, r#"secrets is forbidden: User "denied" cannot list resource "secrets" in API group """#, Forbidden),
            (403, r#"forbidden: User "system:anonymous" cannot get path "/version""#, Forbidden),
            (
                403,
                r#"roles.rbac.authorization.k8s.io "r" is forbidden: user "ci" (groups=["system:authenticated"]) is attempting to grant RBAC permissions not currently held:"#,
                Escalation,
            ),
            (403, r#"admission webhook "a.example.com" denied the request: User "ci" cannot deploy"#, Denied),
            (500, r#"admission webhook "a.example.com" denied the request: internal"#, Denied),
            (404, r#"admission webhook "a.example.com" denied the request: issuer not found"#, Denied),
            (
                422,
                r#"configmaps "c" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"#,
                Denied,
            ),
            (400, r#"admission webhook "a.example.com" does not support dry run"#, DryRunUnsupported),
            (400, r#"admission webhook "a" denied the request: it does not support dry run"#, Denied),
            (500, r#"Internal error occurred: failed calling webhook "a": denied the request"#, Transient),
            (403, r#"pods "p" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1"#, OverQuota),
            (
                403,
                r#"pods "p" is forbidden: [maximum cpu usage per Container is 1, but limit is 2]"#,
                OutsideLimitRange,
            ),
            (403, r#"pods "quota" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot"#, PodSecurity),
            (
                403,
                r#"pods "p-" is forbidden: error looking up service account n/a: serviceaccount "a" not found"#,
                ServiceAccountNotFound,
            ),
            (
                500,
                r#"Internal error occurred: failed calling webhook "a": Post "https://a.n.svc": service "a" not found"#,
                NotAdmitted,
            ),
            (500, ".spec.mode: field not declared in schema", Invalid),
            (403, r#"roles "x\" is forbidden: User \"a\" cannot " is forbidden: it is protected"#, NotAdmitted),
            (500, "failed to create typed patch object (n/c; /v1, Kind=ConfigMap): .data.a: expected string", Invalid),
            (500, "etcdserver: request timed out", Transient),
            (409, r#"Operation cannot be fulfilled on configmaps "c": the object has been modified"#, VersionConflict),
            (429, "Too many requests, please try again later.", Throttled),
        ];
        for (code, message, expected) in table {
            assert_eq!(reason(code, json!({"message": message})), expected, "{message}");
        }
    }

    #[test]
    fn details_tell_answers_with_one_code_apart() {
        let missing = |kind| json!({"reason": "NotFound", "details": {"kind": kind}});
        assert_eq!(reason(404, missing("namespaces")), Reason::NamespaceNotFound);
        assert_eq!(reason(404, missing("secrets")), Reason::NotFound);
        assert_eq!(reason(409, json!({"reason": "AlreadyExists"})), Reason::AlreadyExists);
        let caused_by = |cause: Value| json!({"details": {"causes": [cause]}});
        assert_eq!(reason(409, caused_by(json!({"reason": "FieldManagerConflict"}))), Reason::FieldConflict);
        let taken = json!({"message": "Invalid value: 30001: provided port is already allocated"});
        assert_eq!(reason(422, caused_by(taken)), Reason::NodePortAllocated);
    }

    #[test]
    fn a_proxys_page_is_no_verdict() {
        for body in ["<html>403 Forbidden</html>", r#"{"error": "forbidden"}"#, "", "404 page not found"] {
            assert!(Status::parse(403, body.as_bytes()).is_none(), "{body}");
        }
    }

    #[test]
    fn a_value_does_not_make_a_field_immutable() {
        let cause = |message: &str| Cause { message: message.into(), ..Cause::default() };
        assert!(cause(r#"Invalid value: "None": may not change once set"#).is_immutable());
        assert!(!cause(r#"Invalid value: "this is immutable": must be a DNS label"#).is_immutable());
    }
}
