//! What a reviewer must know about an upgrade.

use super::{ClusterFindings, Findings, Release, Resource};
use crate::diff::Path;

/// From the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RiskKind {
    /// Data is deleted.
    Destroy,
    /// New pods will be refused, or cannot start.
    Rollout,
    /// Something stops serving.
    Downtime,
    /// Something becomes reachable from outside, or loses its protection.
    Exposure,
    /// An account or a pod gains power.
    Privilege,
    /// A value has no effect, or one of the last release is forgotten.
    Values,
    /// The cluster's CRDs will not be what the chart expects, or stored resources no longer fit them.
    Crd,
    /// Settings change, and the pods that read them at start are not restarted.
    Stale,
    /// A generated password or certificate changes.
    Rotation,
    /// An API is on its way out.
    Deprecated,
    /// Another manager holds a field of the chart, so its next change will conflict.
    Ownership,
}

impl RiskKind {
    pub const ALL: [RiskKind; 11] = {
        use RiskKind::*;
        [Destroy, Rollout, Downtime, Exposure, Privilege, Values, Crd, Stale, Rotation, Deprecated, Ownership]
    };

    /// As reports, rules and `--fail-on` spell it.
    pub fn name(self) -> &'static str {
        match self {
            RiskKind::Destroy => "destroy",
            RiskKind::Rollout => "rollout",
            RiskKind::Downtime => "downtime",
            RiskKind::Exposure => "exposure",
            RiskKind::Privilege => "privilege",
            RiskKind::Values => "values",
            RiskKind::Crd => "crd",
            RiskKind::Stale => "stale",
            RiskKind::Rotation => "rotation",
            RiskKind::Deprecated => "deprecated",
            RiskKind::Ownership => "ownership",
        }
    }
}

/// It belongs to the object or the release that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Risk {
    pub kind: RiskKind,
    /// A sentence that names what it is about, such as `Service shop goes from ClusterIP to LoadBalancer`.
    pub message: String,
    /// The field of the object, or for the kind `Values` the Helm value.
    pub field: Option<Path>,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Risk {
    pub fn new(kind: RiskKind, message: impl Into<String>) -> Risk {
        Risk { kind, message: message.into(), field: None, hint: None }
    }

    pub fn at(self, field: Path) -> Risk {
        Risk { field: Some(field), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Risk {
        Risk { hint: Some(hint.into()), ..self }
    }
}

/// A risk with the release, and the object or hook, that holds it.
#[derive(Clone, Copy)]
pub struct HeldRisk<'a> {
    pub cluster: &'a ClusterFindings,
    pub release: &'a Release,
    pub resource: Option<&'a Resource>,
    pub risk: &'a Risk,
}

impl Findings {
    /// The worst first.
    pub fn risks(&self) -> Vec<HeldRisk<'_>> {
        let mut risks = Vec::new();
        for (cluster, release) in self.releases_with_clusters() {
            risks.extend(release.risks.iter().map(|risk| HeldRisk { cluster, release, resource: None, risk }));
            for resource in release.resources() {
                risks.extend(resource.risks.iter().map(|risk| HeldRisk {
                    cluster,
                    release,
                    resource: Some(resource),
                    risk,
                }));
            }
        }
        risks.sort_by_key(|held| held.risk.kind);
        risks
    }
}

impl Resource {
    /// Its kind and name, as a risk or a report names it. The namespace is given only where it is another one.
    pub fn title_in(&self, namespace: &str) -> String {
        match self.namespace.as_deref().filter(|own| *own != namespace) {
            Some(own) => format!("{} {own}/{}", self.kind, self.name),
            None => format!("{} {}", self.kind, self.name),
        }
    }
}
