//! Something stops serving.

use serde_json::Value;

use super::exposure::{Reach, port_name};
use super::object::{Object, Side};
use super::routes::{ANY_HOST, Route};
use super::scope::Scope;
use super::selection::has_labels;
use super::workload::Workload;
use crate::diff::Step;
use crate::findings::{Risk, RiskKind};
use crate::manifest::json::{items, text};
use crate::words::listed;

pub fn risks<'a>(object: Object<'a>, scope: &Scope<'a>) -> Vec<Risk> {
    if !object.exists(Side::Before) {
        return Vec::new();
    }
    match (object.group_kind(), Workload::of(object)) {
        (_, Some(workload)) => stopped_pods(&workload, scope).into_iter().collect(),
        (("", "Service"), _) if object.is_removed() => {
            vec![risk(object, &[], "is removed, so its name stops resolving")]
        }
        (("", "Service"), _) => lost_ports(object).into_iter().chain(lost_pods(object, scope)).collect(),
        _ => lost_hosts(object, scope).into_iter().collect(),
    }
}

fn risk(object: Object, fields: &[&str], predicate: impl std::fmt::Display) -> Risk {
    object.risk(RiskKind::Downtime, fields, predicate)
}

fn stopped_pods<'a>(workload: &Workload<'a>, scope: &Scope<'a>) -> Option<Risk> {
    let object = workload.object;
    if !workload.is_long_running() || !object.touches(&["spec"]) {
        return None;
    }
    if object.is_removed() {
        let is_replaced = scope.workloads_beside(object).iter().any(|other| other.replaces(workload));
        return (!is_replaced && workload.replicas(Side::Before) > 0)
            .then(|| risk(object, &[], "is removed, and its pods stop"));
    }
    if object.touches(&["spec", "replicas"]) && workload.replicas(Side::After) == 0 {
        let before = workload.replicas(Side::Before);
        return (before > 0).then(|| risk(object, &["spec", "replicas"], format!("is scaled from {before} to 0")));
    }
    if object.kind != "Deployment" || !object.touches(&["spec", "template"]) {
        return None;
    }
    let strategy = object.get(Side::After, &["spec", "strategy"]);
    let unavailable = &strategy["rollingUpdate"]["maxUnavailable"];
    let cause = if strategy["type"] == "Recreate" {
        "its strategy is Recreate".to_owned()
    } else if unavailable == "100%" || unavailable.as_u64().is_some_and(|most| most >= workload.replicas(Side::After)) {
        format!("its maxUnavailable is {}", Step::text_of(unavailable))
    } else {
        return None;
    };
    let has_pods = [Side::Before, Side::After].into_iter().all(|side| workload.replicas(side) > 0);
    let predicate = format!("stops all its pods before the new ones are ready, as {cause}");
    (has_pods && workload.restarts()).then(|| risk(object, &["spec", "strategy"], predicate))
}

fn lost_ports(service: Object) -> Vec<Risk> {
    if !service.touches(&["spec"]) {
        return Vec::new();
    }
    let [before, after] = service.both(&["spec"]);
    let mut risks = Vec::new();
    if Reach::of(&after) < Reach::of(&before) {
        let (old, new) = (text(&before["type"]), after["type"].as_str().unwrap_or("ClusterIP"));
        risks.push(risk(
            service,
            &["spec", "type"],
            format!("goes from {old} to {new}, and loses its outside address"),
        ));
    }
    let mut lost = Vec::new();
    for old in items(&before["ports"]) {
        match items(&after["ports"]).iter().find(|new| port_name(new) == port_name(old)) {
            None => lost.push(format!("port {}", port_name(old))),
            Some(new) if old["nodePort"].is_u64() && new["nodePort"].is_u64() && old["nodePort"] != new["nodePort"] => {
                lost.push(format!("node port {}", old["nodePort"]));
            }
            Some(_) => {}
        }
    }
    // An ExternalName passes every port on.
    if !lost.is_empty() && after["type"] != "ExternalName" {
        risks.push(risk(service, &["spec", "ports"], format!("stops serving {}", listed(lost, 5))));
    }
    risks
}

/// Only for a Service that selects one of the workloads today. Any other may have pods that we do not see.
fn lost_pods<'a>(service: Object<'a>, scope: &Scope<'a>) -> Option<Risk> {
    let workloads = scope.workloads_beside(service);
    let [old_selector, new_selector] = service.both(&["spec", "selector"]);
    let selected =
        |side, selector| workloads.iter().filter(|it| has_labels(it.labels(side), selector)).collect::<Vec<_>>();
    let (before, after) = (selected(Side::Before, &old_selector), selected(Side::After, &new_selector));
    // Without a selector, someone else writes its endpoints.
    let wanted = new_selector.as_object().filter(|wanted| !wanted.is_empty() && !before.is_empty())?;
    if after.is_empty() {
        let labels: Vec<_> = wanted.iter().map(|(key, value)| format!("{key}={}", text(value))).collect();
        let predicate = format!("will select no pod of the release, as none has the labels {}", labels.join(","));
        return Some(risk(service, &["spec", "selector"], predicate));
    }
    if !service.touches(&["spec"]) && !before.iter().any(|workload| workload.touches_pod(&["ports"])) {
        return None;
    }
    let [old_ports, new_ports] = service.both(&["spec", "ports"]);
    let (declared_before, declared) = (container_ports(&before, Side::Before), container_ports(&after, Side::After));
    let is_dead = |new: &&Value| {
        let Some(old) = items(&old_ports).iter().find(|old| port_name(old) == port_name(new)) else { return false };
        // A pod need not declare a port that is given by number, so that counts only where the pod's own ports move.
        let is_certain = target(new).is_string() || target(new) == target(old) && !declared.is_empty();
        is_certain && declared_before.contains(&target(old)) && !declared.contains(&target(new))
    };
    let dead: Vec<_> = items(&new_ports).iter().filter(is_dead).map(|port| Step::text_of(target(port))).collect();
    let predicate = format!("sends traffic to the port {}, which its pods will not have", listed(&dead, 5));
    (!dead.is_empty()).then(|| risk(service, &["spec", "ports"], predicate))
}

fn target(port: &Value) -> &Value {
    port.get("targetPort").unwrap_or(&port["port"])
}

/// Their names and numbers.
fn container_ports<'w>(workloads: &[&'w Workload], side: Side) -> Vec<&'w Value> {
    let ports = workloads.iter().flat_map(|it| it.containers(side)).flat_map(|container| items(&container["ports"]));
    ports.flat_map(|port| [&port["name"], &port["containerPort"]]).collect()
}

fn lost_hosts(object: Object, scope: &Scope) -> Option<Risk> {
    if !object.touches(&["spec"]) {
        return None;
    }
    let [before, after] = Route::both(object)?;
    let is_served = |host: &str| after.serves(ANY_HOST) || scope.routes().iter().any(|[_, new]| new.serves(host));
    let lost = before.hosts.iter().filter(|host| !is_served(host));
    let lost: Vec<_> = lost.map(|host| host.replace(ANY_HOST, "the routes that have no host")).collect();
    let verb = if object.is_removed() { "is removed, and stops" } else { "stops" };
    (!lost.is_empty()).then(|| risk(object, &["spec"], format!("{verb} serving {}", listed(lost, 4))))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{check, deployment};
    use crate::findings::RiskKind::Downtime;

    #[test]
    fn pods_stop() {
        let web = |spec: &str| deployment("web", spec, "", "");
        let next = |spec: &str| web(spec).replace("web:1", "web:2");
        let (recreate, one_down) = ("strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxUnavailable: 1}}");
        let stops =
            |cause: &str| format!("Deployment web stops all its pods before the new ones are ready, as its {cause}");
        check(
            Downtime,
            &[
                (&web("replicas: 2"), &web("replicas: 0"), "Deployment web is scaled from 2 to 0"),
                (&web(""), "", "Deployment web is removed, and its pods stop"),
                (&web(recreate), &next(recreate), &stops("strategy is Recreate")),
                (&web(one_down), &next(one_down), &stops("maxUnavailable is 1")),
                (&web(one_down), &next(&format!("replicas: 2, {one_down}")), ""),
                (&web(""), &web(recreate), ""),
                (&web(recreate), &next(""), ""),
                (&web(&format!("replicas: 0, {recreate}")), &next(recreate), ""),
                (&web("replicas: 2"), &web("replicas: 1"), ""),
                (&web("replicas: 0"), "", ""),
                ("", &web("replicas: 0"), ""),
                (&web(""), &web("").replace("Deployment web", "StatefulSet renamed"), ""),
                (&web("").replace("Deployment", "Job"), "", ""),
            ],
        );
    }

    #[test]
    fn a_service_loses_its_pods() {
        let service = |app: &str, target: &str| {
            format!("Service s spec: {{selector: {{app: {app}}}, ports: [{{port: 80, targetPort: {target}}}]}}\n")
        };
        let web = |name: &str, port: u16| {
            deployment("web", "", "", &format!("ports: [{{name: {name}, containerPort: {port}}}]"))
        };
        let old = web("http", 8080);
        let no_pod =
            |app: &str| format!("Service s will select no pod of the release, as none has the labels app={app}");
        let no_port = |port: &str| format!("Service s sends traffic to the port {port}, which its pods will not have");
        for (before, after, expected) in [
            (service("web", "http"), service("wbe", "http") + &old, no_pod("wbe")),
            (service("web", "http"), service("web", "http") + &old.replace("app: web", "app: new"), no_pod("web")),
            (service("web", "http"), service("web", "http") + &web("renamed", 8080), no_port("http")),
            (service("web", "8080"), service("web", "8080") + &web("http", 9090), no_port("8080")),
            (service("web", "http"), service("web", "http") + &web("http", 9090), String::new()),
            (service("web", "8080"), service("web", "8080") + &deployment("web", "", "", ""), String::new()),
            (service("web", "http"), service("new", "http") + &old.replace("app: web", "app: new"), String::new()),
            (service("foreign", "http"), service("other", "http") + &old, String::new()),
            (String::new(), service("foreign", "http") + &old, String::new()),
        ] {
            check(Downtime, &[(&(before + &old), &after, &expected)]);
        }
    }

    #[test]
    fn a_port_or_a_host_goes() {
        let host = |name: &str, host: &str| format!("Ingress {name} spec: {{rules: [{{host: '{host}'}}]}}");
        check(
            Downtime,
            &[
                (
                    "Service s spec: {ports: [{port: 1}, {port: 2}]}",
                    "Service s spec: {ports: [{port: 2}]}",
                    "Service s stops serving port 1",
                ),
                ("Service s spec: {ports: [{port: 1, name: a}]}", "Service s spec: {ports: [{port: 1, name: b}]}", ""),
                (
                    "Service s spec: {type: LoadBalancer}",
                    "Service s spec: {type: ClusterIP}",
                    "Service s goes from LoadBalancer to ClusterIP, and loses its outside address",
                ),
                ("Service s", "", "Service s is removed, so its name stops resolving"),
                (&host("i", "a.example"), &host("i", "b.example"), "Ingress i stops serving a.example"),
                (&host("i", "a.example"), "", "Ingress i is removed, and stops serving a.example"),
                (&host("i", "a.example"), &host("i", "*.example"), ""),
                (&host("i", "a.example"), &host("renamed", "a.example"), ""),
                (&host("i", "a.example"), "HTTPRoute r spec: {hostnames: [a.example]}", ""),
                (&host("i", "a.example"), "IngressRoute r spec: {routes: [{match: 'Host(`a.example`)'}]}", ""),
            ],
        );
    }
}
