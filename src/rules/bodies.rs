//! Which whole objects a report keeps. Masking one means parsing it, so those that no format prints are dropped.

use serde_json::json;

use crate::findings::{Bodies, Resource, Verdict};
use crate::manifest::{CrdSpec, Json};

/// Text and Markdown show what an added object holds, and what a role gains and loses.
pub fn are_always_printed(resource: &Resource) -> bool {
    match resource.kind.as_str() {
        "CustomResourceDefinition" => false,
        _ if resource.verdict == Verdict::Add => true,
        "Role" | "ClusterRole" => resource.changes.iter().any(|change| change.field.starts_with(&["rules"])),
        _ => false,
    }
}

/// An added CRD keeps what it defines, without its schemas.
pub fn reduce(resource: &mut Resource) {
    let Bodies { after, .. } = std::mem::take(&mut resource.bodies);
    if let Some(crd) = after.filter(|_| resource.verdict == Verdict::Add).as_ref().and_then(CrdSpec::of) {
        let versions: Vec<_> = crd.versions.iter().map(|version| json!({"name": version.name})).collect();
        let spec = json!({"group": crd.group, "names": {"kind": crd.names.kind}, "versions": versions});
        resource.bodies.after = Some(Json::new(&json!({"spec": spec})));
    }
}

pub fn add_patch(resource: &mut Resource) {
    if let (true, Some(before), Some(after)) =
        (resource.verdict.is_change(), &resource.bodies.before, &resource.bodies.after)
    {
        resource.patch = Some(json_patch::diff(&before.value(), &after.value()));
    }
}
