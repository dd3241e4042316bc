//! Finds the objects that a HelmRelease refers to. One in the input counts before the cluster's.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use base64::prelude::*;
use futures_util::future::join_all;
use regex::Regex;
use serde_json::Value;

use crate::manifest::Document;
use crate::snapshot::Snapshot;

pub const HELM_RELEASE: &str = "HelmRelease";
pub const KUSTOMIZATION_LABELS: [&str; 2] =
    ["kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"];

/// With the dollar signs before it, as `$${name}` is an escape that substitution changes too.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$+\{[_[:alpha:]]\w*").expect("the pattern is fixed"));

pub struct Objects<'a> {
    pub snapshot: &'a Snapshot<'a>,
    /// By kind, namespace and name.
    input: HashMap<(&'a str, &'a str, &'a str), &'a Document>,
    /// False where the cluster shows that `${name}` in the input is plain text.
    may_substitute: bool,
}

/// The group of a kind that Flux reads, and its versions, the newest first.
fn api_versions(kind: &str) -> (&'static str, &'static [&'static str]) {
    match kind {
        HELM_RELEASE => ("helm.toolkit.fluxcd.io", &["v2", "v2beta2", "v2beta1"]),
        "HelmRepository" | "OCIRepository" | "HelmChart" => ("source.toolkit.fluxcd.io", &["v1", "v1beta2"]),
        "Kustomization" => ("kustomize.toolkit.fluxcd.io", &["v1"]),
        _ => ("", &["v1"]),
    }
}

pub fn is_helm_release(document: &Document) -> bool {
    document.kind == HELM_RELEASE && document.group() == api_versions(HELM_RELEASE).0
}

impl<'a> Objects<'a> {
    pub async fn new(snapshot: &'a Snapshot<'a>, documents: &'a [Document], namespace: &'a str) -> Objects<'a> {
        let entry = |it: &'a Document| {
            let namespace = if it.kind == "Namespace" { "" } else { it.namespace.as_deref().unwrap_or(namespace) };
            ((&*it.kind, namespace, &*it.name), it)
        };
        let readable = documents.iter().filter(|it| it.group() == api_versions(&it.kind).0);
        let mut objects = Objects { snapshot, input: readable.map(entry).collect(), may_substitute: true };
        if documents.iter().any(has_variables) {
            let releases = documents.iter().filter(|it| is_helm_release(it));
            let found = join_all(
                releases.map(|it| objects.substitutes(it.namespace.as_deref().unwrap_or(namespace), &it.name)),
            );
            objects.may_substitute = found.await.into_iter().flatten().max().unwrap_or(true);
        }
        objects
    }

    /// Whether the Kustomization that holds a HelmRelease substitutes variables. `None` if there is none to read.
    async fn substitutes(&self, namespace: &str, release: &str) -> Option<bool> {
        let live = self.live(HELM_RELEASE, namespace, release).await.ok()??;
        let [name, namespace] = KUSTOMIZATION_LABELS.map(|key| live["metadata"]["labels"][key].as_str());
        let kustomization = self.live("Kustomization", namespace?, name?).await.ok()??;
        Some(kustomization["spec"]["postBuild"].is_object())
    }

    /// Why the cluster will get something else than this object of the input.
    pub fn why_not_final(&self, object: &Value, live: Option<&Value>) -> Option<String> {
        if object["sops"].is_object() || object.to_string().contains("ENC[AES256_GCM,") {
            return Some("is encrypted with SOPS".into());
        }
        let variable = unresolved_variable(object, live).filter(|_| self.may_substitute)?;
        // In a Secret, it may be a part of a password.
        let variable = if object["kind"] == "Secret" { "${...}".into() } else { variable + "}" };
        Some(format!("has the variable {variable}, which is not substituted; pipe the input through `flux envsubst`"))
    }

    pub fn is_in_input(&self, kind: &str, namespace: &str, name: &str) -> bool {
        self.input.contains_key(&(kind, namespace, name))
    }

    /// As it will be once the input is applied.
    pub async fn next(&self, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>> {
        let Some(document) = self.input.get(&(kind, namespace, name)) else {
            return self.live(kind, namespace, name).await;
        };
        let object = document.json.value();
        let live = if has_variables(document) { self.live(kind, namespace, name).await? } else { None };
        if let Some(reason) = self.why_not_final(&object, live.as_ref()) {
            bail!("the {kind} {name} {reason}");
        }
        Ok(Some(object))
    }

    pub async fn required(&self, kind: &str, namespace: &str, name: &str) -> Result<Value> {
        self.next(kind, namespace, name).await?.with_context(|| missing(kind, namespace, name))
    }

    pub async fn live(&self, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>> {
        let (group, versions) = api_versions(kind);
        let read = async {
            for version in versions {
                let api_version = format!("{group}/{version}");
                if let Some(api) = self.snapshot.discovery.api(api_version.trim_start_matches('/'), kind).await? {
                    let object = self.snapshot.live.get(&api.address(namespace, name)).await?;
                    return Ok(object.map(|object| object.parse()).transpose()?);
                }
            }
            anyhow::Ok(None)
        };
        Box::pin(read).await.with_context(|| format!("cannot read the {kind} {name} in {namespace}"))
    }
}

pub fn missing(kind: &str, namespace: &str, name: &str) -> String {
    format!("the {kind} {name} in {namespace} is neither in the input nor in the cluster")
}

fn has_variables(document: &Document) -> bool {
    VARIABLE.is_match(&String::from_utf8_lossy(document.json.bytes()))
}

/// One that the cluster's copy has too is plain text, such as a part of a shell script.
pub fn unresolved_variable(object: &Value, live: Option<&Value>) -> Option<String> {
    if setting(object, "kustomize.toolkit.fluxcd.io/substitute") == Some("disabled") {
        return None;
    }
    let in_cluster = live.map(variables).unwrap_or_default();
    variables(object).into_iter().find(|variable| !in_cluster.contains(variable))
}

fn variables(object: &Value) -> BTreeSet<String> {
    let mut text = object.to_string();
    // The server turns `stringData` into base64.
    if object["metadata"]["uid"].is_string() {
        let data = object["data"].as_object().into_iter().flatten();
        let decoded = data.filter_map(|(_, value)| BASE64_STANDARD.decode(value.as_str()?).ok());
        decoded.for_each(|bytes| text += &String::from_utf8_lossy(&bytes));
    }
    VARIABLE.find_iter(&text).map(|found| found.as_str().to_owned()).collect()
}

/// Flux takes most of its switches as an annotation or as a label.
pub fn setting<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    ["annotations", "labels"].into_iter().find_map(|section| object["metadata"][section][key].as_str())
}

/// One value of a Secret.
pub fn secret_key(secret: &Value, key: &str) -> Option<String> {
    if let Some(text) = secret["stringData"][key].as_str() {
        return Some(text.to_owned());
    }
    let bytes = BASE64_STANDARD.decode(secret["data"][key].as_str()?.replace(['\n', '\r'], "")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
