//! A prediction without the server: the live object, with what the chart changed and with drift undone.
//! It knows nothing of defaults or admission, so it is never marked as verified.

use serde_json::Value;

use crate::cluster::{FieldConflict, Verb, Write};
use crate::diff::{Depth, Difference, FieldSet, Locator, Path, Step, bookkeeping, differences, graft, is_blank};
use crate::findings::Method;
use crate::plan::prepare::versions::Versions;
use crate::plan::prepare::{Baseline, ObjectPair};

pub struct Estimate {
    pub object: Value,
    pub conflicts: Vec<FieldConflict>,
    pub warnings: Vec<String>,
}

impl Estimate {
    pub fn without_findings(object: Value) -> Estimate {
        Estimate { object, conflicts: Vec::new(), warnings: Vec::new() }
    }
}

/// `write` is the request that Helm would send.
pub fn estimate(pair: &ObjectPair, versions: &Versions, write: Option<&Write>, drifted: &FieldSet) -> Estimate {
    let Versions { live, shape, ownership, .. } = versions;
    let (plan, rendered) = (&pair.plan, versions.rendered.as_ref().unwrap_or(live));
    let mut object = live.clone();
    if let Some(write) = write.filter(|write| write.verb == Verb::MergePatch) {
        json_patch::merge(&mut object, &write.body.value());
        pair.strip(&mut object);
        bookkeeping::align_empty_maps(live, &mut object);
        return Estimate::without_findings(object);
    }

    // Where the chart is as before and nobody interfered, a difference from live is the server's own doing.
    let settled = versions.stored.as_ref().filter(|_| plan.baseline == Baseline::Deployed);
    let by_chart = settled.map(|stored| differences(stored, rendered, shape, Depth::Finest));
    let by_chart: Option<FieldSet> = by_chart.map(|found| found.iter().map(|difference| &difference.path).collect());
    // A key dropped from `stringData` stays, so this version is not folded.
    let stored = pair.stored.as_ref().map(|stored| pair.placed(stored));
    let in_stored = versions.finder(stored.as_ref());
    let in_rendered = Locator::new(rendered, shape);
    let server_side = plan.method == Method::ServerSide;
    let applied = ownership.0.iter().find(|manager| manager.applied && manager.name == plan.field_manager);

    let is_set = |difference: &Difference, value: &Value| {
        let is_left_out = by_chart.is_none() && difference.from.is_none() && is_blank(value) && shape.is_built_in();
        let is_filled_in = value == ""
            && difference.from.is_some()
            && !ownership.helm_owns(&difference.path)
            && !drifted.touches(&difference.path);
        let may_differ = by_chart
            .as_ref()
            .is_none_or(|changed| changed.touches(&difference.path) || drifted.touches(&difference.path));
        may_differ && !(is_left_out || is_filled_in || difference.is_respelling(shape))
    };
    let is_removed = |path: &Path| {
        let was_set = in_stored.get(path).is_some() || applied.is_some_and(|manager| manager.fields.at(path).is_some());
        // A client-side patch sends the null of a bare `env:`, which takes all that is there with it.
        let parent = Path(path.0[..path.0.len().saturating_sub(1)].to_vec());
        let is_nulled = !server_side && [path, &parent].iter().any(|path| in_rendered.is_null(path));
        let is_replaced =
            is_nulled || plan.method == Method::Replace || whole_value(path, versions).0.len() < path.0.len();
        was_set && !(server_side && ownership.rival(path, &plan.field_manager).is_some() && !is_replaced)
            || is_replaced && drifted.touches(path)
    };

    let (mut taken, mut conflicts, mut warnings) = (FieldSet::default(), Vec::new(), Vec::new());
    for difference in differences(live, rendered, shape, Depth::Finest) {
        let path = &difference.path;
        if shape.lacks_path(path) && difference.from.is_none() {
            warnings.push(format!("{path} is not a field that helmdrift knows"));
        } else if difference
            .to
            .filter(|value| !value.is_null())
            .map_or_else(|| is_removed(path), |value| is_set(&difference, value))
        {
            taken.insert(path);
            let whole = whole_value(path, versions);
            let may_conflict = server_side && !plan.flags.force_conflicts && !difference.reordered;
            let owner = ownership.rival(&whole, &plan.field_manager).filter(|_| may_conflict);
            conflicts.extend(
                owner.map(|other| FieldConflict { manager: other.name.clone(), field: whole.server_spelling() }),
            );
        }
    }
    graft(&mut object, rendered, &taken, shape);
    bookkeeping::align_empty_maps(live, &mut object);
    Estimate { object, conflicts, warnings }
}

/// The atomic map or list that holds `path`, or else `path` itself.
fn whole_value(path: &Path, versions: &Versions) -> Path {
    let mut shape = &versions.shape;
    let is_owned_apart = |step: &&Step| {
        let is_apart = !shape.atomic && !matches!(step, Step::Index(_));
        shape = shape.child(step);
        is_apart
    };
    Path(path.0.iter().take_while(is_owned_apart).cloned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures;

    #[test]
    fn the_charts_changes_are_laid_over_the_live_object() {
        let by_helm: &[_] = &[("helm", "replicas paused")];
        let scaled: &[_] = &[("helm", "paused"), ("kubectl", "replicas")];
        // Stored, rendered, live and its owners; the estimate, and the managers that it conflicts with under Helm 4.
        for (stored, rendered, live, owners, expected, conflicts) in [
            ("replicas: 1", "replicas: 2", "replicas: 1", by_helm, r#"{"replicas":2}"#, ""),
            ("replicas: 1, paused: true", "replicas: 1", "replicas: 1, paused: true", by_helm, r#"{"replicas":1}"#, ""),
            (
                "paused: true",
                "paused: true",
                "paused: true, replicas: 5",
                scaled,
                r#"{"paused":true,"replicas":5}"#,
                "",
            ),
            ("replicas: 1", "replicas: 2", "replicas: 5", scaled, r#"{"replicas":2}"#, "kubectl"),
            ("replicas: 1", "replicas: 1, replikas: 2", "replicas: 1", by_helm, r#"{"replicas":1}"#, ""),
        ] {
            for helm in [3, 4] {
                let pair = fixtures::pair(helm, stored, rendered);
                let versions = Versions::new(&pair, &fixtures::live(helm, live, owners)).unwrap();
                let found = estimate(&pair, &versions, None, &FieldSet::default());
                assert_eq!(found.object["spec"].to_string(), expected, "{rendered}");
                let managers: String = found.conflicts.into_iter().map(|conflict| conflict.manager).collect();
                assert_eq!(managers, if helm == 4 { conflicts } else { "" }, "{rendered}");
            }
        }
    }
}
