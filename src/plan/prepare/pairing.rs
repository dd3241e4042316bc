//! Pairs each rendered object with its stored counterpart.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Baseline, HookRun, ReleasePlan, Step};
use crate::cluster::{Address, Error};
use crate::diff::{Shape, bookkeeping};
use crate::helm::Behavior;
use crate::helm::marks::ReleaseId;
use crate::manifest::{CrdSpec, Document, ObjectId, Place, Role, pair_by};
use crate::plan::{Coverage, Operation, Upgrade};
use crate::snapshot::Apis;

/// One object of a release. It is stored, rendered, or both.
pub struct ObjectPair {
    pub plan: Arc<ReleasePlan>,
    pub id: ObjectId,
    /// `None` where the kind is not served.
    pub address: Result<Option<Address>, Error>,
    pub stored: Option<Document>,
    pub stored_is_served: bool,
    /// The object in a later revision that failed.
    pub attempted: Option<Document>,
    pub rendered: Option<Document>,
    /// An earlier copy in the same input.
    pub duplicate: Option<Duplicate>,
    /// For a hook that runs.
    pub hook: Option<HookRun>,
    /// `None` where Helm leaves it alone.
    pub step: Option<Step>,
    /// As in `Upgrade::left_alone`.
    pub left_alone: Vec<String>,
}

pub struct Duplicate {
    pub place: Place,
    pub differs: bool,
}

/// Also returns the stored documents that are left out of the comparison.
pub fn pair(upgrade: &Upgrade, plan: &Arc<ReleasePlan>, apis: &Apis) -> (Vec<Arc<ObjectPair>>, Vec<Document>) {
    let address = |document: &Document| apis.address(document, &upgrade.namespace);
    let mut new_cluster_kinds = None;
    // Hooks of one name that run at different events are different hooks.
    let key = |document: &Document| {
        let is_namespaced = match address(document) {
            Ok(Some(address)) => address.api.namespaced,
            _ => !new_cluster_kinds
                .get_or_insert_with(|| cluster_scoped_kinds(&upgrade.rendered))
                .contains(&(document.group().to_owned(), document.kind.clone())),
        };
        let namespace = document.namespace.as_deref().unwrap_or(&upgrade.namespace);
        (document.id_in(is_namespaced.then_some(namespace)), document.events().to_vec(), document.role == Role::Crd)
    };
    let is_covered = coverage(upgrade);

    let (mut pairs, mut left_out) = (Vec::new(), upgrade.attempted().to_vec());
    let manifests = [upgrade.stored(), upgrade.attempted(), &upgrade.rendered];
    for ((id, ..), [stored, attempted, mut rendered]) in pair_by(manifests, key) {
        rendered.retain(|document| !document.is_faulty_list());
        let last = rendered.pop();
        let Some(document) = last.or(stored.first().copied().filter(|it| is_covered(it))) else {
            left_out.extend(stored.into_iter().cloned());
            continue;
        };
        let hook = last.and_then(|hook| HookRun::of(hook, plan));
        let position = last.and_then(|document| upgrade.rendered.element_offset(document));
        pairs.push(Arc::new(ObjectPair {
            hook,
            step: Step::of(document, position, hook, plan),
            left_alone: upgrade.left_alone.get(&document.id()).cloned().unwrap_or_default(),
            plan: plan.clone(),
            id,
            address: address(document),
            stored: stored.first().copied().cloned(),
            stored_is_served: stored.iter().all(|stored| !matches!(address(stored), Ok(None))),
            attempted: attempted.last().copied().filter(|_| !stored.is_empty()).cloned(),
            rendered: last.cloned(),
            duplicate: rendered
                .pop()
                .map(|it| Duplicate { place: it.place.clone(), differs: it.json != document.json }),
        }));
    }
    (pairs, left_out)
}

/// Tells whether the input would have a stored document if the chart still rendered it.
fn coverage(upgrade: &Upgrade) -> impl Fn(&Document) -> bool + use<> {
    let has_hooks = upgrade.rendered.iter().any(Document::is_hook);
    let has_tests = upgrade.rendered.iter().any(Document::is_test);
    let (coverage, operation) = (upgrade.coverage, upgrade.operation);
    move |stored| match coverage {
        Coverage::Partial => false,
        _ if !stored.is_hook() => true,
        Coverage::HelmTemplate if stored.is_test() => has_tests,
        Coverage::HelmTemplate => has_hooks,
        Coverage::Complete => operation != Operation::Audit,
    }
}

/// The group and kind of each cluster-scoped resource that the input's own CRDs define.
fn cluster_scoped_kinds(documents: &[Document]) -> HashSet<(String, String)> {
    let specs = documents.iter().filter(|it| it.is_crd()).filter_map(|crd| CrdSpec::of(&crd.json));
    specs.filter(|spec| !spec.is_namespaced()).map(|spec| (spec.group, spec.names.kind)).collect()
}

impl ObjectPair {
    pub fn document(&self) -> &Document {
        self.rendered.as_ref().or(self.stored.as_ref()).expect("a pair is made from a document")
    }

    pub fn is_served(&self) -> bool {
        matches!(self.address, Ok(Some(_)))
    }

    pub fn precedes(&self, moment: &Step) -> bool {
        self.step.as_ref().is_some_and(|step| step.may_precede(moment))
    }

    /// Whether it is a Job or a bare Pod.
    pub fn runs_to_completion(&self) -> bool {
        matches!((self.id.group.as_str(), self.id.kind.as_str()), ("batch", "Job") | ("", "Pod"))
    }

    pub fn is_left_alone(&self) -> bool {
        self.left_alone.iter().any(String::is_empty)
    }

    pub fn is_custom_resource(&self) -> bool {
        !Shape::is_built_in_group(&self.id.group)
    }

    pub fn changes_version(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.api_version != self.document().api_version)
    }

    /// What Helm stamps on it. Hooks and `crds/` get no marks.
    pub fn marks(&self) -> Option<&ReleaseId> {
        self.plan.marks.as_ref().filter(|_| self.document().role == Role::Object)
    }

    /// A document as Helm holds it before stamping: in its namespace, or in none if it is cluster-scoped.
    pub fn placed(&self, document: &Document) -> Value {
        let mut object = document.json.value();
        if let Value::Object(metadata) = &mut object["metadata"] {
            match &self.id.namespace {
                Some(namespace) => metadata.insert("namespace".into(), namespace.as_str().into()),
                None => metadata.remove("namespace"),
            };
        }
        object
    }

    pub fn stamped(&self, document: &Document) -> Value {
        let mut object = self.placed(document);
        if let Some(marks) = self.marks() {
            marks.stamp(&mut object, self.plan.helm.has(Behavior::DropsMapsWithNull));
        }
        object
    }

    /// Takes out the fields that never count as changes.
    pub fn strip(&self, object: &mut Value) {
        bookkeeping::strip(object, self.plan.marks.is_some());
        if !matches!(&self.address, Ok(Some(address)) if !address.api.has_status_subresource) {
            bookkeeping::strip_status(object);
        }
    }

    /// Whether Helm is known to have created it and not to have deleted it since. To an audit, what a failed release
    /// lacks is missing even if Helm never created it.
    pub fn should_exist(&self) -> bool {
        self.stored.is_some()
            && match self.plan.baseline {
                Baseline::Deployed => true,
                Baseline::DeployedThenFailed => self.attempted.is_some(),
                _ => self.plan.audits(),
            }
    }
}
