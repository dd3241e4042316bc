//! Adds kinds to the server's discovery documents, so that a program sees the cluster as it will be with new CRDs.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::cluster::Api;

/// Whether the document at `path` must have more than the server's own.
pub fn is_extended(path: &str, added: &[Arc<Api>]) -> bool {
    added.iter().any(|api| path == "/apis" || path.strip_prefix("/apis/") == Some(&api.api_version))
}

/// `original` is the server's answer, which is no JSON object for a group that it does not have.
pub fn extend(path: &str, original: &[u8], added: &[Arc<Api>]) -> Value {
    let original: Value = serde_json::from_slice(original).unwrap_or_default();
    let items = |key: &str| original[key].as_array().cloned().unwrap_or_default();
    let Some(group_version) = path.strip_prefix("/apis/") else {
        let mut groups = items("groups");
        for group_version in added.iter().map(|api| api.api_version.as_str()).collect::<BTreeSet<_>>() {
            let (name, version) = group_version.split_once('/').unwrap_or_default();
            let version = json!({"groupVersion": group_version, "version": version});
            match groups.iter_mut().find(|group| group["name"] == name).and_then(|it| it["versions"].as_array_mut()) {
                Some(versions) if versions.contains(&version) => {}
                Some(versions) => versions.push(version),
                None => groups.push(json!({"name": name, "versions": [version], "preferredVersion": version})),
            }
        }
        return json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups});
    };
    let mut resources = items("resources");
    for api in added.iter().filter(|api| api.api_version == group_version) {
        resources.push(
            json!({"name": api.plural, "kind": api.kind, "namespaced": api.namespaced, "verbs": ["get", "list"]}),
        );
    }
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group_version, "resources": resources})
}
