//! The manifests of an account that can check upgrades and cannot write.
//!
//! RBAC asks the same rights for a dry run as for a write, but admission can tell them apart. So the account gets the
//! verbs, and a ValidatingAdmissionPolicy denies each of its requests that is not a dry run.

mod role;

use std::fmt::Write;

use serde_json::{Value, json};

pub use role::Served;

use crate::manifest::yaml;

pub const POLICY_API_VERSION: &str = "admissionregistration.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Debug)]
pub enum Subject {
    User(String),
    ServiceAccount { namespace: String, name: String },
}

pub struct Account {
    pub subject: Subject,
    pub is_read_only: bool,
    /// The namespace whose objects it may check. `None` for all.
    pub namespace: Option<String>,
}

impl Subject {
    /// As the API server knows it after authentication.
    fn username(&self) -> String {
        match self {
            Subject::User(name) => name.clone(),
            Subject::ServiceAccount { namespace, name } => format!("system:serviceaccount:{namespace}:{name}"),
        }
    }

    fn reference(&self) -> Value {
        match self {
            Subject::User(name) => json!({"apiGroup": RBAC, "kind": "User", "name": name}),
            Subject::ServiceAccount { namespace, name } => {
                json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
            }
        }
    }

    /// Two accounts never share it: applying one's policy over another's would leave the other free to write.
    fn object_name(&self) -> String {
        let username = self.username();
        let short = username.strip_prefix("system:serviceaccount:").unwrap_or(&username).to_ascii_lowercase();
        let readable: String =
            short.chars().take(24).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let mut name = format!("helmdrift-{readable}-");
        for byte in &ring::digest::digest(&ring::digest::SHA256, username.as_bytes()).as_ref()[..12] {
            let _ = write!(name, "{byte:02x}");
        }
        name
    }
}

impl Account {
    /// In the order in which they must be applied: the policy comes before the rights that it guards.
    pub fn manifests(&self, served: &Served) -> String {
        let name = self.subject.object_name();
        let (mut text, mut objects) = (String::new(), Vec::new());
        if !self.is_read_only {
            text += GUARD_COMMENT;
            objects.extend(self.policy(&name));
        }
        // A RoleBinding grants nothing on cluster-scoped kinds, so these have a role of their own.
        objects.extend(self.rights(&format!("{name}-cluster"), served.rules(false), None));
        objects.extend(self.rights(&name, served.rules(true), self.namespace.as_deref()));
        for object in objects {
            let _ = write!(text, "---\n{}", yaml::write(&object));
        }
        text
    }

    fn policy(&self, name: &str) -> [Value; 2] {
        // A JSON string is also a CEL string with the same value.
        let username = Value::from(self.subject.username());
        let is_account = format!("has(request.userInfo.username) && request.userInfo.username == {username}");
        let everything = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]});
        let policy = json!({
            "failurePolicy": "Fail",
            "matchConstraints": {"resourceRules": [everything]},
            "matchConditions": [{"name": "is-the-account", "expression": is_account}],
            "validations": [{
                "expression": "request.dryRun == true",
                "message": "this account may only send dry runs",
                "reason": "Forbidden",
            }],
        });
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
            json!({"apiVersion": POLICY_API_VERSION, "kind": kind, "metadata": metadata(name, "policy"), "spec": spec})
        })
    }

    fn rights(&self, name: &str, rules: Vec<Value>, namespace: Option<&str>) -> [Value; 2] {
        let (api_version, metadata) = (format!("{RBAC}/v1"), metadata(name, "rights"));
        let role = json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": metadata, "rules": rules});
        let mut binding = json!({
            "apiVersion": api_version,
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [self.subject.reference()],
        });
        if let Some(namespace) = namespace {
            binding["kind"] = "RoleBinding".into();
            binding["metadata"]["namespace"] = namespace.into();
        }
        [role, binding]
    }
}

const GUARD_COMMENT: &str = "\
# The roles below allow writes, and only the policy limits these to dry runs.
# An API server takes about a second to load a policy. So if the account is in use already, apply the policy first:
#   kubectl apply -f FILE -l app.kubernetes.io/component=policy && sleep 10 && kubectl apply -f FILE
# To remove the account, delete its rights first:
#   kubectl delete -f FILE -l app.kubernetes.io/component=rights && sleep 10 && kubectl delete -f FILE --ignore-not-found
";

fn metadata(name: &str, component: &str) -> Value {
    json!({"name": name, "labels": {"app.kubernetes.io/name": "helmdrift", "app.kubernetes.io/component": component}})
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn similar_accounts_get_different_and_valid_names() {
        let long = "a".repeat(300);
        let users = ["ci", "CI", "c.i", "c-i", "c:i", "ü", "ö", &long, &format!("{long}b")];
        let names: HashSet<_> = users.iter().map(|user| Subject::User(user.to_string()).object_name()).collect();
        assert_eq!(names.len(), users.len());
        let label = regex::Regex::new("^[a-z][-a-z0-9]{0,61}[a-z0-9]$").unwrap();
        assert!(names.iter().all(|name| label.is_match(name)), "{names:?}");
    }
}
