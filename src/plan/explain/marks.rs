//! Helm's ownership marks are left out of the comparison, but one that names another owner is drift.
//!
//! Another release writes under the same field manager, so nothing else shows that it has taken an object over.

use crate::cluster::{Metadata, Write};
use crate::diff::Path;
use crate::diff::bookkeeping::MANAGED_BY;
use crate::findings::{Drift, Fate};
use crate::plan::predict::Outcome;
use crate::plan::prepare::ObjectPair;
use crate::plan::prepare::versions::Versions;

/// The drift, and a warning for each.
pub fn changed(
    pair: &ObjectPair,
    versions: &Versions,
    live: &Metadata,
    outcome: &Outcome,
) -> (Vec<Drift>, Vec<String>) {
    let Some(ours) = pair.marks().filter(|_| pair.should_exist() && pair.rendered.is_some()) else {
        return Default::default();
    };
    let changed = |(section, key, stored): (&str, &str, &str)| {
        let map = if key == MANAGED_BY { &live.labels } else { &live.annotations };
        let live = map.get(key).map(String::as_str).filter(|&live| live != stored)?;
        // A two-way patch lacks a mark that the chart sets itself.
        let is_sent = |write: &Write| write.body.value()["metadata"][section][key] == stored;
        let fate = if outcome.conflicts.iter().any(|conflict| conflict.field.ends_with(key)) {
            Fate::Conflict
        } else if outcome.request.write.as_ref().is_some_and(is_sent) {
            Fate::Reverted
        } else {
            Fate::Kept
        };
        let field = Path::of(&["metadata", section, key]);
        let manager = versions.ownership.other_owner(&field);
        let hint = (key != MANAGED_BY).then(|| "another release has taken it over".to_owned());
        let warning = format!("its {key} is {live}: {}", hint.as_deref().unwrap_or("another tool claims it"));
        let (manager, time) = (manager.map(|it| it.name.clone()), manager.and_then(|it| it.time.clone()));
        Some((
            Drift {
                field,
                stored: Some(stored.into()),
                live: Some(live.into()),
                manager,
                time,
                fate,
                adopt: None,
                hint,
            },
            warning,
        ))
    };
    ours.marks().into_iter().filter_map(changed).unzip()
}
