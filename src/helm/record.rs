//! One revision of a release, from Helm's storage or from its `-o json`.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::*;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::RevisionStatus;
use crate::manifest::{self, Document, Json, MAX_INPUT_BYTES, Role};

const SYSTEM_LABELS: [&str; 6] = ["name", "owner", "status", "version", "createdAt", "modifiedAt"];

#[derive(Debug)]
pub struct Record {
    pub revision: u32,
    /// Where its objects go. Flux may keep the record in another namespace.
    pub namespace: Option<String>,
    pub status: RevisionStatus,
    pub chart: Chart,
    /// Only Helm 4 writes this: `ssa` or `csa`.
    apply_method: Option<String>,
    /// The values that the user gave, as JSON.
    pub values: Option<Box<RawValue>>,
    /// The chart's own values, as JSON.
    pub defaults: Option<Box<RawValue>>,
    /// Tells within one run whether two records have the same top-level templates.
    pub templates_hash: u64,
    /// Those that the user gave with `--labels`.
    pub labels: BTreeMap<String, String>,
    /// When the record was last written, by the server's clock.
    pub written: Option<String>,
    /// The objects, and then the hooks.
    pub documents: Vec<Document>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Chart {
    pub name: String,
    pub version: String,
    pub app_version: String,
    pub dependencies: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
struct Release<'a> {
    version: u32,
    namespace: Option<String>,
    info: Info,
    #[serde(borrow)]
    chart: Option<ChartPart<'a>>,
    config: Option<Box<RawValue>>,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<Hook>>,
    apply_method: Option<String>,
}

#[derive(Deserialize)]
struct Info {
    status: String,
}

#[derive(Default, Deserialize)]
struct ChartPart<'a> {
    metadata: Option<Chart>,
    values: Option<Box<RawValue>>,
    #[serde(borrow)]
    templates: Option<Vec<Template<'a>>>,
}

#[derive(Deserialize)]
struct Template<'a> {
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Hook {
    #[serde(default)]
    path: String,
    #[serde(default)]
    manifest: String,
}

impl Record {
    /// From the Secret or ConfigMap that holds it. No error quotes the record, which holds secrets.
    pub fn from_storage(object: &Json) -> Result<Record> {
        #[derive(Deserialize)]
        struct Holder<'a> {
            kind: &'a str,
            #[serde(borrow)]
            data: Data<'a>,
            metadata: Value,
        }
        #[derive(Deserialize)]
        struct Data<'a> {
            release: &'a str,
        }
        let holder: Holder = serde_json::from_slice(object.bytes()).ok().context("it has no data.release")?;
        let unwrap = |text: &[u8]| BASE64_STANDARD.decode(text).ok().context("data.release is not base64");
        let mut packed = unwrap(holder.data.release.as_bytes())?;
        if holder.kind == "Secret" {
            packed = unwrap(&packed)?;
        }
        // Early versions of Helm 3 did not compress.
        let json = if packed.starts_with(&[0x1f, 0x8b, 0x08]) { unpack(&packed)? } else { packed };
        let mut record = Record::from_json(&json, "the stored manifest")?;
        record.documents.retain(|document| !document.is_faulty_list());
        record.labels = BTreeMap::deserialize(&holder.metadata["labels"]).unwrap_or_default();
        record.labels.retain(|key, _| !SYSTEM_LABELS.contains(&key.as_str()));
        let writes = holder.metadata["managedFields"].as_array().into_iter().flatten();
        record.written = writes.filter_map(|entry| entry["time"].as_str()).max().map(str::to_owned);
        Ok(record)
    }

    /// `origin` names the manifest in errors.
    pub fn from_json(json: &[u8], origin: &str) -> Result<Record> {
        let release: Release = serde_json::from_slice(json).map_err(|_| anyhow!("it is not a Helm release in JSON"))?;
        let mut documents = manifest::parse(&release.manifest, origin)?;
        // Helm 3 sets hooks aside before a post-renderer runs, so one that the post-renderer adds is no hook.
        documents.iter_mut().filter(|it| !it.is_faulty_list()).for_each(|document| document.role = Role::Object);
        // As `helm template` prints them.
        for hook in release.hooks.into_iter().flatten() {
            documents.extend(manifest::parse(&format!("# Source: {}\n{}\n", hook.path, hook.manifest), &hook.path)?);
        }
        let chart = release.chart.unwrap_or_default();
        let hash = |it: &Template| BuildHasherDefault::<DefaultHasher>::new().hash_one(it.data.map(RawValue::get));
        Ok(Record {
            templates_hash: chart.templates.iter().flatten().map(hash).fold(0, u64::wrapping_add),
            revision: release.version,
            namespace: release.namespace.filter(|namespace| !namespace.is_empty()),
            status: RevisionStatus::parse(&release.info.status),
            chart: chart.metadata.unwrap_or_default(),
            apply_method: release.apply_method,
            values: release.config,
            defaults: chart.values,
            labels: BTreeMap::new(),
            written: None,
            documents,
        })
    }

    /// A copy with only some documents, and without the values.
    pub fn with_only(&self, is_wanted: impl Fn(&Document) -> bool) -> Record {
        Record {
            namespace: self.namespace.clone(),
            chart: self.chart.clone(),
            apply_method: self.apply_method.clone(),
            values: None,
            defaults: None,
            labels: self.labels.clone(),
            written: self.written.clone(),
            documents: self.documents.iter().filter(|document| is_wanted(document)).cloned().collect(),
            ..*self
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Document> {
        self.documents.iter().filter(|document| document.role == Role::Object)
    }

    pub fn is_for_other_namespace(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_some_and(|own| own != namespace)
    }

    pub fn is_by_helm_4(&self) -> bool {
        self.apply_method.is_some()
    }

    pub fn is_server_side(&self) -> bool {
        self.apply_method.as_deref() == Some("ssa")
    }

    /// A first revision that is deployed.
    #[cfg(test)]
    pub fn for_test(chart: &str, server_side: bool, manifest: &str) -> std::sync::Arc<Record> {
        let release = serde_json::json!({
            "version": 1, "info": {"status": "deployed"}, "chart": {"metadata": {"name": chart}},
            "apply_method": server_side.then_some("ssa"), "manifest": manifest,
        });
        Record::from_json(release.to_string().as_bytes(), "test").unwrap().into()
    }
}

fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    let mut unpacker = GzDecoder::new(packed).take(MAX_INPUT_BYTES as u64 + 1);
    unpacker.read_to_end(&mut json).context("data.release cannot be unpacked")?;
    ensure!(json.len() <= MAX_INPUT_BYTES, "it unpacks to more than the limit of {} MiB", MAX_INPUT_BYTES >> 20);
    Ok(json)
}
