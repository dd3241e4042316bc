//! Completes Helm's dry run with `helm template`. The dry run prints no subchart's `crds/`, does not see the kinds that
//! an install's `crds/` bring, and stops early on a pending release where it reads the history itself.

use std::collections::BTreeSet;

use anyhow::Result;
use futures_util::future::join_all;

use super::Renderer;
use crate::helm::{Behavior, Capabilities, ReleaseState, Rendered, Version};
use crate::manifest::{CrdSpec, Document, Role};
use crate::snapshot::Snapshot;

/// Returns the objects, the hooks and the files of `crds/`, and warnings about them.
pub(super) async fn complete(
    snapshot: &Snapshot<'_>,
    renderer: &Renderer,
    state: &ReleaseState,
    version: Version,
    rendered: Option<&Rendered>,
) -> Result<(Vec<Document>, Vec<String>)> {
    let Renderer { helm, render, .. } = renderer;
    let (baseline, installs) = (state.baseline(), matches!(state, ReleaseState::NotInstalled));
    let skips_crds = render.flags.is_on("skip-crds");
    if let Some(Rendered { record, crds, .. }) = rendered {
        let subcharts_may_differ = record.chart.dependencies.is_some()
            && baseline.is_some_and(|baseline| baseline.chart.version != record.chart.version);
        if skips_crds || !(installs || subcharts_may_differ) {
            let crds = crds.iter().filter(|_| !skips_crds);
            return Ok((record.documents.iter().chain(crds).cloned().collect(), Vec::new()));
        }
    }

    let (kube_version, api_versions) = tokio::join!(snapshot.cluster.version(), snapshot.discovery.capabilities());
    let lookup = version.has(Behavior::LookupInTemplate) && !matches!(state, ReleaseState::Unreadable(_));
    let mut capabilities = Capabilities {
        kube_version: Some(kube_version?.text),
        api_versions: api_versions?,
        is_upgrade: !installs,
        lookup,
    };
    let mut templated = match render.template(helm, &capabilities, baseline).await {
        Ok(documents) => documents,
        // A chart that insists on `lookup` fails offline, and then only its subcharts' CRDs are missing.
        Err(error) => rendered.map(|rendered| rendered.crds.clone()).ok_or(error)?,
    };
    templated.retain(|document| document.role != Role::Crd || !skips_crds);

    // An install creates the CRDs first, so its templates see them in `.Capabilities`.
    let new_apis = if installs { unserved_apis(snapshot, &templated).await } else { Vec::new() };
    let mut depends_on_crds = false;
    if !new_apis.is_empty() {
        capabilities.api_versions.extend(new_apis);
        if let Ok(with_crds) = render.template(helm, &capabilities, baseline).await {
            let ids = |documents: &[Document]| documents.iter().map(Document::id).collect::<BTreeSet<_>>();
            depends_on_crds = ids(&with_crds) != ids(&templated);
            templated = with_crds;
        }
    }

    let mut warnings = Vec::new();
    let waits = render.flags.values_of("wait").next().is_some();
    if depends_on_crds && version.has(Behavior::RendersBeforeCrdsAreServed) && !waits {
        let race = "the templates look for the chart's own CRDs, which Helm 4 may render too early to see; --wait settles that";
        warnings.push(race.into());
    }
    if let Some(Rendered { record, .. }) = rendered.filter(|_| !depends_on_crds) {
        templated.retain(|document| document.role == Role::Crd);
        templated.extend(record.documents.iter().cloned());
    } else if !lookup {
        warnings.push("Helm's own dry run cannot render this, so `lookup` found nothing in the render shown".into());
    }
    Ok((templated, warnings))
}

/// What the files of `crds/` would add to `.Capabilities.APIVersions`.
async fn unserved_apis(snapshot: &Snapshot<'_>, documents: &[Document]) -> Vec<String> {
    let specs = documents.iter().filter(|it| it.role == Role::Crd).filter_map(|crd| CrdSpec::of(&crd.json));
    let if_unserved = async |(api_version, kind): (String, String)| {
        let is_unserved = matches!(snapshot.discovery.api(&api_version, &kind).await, Ok(None));
        is_unserved.then(|| [format!("{api_version}/{kind}"), api_version])
    };
    join_all(specs.flat_map(|spec| spec.kinds()).map(if_unserved)).await.into_iter().flatten().flatten().collect()
}
