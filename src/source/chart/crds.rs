//! Finds the files of `crds/` that Helm would install. Its dry run prints only those of the top-level chart.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;

use super::Renderer;
use crate::cluster::Api;
use crate::helm::{ReleaseState, Rendered, parse_crd_file};
use crate::manifest::{CrdSpec, Document, Role};
use crate::snapshot::Snapshot;

#[derive(Default)]
pub struct Crds {
    pub documents: Vec<Document>,
    /// Why those of subcharts are missing.
    pub error: Option<String>,
}

/// `rendered` is `None` where Helm's dry run did not succeed.
pub(super) async fn find(renderer: &Renderer, state: &ReleaseState, rendered: Option<&Rendered>) -> Crds {
    if renderer.render.flags.is_on("skip-crds") {
        return Crds::default();
    }
    if let Some((Rendered { record, crds, .. }, baseline)) = rendered.zip(state.baseline())
        && (record.chart.dependencies.is_none() || record.chart.version == baseline.chart.version)
    {
        return Crds { documents: crds.clone(), error: None };
    }
    // Only `helm template` knows which subcharts are enabled. It fails if the chart insists on `lookup`.
    let Ok(templated) = renderer.template(state).await else { return from_files(renderer).await };
    // A file that is another chart's output has that chart's `# Source:` comments, and so looks like a template.
    let templates: Option<HashSet<_>> = rendered.map(|it| it.record.documents.iter().map(Document::id).collect());
    let is_file = |it: &Document| {
        it.role == Role::Crd || it.is_crd() && templates.as_ref().is_some_and(|known| !known.contains(&it.id()))
    };
    let documents = templated.into_iter().filter(is_file).map(|it| Document { role: Role::Crd, ..it }).collect();
    Crds { documents, error: None }
}

async fn from_files(renderer: &Renderer) -> Crds {
    let has_part = |path: &Path, part: &str| path.iter().any(|it| it == part);
    let is_crd_file = |path: &Path| has_part(path, "crds") && !has_part(path, "templates");
    let files = renderer.render.chart_files(is_crd_file).await;
    let (of_subcharts, own): (Vec<_>, Vec<_>) = files.iter().flatten().partition(|(path, _)| has_part(path, "charts"));
    let error = "`helm template` fails on this chart, so the files in its subcharts' crds/ were not checked";
    Crds {
        documents: own
            .into_iter()
            .flat_map(|(path, content)| parse_crd_file(&path.to_string_lossy(), content))
            .collect(),
        error: (files.is_none() || !of_subcharts.is_empty()).then(|| error.into()),
    }
}

/// The kinds that the CRDs among `documents` would add to the cluster.
pub async fn unserved_apis(snapshot: &Snapshot<'_>, documents: &[Document]) -> Vec<Arc<Api>> {
    let apis = |spec: CrdSpec| {
        let served = spec.versions.iter().filter(|version| version.served);
        served.map(|version| Api::defined_by(&spec, version)).collect::<Vec<_>>()
    };
    let if_unserved = async |api: Arc<Api>| {
        matches!(snapshot.discovery.api(&api.api_version, &api.kind).await, Ok(None)).then_some(api)
    };
    let specs = documents.iter().filter(|it| it.is_crd()).filter_map(|crd| CrdSpec::of(&crd.json));
    join_all(specs.flat_map(apis).map(if_unserved)).await.into_iter().flatten().collect()
}
