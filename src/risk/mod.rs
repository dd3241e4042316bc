//! Finds what a reviewer must know about an upgrade. Each kind of risk is a pure function of the findings.
//!
//! The kinds `rollout`, `crd` and `values` need the server or Helm, so the engine and the sources find those.

mod deprecated;
mod destroy;
mod downtime;
mod exposure;
#[cfg(test)]
mod fixtures;
mod network_policy;
mod object;
pub mod permissions;
mod pod_security;
mod privilege;
mod rotation;
mod routes;
mod scope;
mod selection;
mod stale;
mod workload;

use crate::findings::{ClusterFindings, Question, Release, Risk};
use object::Object;
use scope::Scope;
pub use workload::split_image;

/// Adds to the risks of each object and hook. A risk may depend on any other object of the cluster's findings.
pub fn assess(cluster: &mut ClusterFindings, question: Question) {
    let scope = Scope::of(&cluster.releases);
    let found: Vec<_> = scope.listed().map(|object| risks(object, &scope, question)).collect();
    for (resource, risks) in cluster.releases.iter_mut().flat_map(Release::resources_mut).zip(found) {
        resource.risks.extend(risks);
    }
}

fn risks<'a>(object: Object<'a>, scope: &Scope<'a>, question: Question) -> Vec<Risk> {
    if question == Question::Audit {
        return deprecated::risks(object);
    }
    let mut risks = destroy::risks(object);
    if !object.is_hook() {
        risks.extend(downtime::risks(object, scope));
        risks.extend(exposure::risks(object, scope));
        risks.extend(stale::risks(object, scope));
    }
    if object.is_written() && !object.is_idle_hook() {
        risks.extend(privilege::risks(object, scope));
        risks.extend(rotation::risks(object));
        risks.extend(deprecated::risks(object));
    }
    risks
}
