//! What an Ingress, a Gateway or a route lets in, in one form for all their kinds.

use std::collections::BTreeSet;

use serde_json::Value;

use super::object::{Object, Side};
use crate::diff::Step;
use crate::manifest::json::{items, strings, text};

/// Stands for a rule that names no host.
pub const ANY_HOST: &str = "any host";

/// Empty where the object does not exist.
#[derive(Default)]
pub struct Route {
    /// For a Gateway, each has its port.
    pub hosts: BTreeSet<String>,
    /// Those that it serves with TLS.
    pub tls_hosts: BTreeSet<String>,
    /// Each path with its Service.
    pub backends: BTreeSet<(String, String)>,
}

impl Route {
    /// Before and after. `None` for any other kind of object.
    pub fn both(object: Object) -> Option<[Route; 2]> {
        let read = Route::reader(object)?;
        let route = |side| if object.exists(side) { read(&object.get(side, &["spec"])) } else { Route::default() };
        Some([Side::Before, Side::After].map(route))
    }

    fn reader(object: Object) -> Option<fn(&Value) -> Route> {
        Some(match object.group_kind() {
            ("networking.k8s.io", "Ingress") => ingress,
            ("gateway.networking.k8s.io", "Gateway") => gateway,
            ("gateway.networking.k8s.io", kind) if kind.ends_with("Route") => gateway_route,
            ("route.openshift.io", "Route") => |spec| Route::of(spec["host"].as_str(), spec["tls"].is_object()),
            ("traefik.io" | "traefik.containo.us", "IngressRoute") => traefik,
            ("networking.istio.io", "VirtualService") => istio,
            _ => return None,
        })
    }

    fn of<'a>(hosts: impl IntoIterator<Item = &'a str>, has_tls: bool) -> Route {
        let mut hosts: BTreeSet<_> = hosts.into_iter().map(host).collect();
        if hosts.is_empty() {
            hosts.insert(ANY_HOST.into());
        }
        Route { tls_hosts: if has_tls { hosts.clone() } else { BTreeSet::new() }, hosts, ..Route::default() }
    }

    /// By its name or by a wildcard. A rule without a host may be for another address, so it stands for no name.
    pub fn serves(&self, host: &str) -> bool {
        covers(&self.hosts, host)
    }
}

fn covers(hosts: &BTreeSet<String>, host: &str) -> bool {
    hosts.contains(host) || host.split_once('.').is_some_and(|(_, domain)| hosts.contains(&format!("*.{domain}")))
}

fn host(name: &str) -> String {
    if matches!(name, "" | "*") { ANY_HOST } else { name }.to_owned()
}

fn ingress(spec: &Value) -> Route {
    let (rules, tls) = (items(&spec["rules"]), items(&spec["tls"]));
    // An entry without hosts is for all of them.
    let is_all_tls = tls.iter().any(|entry| items(&entry["hosts"]).is_empty());
    let mut route = Route::of(rules.iter().map(|rule| text(&rule["host"])), is_all_tls);
    let certified = tls.iter().flat_map(|entry| strings(&entry["hosts"])).map(host).collect();
    route.tls_hosts.extend(route.hosts.iter().filter(|host| covers(&certified, host)).cloned());
    for path in rules.iter().flat_map(|rule| items(&rule["http"]["paths"])) {
        route.backends.insert((text(&path["path"]).into(), text(&path["backend"]["service"]["name"]).into()));
    }
    route
}

fn gateway(spec: &Value) -> Route {
    let mut route = Route::default();
    for listener in items(&spec["listeners"]) {
        let name = format!("{} on port {}", host(text(&listener["hostname"])), Step::text_of(&listener["port"]));
        if matches!(text(&listener["protocol"]), "HTTPS" | "TLS") {
            route.tls_hosts.insert(name.clone());
        }
        route.hosts.insert(name);
    }
    route
}

fn gateway_route(spec: &Value) -> Route {
    // A route whose parent is a Service is for traffic within a mesh.
    let parents = items(&spec["parentRefs"]);
    if !parents.is_empty() && parents.iter().all(|parent| parent["kind"] == "Service") {
        return Route::default();
    }
    let mut route = Route::of(strings(&spec["hostnames"]), false);
    for rule in items(&spec["rules"]) {
        let path = rule["matches"][0]["path"]["value"].as_str().unwrap_or("/");
        route.backends.extend(items(&rule["backendRefs"]).iter().map(|it| (path.into(), text(&it["name"]).into())));
    }
    route
}

/// A rule reads ``Host(`example.com`) && PathPrefix(`/`)``.
fn traefik(spec: &Value) -> Route {
    let calls = items(&spec["routes"]).iter().flat_map(|route| text(&route["match"]).split("Host(").skip(1));
    let arguments = calls.filter_map(|call| call.split(')').next()).flat_map(|list| list.split(','));
    Route::of(arguments.map(|host| host.trim_matches([' ', '`', '"'])), spec["tls"].is_object())
}

fn istio(spec: &Value) -> Route {
    let has_gateway = strings(&spec["gateways"]).any(|gateway| gateway != "mesh");
    if has_gateway { Route::of(strings(&spec["hosts"]), false) } else { Route::default() }
}
