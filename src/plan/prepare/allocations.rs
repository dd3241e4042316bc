//! Node ports and cluster IPs. A dry run allocates nothing, so it misses what the Services of one upgrade do to
//! each other, and it checks neither a port's range nor whether an address is free.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_json::Value;

use super::{ObjectPair, OrderEffect};
use crate::findings::{Rejection, Unverified};
use crate::manifest::{Document, ObjectId, Role};

const USUAL_NODE_PORTS: RangeInclusive<u64> = 30000..=32767;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Claim {
    NodePort(u64),
    ClusterIp(String),
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Claim::NodePort(port) => write!(f, "the node port {port}"),
            Claim::ClusterIp(address) => write!(f, "the cluster IP {address}"),
        }
    }
}

fn claims(service: Option<&Document>) -> Vec<Claim> {
    let spec = service.map_or(Value::Null, |service| service.json.value()["spec"].take());
    let ports = spec["ports"].as_array().into_iter().flatten().filter_map(|port| port["nodePort"].as_u64());
    let address = spec["clusterIP"].as_str().filter(|address| !matches!(*address, "" | "None"));
    ports.filter(|port| *port > 0).map(Claim::NodePort).chain(address.map(|it| Claim::ClusterIp(it.into()))).collect()
}

enum Availability {
    Taken(Rejection),
    /// By a Service that Helm updates earlier.
    Freed,
    Unchecked(String),
}

#[derive(Default)]
pub struct Allocations(HashMap<ObjectId, Availability>);

impl Allocations {
    /// Goes through the Services in Helm's order. One that is removed holds its claims to the end.
    pub fn of(pairs: &[Arc<ObjectPair>]) -> Allocations {
        let is_service = |it: &&Arc<ObjectPair>| {
            it.id.kind == "Service" && it.id.group.is_empty() && it.document().role == Role::Object
        };
        let mut services: Vec<_> = pairs.iter().filter(is_service).map(|it| (it, claims(it.stored.as_ref()))).collect();
        services.sort_by_key(|(service, _)| &service.step);
        let mut holders: HashMap<_, _> =
            services.iter().flat_map(|(service, old)| old.iter().map(|claim| (claim.clone(), &service.id))).collect();
        let (mut freed, mut found) = (HashSet::new(), HashMap::new());
        for (service, old) in services.iter().filter(|(service, _)| service.rendered.is_some()) {
            let new = claims(service.rendered.as_ref());
            // A cluster IP stays with its Service even when the chart stops naming it.
            for claim in old.iter().filter(|claim| matches!(claim, Claim::NodePort(_)) && !new.contains(claim)) {
                holders.remove(claim);
                freed.insert(claim.clone());
            }
            for claim in new.into_iter().filter(|claim| !old.contains(claim)) {
                let availability = match (*holders.entry(claim.clone()).or_insert(&service.id), &claim) {
                    (holder, _) if *holder != service.id => Availability::Taken(Rejection::new(format!(
                        "{claim} is still used by the Service {} when Helm applies this one",
                        holder.name
                    ))),
                    _ if freed.contains(&claim) => Availability::Freed,
                    (_, Claim::NodePort(port)) if USUAL_NODE_PORTS.contains(port) => continue,
                    _ => Availability::Unchecked(claim.to_string()),
                };
                if !matches!(found.get(&service.id), Some(Availability::Taken(_))) {
                    found.insert(service.id.clone(), availability);
                }
            }
        }
        Allocations(found)
    }

    pub fn frees_port_of(&self, pair: &ObjectPair) -> bool {
        matches!(self.0.get(&pair.id), Some(Availability::Freed))
    }

    pub fn effect_on(&self, pair: &ObjectPair) -> Option<OrderEffect> {
        match self.0.get(&pair.id)? {
            Availability::Taken(rejection) => Some(OrderEffect::Fails(rejection.clone())),
            Availability::Unchecked(claim) => Some(OrderEffect::Unverified(Unverified::NotAllocated(claim.clone()))),
            Availability::Freed => None,
        }
    }
}
