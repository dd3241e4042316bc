//! What a CustomResourceDefinition defines. Its schemas, which can be megabytes, are not parsed.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Json;

#[derive(Debug, Deserialize)]
pub struct CrdSpec {
    pub group: String,
    pub names: Names,
    #[serde(default)]
    scope: String,
    pub versions: Vec<CrdVersion>,
}

#[derive(Debug, Deserialize)]
pub struct Names {
    pub kind: String,
    #[serde(default)]
    pub plural: String,
}

#[derive(Debug, Deserialize)]
pub struct CrdVersion {
    pub name: String,
    #[serde(default)]
    pub served: bool,
}

#[derive(Deserialize)]
struct WithSpec<T> {
    spec: T,
}

impl CrdSpec {
    pub fn of(crd: &Json) -> Option<CrdSpec> {
        Some(serde_json::from_slice::<WithSpec<CrdSpec>>(crd.bytes()).ok()?.spec)
    }

    /// Whether two CRDs differ in more than their metadata.
    pub fn differs(a: &Json, b: &Json) -> bool {
        let [a, b] = [a, b].map(|crd| serde_json::from_slice::<WithSpec<&RawValue>>(crd.bytes()).ok());
        a.map(|crd| crd.spec.get()) != b.map(|crd| crd.spec.get())
    }

    pub fn is_namespaced(&self) -> bool {
        self.scope != "Cluster"
    }

    pub fn api_version(&self, version: &CrdVersion) -> String {
        format!("{}/{}", self.group, version.name)
    }

    /// The `apiVersion` and `kind` of each version.
    pub fn kinds(&self) -> Vec<(String, String)> {
        self.versions.iter().map(|version| (self.api_version(version), self.names.kind.clone())).collect()
    }
}
