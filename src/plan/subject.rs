//! Pairs each rendered object with its stored counterpart.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::release::{Procedure, Standing};
use super::{Apis, Upgrade};
use crate::cluster::{Address, Error};
use crate::findings::Resource;
use crate::helm::marks::ReleaseId;
use crate::manifest::{Document, ObjectId, Place, Role};

/// One object of a release. It is stored, rendered, or both.
pub struct Subject {
    pub procedure: Arc<Procedure>,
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
}

pub struct Duplicate {
    pub place: Place,
    pub differs: bool,
}

/// Also returns the stored documents that are left out of the comparison.
pub fn pair<'a>(upgrade: &'a Upgrade, procedure: &Arc<Procedure>, apis: &Apis) -> (Vec<Subject>, Vec<&'a Document>) {
    let cluster_scoped = |document: &Document| {
        let defines =
            |crd: &Value| crd["spec"]["names"]["kind"] == document.kind.as_str() && crd["spec"]["scope"] == "Cluster";
        let mut crds = upgrade.documents.iter().filter(|crd| crd.is_crd() && crd.name.ends_with(document.group()));
        crds.any(|crd| defines(&crd.json.value()))
    };
    let mut unserved = HashMap::new();
    // Hooks of one name that run at different events are different hooks.
    let mut key_of = |document: &Document| {
        let namespace = document.namespace.as_deref().unwrap_or(&upgrade.namespace);
        let is_namespaced = match apis.address(document, namespace) {
            Ok(Some(address)) => address.api.namespaced,
            _ => !*unserved
                .entry((document.group().to_owned(), document.kind.clone()))
                .or_insert_with(|| cluster_scoped(document)),
        };
        (document.id_in(is_namespaced.then_some(namespace)), document.events().to_vec(), document.role == Role::Crd)
    };
    let new_subject = |id: &ObjectId, document: &Document| Subject {
        procedure: procedure.clone(),
        id: id.clone(),
        address: apis.address(document, &upgrade.namespace),
        stored: None,
        stored_is_served: true,
        attempted: None,
        rendered: None,
        duplicate: None,
    };

    let mut subjects = BTreeMap::new();
    for document in &upgrade.documents {
        let subject = subjects.entry(key_of(document)).or_insert_with_key(|key| new_subject(&key.0, document));
        subject.address = apis.address(document, &upgrade.namespace);
        let earlier = subject.rendered.replace(document.clone());
        subject.duplicate =
            earlier.map(|earlier| Duplicate { differs: earlier.json != document.json, place: earlier.place });
    }
    let options = &procedure.options;
    let has_hooks = upgrade.documents.iter().any(|document| !document.events().is_empty());
    let has_tests = upgrade.documents.iter().any(Document::is_test);
    let mut left_out: Vec<_> = upgrade.attempted().iter().collect();
    for document in upgrade.stored() {
        let key = key_of(document);
        let may_be_left_out = (options.is_piped || options.audits)
            && if document.is_test() { !has_tests } else { !key.1.is_empty() && !has_hooks };
        let is_served = !matches!(apis.address(document, &upgrade.namespace), Ok(None));
        if subjects.contains_key(&key) || !(options.partial || may_be_left_out) {
            let subject = subjects.entry(key).or_insert_with_key(|key| new_subject(&key.0, document));
            subject.stored_is_served &= is_served;
            subject.stored.get_or_insert_with(|| document.clone());
        } else {
            left_out.push(document);
        }
    }
    let by_name: HashMap<_, _> = upgrade
        .attempted()
        .iter()
        .filter(|document| document.role == Role::Object)
        .map(|document| ((document.kind.as_str(), document.name.as_str(), document.namespace.as_deref()), document))
        .collect();
    for subject in subjects.values_mut() {
        let stored = subject.stored.as_ref();
        let attempted =
            stored.and_then(|stored| by_name.get(&(&stored.kind, &stored.name, stored.namespace.as_deref())));
        subject.attempted = attempted.map(|&document| document.clone());
    }
    (subjects.into_values().collect(), left_out)
}

impl Subject {
    pub fn document(&self) -> &Document {
        self.rendered.as_ref().or(self.stored.as_ref()).expect("a subject is made from a document")
    }

    /// What Helm stamps on it. Hooks and `crds/` get no marks.
    pub fn marks(&self) -> Option<&ReleaseId> {
        self.procedure.marks.as_ref().filter(|_| self.document().role == Role::Object)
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
            marks.stamp(&mut object, self.procedure.is_before_3_18);
        }
        object
    }

    /// Whether Helm is known to have created it and not to have deleted it since.
    pub fn should_exist(&self) -> bool {
        let standing = self.procedure.standing;
        self.stored.is_some()
            && match standing {
                Standing::Overtaken => self.attempted.is_some(),
                _ => standing == Standing::Deployed || self.procedure.options.audits,
            }
    }

    /// The entry of the report, so far unchanged.
    pub fn resource(&self) -> Resource {
        let mut resource =
            super::offline::resource(self.stored.as_ref(), self.rendered.as_ref(), &self.procedure.rules);
        resource.namespace = self.id.namespace.clone();
        resource.release = self.procedure.name.clone();
        resource.release_index = self.procedure.index;
        resource
    }
}
