//! Something becomes reachable from outside, or loses its protection.

use std::collections::BTreeSet;

use ipnet::IpNet;
use serde_json::Value;

use super::network_policy;
use super::object::{Object, Side};
use super::routes::{ANY_HOST, Route};
use super::scope::Scope;
use crate::diff::Step;
use crate::findings::{Risk, RiskKind};
use crate::manifest::json::{items, strings, text};
use crate::words::listed;

const ANNOTATIONS: [&str; 2] = ["metadata", "annotations"];
/// The endings of the annotations that list the addresses that may connect.
const SOURCE_RANGES: [&str; 4] = ["-source-range", "-source-ranges", "/inbound-cidrs", "/allow-list"];
/// The endings of annotations that protect a Service or an Ingress. Those of one row stand in for each other.
const GUARDS: [(&str, &[&str]); 3] = [
    ("authentication", &["/auth-type", "/auth-url", "/auth-tls-secret"]),
    ("TLS certificate", &["-ssl-cert", "/certificate-arn", "/managed-certificates", "/pre-shared-cert"]),
    ("private address", &["-load-balancer-internal", "-internal-load-balancer", "/load-balancer-type", "scheme"]),
];

/// From where a Service can be reached.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reach {
    Cluster,
    NodePort,
    LoadBalancer,
}

impl Reach {
    pub fn of(spec: &Value) -> Reach {
        match text(&spec["type"]) {
            "LoadBalancer" => Reach::LoadBalancer,
            "NodePort" => Reach::NodePort,
            _ => Reach::Cluster,
        }
    }
}

/// `80`, or `53/UDP`.
pub fn port_name(port: &Value) -> String {
    let number = Step::text_of(&port["port"]);
    port["protocol"]
        .as_str()
        .filter(|it| *it != "TCP")
        .map_or(number.clone(), |protocol| format!("{number}/{protocol}"))
}

pub fn risks<'a>(object: Object<'a>, scope: &Scope<'a>) -> Vec<Risk> {
    match object.group_kind() {
        ("networking.k8s.io", "NetworkPolicy") => network_policy::risks(object, scope),
        _ if !object.is_written() || !object.touches(&["spec"]) && !object.touches(&ANNOTATIONS) => Vec::new(),
        ("", "Service") => service(object),
        _ => Route::both(object).map(|routes| route(object, &routes, scope)).unwrap_or_default(),
    }
}

fn risk(object: Object, fields: &[&str], predicate: String) -> Risk {
    object.risk(RiskKind::Exposure, fields, predicate)
}

fn service(object: Object) -> Vec<Risk> {
    let [before, after] = object.both(&["spec"]);
    let ports = |spec: &Value| items(&spec["ports"]).iter().map(port_name).collect::<Vec<_>>();
    let (old_ports, new_ports, new_type) = (ports(&before), ports(&after), text(&after["type"]));
    let mut risks = Vec::new();
    if Reach::of(&after) > Reach::of(&before) {
        let predicate = if object.is_added() {
            format!("is a new {new_type} on port {}", listed(new_ports, 5))
        } else {
            format!("goes from {} to {new_type}", before["type"].as_str().unwrap_or("ClusterIP"))
        };
        risks.push(risk(object, &["spec", "type"], predicate));
    } else if Reach::of(&after) > Reach::Cluster {
        let opened: Vec<_> = new_ports.iter().filter(|port| !old_ports.contains(port)).collect();
        if !opened.is_empty() {
            risks.push(risk(object, &["spec", "ports"], format!("opens port {} on its {new_type}", listed(opened, 5))));
        }
        if Reach::of(&after) == Reach::LoadBalancer {
            risks.extend(lost_protection(object));
        }
    }
    let old_addresses: BTreeSet<_> = strings(&before["externalIPs"]).collect();
    let addresses: Vec<_> = strings(&after["externalIPs"]).filter(|it| !old_addresses.contains(it)).collect();
    if !addresses.is_empty() {
        risks.push(risk(object, &["spec", "externalIPs"], format!("gets the external IP {}", listed(addresses, 3))));
    }
    risks
}

fn route(object: Object, [before, after]: &[Route; 2], scope: &Scope) -> Vec<Risk> {
    let mut risks = Vec::new();
    // A host that moves here from a route that is removed or renamed was reachable before.
    let moves_here = |host: &str| scope.routes().iter().any(|[old, new]| old.serves(host) && !new.serves(host));
    let was_served = |host: &str| before.serves(host) || before.serves(ANY_HOST) || moves_here(host);
    let opened: Vec<_> = after.hosts.iter().filter(|host| !was_served(host)).collect();
    let is_new =
        |(path, service): &&(String, String)| before.backends.iter().all(|old| old.0 != *path && old.1 != *service);
    if !opened.is_empty() {
        let verb = if object.is_added() { "is new, and serves" } else { "starts to serve" };
        risks.push(risk(object, &["spec"], format!("{verb} {}", listed(opened, 4))));
    } else if !object.is_added() && after.backends.iter().any(|backend| is_new(&backend)) {
        let paths = after.backends.iter().filter(is_new).map(|(path, service)| format!("Service {service} at {path}"));
        risks.push(risk(object, &["spec"], format!("starts to serve {}", listed(paths, 3))));
    }
    // Routes of the Gateway API leave TLS to their Gateway.
    if object.kind == "Gateway" || !matches!(object.group_kind().0, "gateway.networking.k8s.io" | "networking.istio.io")
    {
        let has_tls = |side: Side, host| scope.routes().iter().any(|it| it[side as usize].tls_hosts.contains(host));
        let plain = after.hosts.iter().filter(|host| has_tls(Side::Before, *host) && !has_tls(Side::After, *host));
        let plain: Vec<_> = plain.collect();
        if !plain.is_empty() {
            risks.push(risk(object, &["spec", "tls"], format!("no longer has TLS for {}", listed(plain, 4))));
        }
    }
    risks.extend(lost_protection(object));
    risks
}

fn lost_protection(object: Object) -> Vec<Risk> {
    let annotations = object.both(&ANNOTATIONS);
    let fields = object.both(&["spec", "loadBalancerSourceRanges"]);
    let mut risks = Vec::new();
    let [old_ranges, new_ranges] = [0, 1].map(|side| {
        let listed = ending_with(&annotations[side], &SOURCE_RANGES).flat_map(|(_, list)| list.split([',', ' ']));
        strings(&fields[side]).chain(listed).filter_map(address_range).collect::<Vec<_>>()
    });
    let is_allowed = |new: &IpNet| old_ranges.iter().any(|old| old.contains(new) || old.prefix_len() == 0);
    let wider: Vec<_> = new_ranges.iter().filter(|new| !is_allowed(new)).collect();
    let field: &[&str] = if fields[0].is_null() { &ANNOTATIONS } else { &["spec", "loadBalancerSourceRanges"] };
    if !old_ranges.is_empty() && old_ranges.iter().all(|old| old.prefix_len() > 0) {
        if new_ranges.is_empty() {
            let predicate = format!("drops its source ranges ({}), so anyone can connect", listed(&old_ranges, 3));
            risks.push(risk(object, field, predicate));
        } else if !wider.is_empty() {
            risks.push(risk(object, field, format!("widens its source ranges by {}", listed(wider, 3))));
        }
    }
    for (guard, endings) in GUARDS {
        let is_on = |(_, value): &(&str, &str)| match guard {
            "private address" => ["true", "internal", "0.0.0.0/0"].contains(&value.to_lowercase().as_str()),
            _ => !matches!(*value, "" | "none"),
        };
        if let [Some((name, _)), None] = annotations.each_ref().map(|side| ending_with(side, endings).find(is_on)) {
            risks.push(risk(object, &["metadata", "annotations", name], format!("loses its {guard} ({name})")));
        }
    }
    risks
}

fn ending_with<'a>(annotations: &'a Value, endings: &'a [&str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let all = annotations.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), text(value)));
    all.filter(|(name, _)| endings.iter().any(|ending| name.ends_with(ending)) && !name.contains("deny"))
}

fn address_range(text: &str) -> Option<IpNet> {
    text.trim().parse().ok().or_else(|| text.trim().parse::<std::net::IpAddr>().ok().map(IpNet::from))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::check;
    use crate::findings::RiskKind::Exposure;

    #[test]
    fn a_service_is_exposed() {
        let service = |spec: &str| format!("Service s spec: {{ports: [{{port: 80}}], {spec}}}");
        let (inside, node, balancer) =
            (service("type: ClusterIP"), service("type: NodePort"), service("type: LoadBalancer"));
        let from = |range: &str| service(&format!("type: LoadBalancer, loadBalancerSourceRanges: [{range}]"));
        let two_ports = |service: &str| service.replace("80}", "80}, {port: 53, protocol: UDP}");
        let private =
            format!("{balancer}, metadata: {{annotations: {{networking.gke.io/load-balancer-type: Internal}}}}");
        check(
            Exposure,
            &[
                ("", &node, "Service s is a new NodePort on port 80"),
                (&inside, &balancer, "Service s goes from ClusterIP to LoadBalancer"),
                (&balancer, &two_ports(&balancer), "Service s opens port 53/UDP on its LoadBalancer"),
                (&inside, &service("externalIPs: [192.0.2.1]"), "Service s gets the external IP 192.0.2.1"),
                (
                    &from("10.0.0.0/8"),
                    &balancer,
                    "Service s drops its source ranges (10.0.0.0/8), so anyone can connect",
                ),
                (&from("10.0.0.0/8"), &from("0.0.0.0/0"), "Service s widens its source ranges by 0.0.0.0/0"),
                (&private, &balancer, "Service s loses its private address (networking.gke.io/load-balancer-type)"),
                (&from("10.0.0.0/8"), &from("10.1.0.0/16"), ""),
                (&from("0.0.0.0/0"), &balancer, ""),
                (&from("10.0.0.0/8"), &inside, ""),
                (&balancer, &from("10.0.0.0/8"), ""),
                (&balancer, &node, ""),
                (&balancer, "", ""),
                (&inside, &two_ports(&inside), ""),
                ("", &inside, ""),
            ],
        );
    }

    #[test]
    fn a_route_is_exposed() {
        let plain =
            "Ingress i spec: {rules: [{host: a.example, http: {paths: [{path: /, backend: {service: {name: web}}}]}}]}";
        let tls = |hosts: &str| plain.replace("{rules", &format!("{{tls: [{{hosts: [{hosts}]}}], rules"));
        let admin = plain.replace("paths: [", "paths: [{path: /admin, backend: {service: {name: admin}}}, ");
        let with = |annotation: &str| {
            format!("{plain}, metadata: {{annotations: {{nginx.ingress.kubernetes.io/{annotation}}}}}")
        };
        let gateway = |protocol: &str| format!("Gateway g spec: {{listeners: [{{port: 443, protocol: {protocol}}}]}}");
        let route = "HTTPRoute r spec: {hostnames: [a.example]}";
        check(
            Exposure,
            &[
                ("", plain, "Ingress i is new, and serves a.example"),
                ("", route, "HTTPRoute r is new, and serves a.example"),
                (plain, &plain.replace("a.example", "b.example"), "Ingress i starts to serve b.example"),
                (plain, &admin, "Ingress i starts to serve Service admin at /admin"),
                (&tls("a.example"), plain, "Ingress i no longer has TLS for a.example"),
                (&gateway("HTTPS"), &gateway("HTTP"), "Gateway g no longer has TLS for any host on port 443"),
                (
                    &with("auth-url: x"),
                    plain,
                    "Ingress i loses its authentication (nginx.ingress.kubernetes.io/auth-url)",
                ),
                (
                    &with("whitelist-source-range: 10.0.0.1"),
                    plain,
                    "Ingress i drops its source ranges (10.0.0.1/32), so anyone can connect",
                ),
                (&with("whitelist-source-range: 10.0.0.1"), &with("allowlist-source-range: 10.0.0.1"), ""),
                (&tls("a.example"), &tls("'*.example'"), ""),
                (plain, &tls("a.example"), ""),
                (plain, &plain.replace("Ingress i", "Ingress renamed"), ""),
                (plain, &plain.replace("web", "renamed"), ""),
                (&tls("a.example"), route, ""),
                ("", "HTTPRoute r spec: {parentRefs: [{kind: Service, name: web}]}", ""),
            ],
        );
    }
}
