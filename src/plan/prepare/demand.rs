//! How much of a namespace's quota the steps of an upgrade take, one after the other (`pkg/quota/v1/evaluator`).

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::ObjectPair;
use crate::cluster::{Address, Api};
use crate::diff::quantity::amount;
use crate::manifest::{Json, ObjectId, Role};

/// By the name that a ResourceQuota uses.
type Amounts = BTreeMap<String, f64>;

/// For each object that takes more of something: how much all steps up to its own have taken of that.
#[derive(Default)]
pub struct Demands(HashMap<ObjectId, Amounts>);

impl Demands {
    /// `live` finds an object that has been read.
    pub fn of(pairs: &[Arc<ObjectPair>], live: impl Fn(&Address) -> Option<Json>) -> Demands {
        let mut applied: Vec<_> =
            pairs.iter().filter(|it| it.rendered.as_ref().is_some_and(|it| it.role == Role::Object)).collect();
        applied.sort_by_key(|pair| &pair.step);
        let (mut totals, mut demands, mut release) = (HashMap::<&str, Amounts>::new(), HashMap::new(), None);
        for pair in applied {
            if pair.plan.marks.is_some() && release.replace(pair.plan.index) != Some(pair.plan.index) {
                add(totals.entry(&pair.plan.namespace).or_default(), counts(&pair.plan.record_api));
            }
            let (Ok(Some(address)), Some(namespace)) = (&pair.address, &pair.id.namespace) else { continue };
            let growth = growth(&address.api, live(address).as_ref(), &pair.document().json);
            if !growth.is_empty() {
                demands.insert(pair.id.clone(), add(totals.entry(namespace).or_default(), growth));
            }
        }
        Demands(demands)
    }

    pub fn up_to(&self, pair: &ObjectPair) -> Option<&Amounts> {
        self.0.get(&pair.id).filter(|_| pair.hook.is_none())
    }
}

/// Returns the new totals of what was added.
fn add(totals: &mut Amounts, mut added: Amounts) -> Amounts {
    for (name, amount) in &mut added {
        let total = totals.entry(name.clone()).or_default();
        *total += *amount;
        *amount = *total;
    }
    added
}

/// What an object gives back is free only once a controller has counted again, so that is left out.
fn growth(api: &Api, live: Option<&Json>, rendered: &Json) -> Amounts {
    let mut growth = sizes(api, rendered);
    match live {
        None => growth.extend(counts(api)),
        Some(live) if !growth.is_empty() => {
            let before = sizes(api, live);
            growth.iter_mut().for_each(|(name, amount)| *amount -= before.get(name).unwrap_or(&0.0));
        }
        Some(_) => {}
    }
    growth.retain(|_, amount| *amount > 0.0);
    growth
}

fn counts(api: &Api) -> Amounts {
    let names = match api.group() {
        "" => vec![format!("count/{}", api.plural), api.plural.clone()],
        group => vec![format!("count/{}.{group}", api.plural)],
    };
    names.into_iter().map(|name| (name, 1.0)).collect()
}

fn sizes(api: &Api, object: &Json) -> Amounts {
    let spec = || object.parse().unwrap_or_default()["spec"].take();
    let mut sizes = Amounts::new();
    match (api.group(), api.kind.as_str()) {
        ("", "PersistentVolumeClaim") => {
            let spec = spec();
            let storage = amount(&spec["resources"]["requests"]["storage"]).unwrap_or_default();
            sizes.insert("requests.storage".into(), storage);
            if let Some(class) = spec["storageClassName"].as_str() {
                sizes.insert(format!("{class}.storageclass.storage.k8s.io/requests.storage"), storage);
                sizes.insert(format!("{class}.storageclass.storage.k8s.io/persistentvolumeclaims"), 1.0);
            }
        }
        ("", "Service") => {
            let spec = spec();
            let is_balanced = spec["type"] == "LoadBalancer";
            if is_balanced {
                sizes.insert("services.loadbalancers".into(), 1.0);
            }
            if spec["type"] == "NodePort" || is_balanced && spec["allocateLoadBalancerNodePorts"] != false {
                sizes.insert("services.nodeports".into(), spec["ports"].as_array().map_or(0, Vec::len) as f64);
            }
        }
        _ => {}
    }
    sizes
}
