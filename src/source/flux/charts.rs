//! Fetches each chart once, and changes it as source-controller and helm-controller do.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::address::Address;
use super::objects::Objects;
use super::origin::{Build, Origin};
use super::{checkout, values};
use crate::diff::Step;
use crate::helm::{Archive, ChartFailure, Repository};
use crate::manifest::{MAX_INPUT_BYTES, read_limited, yaml};
use crate::source::chart::merge_values;
use crate::task::{Memo, compute};

/// How much of a digest or a commit goes into a version.
const SHORT_HASH: usize = 12;

/// What several releases get from one download.
type Shared<T> = Result<Rc<T>, String>;

/// Holds the files that Helm renders from, so it must live until the plan is done.
#[derive(Default)]
pub struct Charts {
    /// Each with the reason why it got no credentials.
    repositories: Memo<Address, (Shared<Repository>, Option<String>)>,
    archives: Memo<Origin, Shared<Archive>>,
    built: Memo<Build, Result<Rc<Chart>, Rc<anyhow::Error>>>,
}

pub(super) struct Chart {
    pub name: String,
    pub version: String,
    pub path: PathBuf,
    _repacked: Option<NamedTempFile>,
}

/// The files of an archive, by their paths below the chart's folder.
struct Files(Vec<(PathBuf, Vec<u8>)>);

impl Charts {
    pub(super) async fn get(&self, objects: &Objects<'_>, build: &Build) -> Result<Rc<Chart>> {
        let built = async { self.build(objects, build).await.map(Rc::new).map_err(Rc::new) };
        self.built.get(build.clone(), built).await.map_err(|error| match error.downcast_ref() {
            Some(ChartFailure(message)) => ChartFailure(message.clone()).into(),
            None => anyhow!("cannot get its chart: {error:#}"),
        })
    }

    async fn build(&self, objects: &Objects<'_>, build: &Build) -> Result<Chart> {
        let fetch =
            async { self.fetch(objects, &build.origin).await.map(Rc::new).map_err(|error| format!("{error:#}")) };
        let archive = self.archives.get(build.origin.clone(), fetch).await.map_err(|message| anyhow!(message))?;
        let hash = match &build.origin {
            // For a chart in its cache, Helm prints no digest.
            Origin::Artifact { suffix, .. } => {
                let digest = suffix.split_once(':').map(|(_, digest)| digest.to_owned()).or(archive.digest.clone());
                Some(digest.context("helm did not print the chart's digest")?)
            }
            Origin::Checkout { root, by_revision: true, .. } => Some(checkout::commit(root).await?),
            _ => None,
        };
        let (path, build) = (archive.path.clone(), build.clone());
        compute(move || prepare(path, &build, hash)).await
    }

    async fn fetch(&self, objects: &Objects<'_>, origin: &Origin) -> Result<Archive> {
        let (address, suffix, version) = match origin {
            Origin::Repository { address, chart, version } => (address, format!("/{chart}"), Some(&**version)),
            Origin::Artifact { address, suffix, version } => (address, suffix.clone(), version.as_deref()),
            Origin::Checkout { root, path, .. } => {
                let Some(chart) = checkout::within(root, path)? else {
                    bail!("there is no {path} in {}; --checkout names the GitRepository's folder", root.display())
                };
                return if chart.is_dir() { Archive::of_folder(&chart).await } else { Archive::copy_of(&chart) };
            }
        };
        let open = async {
            let (access, note) = address.access(objects).await;
            (Repository::open(&address.url, access).await.map(Rc::new).map_err(|error| format!("{error:#}")), note)
        };
        let (repository, note) = self.repositories.get(address.clone(), open).await;
        let archive = async { repository.map_err(|message| anyhow!(message))?.pull(&suffix, version).await };
        archive.await.map_err(|error| match note {
            Some(note) => anyhow!("{error:#}; {note}"),
            None => error,
        })
    }
}

/// Templates see the version that Flux gives a chart, often in the label `helm.sh/chart`.
fn prepare(path: PathBuf, build: &Build, hash: Option<String>) -> Result<Chart> {
    let mut files = Files::read(&path).context("it is not a packed chart")?;
    let mut metadata = files.get("Chart.yaml").and_then(parse).context("it has no readable Chart.yaml")?;
    let [name, version] = ["name", "version"].map(|key| Step::text_of(&metadata[key]));
    let mut build_metadata = Vec::from_iter(hash.map(|hash| hash.chars().take(SHORT_HASH).collect::<String>()));
    if !build.values_files.is_empty() {
        build_metadata.push(build.generation.to_string());
        files.set("values.yaml", yaml::write(&merged_values_files(&files, build)?));
    }
    if build_metadata.is_empty() {
        return Ok(Chart { name, version, path, _repacked: None });
    }
    let version = with_build_metadata(&version, &build_metadata.join("."));
    metadata["version"] = version.as_str().into();
    files.set("Chart.yaml", yaml::write(&metadata));
    let repacked = files.write().context("cannot write a copy of it")?;
    Ok(Chart { name, version, path: repacked.path().to_owned(), _repacked: Some(repacked) })
}

fn parse(bytes: &[u8]) -> Option<Value> {
    values::parse(&crate::manifest::decode(bytes).ok()?)
}

/// In a checkout their paths start at its root, and else at the chart's.
fn merged_values_files(files: &Files, build: &Build) -> Result<Value> {
    let mut merged = json!({});
    for name in &build.values_files {
        let content = match &build.origin {
            Origin::Checkout { root, .. } => {
                checkout::within(root, name)?.map(|path| File::open(path).and_then(read_limited)).transpose()?
            }
            _ => files.get(name.trim_start_matches("./")).map(<[u8]>::to_vec),
        };
        match content.as_deref().map(parse) {
            Some(Some(values)) => merge_values(&mut merged, &values),
            Some(None) => bail!(ChartFailure(format!("{name} of valuesFiles is not a YAML map"))),
            None if build.ignores_missing_files => {}
            None => bail!(ChartFailure(format!("there is no {name}, which valuesFiles names"))),
        }
    }
    Ok(merged)
}

/// As the library Masterminds/semver prints it: `v1.2+old` becomes `1.2.0+new`.
pub(super) fn with_build_metadata(version: &str, metadata: &str) -> String {
    let version = version.trim_start_matches('v').split('+').next().unwrap_or_default();
    let (numbers, prerelease) = version.split_at(version.find('-').unwrap_or(version.len()));
    let padding = ".0".repeat(2_usize.saturating_sub(numbers.matches('.').count()));
    format!("{numbers}{padding}{prerelease}+{metadata}")
}

impl Files {
    fn read(path: &Path) -> Result<Files> {
        let mut archive = tar::Archive::new(GzDecoder::new(File::open(path)?).take(2 * MAX_INPUT_BYTES as u64));
        let mut files = Vec::new();
        for entry in archive.entries()? {
            let entry = entry?;
            if entry.header().entry_type().is_file() {
                files.push((entry.path()?.iter().skip(1).collect(), read_limited(entry)?));
            }
        }
        Ok(Files(files))
    }

    fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(path, _)| path == Path::new(name)).map(|(_, content)| &**content)
    }

    fn set(&mut self, name: &str, content: String) {
        self.0.retain(|(path, _)| path != Path::new(name));
        self.0.insert(0, (name.into(), content.into()));
    }

    fn write(&self) -> Result<NamedTempFile> {
        let file = NamedTempFile::with_suffix(".tgz")?;
        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
        for (path, content) in &self.0 {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, Path::new("chart").join(path), &**content)?;
        }
        Ok(archive.into_inner()?.finish()?)
    }
}
