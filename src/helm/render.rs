//! Has Helm render a chart with the user's own flags.

use std::io::Write;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use base64::prelude::*;
use bytes::Bytes;
use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::flags::{self, Flag, Given, PassedTo};
use super::memory_driver::to_yaml;
use super::program::Failure;
use super::{Helm, Inputs, MemoryDriver, Record};
use crate::manifest::{self, Document, Role};
use crate::task::compute;

/// What stops a dry run without the memory driver, although the chart itself renders.
const EARLY_EXITS: [&str; 6] = [
    "no matches for kind",
    "unable to decode",
    "another operation",
    "has no deployed releases",
    "could not get information about the resource",
    "unable to build kubernetes objects",
];

/// How Helm says that a chart does not take its values, does not render, or is not for this cluster or this Helm.
const CHART_FAILURES: [&str; 8] = [
    "values don't meet the specifications",
    "execution error at (",
    "executing \"",
    "parse error at (",
    "parse error in (",
    "YAML parse error on ",
    "chart requires kubeVersion",
    "unknown flag: ",
];
/// These depend on our own account or network, and so say nothing about the real upgrade.
const LOCAL_FAILURES: [&str; 2] = ["error calling lookup", "failing loading"];

/// The real upgrade would fail with the same message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ChartFailure(pub String);

static VARYING_FUNCTIONS: LazyLock<Regex> = LazyLock::new(|| {
    let names = "rand[A-Z][A-Za-z]*|gen[A-Z][A-Za-z]*|now|uuidv4|htpasswd|bcrypt|encryptAES|shuffle|tpl";
    Regex::new(&format!(r"(?-u)\b({names})\b")).expect("the pattern is fixed")
});

/// A `helm upgrade` line.
#[derive(Debug)]
pub struct Render {
    pub release: String,
    pub chart: String,
    pub flags: Given,
    pub inputs: Inputs,
}

pub struct Rendered {
    pub record: Record,
    /// The same, as Helm would store it before packing.
    pub json: Bytes,
    /// The top-level chart's `crds/`. Helm prints nothing of its subcharts.
    pub crds: Vec<Document>,
    /// Whether a second render might come out otherwise.
    pub may_vary: bool,
    /// The rendered `NOTES.txt`.
    pub notes: String,
}

/// How a further render differs from the user's line.
pub enum Variation<'a> {
    /// These take the place of the user's values, whether or not they fit the chart's schema.
    Values(&'a Value),
    /// These follow the user's flags. Each is one argument, as in `--set=a=1`.
    Flags(&'a [String]),
}

/// Where `helm template` gets `.Capabilities` from.
pub enum Capabilities {
    OfCluster {
        is_upgrade: bool,
    },
    /// Without a cluster. Helm adds the APIs that it was built with.
    Given {
        kube_version: Option<String>,
        api_versions: Vec<String>,
    },
}

impl Render {
    /// A line that no user has typed. Each of `more` is the name of a flag that reads no file, and its value.
    pub fn of_values(
        release: &str,
        chart: &str,
        values: &Value,
        more: impl Iterator<Item = (&'static str, String)>,
    ) -> Result<Render> {
        let known = |(name, value)| Some((flags::all().find(|flag| flag.name == name)?, value));
        let flags = Given([("values", "-".into())].into_iter().chain(more).filter_map(known).collect());
        Ok(Render { release: release.into(), chart: chart.into(), flags, inputs: Inputs::of_values(to_yaml(values)?) })
    }

    /// What the upgrade would apply. `None` where the release's state or an unknown kind stops Helm early.
    pub async fn dry_run(&self, helm: &Helm, history: Option<&MemoryDriver>) -> Result<Option<Rendered>> {
        let theirs = self.inputs.arguments(&self.flags, |flag| flag.passed_to != PassedTo::Neither)?;
        self.dry_run_with(helm, history, &theirs.flags, self.inputs.stdin()).await
    }

    /// The same with other values.
    pub async fn vary(
        &self,
        helm: &Helm,
        history: Option<&MemoryDriver>,
        variation: Variation<'_>,
    ) -> Result<Option<Rendered>> {
        // The first render has updated the dependencies.
        let is_passed = |flag: Flag| flag.passed_to != PassedTo::Neither && flag.name != "dependency-update";
        match variation {
            Variation::Values(values) => {
                let gives_values = |flag: Flag| flag.name == "values" || flag.name.starts_with("set");
                let mut theirs = self.inputs.arguments(&self.flags, |flag| is_passed(flag) && !gives_values(flag))?;
                theirs.flags.extend(["--values=-".into(), "--skip-schema-validation".into()]);
                self.dry_run_with(helm, history, &theirs.flags, &to_yaml(values)?).await
            }
            Variation::Flags(flags) => {
                let theirs = self.inputs.arguments(&self.flags, is_passed)?;
                self.dry_run_with(helm, history, &[&theirs.flags, flags].concat(), self.inputs.stdin()).await
            }
        }
    }

    async fn dry_run_with(
        &self,
        helm: &Helm,
        history: Option<&MemoryDriver>,
        flags: &[String],
        stdin: &[u8],
    ) -> Result<Option<Rendered>> {
        // helmdrift checks ownership itself, and the server validates.
        let ours = ["--take-ownership", "--disable-openapi-validation", "--output=json", "--dry-run=server"];
        // A Helm that skipped the memory driver must not render an install in place of the upgrade.
        let install = history.is_none_or(|history| !history.is_installed).then_some("--install");
        let ours = install.into_iter().chain(ours).map(String::from);
        let command = self.command("upgrade", flags.iter().cloned().chain(ours));
        let error = match helm.run(&command, stdin, history).await {
            Ok(output) => return compute(move || read_dry_run(&output.into())).await.map(Some),
            Err(error) => error,
        };
        let Some(Failure(text)) = error.downcast_ref() else { return Err(error) };
        let has_any = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        if has_any(&CHART_FAILURES) && !has_any(&LOCAL_FAILURES) {
            Err(ChartFailure(text.trim_start_matches("UPGRADE FAILED: ").to_owned()).into())
        } else if has_any(&EARLY_EXITS) {
            Ok(None)
        } else {
            Err(error)
        }
    }

    /// Objects, hooks and `crds/` from `helm template`. `baseline` supplies values where an upgrade would reuse them.
    pub async fn template(
        &self,
        helm: &Helm,
        capabilities: &Capabilities,
        baseline: Option<&Record>,
    ) -> Result<Vec<Document>> {
        let mut arguments = Vec::new();
        let mut reused = None;
        if let Some(values) = baseline.and_then(|record| record.values.as_ref()).filter(|_| self.reuses_values()) {
            let file = reused.insert(NamedTempFile::new().context("cannot pass the stored values to helm")?);
            file.write_all(values.get().as_bytes())?;
            arguments.push(format!("--values={}", file.path().display()));
        }
        let theirs = self.inputs.arguments(&self.flags, |flag| flag.passed_to == PassedTo::Both)?;
        arguments.extend_from_slice(&theirs.flags);
        arguments.push("--include-crds".into());
        let mut history = None;
        match capabilities {
            Capabilities::OfCluster { is_upgrade } => {
                // With the memory driver, `--validate` runs discovery and checks no object.
                history = Some(MemoryDriver::empty());
                arguments.extend(["--validate".into(), format!("--is-upgrade={is_upgrade}")]);
            }
            Capabilities::Given { kube_version, api_versions } => {
                arguments.extend(kube_version.iter().map(|version| format!("--kube-version={version}")));
                arguments.extend(api_versions.iter().map(|version| format!("--api-versions={version}")));
            }
        }
        let command = self.command("template", arguments.into_iter());
        let output = helm.run(&command, self.inputs.stdin(), history.as_ref()).await?;
        compute(move || {
            let text = manifest::decode(&output)?;
            // Progress of dependency updates comes first.
            let start = if text.starts_with("---") { 0 } else { text.find("\n---").unwrap_or(text.len()) };
            manifest::parse(&text[start..], "the rendered manifest")
        })
        .await
    }

    fn reuses_values(&self) -> bool {
        if self.says_whether_to_reuse() { !self.flags.is_on("reset-values") } else { !self.gives_values() }
    }

    /// Without a flag that says so, Helm reuses the last release's values only if it is given none.
    pub fn says_whether_to_reuse(&self) -> bool {
        ["reset-values", "reuse-values", "reset-then-reuse-values"].iter().any(|flag| self.flags.is_on(flag))
    }

    pub fn gives_values(&self) -> bool {
        self.flags.values_of("values").chain(self.flags.assignments()).next().is_some()
    }

    /// After `--`, a name that starts with a dash is no flag.
    fn command(&self, verb: &str, flags: impl Iterator<Item = String>) -> Vec<String> {
        [verb.to_owned()]
            .into_iter()
            .chain(flags)
            .chain(["--".into(), self.release.clone(), self.chart.clone()])
            .collect()
    }
}

/// What a [`Record`] leaves out of Helm's JSON.
#[derive(Deserialize)]
struct Release {
    chart: Files,
    info: Info,
}

#[derive(Deserialize)]
struct Info {
    #[serde(default)]
    notes: String,
}

#[derive(Deserialize)]
struct Files {
    templates: Option<Vec<File>>,
    files: Option<Vec<File>>,
}

#[derive(Deserialize)]
struct File {
    name: String,
    data: Option<String>,
}

impl Rendered {
    /// The text of the top-level chart's templates.
    pub fn templates(&self) -> Vec<String> {
        let templates = serde_json::from_slice::<Release>(&self.json).ok().and_then(|it| it.chart.templates);
        templates.iter().flatten().map(|file| String::from_utf8_lossy(&content(file)).into_owned()).collect()
    }
}

fn content(file: &File) -> Vec<u8> {
    BASE64_STANDARD.decode(file.data.as_deref().unwrap_or_default()).unwrap_or_default()
}

fn read_dry_run(output: &Bytes) -> Result<Rendered> {
    // Progress of downloads comes first.
    let json =
        output.split(|&byte| byte == b'\n').rfind(|line| line.starts_with(b"{")).context("helm printed no release")?;
    let record = Record::from_json(json, "the rendered manifest").context("cannot read what helm rendered")?;
    let Release { chart: Files { templates, files }, info } =
        serde_json::from_slice::<Release>(json).ok().context("helm printed no chart")?;
    let crd_files = files.iter().flatten().filter(|file| file.name.starts_with("crds/"));
    let crds = crd_files.flat_map(|file| parse_crd_file(&file.name, &content(file))).collect();
    let may_vary = record.chart.dependencies.is_some()
        || templates.iter().flatten().any(|file| VARYING_FUNCTIONS.is_match(&content(file)));
    Ok(Rendered { record, json: output.slice_ref(json), crds, may_vary, notes: info.notes })
}

/// An upgrade never reads these files, so one that is no manifest does no harm.
pub fn parse_crd_file(path: &str, content: &[u8]) -> Vec<Document> {
    let documents = manifest::parse(&String::from_utf8_lossy(content), path).unwrap_or_default();
    let objects = documents.into_iter().filter(|document| !document.is_faulty_list());
    objects.map(|document| Document { role: Role::Crd, template: None, ..document }).collect()
}
