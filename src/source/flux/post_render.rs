//! What helm-controller does to Helm's output (`BuildPostRenderers`): each of `postRenderers`, then `commonMetadata`,
//! then its own labels.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Map, json};
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::spec::{CommonMetadata, HelmRelease, Kustomize, PostRenderStrategy};
use crate::helm::ChartFailure;
use crate::log;
use crate::manifest::{self, Document, Json, Role};
use crate::plan::Upgrade;

struct PostRender {
    kustomizations: Vec<Kustomize>,
    metadata: CommonMetadata,
    strategy: PostRenderStrategy,
}

/// The YAML that Helm rendered.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Text {
    manifest: String,
    hooks: Option<Vec<Text>>,
}

pub async fn apply(release: &HelmRelease, upgrade: &mut Upgrade) -> Result<()> {
    let mut metadata = release.spec.common_metadata.clone().unwrap_or_default();
    metadata.labels.extend(release.origin_labels());
    let kustomizations = release.spec.post_renderers.iter().flatten().filter_map(|it| it.kustomize.clone()).collect();
    let post_render = PostRender { kustomizations, metadata, strategy: release.spec.post_render_strategy };

    let (mut crds, templates): (Vec<_>, Vec<_>) = upgrade.rendered.drain(..).partition(|it| it.role == Role::Crd);
    // The controller applies `crds/` itself, and drops whatever else is in there (`applyCRDs`).
    crds.retain(Document::is_crd);
    let origin = CommonMetadata { labels: release.origin_labels(), annotations: BTreeMap::new() };
    crds.iter_mut().for_each(|crd| add_metadata(crd, &origin));
    let text = upgrade.chart.as_ref().and_then(|chart| serde_json::from_slice(&chart.record).ok());
    upgrade.rendered = [crds, post_render.run(templates.clone(), text).await?].concat();

    // Otherwise all that a post-renderer sets would look as if the chart had generated it.
    if let Some(second) = upgrade.chart.as_mut().and_then(|chart| chart.second_render.as_mut()) {
        let differing = second.differing.clone();
        let post_rendered = async move {
            let differing = differing.await;
            if differing.is_empty() {
                return differing;
            }
            let as_second = |it: Document| Document { json: differing.get(&it.id()).unwrap_or(&it.json).clone(), ..it };
            let documents = post_render.run(templates.into_iter().map(as_second).collect(), None).await;
            let documents = documents.into_iter().flatten().map(|document| (document.id(), document.json));
            Rc::new(documents.filter(|(id, _)| differing.contains_key(id)).collect())
        };
        second.differing = post_rendered.boxed_local().shared();
    }
    Ok(())
}

impl PostRender {
    async fn run(&self, documents: Vec<Document>, text: Option<Text>) -> Result<Vec<Document>> {
        let (hooks, objects): (Vec<_>, Vec<_>) = documents.into_iter().partition(Document::is_hook);
        let (objects_text, hooks_text) = match text {
            Some(Text { manifest, hooks }) => {
                (manifest, hooks.iter().flatten().map(|hook| format!("\n---\n{}", hook.manifest)).collect())
            }
            None => (as_text(&objects), as_text(&hooks)),
        };
        Ok(match self.strategy {
            PostRenderStrategy::Combined => self.run_on([objects, hooks].concat(), objects_text + &hooks_text).await?,
            PostRenderStrategy::Separate => {
                [self.run_on(objects, objects_text).await?, self.run_on(hooks, hooks_text).await?].concat()
            }
            PostRenderStrategy::NoHooks => [self.run_on(objects, objects_text).await?, hooks].concat(),
        })
    }

    async fn run_on(&self, mut documents: Vec<Document>, text: String) -> Result<Vec<Document>> {
        // Flux adds its labels with kustomize too. For most manifests that changes nothing else, which saves a process.
        let mut names = HashSet::new();
        let is_plain = |it: &Document| {
            !it.in_list
                && !it.is_faulty_list()
                && !it.has_generated_name
                && names.insert((it.kind.clone(), it.name.clone()))
        };
        let needs_kustomize =
            !self.kustomizations.is_empty() || !documents.iter().all(is_plain) || manifest::is_ambiguous(&text);
        if needs_kustomize && !documents.is_empty() {
            let templates: HashMap<_, _> = documents.iter().map(|it| (it.id(), it.template.clone())).collect();
            documents = manifest::parse(&kustomize(&self.kustomizations, text).await?, "the post-rendered manifest")?;
            documents.iter_mut().for_each(|it| it.template = templates.get(&it.id()).cloned().flatten());
        }
        documents.iter_mut().for_each(|document| add_metadata(document, &self.metadata));
        Ok(documents)
    }
}

fn as_text(documents: &[Document]) -> String {
    documents.iter().map(|document| format!("\n---\n{}", String::from_utf8_lossy(document.json.bytes()))).collect()
}

/// Only the object's own metadata, and not that of its pods.
fn add_metadata(document: &mut Document, metadata: &CommonMetadata) {
    let mut object = document.json.value();
    for (section, entries) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
        for (key, value) in entries {
            let section = &mut object["metadata"][section];
            if section.is_null() {
                *section = Map::new().into();
            }
            if let Some(section) = section.as_object_mut() {
                section.insert(key.clone(), value.as_str().into());
            }
        }
    }
    document.json = Json::new(&object);
}

async fn kustomize(kustomizations: &[Kustomize], mut manifest: String) -> Result<String> {
    let plain = [Kustomize::default()];
    for settings in if kustomizations.is_empty() { &plain } else { kustomizations } {
        let folder = tempfile::tempdir()?;
        // Only its owner can read such a file.
        let input = NamedTempFile::new_in(&folder)?;
        fs::write(&input, manifest)?;
        let mut kustomization = json!(settings);
        let name = input.path().file_name().unwrap_or_default().to_string_lossy();
        kustomization["resources"] = json!([name]);
        kustomization["sortOptions"] = json!({"order": "fifo"});
        let file = NamedTempFile::new_in(&folder)?;
        fs::write(&file, kustomization.to_string())?;
        file.persist(folder.path().join("kustomization.yaml"))?;

        let mut command = Command::new("kubectl");
        let output = command.arg("kustomize").arg(folder.path()).stdin(Stdio::null()).kill_on_drop(true).output();
        let output = log::process("kubectl kustomize", output).await;
        let output = output.context("cannot run `kubectl kustomize`, which its post-renderers need")?;
        if !output.status.success() {
            return failure(&String::from_utf8_lossy(&output.stderr), &name);
        }
        manifest = String::from_utf8(output.stdout)?;
    }
    Ok(manifest)
}

fn failure(stderr: &str, input: &str) -> Result<String> {
    let Some(message) = stderr.strip_prefix("error: ").or(stderr.split_once("\nerror: ").map(|(_, rest)| rest)) else {
        bail!("`kubectl kustomize` failed without saying why")
    };
    if message.contains("sortOptions") {
        bail!("its post-renderers need kubectl 1.27 or later");
    }
    // What comes before this names our temporary file, and an object or a patch that it quotes may be a Secret.
    let message = message.split_once(&format!("{input}': ")).map_or(message, |(_, cause)| cause);
    let message = message.rsplit("`: ").next().unwrap_or(message).trim_start_matches("map[string]interface {}(nil): ");
    let end =
        ["': must build at", "{", "map[", "[patch: ", "\\n", "`"].iter().filter_map(|start| message.find(start)).min();
    let words = Vec::from_iter(message[..end.unwrap_or(message.len())].split_whitespace());
    bail!(ChartFailure(format!("kustomize, which Flux runs on every chart, fails: {}", words.join(" "))))
}
