//! What one step of an upgrade does for another. Each dry run sees the cluster as it is now, without the earlier steps.

use std::collections::HashMap;
use std::sync::Arc;

use super::admission::Gate;
use super::allocations::Allocations;
use super::demand::Demands;
use super::withdrawals::Withdrawals;
use super::{ObjectPair, Phase, Step};
use crate::cluster::{Address, Api, Reason, Status};
use crate::diff::Shape;
use crate::findings::{Rejection, Unverified};
use crate::manifest::{CrdSpec, Document, Json, Role};
use crate::plan::{Coverage, CrdPolicy, crds};

pub struct Dependencies {
    /// All that Helm applies or removes, by name.
    by_name: HashMap<String, Vec<Arc<ObjectPair>>>,
    /// Jobs, and custom resources: what they start may create or delete other objects.
    actors: Vec<Arc<ObjectPair>>,
    gates: Vec<Gate>,
    allocations: Allocations,
    pub demands: Demands,
    pub withdrawals: Withdrawals,
    /// By `apiVersion` and `kind`: the kinds whose CRD is new or changes.
    crds: HashMap<(String, String), NewCrd>,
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
    /// `live` finds an object that has been read.
    pub fn of(pairs: &[Arc<ObjectPair>], live: impl Fn(&Address) -> Option<Json>) -> Dependencies {
        let steps: Vec<_> = pairs.iter().filter(|pair| pair.step.is_some()).cloned().collect();
        let (mut by_name, mut crds) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for pair in &steps {
            by_name.entry(pair.id.name.clone()).or_default().push(pair.clone());
            let Some(crd) = pair.rendered.as_ref().filter(|rendered| rendered.is_crd()) else { continue };
            // No release stores the files of `crds/`, so the live CRD is their older version.
            let older = match &pair.address {
                Ok(Some(address)) if crd.role == Role::Crd && pair.plan.flags.crds == CrdPolicy::CreateReplace => {
                    live(address)
                }
                _ => pair.stored.as_ref().map(|stored| stored.json.clone()),
            };
            let differs = |older: &Json| match crd.role {
                Role::Crd => crds::differs(pair, older),
                _ => CrdSpec::differs(older, &crd.json),
            };
            if older.as_ref().is_none_or(differs) {
                for kind in CrdSpec::of(&crd.json).iter().flat_map(CrdSpec::kinds) {
                    let (is_template, replaces_older) = (crd.role != Role::Crd, older.is_some());
                    crds.insert(kind, NewCrd { release: pair.plan.index, is_template, replaces_older });
                }
            }
        }
        let is_actor = |pair: &&Arc<ObjectPair>| {
            pair.rendered.is_some() && (pair.runs_to_completion() || pair.is_custom_resource())
        };
        Dependencies {
            by_name,
            actors: steps.iter().filter(is_actor).cloned().collect(),
            gates: steps.iter().filter_map(Gate::of).collect(),
            allocations: Allocations::of(&steps),
            demands: Demands::of(&steps, live),
            withdrawals: Withdrawals::of(&steps),
            crds,
        }
    }

    /// The objects and hooks of this kind and name.
    pub fn named<'a>(
        &'a self,
        kind: &'a str,
        namespace: Option<&'a str>,
        name: &str,
    ) -> impl Iterator<Item = &'a Arc<ObjectPair>> + use<'a> {
        let named = self.by_name.get(name).into_iter().flatten();
        named.filter(move |pair| pair.id.kind == kind && pair.id.namespace.as_deref() == namespace)
    }

    /// For a hook, the ordinary object of its name; for an object, the hook.
    pub fn twin_of<'a>(&'a self, pair: &'a ObjectPair) -> Option<&'a Arc<ObjectPair>> {
        self.named(&pair.id.kind, pair.id.namespace.as_deref(), &pair.id.name)
            .find(|it| it.id == pair.id && it.plan.index == pair.plan.index && it.hook.is_some() != pair.hook.is_some())
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<ObjectPair>> {
        self.by_name.values().flatten()
    }

    pub fn actors_before<'a>(&'a self, moment: &'a Step) -> impl Iterator<Item = &'a Arc<ObjectPair>> {
        self.actors.iter().filter(|actor| actor.precedes(moment))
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

    /// Why the server's refusal of the dry run for `pair` says nothing about the real upgrade.
    pub fn lifted(&self, pair: &ObjectPair, status: &Status) -> Option<Unverified> {
        let (plan, api) = (&pair.plan, &pair.address.as_ref().ok()?.as_ref()?.api);
        let is_own_namespace = status.details.name == plan.namespace && plan.installs() && plan.marks.is_some();
        match status.reason {
            Reason::NamespaceNotFound if is_own_namespace && plan.tolerates_missing_namespace => {
                Some(Unverified::NamespaceMissing)
            }
            Reason::NodePortAllocated if self.allocations.frees_port_of(pair) => Some(Unverified::NodePortFreed),
            Reason::Invalid if self.changes_crd_of(pair) => Some(Unverified::CrdChanges),
            _ => self.lifted_at(pair.step.as_ref()?, api, pair.id.namespace.as_deref(), status),
        }
    }

    /// The same, for any object that is sent at this moment of the upgrade.
    pub fn lifted_at(&self, moment: &Step, api: &Api, namespace: Option<&str>, status: &Status) -> Option<Unverified> {
        match status.reason {
            Reason::Forbidden => Some(Unverified::Forbidden(status.missing_right())),
            Reason::Escalation => Some(Unverified::Escalation),
            Reason::DryRunUnsupported => Some(Unverified::DryRunUnsupported(status.message.clone())),
            reason => {
                let arriving = status.names_missing_object().then(|| self.arriving(moment, api, &status.message));
                let lifting = || self.gates_at(moment, api, namespace).find(|gate| gate.may_lift(reason));
                arriving.flatten().or_else(|| lifting().map(Gate::as_reason))
            }
        }
    }

    /// Why an object that the server accepts now may be refused at this moment of the upgrade.
    pub fn unverified_at(&self, moment: &Step, api: &Api, namespace: Option<&str>) -> Option<Unverified> {
        self.gates_at(moment, api, namespace).find(|gate| gate.may_refuse(api)).map(Gate::as_reason)
    }

    pub fn effect_on(&self, pair: &ObjectPair) -> Option<OrderEffect> {
        let (moment, address) = (pair.step.as_ref()?, pair.address.as_ref().ok()?.as_ref()?);
        let unverified =
            || self.unverified_at(moment, &address.api, pair.id.namespace.as_deref()).map(OrderEffect::Unverified);
        self.allocations.effect_on(pair).or_else(|| self.forbidden_expansion(pair, moment)).or_else(unverified)
    }

    /// A Job that runs before `pair`, and so might remove the cause of its failure.
    pub fn note_on_earlier_job(&self, pair: &ObjectPair) -> Option<String> {
        let is_hook =
            |it: &&Arc<ObjectPair>| it.runs_to_completion() && it.hook.is_some() && it.plan.index == pair.plan.index;
        let job = self.actors_before(pair.step.as_ref()?).find(is_hook)?;
        Some(format!("the hook {} {} runs first, and might remove the cause of this failure", job.id.kind, job.id.name))
    }

    pub fn changes_crd_of(&self, pair: &ObjectPair) -> bool {
        self.crd_of(pair).is_some_and(|crd| crd.replaces_older)
    }

    fn crd_of(&self, pair: &ObjectPair) -> Option<&NewCrd> {
        let Document { api_version, kind, .. } = pair.document();
        self.crds.get(&(api_version.clone(), kind.clone()))
    }

    fn gates_at<'a>(
        &'a self,
        moment: &'a Step,
        api: &'a Api,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Gate> {
        self.gates.iter().filter(move |gate| gate.source.precedes(moment) && gate.covers(api, namespace))
    }

    /// A claim that grows after its class has stopped allowing that.
    fn forbidden_expansion(&self, pair: &ObjectPair, moment: &Step) -> Option<OrderEffect> {
        let is_claim = pair.id.kind == "PersistentVolumeClaim" && pair.stored.is_some();
        let class = is_claim.then(|| pair.document().json.value()["spec"]["storageClassName"].take())?;
        let grows = self.demands.up_to(pair)?.contains_key("requests.storage");
        let forbids = |gate: &&Gate| {
            gate.source.rendered.is_some() && class.as_str().is_some_and(|it| gate.forbids_expansion_of(it))
        };
        let gate = self.gates.iter().find(forbids).filter(|gate| grows && gate.source.step.as_ref() < Some(moment))?;
        let message =
            format!("it grows, and an earlier step turns off expansion in the StorageClass {}", gate.source.id.name);
        Some(OrderEffect::Fails(Rejection::new(message)))
    }

    /// An object that `message` names, and that the upgrade applies in time.
    fn arriving(&self, moment: &Step, refused: &Api, message: &str) -> Option<Unverified> {
        let lower = message.to_lowercase();
        let is_meant = |it: &&Arc<ObjectPair>| {
            let is_applied = it.step.as_ref().is_some_and(|step| step.phase != Phase::Removals) && it.precedes(moment);
            is_applied && it.id.kind != refused.kind && lower.contains(&it.id.kind.to_lowercase())
        };
        message.split([' ', '"', '/', ',']).find_map(|name| {
            let kind = self.by_name.get(name)?.iter().find(is_meant)?.id.kind.clone();
            Some(Unverified::DependencyArrives { kind, name: name.to_owned() })
        })
    }
}
