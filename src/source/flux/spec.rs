//! A HelmRelease, and the name, namespaces and flags that helm-controller takes from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::sha256;
use crate::helm::ReleaseState;
use crate::helm::marks::ReleaseId;
use crate::plan::{ApplyFlags, CrdPolicy};

const LONGEST_NAME: usize = 53;
const USUAL_HISTORY: u32 = 5;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct HelmRelease {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub chart: Option<ChartTemplate>,
    pub chart_ref: Option<Reference>,
    pub kube_config: Option<Value>,
    pub suspend: Option<bool>,
    release_name: String,
    target_namespace: String,
    storage_namespace: String,
    pub depends_on: Vec<Reference>,
    max_history: Option<u32>,
    pub drift_detection: DriftDetection,
    pub install: Action,
    pub upgrade: Action,
    pub uninstall: Action,
    pub values_from: Vec<ValuesReference>,
    pub values: Map<String, Value>,
    pub common_metadata: Option<CommonMetadata>,
    pub post_renderers: Option<Vec<PostRenderer>>,
    pub post_render_strategy: PostRenderStrategy,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ChartTemplate {
    /// `HelmChart`, unless it is `OCIRepository`.
    pub kind: String,
    pub spec: Value,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

/// The settings of `install`, `upgrade` or `uninstall`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Action {
    disable_take_ownership: bool,
    disable_wait: bool,
    disable_wait_for_jobs: bool,
    disable_hooks: bool,
    #[serde(rename = "disableOpenAPIValidation")]
    disable_openapi_validation: bool,
    disable_schema_validation: bool,
    /// `Create` if empty, for an upgrade too (`crdPolicyOrDefault`).
    crds: String,
    /// A boolean for an install, and `enabled`, `disabled` or `auto` for an upgrade.
    server_side_apply: Value,
    create_namespace: bool,
    force: bool,
    preserve_values: bool,
    pub chart_name_change_strategy: String,
    deletion_propagation: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ValuesReference {
    pub kind: String,
    pub name: String,
    pub values_key: String,
    pub target_path: String,
    pub optional: bool,
    pub literal: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct DriftDetection {
    pub mode: String,
    pub ignore: Vec<IgnoreRule>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct IgnoreRule {
    pub paths: Vec<String>,
    pub target: Selector,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum PostRenderStrategy {
    #[default]
    Combined,
    Separate,
    NoHooks,
}

// The controller notes a digest of the next types' JSON, so their fields are in its order.

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct CommonMetadata {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PostRenderer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kustomize: Option<Kustomize>,
}

/// Only these fields reach kustomize, so the input cannot make it read a file or run a plugin.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Kustomize {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    patches: Vec<Patch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<Image>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Patch {
    patch: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Selector>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub annotation_selector: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label_selector: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Image {
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    new_name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    new_tag: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    digest: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub storage_namespace: String,
    pub history: Vec<HistoryEntry>,
    pub observed_post_renderers_digest: String,
    pub observed_common_metadata_digest: String,
    pub last_handled_force_at: String,
    pub last_handled_reconcile_at: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryEntry {
    pub name: String,
    pub namespace: String,
    pub version: u32,
    pub chart_name: String,
}

pub fn or<'a>(text: &'a str, default: &'a str) -> &'a str {
    if text.is_empty() { default } else { text }
}

impl Reference {
    pub fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        or(&self.namespace, default)
    }
}

impl Status {
    pub fn latest(&self) -> Option<&HistoryEntry> {
        self.history.iter().max_by_key(|entry| entry.version)
    }
}

impl HelmRelease {
    /// `namespace` holds where the object names none.
    pub fn of(object: &Value, namespace: &str) -> serde_json::Result<HelmRelease> {
        let mut object = object.clone();
        drop_nulls(&mut object);
        let mut release = HelmRelease::deserialize(object)?;
        release.metadata.namespace = or(&release.metadata.namespace, namespace).to_owned();
        Ok(release)
    }

    /// The release's name (`GetReleaseName`, `ShortenName`), and the namespace of its objects.
    pub fn target(&self) -> ReleaseId {
        let (Metadata { name, namespace, .. }, spec) = (&self.metadata, &self.spec);
        let mut name = match (&*spec.release_name, &*spec.target_namespace) {
            ("", "") => name.clone(),
            ("", target) => format!("{target}-{name}"),
            (given, _) => given.to_owned(),
        };
        if name.len() > LONGEST_NAME {
            name = format!("{}-{}", &name[..name.floor_char_boundary(40)], &sha256(name.as_bytes())[..12]);
        }
        ReleaseId { namespace: or(&spec.target_namespace, namespace).to_owned(), name }
    }

    /// The same name, in the namespace of the records.
    pub fn storage(&self) -> ReleaseId {
        ReleaseId { namespace: or(&self.spec.storage_namespace, &self.metadata.namespace).to_owned(), ..self.target() }
    }

    fn action(&self, state: &ReleaseState) -> &Action {
        if matches!(state, ReleaseState::NotInstalled) { &self.spec.install } else { &self.spec.upgrade }
    }

    /// `newInstall` and `newUpgrade`.
    pub fn apply_flags(&self, state: &ReleaseState) -> ApplyFlags {
        let action = self.action(state);
        let server_side = match &action.server_side_apply {
            Value::Bool(chosen) => *chosen,
            mode if mode == "enabled" || mode == "disabled" => mode == "enabled",
            _ => state.history().is_none_or(|history| history.last.is_server_side()),
        };
        ApplyFlags {
            server_side: Some(server_side),
            force_conflicts: server_side,
            force_replace: action.force && !server_side,
            take_ownership: !action.disable_take_ownership,
            install: true,
            create_namespace: action.create_namespace && !self.spec.target_namespace.is_empty(),
            no_hooks: action.disable_hooks,
            disable_openapi_validation: action.disable_openapi_validation,
            wait: !action.disable_wait,
            wait_for_jobs: !action.disable_wait && !action.disable_wait_for_jobs,
            history_max: Some(self.spec.max_history.unwrap_or(USUAL_HISTORY)),
            crds: if action.crds == "CreateReplace" { CrdPolicy::CreateReplace } else { CrdPolicy::Create },
            storage_namespace: Some(self.storage().namespace),
            unlocks: true,
            ..ApplyFlags::default()
        }
    }

    /// The switches of `helm upgrade` that make it render as the controller does.
    pub fn render_switches(&self, state: &ReleaseState) -> Vec<&'static str> {
        let action = self.action(state);
        let mut switches = vec![if action.preserve_values { "reuse-values" } else { "reset-values" }];
        if action.disable_schema_validation {
            switches.push("skip-schema-validation");
        }
        if action.crds == "Skip" {
            switches.push("skip-crds");
        }
        switches
    }

    /// `newUninstall`.
    pub fn uninstall_flags(&self) -> ApplyFlags {
        let action = &self.spec.uninstall;
        let orphans_dependents = action.deletion_propagation == "orphan";
        ApplyFlags { no_hooks: action.disable_hooks, orphans_dependents, ..ApplyFlags::default() }
    }

    /// The labels that the controller puts on every object.
    pub fn origin_labels(&self) -> BTreeMap<String, String> {
        let Metadata { name, namespace, .. } = &self.metadata;
        let label = |(key, value): (&str, &String)| (format!("helm.toolkit.fluxcd.io/{key}"), value.clone());
        [("name", name), ("namespace", namespace)].map(label).into()
    }
}

/// The API server drops a null field, except within the free-form `values`.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, part| !part.is_null());
            map.iter_mut().filter(|(name, _)| *name != "values").for_each(|(_, part)| drop_nulls(part));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
