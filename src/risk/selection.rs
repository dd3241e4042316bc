//! Label selectors.

use serde_json::Value;

use crate::manifest::json::{items, text};

/// Controllers put these on pods, so no template has them.
const SET_AT_RUN_TIME: [&str; 5] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-revision-hash",
    "pod-template-hash",
    "rollouts-pod-template-hash",
];

/// A Service's selector. An empty one selects nothing.
pub fn has_labels(labels: &Value, wanted: &Value) -> bool {
    let has = |(key, value): (&String, &Value)| labels[key] == *value || SET_AT_RUN_TIME.contains(&key.as_str());
    wanted.as_object().is_some_and(|wanted| !wanted.is_empty() && wanted.iter().all(has))
}

/// A `LabelSelector`. An empty one selects everything.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let label = &labels[text(&expression["key"])];
        match text(&expression["operator"]) {
            "In" => items(&expression["values"]).contains(label),
            "NotIn" => !items(&expression["values"]).contains(label),
            "Exists" => !label.is_null(),
            _ => label.is_null(),
        }
    };
    (has_no_labels(selector) || has_labels(labels, &selector["matchLabels"]))
        && items(&selector["matchExpressions"]).iter().all(holds)
}

pub fn selects_everything(selector: &Value) -> bool {
    has_no_labels(selector) && items(&selector["matchExpressions"]).is_empty()
}

fn has_no_labels(selector: &Value) -> bool {
    selector["matchLabels"].as_object().is_none_or(|labels| labels.is_empty())
}
