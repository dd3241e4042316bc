//! The input's own objects, such as the HelmRelease itself, as the Flux controller that holds them would apply them.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::Value;

use super::objects::{KUSTOMIZATION_LABELS, Objects, setting};
use crate::diff::Ownership;
use crate::helm::ReleaseState;
use crate::manifest::{Document, Json};
use crate::plan::{Applier, ApplyFlags, Upgrade};

/// Each field manager, and the labels that it puts on what it applies. All of them force conflicts.
const MANAGERS: [(&str, &[&str]); 2] = [
    ("kustomize-controller", &KUSTOMIZATION_LABELS),
    ("flux-operator", &["resourceset.fluxcd.controlplane.io/name", "resourceset.fluxcd.controlplane.io/namespace"]),
];

/// Splits what kubectl would apply by the manager that holds it. New objects go with the first of those.
pub async fn by_holder(objects: &Objects<'_>, mut plain: Upgrade, may_change_manager: bool) -> Vec<Upgrade> {
    let (snapshot, documents) = (objects.snapshot, std::mem::take(&mut plain.rendered));
    let apis = snapshot.read_ahead(&Vec::from_iter(&documents), &plain.namespace, false).await;
    // The plan reports an object that cannot be read.
    let read = async |document| snapshot.live.get(&apis.served(document, &plain.namespace)?).await.ok()??.parse().ok();
    let live: Vec<Option<Value>> = join_all(documents.iter().map(read)).await;
    let holders: Vec<_> = live.iter().map(|live| holder(live.as_ref()?).filter(|_| may_change_manager)).collect();
    let usual = holders.iter().flatten().min().copied();

    let (mut held, mut unknown) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for ((mut document, live), holder) in documents.into_iter().zip(live).zip(holders) {
        let mut object = document.json.value();
        if let Some(reason) = objects.why_not_final(&object, live.as_ref()) {
            unknown.push(format!("the {} {} {reason}", document.kind, document.name));
            continue;
        }
        let Some(holder) = holder.or(usual) else {
            plain.rendered.push(document);
            continue;
        };
        let live = live.unwrap_or_default();
        for key in MANAGERS[holder].1 {
            let labels = &mut object["metadata"]["labels"];
            if let Some(value) = live["metadata"]["labels"].get(key).filter(|_| labels.is_null() || labels.is_object())
            {
                labels[key] = value.clone();
            }
        }
        document.json = Json::new(&object);
        held.entry(holder).or_default().push((document, is_skipped(&object, &live)));
    }

    let upgrade = |(holder, documents): (usize, Vec<(Document, bool)>)| Upgrade {
        coverage: plain.coverage,
        flags: ApplyFlags { force_conflicts: true, ..ApplyFlags::default() },
        left_alone: documents.iter().filter(|it| it.1).map(|it| (it.0.id(), vec![String::new()])).collect(),
        ..Upgrade::new(
            &plain.namespace,
            Applier::Kubectl { field_manager: MANAGERS[holder].0.into() },
            ReleaseState::NotInstalled,
            documents.into_iter().map(|(document, _)| document).collect(),
        )
    };
    let mut upgrades: Vec<_> = held.into_iter().map(upgrade).collect();
    if upgrades.is_empty() || !plain.rendered.is_empty() {
        upgrades.push(plain);
    }
    if !unknown.is_empty() {
        upgrades[0].error = Some(unknown.join("\n"));
    }
    upgrades
}

/// Its place in [`MANAGERS`].
fn holder(live: &Value) -> Option<usize> {
    let ownership = Ownership::of(live, |_| false);
    MANAGERS.iter().position(|(name, _)| ownership.others().any(|manager| manager.applied && manager.name == *name))
}

/// Whether kustomize-controller is told to skip the object.
fn is_skipped(object: &Value, live: &Value) -> bool {
    let says = |object, key, value: &str| {
        setting(object, &format!("kustomize.toolkit.fluxcd.io/{key}")).is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    [object, live].into_iter().any(|it| says(it, "reconcile", "disabled") || says(it, "ssa", "ignore"))
        || says(object, "ssa", "IfNotPresent") && !live.is_null()
}
