//! What one step of an upgrade does for another. Each dry run sees the cluster as it is now, without the earlier steps.

use std::collections::{HashMap, HashSet};

use super::ObjectPair;
use super::allocations::Allocations;
use crate::cluster::{Reason, Status};
use crate::diff::Shape;
use crate::findings::{Rejection, Unverified};
use crate::manifest::{CrdSpec, Document, Role};
use crate::plan::Coverage;

#[derive(Default)]
pub struct Dependencies {
    /// The objects that the upgrade applies, by name.
    applied: HashMap<String, Vec<Applied>>,
    allocations: Allocations,
    /// Namespaces whose quota or limits change.
    new_limits: HashSet<Option<String>>,
    /// By `apiVersion` and `kind`: the kinds whose CRD is new or changes.
    crds: HashMap<(String, String), NewCrd>,
}

struct Applied {
    /// In lower case.
    kind: String,
    /// The release of an ordinary object, which comes after that release's pre-hooks.
    after_hooks_of: Option<usize>,
}

struct NewCrd {
    release: usize,
    is_template: bool,
    replaces_older: bool,
}

/// What the other steps mean for an object that the server accepts on its own.
#[derive(Clone, Debug)]
pub enum OrderEffect {
    Fails(Rejection),
    Unverified(Unverified),
}

impl Dependencies {
    pub fn of(pairs: &[ObjectPair]) -> Dependencies {
        let mut found = Dependencies { allocations: Allocations::of(pairs), ..Dependencies::default() };
        for pair in pairs {
            let Some(rendered) = pair.rendered.as_ref().filter(|it| it.role != Role::Crd || pair.plan.installs())
            else {
                continue;
            };
            let (release, stored) = (pair.plan.index, pair.stored.as_ref());
            let after_hooks_of = (rendered.role == Role::Object).then_some(release);
            let applied = Applied { kind: rendered.kind.to_lowercase(), after_hooks_of };
            found.applied.entry(rendered.name.clone()).or_default().push(applied);
            if matches!(rendered.kind.as_str(), "LimitRange" | "ResourceQuota")
                && stored.is_some_and(|it| it.json != rendered.json)
            {
                found.new_limits.insert(pair.id.namespace.clone());
            }
            if rendered.is_crd() && stored.is_none_or(|stored| CrdSpec::differs(&stored.json, &rendered.json)) {
                for kind in CrdSpec::of(&rendered.json).iter().flat_map(CrdSpec::kinds) {
                    let (is_template, replaces_older) = (rendered.role != Role::Crd, stored.is_some());
                    found.crds.insert(kind, NewCrd { release, is_template, replaces_older });
                }
            }
        }
        found
    }

    /// For an object whose kind is not served: why it will be by then, or else why Helm fails.
    pub fn of_unserved_kind(&self, pair: &ObjectPair) -> Result<Unverified, Rejection> {
        let (Document { api_version, kind, role, .. }, plan) = (pair.document(), &pair.plan);
        let unknown = format!("the cluster does not know the kind {kind} in {api_version}");
        let by_helm = plan.marks.is_some();
        match self.crd_of(pair) {
            Some(crd) if crd.is_template && crd.release == plan.index && by_helm && *role == Role::Object => {
                let why = "its CRD is a template, and Helm looks up every kind before it applies any";
                Err(Rejection::new(format!("{unknown}: {why}")).hint("move the CRD to crds/, or install it first"))
            }
            Some(_) => Ok(Unverified::CrdArrives),
            None if Shape::is_built_in_group(&pair.id.group) => Err(Rejection::new(unknown)),
            None if by_helm && plan.installs() && plan.coverage != Coverage::Complete => {
                Ok(Unverified::CrdNotInInput { api_version: api_version.clone(), kind: kind.clone() })
            }
            None => Err(Rejection::new(unknown).hint("install its CRD first; an upgrade never applies crds/")),
        }
    }

    /// Why the server's refusal of a dry run says nothing about the real upgrade.
    pub fn excuse(&self, pair: &ObjectPair, status: &Status) -> Option<Unverified> {
        let plan = &pair.plan;
        match status.reason {
            Reason::Forbidden => Some(Unverified::Forbidden),
            Reason::DryRunUnsupported => Some(Unverified::DryRunUnsupported(status.message.clone())),
            Reason::NamespaceNotFound
                if status.details.name == plan.namespace
                    && plan.installs()
                    && plan.tolerates_missing_namespace
                    && plan.marks.is_some() =>
            {
                Some(Unverified::NamespaceMissing)
            }
            Reason::NodePortAllocated if self.allocations.frees_port_of(pair) => Some(Unverified::NodePortFreed),
            Reason::OverQuota | Reason::OutsideLimitRange if self.new_limits.contains(&pair.id.namespace) => {
                Some(Unverified::LimitsChange)
            }
            Reason::Invalid if self.changes_crd_of(pair) => Some(Unverified::CrdChanges),
            _ if status.names_missing_object() => self.arriving_object(pair, &status.message),
            _ => None,
        }
    }

    pub fn effect_on(&self, pair: &ObjectPair) -> Option<OrderEffect> {
        self.allocations.effect_on(pair)
    }

    pub fn changes_crd_of(&self, pair: &ObjectPair) -> bool {
        self.crd_of(pair).is_some_and(|crd| crd.replaces_older)
    }

    fn crd_of(&self, pair: &ObjectPair) -> Option<&NewCrd> {
        let Document { api_version, kind, .. } = pair.document();
        self.crds.get(&(api_version.clone(), kind.clone()))
    }

    /// An object that `message` names, and that the upgrade applies in time.
    fn arriving_object(&self, pair: &ObjectPair, message: &str) -> Option<Unverified> {
        let lower = message.to_lowercase();
        let is_pre_hook = pair.document().events().contains(&format!("pre-{}", pair.plan.hook_event()));
        let is_meant = |Applied { kind, after_hooks_of }: &&Applied| {
            lower.contains(kind)
                && *kind != pair.id.kind.to_lowercase()
                && !(is_pre_hook && *after_hooks_of == Some(pair.plan.index))
        };
        message.split([' ', '"', '/', ',']).find_map(|name| {
            let applied = self.applied.get(name)?.iter().find(is_meant)?;
            Some(Unverified::DependencyArrives { kind: applied.kind.clone(), name: name.to_owned() })
        })
    }
}
