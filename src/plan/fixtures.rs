//! Inputs for the tests of the pure stages.

use std::sync::Arc;

use serde_json::{Value, json};

use super::prepare::{self, ObjectPair, PreparedRelease};
use super::read::Observed;
use super::{Applier, Upgrade};
use crate::helm::{History, Record, ReleaseState, Version};
use crate::manifest::{self, Json, yaml};
use crate::snapshot::Apis;

/// The release `app` in `prod`, as a Helm of this major version installed it.
pub fn installed(helm: u32, manifest: &str) -> ReleaseState {
    ReleaseState::Installed(History::of_one(Record::for_test("chart", helm == 4, manifest)))
}

pub fn upgrade(helm: u32, state: ReleaseState, manifest: &str) -> Upgrade {
    let applier = Applier::helm(Some("app"), Version::of_major(helm == 4, None));
    Upgrade::new("prod", applier, state, manifest::parse(manifest, "test").unwrap())
}

pub fn prepared(upgrade: Upgrade) -> (PreparedRelease, Vec<Arc<ObjectPair>>) {
    let apis = Apis::serving(upgrade.rendered.iter().chain(upgrade.stored()));
    let (mut releases, pairs) = prepare::prepare(&[upgrade], vec![Observed::default()], &apis, &Arc::default());
    (releases.remove(0), pairs)
}

/// A Deployment whose `spec` has these fields, in YAML's flow style.
pub fn deployment(spec: &str) -> String {
    format!("---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{{spec}}}}}")
}

pub fn pair(helm: u32, stored_spec: &str, rendered_spec: &str) -> Arc<ObjectPair> {
    prepared(upgrade(helm, installed(helm, &deployment(stored_spec)), &deployment(rendered_spec))).1.remove(0)
}

/// The live Deployment. Each owner is a manager's name, and the names of the fields of `spec` that it owns.
pub fn live(helm: u32, spec: &str, owners: &[(&str, &str)]) -> Json {
    let entry = |(manager, fields): &(&str, &str)| {
        let fields: Value = fields.split_whitespace().map(|name| (format!("f:{name}"), json!({}))).collect();
        let operation = if *manager == "helm" && helm == 4 { "Apply" } else { "Update" };
        json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": fields}})
    };
    let mut object = yaml::load(&deployment(spec)).unwrap().remove(0);
    object["metadata"]["namespace"] = "prod".into();
    object["metadata"]["managedFields"] = owners.iter().map(entry).collect();
    Json::new(&object)
}
