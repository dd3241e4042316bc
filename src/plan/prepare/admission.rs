//! Objects of the upgrade that change what the server admits afterwards: webhooks, policies, quotas and the like.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::ObjectPair;
use crate::cluster::{Api, Reason};
use crate::findings::Unverified;
use crate::manifest::Document;

/// Such an object, which is added, changed or removed.
pub struct Gate {
    pub source: Arc<ObjectPair>,
    kind: GateKind,
}

enum GateKind {
    /// A webhook or a policy. Without rules, it may cover any object.
    Policy(Option<Vec<Rule>>),
    Quota,
    LimitRange,
    /// Its labels choose the Pod Security level, and which policies apply.
    Namespace,
    StorageClass {
        allows_expansion: bool,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    api_groups: Vec<String>,
    resources: Vec<String>,
}

impl Gate {
    pub fn of(pair: &Arc<ObjectPair>) -> Option<Gate> {
        let versions = || [&pair.stored, &pair.rendered].into_iter().flatten().map(|document| document.json.value());
        let kind = match (pair.id.group.as_str(), pair.id.kind.as_str()) {
            ("", "ResourceQuota") => GateKind::Quota,
            ("", "LimitRange") => GateKind::LimitRange,
            ("", "Namespace") => GateKind::Namespace,
            ("storage.k8s.io", "StorageClass") => GateKind::StorageClass {
                allows_expansion: pair.document().json.value()["allowVolumeExpansion"] == true,
            },
            ("admissionregistration.k8s.io", kind) if !kind.ends_with("Binding") => {
                GateKind::Policy(Some(versions().flat_map(|object| rules_of(&object)).collect()))
            }
            (
                "admissionregistration.k8s.io" | "kyverno.io" | "policies.kyverno.io" | "constraints.gatekeeper.sh",
                _,
            ) => GateKind::Policy(None),
            _ => return None,
        };
        let changes = pair.stored.as_ref().map(substance) != pair.rendered.as_ref().map(substance);
        changes.then(|| Gate { source: pair.clone(), kind })
    }

    /// Whether it applies to objects of this kind in this namespace.
    pub fn covers(&self, api: &Api, namespace: Option<&str>) -> bool {
        let own = &self.source.id;
        let has = |list: &[String], name: &str| list.iter().any(|it| it == name || it == "*" || it == "*/*");
        let is_claim = api.kind == "PersistentVolumeClaim";
        match &self.kind {
            GateKind::Policy(None) => own.namespace.is_none() || own.namespace.as_deref() == namespace,
            GateKind::Policy(Some(rules)) => {
                rules.iter().any(|rule| has(&rule.api_groups, api.group()) && has(&rule.resources, &api.plural))
            }
            GateKind::Quota => own.namespace.as_deref() == namespace,
            GateKind::LimitRange => own.namespace.as_deref() == namespace && (is_claim || api.kind == "Pod"),
            GateKind::Namespace => Some(own.name.as_str()) == namespace,
            GateKind::StorageClass { .. } => is_claim,
        }
    }

    /// Whether a refusal for this reason may be gone once this has changed.
    pub fn may_lift(&self, reason: Reason) -> bool {
        let existed = self.source.stored.is_some();
        match self.kind {
            // A new mutating webhook can fix what validation refuses, but a new validating one lifts nothing.
            GateKind::Policy(_) if self.source.id.kind.starts_with("Mutating") => reason == Reason::Denied,
            GateKind::Policy(_) => (existed || self.source.id.kind.contains("Exception")) && reason == Reason::Denied,
            GateKind::Quota => existed && reason == Reason::OverQuota,
            // Its defaults may be what a quota asks for.
            GateKind::LimitRange => existed && reason == Reason::OutsideLimitRange || reason == Reason::OverQuota,
            GateKind::Namespace => matches!(reason, Reason::Denied | Reason::PodSecurity),
            GateKind::StorageClass { allows_expansion } => allows_expansion && reason == Reason::NotResizable,
        }
    }

    /// Whether it may refuse an object of this kind that the server accepts now. `quota.rs` adds up all but pods.
    pub fn may_refuse(&self, api: &Api) -> bool {
        self.source.rendered.is_some()
            && match self.kind {
                GateKind::Policy(_) | GateKind::LimitRange => true,
                GateKind::Quota | GateKind::Namespace => api.kind == "Pod",
                GateKind::StorageClass { .. } => false,
            }
    }

    pub fn forbids_expansion_of(&self, class: &str) -> bool {
        matches!(self.kind, GateKind::StorageClass { allows_expansion: false }) && self.source.id.name == class
    }

    pub fn as_reason(&self) -> Unverified {
        Unverified::AdmissionChanges { kind: self.source.id.kind.clone(), name: self.source.id.name.clone() }
    }
}

fn rules_of(object: &Value) -> Vec<Rule> {
    let of_webhooks = object["webhooks"].as_array().into_iter().flatten().map(|webhook| &webhook["rules"]);
    let lists = of_webhooks.chain([&object["spec"]["matchConstraints"]["resourceRules"]]);
    lists.flat_map(|rules| Vec::deserialize(rules).unwrap_or_default()).collect()
}

/// Without what a new chart version changes on every object.
fn substance(document: &Document) -> Value {
    let mut object = document.json.value();
    let mut labels = object["metadata"].take()["labels"].take();
    if let Some(labels) = labels.as_object_mut().filter(|_| document.kind == "Namespace") {
        labels.retain(|key, _| !matches!(key.as_str(), "helm.sh/chart" | "chart" | "app.kubernetes.io/version"));
        object["metadata"] = labels.clone().into();
    }
    object
}
