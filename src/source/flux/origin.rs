//! Where a HelmRelease's chart comes from.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::Checkouts;
use super::address::Address;
use super::objects::Objects;
use super::spec::{HelmRelease, Reference, or};

/// What source-controller is to build.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Build {
    pub origin: Origin,
    /// These take the place of the chart's `values.yaml`.
    pub values_files: Vec<String>,
    pub ignores_missing_files: bool,
    /// Of the HelmChart. With `values_files`, it becomes a part of the chart's version.
    pub generation: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A HelmRepository. The version may be a range.
    Repository { address: Address, chart: String, version: String },
    /// An OCIRepository, as `Repository::pull` takes it.
    Artifact { address: Address, suffix: String, version: Option<String> },
    /// A GitRepository. `by_revision` says that each commit makes a new version.
    Checkout { root: PathBuf, path: String, by_revision: bool },
}

/// The `spec` of a HelmChart.
#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct ChartSpec {
    chart: String,
    version: String,
    source_ref: Reference,
    reconcile_strategy: String,
    values_files: Vec<String>,
    ignore_missing_values_files: bool,
}

impl ChartSpec {
    /// With the defaults, and without the source's namespace, which only a HelmRelease names.
    fn of(spec: &Value) -> Result<ChartSpec> {
        let mut spec = ChartSpec::deserialize(spec).context("cannot read the chart's settings")?;
        spec.version = or(&spec.version, "*").into();
        spec.reconcile_strategy = or(&spec.reconcile_strategy, "ChartVersion").into();
        spec.source_ref.namespace.clear();
        Ok(spec)
    }
}

pub async fn find(objects: &Objects<'_>, release: &HelmRelease, checkouts: &Checkouts) -> Result<Build> {
    let own_namespace = &*release.metadata.namespace;
    // From a template, the controller makes an object of this name.
    let made = format!("{own_namespace}-{}", release.metadata.name);
    let (kind, namespace, name, spec) = match (&release.spec.chart, &release.spec.chart_ref) {
        (Some(template), None) => {
            let namespace = template.spec["sourceRef"]["namespace"].as_str().unwrap_or_default();
            (or(&template.kind, "HelmChart"), or(namespace, own_namespace), &made, template.spec.clone())
        }
        (None, Some(reference @ Reference { kind, name, .. })) => {
            ensure!(matches!(&**kind, "HelmChart" | "OCIRepository"), unsupported(kind));
            let namespace = reference.namespace_or(own_namespace);
            (&**kind, namespace, name, objects.required(kind, namespace, name).await?["spec"].clone())
        }
        _ => bail!("it must have either spec.chart or spec.chartRef"),
    };
    if kind == "OCIRepository" {
        let origin = artifact(address(objects, kind, namespace, name, &spec).await?, &spec)?;
        return Ok(Build { origin, values_files: Vec::new(), ignores_missing_files: false, generation: 0 });
    }

    let mut chart = ChartSpec::of(&spec)?;
    let Reference { kind: source_kind, name: source, .. } = &chart.source_ref;
    let origin = match &**source_kind {
        "HelmRepository" => {
            // In a URL, another character could lead to another path than the source's.
            let is_plain = |part: &str| part != ".." && part.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
            ensure!(chart.chart.split('/').all(is_plain), "{} is not the name of a chart", chart.chart);
            let repository = objects.required(source_kind, namespace, source).await?;
            let address = address(objects, source_kind, namespace, source, &repository["spec"]).await?;
            Origin::Repository { address, chart: chart.chart.clone(), version: chart.version.clone() }
        }
        "GitRepository" => Origin::Checkout {
            root: checkouts.root_of(source)?,
            path: chart.chart.clone(),
            by_revision: chart.reconcile_strategy == "Revision",
        },
        other => bail!(unsupported(other)),
    };
    let mut generation = 0;
    // `GetValuesFiles`.
    if chart.values_files.iter().map(|file| file.trim_start_matches("./")).eq(["values.yaml"]) {
        chart.values_files.clear();
    } else if !chart.values_files.is_empty() {
        let live = objects.live(kind, namespace, name).await?.unwrap_or_default();
        let changes = !ChartSpec::of(&live["spec"]).is_ok_and(|live| live == chart);
        generation = live["metadata"]["generation"].as_u64().unwrap_or_default() + u64::from(changes);
    }
    let ignores_missing_files = chart.ignore_missing_values_files;
    Ok(Build { origin, values_files: chart.values_files, ignores_missing_files, generation })
}

fn unsupported(kind: &str) -> String {
    format!(
        "helmdrift reads charts from a HelmRepository, an OCIRepository or a GitRepository, and not from this {kind}"
    )
}

async fn address(objects: &Objects<'_>, kind: &str, namespace: &str, name: &str, spec: &Value) -> Result<Address> {
    let live = objects.live(kind, namespace, name).await?;
    Address::of(namespace, spec, live.as_ref().map(|live| &live["spec"]))
}

/// `getArtifactRef`.
fn artifact(address: Address, spec: &Value) -> Result<Origin> {
    let field = |name| spec["ref"][name].as_str().filter(|text| !text.is_empty());
    let (suffix, version) = match (field("digest"), field("semver"), field("tag")) {
        (Some(digest), ..) => (format!("@{digest}"), None),
        (_, Some(range), _) => {
            ensure!(field("semverFilter").is_none(), "Helm cannot choose a tag by semverFilter");
            (String::new(), Some(range.to_owned()))
        }
        // A tag has an underscore for the plus sign of a version.
        (.., tag) => (String::new(), Some(tag.unwrap_or("latest").replace('_', "+"))),
    };
    ensure!(!suffix.contains('/'), "ref.digest of the OCIRepository is not a digest");
    Ok(Origin::Artifact { address, suffix, version })
}
