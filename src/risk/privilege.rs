//! An account or a pod gains power. This file has RBAC, and `pod_security` a pod's own settings.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::object::{Object, Side};
use super::permissions::Permissions;
use super::pod_security;
use super::scope::Scope;
use super::workload::Workload;
use crate::findings::{Risk, RiskKind};
use crate::manifest::json::{items, text};
use crate::words::listed;

const RBAC: &str = "rbac.authorization.k8s.io";
const AGGREGATE_TO: &str = "rbac.authorization.k8s.io/aggregate-to-";
const MOST_PHRASES: usize = 3;
const MOST_RESOURCES: usize = 4;

/// A role's namespace, if it is no ClusterRole, and its name.
type RoleId = (Option<String>, String);

/// What one binding gives to one subject.
struct Grant<'a> {
    binding: Object<'a>,
    role: RoleId,
}

/// The roles and bindings of a cluster's findings.
#[derive(Default)]
pub struct Accounts<'a> {
    /// Each role with its rules before and after.
    roles: HashMap<RoleId, (Object<'a>, [Value; 2])>,
    /// By side and subject.
    grants: HashMap<(Side, String), Vec<Grant<'a>>>,
    /// The roles that a binding gives to a new subject.
    newly_bound: BTreeSet<RoleId>,
}

pub fn risks<'a>(object: Object<'a>, scope: &Scope<'a>) -> Vec<Risk> {
    match (object.group_kind(), Workload::of(object)) {
        ((RBAC, "Role" | "ClusterRole"), _) => role(object, scope).into_iter().chain(aggregation(object)).collect(),
        ((RBAC, "RoleBinding" | "ClusterRoleBinding"), _) => binding(object, scope).into_iter().collect(),
        (_, Some(workload)) => {
            pod_security::risk(&workload, scope).into_iter().chain(account(&workload, scope)).collect()
        }
        _ => Vec::new(),
    }
}

fn role(object: Object, scope: &Scope) -> Option<Risk> {
    if !object.touches(&["rules"]) {
        return None;
    }
    let [before, after] = object.both(&["rules"]);
    let (before, after) = (Permissions::of([&before]), Permissions::of([&after]));
    let predicate = if object.is_added() {
        let accounts = scope.accounts();
        // Its binding says what it grants, and to whom.
        if accounts.newly_bound.contains(&(object.namespace.clone(), object.name.clone())) {
            return None;
        }
        let replaced = accounts.roles.values().filter(|(it, _)| it.is_removed() && it.namespace == object.namespace);
        let replaced = Permissions::of(replaced.map(|(_, [rules, _])| rules));
        format!("is new, and allows {}", summary(after.beyond(&replaced, MOST_RESOURCES), MOST_PHRASES)?)
    } else {
        let gains = summary(after.beyond(&before, MOST_RESOURCES), MOST_PHRASES)?;
        let losses = summary(before.beyond(&after, 2), 1).map(|losses| format!("; it loses {losses}"));
        format!("gains {gains}{}", losses.unwrap_or_default())
    };
    Some(object.risk(RiskKind::Privilege, &["rules"], predicate))
}

fn aggregation(role: Object) -> Option<Risk> {
    if role.kind != "ClusterRole" {
        return None;
    }
    let joined = role.changes.iter().filter(|change| change.predicted.as_ref().is_some_and(|value| value == "true"));
    let joined: Vec<_> = joined.filter_map(|it| it.field.0.last()?.field()?.strip_prefix(AGGREGATE_TO)).collect();
    if !joined.is_empty() {
        let predicate = format!("adds its rules to the ClusterRole {}", listed(joined, 3));
        return Some(role.risk(RiskKind::Privilege, &["metadata", "labels"], predicate));
    }
    if role.is_added() || !role.touches(&["aggregationRule"]) {
        return None;
    }
    let [before, after] = role.both(&["aggregationRule", "clusterRoleSelectors"]);
    let is_wider = items(&after).iter().any(|selector| !items(&before).contains(selector));
    is_wider.then(|| role.risk(RiskKind::Privilege, &["aggregationRule"], "takes in the rules of other ClusterRoles"))
}

fn binding(object: Object, scope: &Scope) -> Option<Risk> {
    let new_subjects = new_subjects(object);
    if new_subjects.is_empty() {
        return None;
    }
    let grant = Grant { binding: object, role: role_of(object, Side::After) };
    let gains = new_subjects.iter().filter_map(|subject| Some((subject, scope.accounts().gain(&grant, subject)?)));
    let (subjects, gains): (Vec<_>, Vec<_>) = gains.unzip();
    let gain = gains.into_iter().max_by_key(String::len)?;
    let own_namespace = format!(" {}/", object.release.namespace);
    let subjects = listed(subjects.iter().map(|subject| subject.replacen(&own_namespace, " ", 1)), 3);
    Some(object.risk(RiskKind::Privilege, &["subjects"], format!("gives {subjects} {gain}")))
}

/// A workload moves to a ServiceAccount that has more power already.
fn account(workload: &Workload, scope: &Scope) -> Option<Risk> {
    let (object, field) = (workload.object, workload.path(&["spec", "serviceAccountName"]));
    if object.is_added() || !object.touches(&field) {
        return None;
    }
    let names = object.both(&field).map(|name| name.as_str().unwrap_or("default").to_owned());
    let [old, new] =
        names.each_ref().map(|name| service_account(object.namespace.as_deref().unwrap_or_default(), name));
    let accounts = scope.accounts();
    let mut older = accounts.held(Side::After, &new).iter().filter(|it| !new_subjects(it.binding).contains(&new));
    let gain = older.find_map(|grant| accounts.gain(grant, &old))?;
    Some(object.risk(
        RiskKind::Privilege,
        &field,
        format!("moves to the ServiceAccount {}, which has {gain}", names[1]),
    ))
}

impl<'a> Accounts<'a> {
    pub fn of(objects: impl Iterator<Item = Object<'a>>) -> Self {
        let mut accounts = Accounts::default();
        for object in objects.filter(|object| object.group_kind().0 == RBAC) {
            if object.kind.ends_with("Role") {
                let id = (object.namespace.clone(), object.name.clone());
                accounts.roles.entry(id).or_insert_with(|| (object, object.both(&["rules"])));
                continue;
            }
            for side in [Side::Before, Side::After] {
                let role = role_of(object, side);
                for subject in subjects(object, side) {
                    let grant = Grant { binding: object, role: role.clone() };
                    accounts.grants.entry((side, subject)).or_default().push(grant);
                }
            }
            if !new_subjects(object).is_empty() {
                accounts.newly_bound.insert(role_of(object, Side::After));
            }
        }
        accounts
    }

    fn held(&self, side: Side, subject: &str) -> &[Grant<'a>] {
        self.grants.get(&(side, subject.to_owned())).map_or(&[], Vec::as_slice)
    }

    /// What `grant` gives beyond what `subject` has today. A renamed role or binding gives nothing.
    fn gain(&self, grant: &Grant, subject: &str) -> Option<String> {
        let namespace = &grant.binding.namespace;
        let reaches = |held: &&Grant| held.binding.namespace.is_none() || held.binding.namespace == *namespace;
        let mut held = self.held(Side::Before, subject).iter().filter(reaches);
        let rules_held = held.clone().filter_map(|held| Some(&self.roles.get(&held.role)?.1[0]));
        let rules_held = Permissions::of(rules_held);
        if held.any(|held| held.role == grant.role || held.role == (None, "cluster-admin".into())) {
            return None;
        }
        let (role_namespace, name) = &grant.role;
        let role = format!("the {} {name}", if role_namespace.is_some() { "Role" } else { "ClusterRole" });
        match self.roles.get(&grant.role) {
            Some((it, [_, rules])) if it.exists(Side::After) && it.get(Side::After, &["aggregationRule"]).is_null() => {
                let gains = summary(Permissions::of([rules]).beyond(&rules_held, MOST_RESOURCES), MOST_PHRASES)?;
                Some(format!("{role}, which allows {gains}"))
            }
            _ => Some(role + built_in_power(grant)),
        }
    }
}

/// What Kubernetes' own user-facing roles allow.
fn built_in_power(grant: &Grant) -> &'static str {
    match (&grant.role.0, grant.role.1.as_str()) {
        (None, "cluster-admin") if grant.binding.namespace.is_none() => ", which allows everything in the cluster",
        (None, "cluster-admin") => ", which allows everything in the namespace",
        (None, "admin" | "edit") => ", which can change workloads and read Secrets",
        (None, "view") => ", which can read most objects, but no Secrets",
        _ => "",
    }
}

fn role_of(binding: Object, side: Side) -> RoleId {
    let reference = binding.get(side, &["roleRef"]);
    (binding.namespace.clone().filter(|_| reference["kind"] == "Role"), text(&reference["name"]).to_owned())
}

fn subjects(binding: Object, side: Side) -> BTreeSet<String> {
    let name = |subject: &Value| match text(&subject["kind"]) {
        "ServiceAccount" => {
            let namespace = subject["namespace"].as_str().filter(|it| !it.is_empty()).or(binding.namespace.as_deref());
            service_account(namespace.unwrap_or_default(), text(&subject["name"]))
        }
        kind => format!("{kind} {}", text(&subject["name"])),
    };
    items(&binding.get(side, &["subjects"])).iter().map(name).collect()
}

fn new_subjects(binding: Object) -> BTreeSet<String> {
    if binding.touches(&["roleRef"]) {
        subjects(binding, Side::After)
    } else if binding.touches(&["subjects"]) {
        &subjects(binding, Side::After) - &subjects(binding, Side::Before)
    } else {
        BTreeSet::new()
    }
}

fn service_account(namespace: &str, name: &str) -> String {
    format!("ServiceAccount {namespace}/{name}")
}

/// `None` where there is nothing to say.
fn summary(mut phrases: Vec<String>, most: usize) -> Option<String> {
    if phrases.len() > most {
        phrases.truncate(most);
        phrases.push("and more".into());
    }
    (!phrases.is_empty()).then(|| phrases.join("; "))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{check, deployment};
    use crate::findings::RiskKind::Privilege;

    fn role(name: &str, resources: &str) -> String {
        format!("{name} rules: [{{apiGroups: [''], resources: [{resources}], verbs: [get]}}]\n")
    }

    fn binding(name: &str, role: &str, accounts: &[&str]) -> String {
        let (kind, role) = role.split_once(' ').unwrap();
        let subjects: Vec<_> =
            accounts.iter().map(|it| format!("{{kind: ServiceAccount, name: {it}, namespace: prod}}")).collect();
        format!("{name} roleRef: {{kind: {kind}, name: {role}}}, subjects: [{}]\n", subjects.join(", "))
    }

    #[test]
    fn a_role_gains() {
        let aggregated = "ClusterRole r metadata: {labels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}";
        check(
            Privilege,
            &[
                (&role("Role r", "pods"), &role("Role r", "pods, secrets"), "Role r gains get on secrets"),
                (&role("Role r", "pods"), &role("Role r", "nodes"), "Role r gains get on nodes; it loses get on pods"),
                ("", &role("Role r", "pods"), "Role r is new, and allows get on pods"),
                ("ClusterRole r", aggregated, "ClusterRole r adds its rules to the ClusterRole view"),
                (&role("Role r", "pods, secrets"), &role("Role r", "pods"), ""),
                (&role("Role r", "pods"), &role("Role renamed", "pods"), ""),
                (&role("Role r", "pods"), "", ""),
            ],
        );
    }

    #[test]
    fn a_binding_grants() {
        let bound = |name: &str, accounts| {
            role(&format!("Role {name}"), "pods")
                + &binding(&format!("RoleBinding {name}"), &format!("Role {name}"), accounts)
        };
        let admin = binding("ClusterRoleBinding b", "ClusterRole cluster-admin", &["a"]);
        let view = |name: &str| binding(name, "ClusterRole reader", &["a"]);
        let running_as =
            |account: &str| deployment("web", "", &format!("serviceAccountName: {account}"), "") + &bound("r", &["a"]);
        check(
            Privilege,
            &[
                (
                    "",
                    &admin,
                    "ClusterRoleBinding b gives ServiceAccount a the ClusterRole cluster-admin, which allows everything in the cluster",
                ),
                ("", &bound("r", &["a"]), "RoleBinding r gives ServiceAccount a the Role r, which allows get on pods"),
                (
                    &bound("r", &["a"]),
                    &bound("r", &["b", "a"]),
                    "RoleBinding r gives ServiceAccount b the Role r, which allows get on pods",
                ),
                (
                    &view("RoleBinding b"),
                    &view("ClusterRoleBinding b"),
                    "ClusterRoleBinding b gives ServiceAccount a the ClusterRole reader",
                ),
                (
                    &running_as("b"),
                    &running_as("a"),
                    "Deployment web moves to the ServiceAccount a, which has the Role r, which allows get on pods",
                ),
                (&running_as("a"), &running_as("b"), ""),
                (&view("ClusterRoleBinding b"), &view("RoleBinding b"), ""),
                (&bound("r", &["a"]), &bound("renamed", &["a"]), ""),
                (&bound("r", &["a", "b"]), &bound("r", &["b"]), ""),
                (&bound("r", &["a"]).replace(", namespace: prod", ""), &bound("r", &["a"]), ""),
                ("", &(String::from("Role r rules: []\n") + &binding("RoleBinding b", "Role r", &["a"])), ""),
            ],
        );
    }
}
