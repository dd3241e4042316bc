//! Warnings for where the result of an upgrade is not what the chart says.

use serde_json::Value;

use crate::diff::{Depth, Path, Step, bookkeeping, differences, is_blank};
use crate::findings::{Method, Resource, Verdict};
use crate::manifest::Json;
use crate::plan::prepare::ObjectPair;
use crate::plan::prepare::versions::Versions;

pub fn of_result(pair: &ObjectPair, versions: &Versions, predicted: &Value) -> Vec<String> {
    let (Some(stored), Some(rendered)) = (&pair.stored, &versions.rendered) else { return Vec::new() };
    let mut warnings = Vec::new();
    if bookkeeping::is_secret(predicted) {
        let plain = stored.json.value()["stringData"].take();
        let keys = plain.as_object().into_iter().flat_map(|map| map.keys());
        let lingering = keys.filter(|key| rendered["data"].get(key).is_none() && predicted["data"].get(key).is_some());
        warnings.extend(
            lingering
                .map(|key| format!("{} stays, although the chart drops it from stringData", Path::of(&["data", key]))),
        );
    }
    if pair.plan.method == Method::ClientSide && versions.shape.is_built_in() {
        let missing =
            differences(rendered, predicted, &versions.shape, Depth::Owned).into_iter().filter(|it| it.to.is_none());
        let items = missing.filter(|difference| matches!(difference.path.0.last(), Some(Step::Key(_))));
        warnings.extend(items.map(|item| format!("{} is in the chart, but Helm's patch loses it", item.path)));
    }
    warnings
}

/// A file of `crds/` in an upgrade. It has an entry only to say that the cluster differs from it.
pub fn unapplied_crd(pair: &ObjectPair, live: Option<&Json>) -> Option<Resource> {
    let state = match live {
        None => "is not in the cluster",
        Some(live) => {
            let versions = Versions::new(pair, live).ok()?;
            let found = differences(&versions.live, versions.rendered.as_ref()?, &versions.shape, Depth::Finest);
            found.iter().find(|it| it.path.starts_with(&["spec"]) && it.to.is_some_and(|value| !is_blank(value)))?;
            "differs from the cluster's"
        }
    };
    let warning = format!("the chart's version in crds/ {state}, and an upgrade never applies crds/");
    Some(Resource { warnings: vec![warning], ..pair.resource(Verdict::Unchanged) })
}
