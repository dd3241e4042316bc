//! Exposure by NetworkPolicies. A pod is isolated while any policy selects it, and gets what any of those allows.

use std::collections::BTreeSet;

use serde_json::Value;

use super::exposure::port_name;
use super::object::{Object, Side};
use super::scope::Scope;
use super::selection::{selects, selects_everything};
use super::workload::Workload;
use crate::findings::{Risk, RiskKind};
use crate::manifest::json::items;
use crate::words::listed;

const EVERY_PORT: &str = "every port";

struct Direction {
    policy_type: &'static str,
    rules: &'static str,
    peers: &'static str,
}

const DIRECTIONS: [Direction; 2] = [
    Direction { policy_type: "Ingress", rules: "ingress", peers: "from" },
    Direction { policy_type: "Egress", rules: "egress", peers: "to" },
];

pub struct Policy<'a> {
    object: Object<'a>,
    specs: [Value; 2],
}

impl<'a> Policy<'a> {
    pub fn of(object: Object<'a>) -> Option<Self> {
        let is_policy = object.group_kind() == ("networking.k8s.io", "NetworkPolicy");
        is_policy.then(|| Policy { object, specs: object.both(&["spec"]) })
    }

    /// Its pod selector, if it limits traffic in this direction.
    fn selector(&self, side: Side, direction: &Direction) -> Option<&Value> {
        let spec = &self.specs[side as usize];
        let limits = match items(&spec["policyTypes"]) {
            [] => direction.policy_type == "Ingress" || !items(&spec["egress"]).is_empty(),
            types => types.iter().any(|it| it == direction.policy_type),
        };
        (limits && self.object.exists(side)).then_some(&spec["podSelector"])
    }

    /// Whether it isolates all that `selector` selects.
    fn covers(&self, side: Side, direction: &Direction, selector: &Value) -> bool {
        self.selector(side, direction).is_some_and(|own| own == selector || selects_everything(own))
    }

    fn isolates(&self, side: Side, direction: &Direction, workload: &Workload) -> bool {
        workload.object.exists(side)
            && self.selector(side, direction).is_some_and(|it| selects(it, workload.labels(side)))
    }

    /// The ports for which it allows any peer.
    fn open_ports(&self, side: Side, direction: &Direction) -> BTreeSet<String> {
        let is_anyone = |peer: &Value| matches!(peer["ipBlock"]["cidr"].as_str(), Some("0.0.0.0/0" | "::/0"));
        let mut open = BTreeSet::new();
        for rule in items(&self.specs[side as usize][direction.rules]) {
            let (peers, ports) = (items(&rule[direction.peers]), items(&rule["ports"]));
            if !peers.is_empty() && !peers.iter().any(is_anyone) {
                continue;
            }
            if ports.is_empty() || ports.iter().any(|port| port["port"].is_null()) {
                return BTreeSet::from([EVERY_PORT.to_owned()]);
            }
            open.extend(ports.iter().map(|port| format!("port {}", port_name(port))));
        }
        open
    }
}

pub fn risks<'a>(object: Object<'a>, scope: &Scope<'a>) -> Vec<Risk> {
    let (policies, workloads) = (scope.policies_beside(object), scope.workloads_beside(object));
    let Some(policy) = policies.iter().find(|it| std::ptr::eq(it.object.resource, object.resource)) else {
        return Vec::new();
    };
    let mut risks = Vec::new();
    let lost = DIRECTIONS.each_ref().map(|direction| no_longer_isolated(policy, direction, policies, workloads));
    if let Some(pods) = lost.iter().flatten().next() {
        let traffic = DIRECTIONS.iter().zip(&lost).filter(|(_, lost)| lost.is_some()).map(|(it, _)| it.rules);
        let verb = if object.is_removed() { "is removed, and no" } else { "no" };
        let predicate = format!("{verb} longer limits the {} of {pods}", listed(traffic, 2));
        risks.push(object.risk(RiskKind::Exposure, &["spec"], predicate));
    }
    for direction in DIRECTIONS.iter().filter(|_| object.touches(&["spec"])) {
        let ports = opened_ports(policy, direction, policies, workloads);
        if !ports.is_empty() {
            let predicate = format!("allows {} {} anywhere on {}", direction.rules, direction.peers, listed(ports, 4));
            risks.push(object.risk(RiskKind::Exposure, &["spec", direction.rules], predicate));
        }
    }
    risks
}

/// Names the pods that `policy` isolates today, and that none will.
fn no_longer_isolated(
    policy: &Policy,
    direction: &Direction,
    all: &[Policy],
    workloads: &[Workload],
) -> Option<String> {
    let selector = policy.selector(Side::Before, direction)?;
    if selects_everything(selector) {
        let is_covered = all.iter().any(|other| other.covers(Side::After, direction, selector));
        return (!is_covered).then(|| "every pod in the namespace".into());
    }
    let selected: Vec<_> = workloads.iter().filter(|it| policy.isolates(Side::Before, direction, it)).collect();
    // Its pods are not the release's, so only the selector can be compared.
    if selected.is_empty() {
        let is_covered = policy.selector(Side::After, direction).is_some()
            || all.iter().any(|other| other.covers(Side::After, direction, selector));
        return (!is_covered).then(|| "the pods that it selects".into());
    }
    let is_exposed = |workload: &&Workload| {
        workload.object.exists(Side::After)
            && !policy.isolates(Side::After, direction, workload)
            && !all.iter().any(|other| other.isolates(Side::After, direction, workload))
    };
    let exposed: BTreeSet<_> = selected.into_iter().filter(is_exposed).map(|it| it.object.to_string()).collect();
    (!exposed.is_empty()).then(|| listed(exposed, 3))
}

/// A first policy for some pods only takes away, whatever it allows.
fn opened_ports(policy: &Policy, direction: &Direction, all: &[Policy], workloads: &[Workload]) -> BTreeSet<String> {
    let Some(selector) = policy.selector(Side::After, direction) else { return BTreeSet::new() };
    let selected: Vec<_> = workloads.iter().filter(|it| policy.isolates(Side::After, direction, it)).collect();
    let is_in_force = |other: &&Policy| {
        other.covers(Side::Before, direction, selector)
            || selected.iter().any(|it| other.isolates(Side::Before, direction, it))
    };
    let in_force: Vec<_> = all.iter().filter(is_in_force).collect();
    let open: BTreeSet<_> = in_force.iter().flat_map(|other| other.open_ports(Side::Before, direction)).collect();
    if in_force.is_empty() || open.contains(EVERY_PORT) {
        return BTreeSet::new();
    }
    &policy.open_ports(Side::After, direction) - &open
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{check, deployment};
    use crate::findings::RiskKind::Exposure;

    #[test]
    fn pods_lose_their_isolation() {
        let policy = |name: &str, spec: &str| {
            format!("NetworkPolicy {name} spec: {{podSelector: {{matchLabels: {{app: web}}}}, {spec}}}\n")
        };
        let (closed, open) = (policy("p", "ingress: [{from: [{podSelector: {}}]}]"), policy("p", "ingress: [{}]"));
        let (deny_all, web) = ("NetworkPolicy all spec: {podSelector: {}}\n", deployment("web", "", "", ""));
        let none = String::new;
        for (before, after, expected) in [
            (closed.clone(), none(), "NetworkPolicy p is removed, and no longer limits the ingress of Deployment web"),
            (
                deny_all.into(),
                none(),
                "NetworkPolicy all is removed, and no longer limits the ingress of every pod in the namespace",
            ),
            (
                closed.replace("web", "foreign"),
                none(),
                "NetworkPolicy p is removed, and no longer limits the ingress of the pods that it selects",
            ),
            (
                closed.clone(),
                closed.replace("web", "wbe"),
                "NetworkPolicy p no longer limits the ingress of Deployment web",
            ),
            (
                policy("p", "policyTypes: [Ingress, Egress]"),
                policy("p", ""),
                "NetworkPolicy p no longer limits the egress of Deployment web",
            ),
            (closed.clone(), open.clone(), "NetworkPolicy p allows ingress from anywhere on every port"),
            (
                deny_all.into(),
                policy("p", "ingress: [{ports: [{port: 80}]}]") + deny_all,
                "NetworkPolicy p allows ingress from anywhere on port 80",
            ),
            (closed.clone() + deny_all, deny_all.into(), ""),
            (closed.clone(), closed.replace("Policy p", "Policy renamed"), ""),
            (open.clone(), closed.clone(), ""),
            (none(), open.clone(), ""),
        ] {
            check(Exposure, &[(&(before + &web), &(after + &web), expected)]);
        }
        check(Exposure, &[(&(closed + &web), "", "")]);
    }
}
