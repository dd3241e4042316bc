//! Warnings for where the result of an upgrade is not what the chart says.

use serde_json::Value;

use crate::diff::{Depth, Path, Step, bookkeeping, differences};
use crate::findings::Method;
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
