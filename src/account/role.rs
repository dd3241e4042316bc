//! Which verbs the account gets on which of the cluster's resources.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use serde_json::{Value, json};

use super::RBAC;

const READ: &[&str] = &["get", "list"];
const DRY_RUN: &[&str] = &["get", "list", "create", "update", "patch", "delete"];
/// Without the last two, the server refuses a dry run of a role or binding that grants more than the account has.
/// They count only within a create or an update, which the policy guards.
const DRY_RUN_OF_ROLES: &[&str] = &["get", "list", "create", "update", "patch", "delete", "bind", "escalate"];
const READ_ONLY_GROUPS: [&str; 2] = [
    // Admission is skipped for policies and webhook configurations, so that a broken one can always be removed.
    "admissionregistration.k8s.io",
    // Requests for credentials, and trust bundles, which need rights on their signer too.
    "certificates.k8s.io",
];

/// The resources that a cluster serves.
pub struct Served {
    /// With the API group of each.
    pub resources: Vec<(String, APIResource)>,
    /// The groups that may get dry runs. An aggregated API is never among them: it may ignore policies, and `dryRun`.
    pub dry_run_groups: BTreeSet<String>,
}

impl Served {
    /// The rules for the namespaced resources, or for the others.
    pub(super) fn rules(&self, namespaced: bool) -> Vec<Value> {
        let mut rules = BTreeMap::<_, BTreeSet<_>>::new();
        for (group, resource) in self.resources.iter().filter(|(_, resource)| resource.namespaced == namespaced) {
            if let Some(verbs) = self.verbs(group, resource) {
                rules.entry((group, verbs)).or_default().insert(&resource.name);
            }
        }
        let rule = |((group, verbs), names)| json!({"apiGroups": [group], "resources": names, "verbs": verbs});
        rules.into_iter().map(rule).collect()
    }

    fn verbs(&self, group: &str, resource: &APIResource) -> Option<&'static [&'static str]> {
        let serves = |verbs: &[&str]| verbs.iter().all(|verb| resource.verbs.iter().any(|served| served == verb));
        // `get` on a subresource such as pods/exec is a shell. What cannot be read back, such as a TokenReview or a
        // Binding, is an action and no stored object.
        if resource.name.contains(['/', '*']) || group.contains('*') || !serves(READ) {
            return None;
        }
        if !self.dry_run_groups.contains(group) || READ_ONLY_GROUPS.contains(&group) || !serves(DRY_RUN) {
            return Some(READ);
        }
        let is_role = group == RBAC && matches!(resource.name.as_str(), "roles" | "clusterroles");
        Some(if is_role { DRY_RUN_OF_ROLES } else { DRY_RUN })
    }
}
