//! The object after Helm's request: the live one, with what the chart changed and with drift undone.

use serde_json::Value;

use super::Estimate;
use crate::cluster::{FieldConflict, Verb};
use crate::diff::{Depth, Difference, FieldSet, Path, Step, bookkeeping, differences, graft, is_blank};
use crate::findings::Method;
use crate::plan::prepare::versions::Versions;
use crate::plan::prepare::{Baseline, ObjectPair};

/// `decoded` is the body of Helm's request, or the live object with Helm's patch applied.
pub fn estimate(pair: &ObjectPair, versions: &Versions, verb: Verb, decoded: &Value, drifted: &FieldSet) -> Estimate {
    let Versions { live, shape, ownership, .. } = versions;
    let (plan, rendered) = (&pair.plan, versions.rendered.as_ref().unwrap_or(live));
    let mut wanted = decoded.clone();
    pair.strip(&mut wanted);
    bookkeeping::fold_string_data(&mut wanted);
    if verb == Verb::MergePatch {
        bookkeeping::align_empty_maps(live, &mut wanted);
        return Estimate::without_findings(wanted);
    }

    // Where the chart is as before and nobody interfered, a difference from live is the server's own doing.
    let settled = versions.stored.as_ref().filter(|_| plan.baseline == Baseline::Deployed);
    let by_chart = settled.map(|stored| differences(stored, rendered, shape, Depth::Finest));
    let by_chart: Option<FieldSet> = by_chart.map(|found| found.iter().map(|difference| &difference.path).collect());
    // A key dropped from `stringData` stays, so this version is not folded.
    let stored = pair.stored.as_ref().map(|stored| pair.placed(stored));
    let in_stored = versions.finder(stored.as_ref());
    let server_side = plan.method == Method::ServerSide;
    let applied = ownership.0.iter().find(|manager| manager.applied && manager.name == plan.field_manager);
    let rival = |path: &Path| ownership.rival(path, &plan.field_manager, plan.migrates);

    let may_differ =
        |path: &Path| by_chart.as_ref().is_none_or(|changed| changed.touches(path) || drifted.touches(path));
    let is_set = |difference: &Difference, value: &Value| {
        let is_left_out = by_chart.is_none() && difference.from.is_none() && is_blank(value) && shape.is_built_in();
        let is_filled_in = value == ""
            && difference.from.is_some()
            && !ownership.helm_owns(&difference.path)
            && !drifted.touches(&difference.path);
        may_differ(&difference.path) && !(is_left_out || is_filled_in || difference.is_same_quantity(shape))
    };
    let is_removed = |Difference { path, from, to, .. }: &Difference| {
        let was_set = in_stored.get(path).is_some() || applied.is_some_and(|manager| manager.fields.at(path).is_some());
        // A null that the chart has always had leaves what the server put there.
        if from.is_none() || verb != Verb::StrategicPatch && to.is_some() && !may_differ(path) {
            return false;
        }
        if verb == Verb::StrategicPatch {
            // The patch has removed it. But the server puts its defaults back, and so may a webhook.
            let is_default =
                Difference { path: path.clone(), from: *to, to: *from, reordered: false }.is_normalization(shape);
            let is_item = matches!(path.0.last(), Some(Step::Key(_)));
            return was_set || is_item || drifted.touches(path) || may_differ(path) && !is_default;
        }
        let is_replaced = plan.method == Method::Replace || whole_value(path, versions).0.len() < path.0.len();
        was_set && !(server_side && rival(path).is_some() && !is_replaced) || is_replaced && drifted.touches(path)
    };

    let (mut taken, mut conflicts, mut warnings) = (FieldSet::default(), Vec::new(), Vec::new());
    let found = differences(live, &wanted, shape, Depth::Finest);
    for difference in &found {
        let path = &difference.path;
        if shape.lacks_path(path) && difference.from.is_none() {
            warnings.push(format!("{path} is not a field that helmdrift knows"));
        } else if difference
            .to
            .filter(|value| !value.is_null())
            .map_or_else(|| is_removed(difference), |value| is_set(difference, value))
        {
            taken.insert(path);
            let whole = whole_value(path, versions);
            // The server settles ownership before it moves `stringData` into `data`.
            let key = path.0.get(1).and_then(Step::field).filter(|_| path.starts_with(&["data"]));
            let is_string_data = key.is_some_and(|key| decoded["stringData"].get(key).is_some());
            let may_conflict = server_side && !plan.flags.force_conflicts && !difference.reordered && !is_string_data;
            let owner = rival(&whole).filter(|_| may_conflict);
            conflicts.extend(
                owner.map(|other| FieldConflict { manager: other.name.clone(), field: whole.server_spelling() }),
            );
        }
    }
    // The defaults of one type of strategy go with it. Only an apply leaves them, unless it takes over what Helm patched.
    for Difference { path, .. } in found.iter().filter(|it| (!server_side || plan.migrates) && it.to.is_none()) {
        let parent = Path(path.0[..path.0.len() - 1].to_vec());
        if shape.at(&parent).retain_keys && taken.touches(&parent.join(Step::Field("type".into()))) {
            taken.insert(path);
        }
    }
    let mut object = live.clone();
    graft(&mut object, &wanted, &taken, shape);
    bookkeeping::align_empty_maps(live, &mut object);
    Estimate { object, conflicts, warnings, rejection: None }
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
    use crate::plan::explain::estimate::of_update;
    use crate::plan::fixtures;
    use crate::plan::predict::{Outcome, request};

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
                let live = fixtures::live(helm, live, owners);
                let versions = Versions::new(&pair, &live).unwrap();
                let outcome = Outcome { request: request::build(&pair, Some(&live)).unwrap(), ..Outcome::default() };
                let found = of_update(&pair, &versions, &outcome, &FieldSet::default());
                assert_eq!(found.object["spec"].to_string(), expected, "{rendered}");
                let managers: String = found.conflicts.into_iter().map(|conflict| conflict.manager).collect();
                assert_eq!(managers, if helm == 4 { conflicts } else { "" }, "{rendered}");
            }
        }
    }
}
