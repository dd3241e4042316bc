//! The fields that the server and Helm keep for their own use, which never show as changes.

use base64::prelude::*;
use serde_json::{Map, Value};

use super::Step;

const SERVER_METADATA: [&str; 6] =
    ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"];
const COUNTERS_AND_COPIES: [&str; 3] = [
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// Helm's ownership marks.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// Emptied label and annotation maps stay, so that a JSON patch made afterwards still fits the real object.
pub fn strip(object: &mut Value, by_helm: bool) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    metadata.retain(|name, _| !SERVER_METADATA.contains(&name.as_str()));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|name, _| {
            !(COUNTERS_AND_COPIES.contains(&name.as_str())
                || by_helm && (name == RELEASE_NAME || name == RELEASE_NAMESPACE))
        });
    }
    if by_helm && let Some(Value::Object(labels)) = metadata.get_mut("labels") {
        labels.remove(MANAGED_BY);
    }
}

pub fn strip_status(object: &mut Value) {
    if let Value::Object(top) = object {
        top.remove("status");
    }
}

/// Gives `predicted` an empty label or annotation map exactly where `live` has such a map.
pub fn align_empty_maps(live: &Value, predicted: &mut Value) {
    let Some(Value::Object(metadata)) = predicted.get_mut("metadata") else { return };
    for name in ["labels", "annotations"] {
        if live["metadata"][name].is_object() {
            metadata.entry(name).or_insert_with(|| Map::new().into());
        } else if metadata.get(name).and_then(Value::as_object).is_some_and(Map::is_empty) {
            metadata.remove(name);
        }
    }
}

pub fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Moves a Secret's `stringData` into `data`, as the server does.
pub fn fold_string_data(object: &mut Value) {
    if !is_secret(object) || !matches!(object["data"], Value::Null | Value::Object(_)) {
        return;
    }
    let plain = object.as_object_mut().and_then(|top| top.remove("stringData"));
    for (key, value) in plain.iter().filter_map(Value::as_object).flatten() {
        object["data"][key] =
            if value.is_null() { "".into() } else { BASE64_STANDARD.encode(Step::text_of(value)).into() };
    }
}
