//! Asks the chart's source which Helm flag would keep each drifted field.

use super::{Edit, Upgrade};
use crate::findings::{Drift, Fate, Release, Resource};
use crate::manifest::{Document, Role};
use crate::selector::Rules;

pub async fn add_flags(upgrade: &Upgrade, release: &mut Release, rules: &Rules) {
    let Some(find_flags) = upgrade.chart.as_ref().and_then(|chart| chart.adopting_flags.as_ref()) else { return };
    let (mut edits, mut drifted) = (Vec::new(), Vec::new());
    // A Secret's values stay off Helm's command line, which other users of the machine can read.
    for resource in release.objects.iter_mut().filter(|it| !it.drift.is_empty() && it.confidential.is_empty()) {
        let Some(document) = document_of(resource, upgrade) else { continue };
        let is_ignored = |drift: &Drift| {
            rules
                .ignore
                .iter()
                .any(|it| it.covers(&document.kind, &document.name, &drift.field, drift.manager.as_deref()))
        };
        for drift in resource.drift.iter_mut().filter(|drift| drift.fate != Fate::Adopted && !is_ignored(drift)) {
            if let Some(live) = drift.live.clone() {
                edits.push(Edit { object: document.id(), field: drift.field.clone(), live });
                drifted.push(drift);
            }
        }
    }
    if !edits.is_empty() {
        drifted.into_iter().zip(find_flags(edits).await).for_each(|(drift, flag)| drift.adopt = flag);
    }
}

fn document_of<'a>(resource: &Resource, upgrade: &'a Upgrade) -> Option<&'a Document> {
    upgrade.rendered.iter().rfind(|document| {
        let namespace = document.namespace.as_ref().unwrap_or(&upgrade.namespace);
        document.role == Role::Object
            && (&document.api_version, &document.kind, &document.name)
                == (&resource.api_version, &resource.kind, &resource.name)
            && resource.namespace.as_ref().is_none_or(|own| own == namespace)
    })
}
