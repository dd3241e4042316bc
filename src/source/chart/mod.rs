//! The upgrade of a `helm upgrade` line. Helm renders the chart while the live objects are read.

mod crds;
mod values;

use std::collections::HashMap;
use std::num::NonZero;
use std::rc::Rc;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::sync::Semaphore;

use crate::helm::marks::ReleaseId;
use crate::helm::{
    Behavior, Capabilities, ChartFailure, Helm, MemoryDriver, ReleaseState, Render, Rendered, Variation, Version,
};
use crate::manifest::{Document, Json, ObjectId, Role, pair_by};
use crate::plan::{Applier, ApplyFlags, Coverage, CrdPolicy, Edit, RenderedChart, SecondRender, Upgrade};
use crate::snapshot::Snapshot;
use crate::task::beside;
use crds::Crds;
pub use crds::unserved_apis;
use values::Prober;
pub(super) use values::tree::{merge as merge_values, parse as parse_values};

/// Renders one chart for one release, as often as needed.
struct Renderer {
    helm: Helm,
    render: Rc<Render>,
    /// `None` where Helm reads the release's history itself.
    history: Option<MemoryDriver>,
}

/// Limits how many charts Helm renders at once.
pub fn render_limit() -> Semaphore {
    Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get) * 2 + 2)
}

/// `id` has the namespace of the objects, and `state` is what the release's records say.
pub async fn upgrade(
    snapshot: &Snapshot<'_>,
    helm: Helm,
    id: &ReleaseId,
    state: ReleaseState,
    render: Rc<Render>,
    flags: ApplyFlags,
) -> Result<Upgrade> {
    let history = match state {
        // Helm skips a record that it cannot read, so it gets to try for itself.
        ReleaseState::Unreadable(_) => None,
        // The memory driver files a release under its own namespace, and not under that of its record.
        _ if state.baseline().is_some_and(|record| record.is_for_other_namespace(&id.namespace)) => None,
        _ => MemoryDriver::of(id, state.history())?,
    };
    let mut renderer = Renderer { helm, render, history };
    let read_ahead = async {
        if let Some(baseline) = state.baseline() {
            let objects = Vec::from_iter(baseline.objects());
            tokio::join!(snapshot.read_ahead(&objects, &id.namespace, true), snapshot.read_crds(baseline.objects()));
        }
    };
    let render = async { tokio::join!(renderer.dry_run(), Version::installed()) };
    let (mut rendered, installed) = beside(render, read_ahead).await;
    let version = match &rendered {
        Ok(Some(rendered)) => Version::of_major(rendered.record.is_by_helm_4(), installed),
        _ => installed.unwrap_or(Version::NEWEST_4),
    };
    let mut upgrade =
        Upgrade { flags, ..Upgrade::new(&id.namespace, Applier::helm(Some(&id.name), version), state, Vec::new()) };

    // A chart may refuse to render until its own CRDs are there.
    let creates_crds = upgrade.installs() || upgrade.flags.crds != CrdPolicy::OnInstall;
    let crds = match &rendered {
        Ok(rendered) => crds::find(&renderer, &upgrade.state, rendered.as_ref()).await,
        Err(error) if creates_crds && error.is::<ChartFailure>() => crds::find(&renderer, &upgrade.state, None).await,
        Err(_) => Crds::default(),
    };
    // An install creates the CRDs first, so its templates see them in `.Capabilities`.
    let new_apis = if creates_crds { unserved_apis(snapshot, &crds.documents).await } else { Vec::new() };
    if !new_apis.is_empty() {
        renderer.helm.add_apis(new_apis);
        let without_crds = std::mem::replace(&mut rendered, renderer.dry_run().await);
        let may_race = version.has(Behavior::RendersBeforeCrdsAreServed)
            && upgrade.flags.crds == CrdPolicy::OnInstall
            && !upgrade.flags.given.contains(&"wait");
        if may_race && object_ids(&without_crds) != object_ids(&rendered) {
            upgrade.warnings.push(format!(
                "the templates look for the chart's own CRDs, and Helm {version} may render before they are served; \
                 use --wait, or Helm 4.3.1 or later"
            ));
        }
    }

    upgrade.chart_arguments = renderer.render.chart_arguments();
    upgrade.error = crds.error;
    upgrade.rendered = crds.documents;
    match rendered {
        Ok(Some(rendered)) => {
            upgrade.rendered.extend(rendered.record.documents.iter().cloned());
            upgrade.chart = Some(rendered_chart(renderer, rendered, &upgrade.state));
        }
        Ok(None) => {
            let templated = renderer.template(&upgrade.state).await?;
            upgrade.rendered.extend(templated.into_iter().filter(|document| document.role != Role::Crd));
            let warning = "Helm's dry run stopped early, so this was rendered by `helm template`, \
                           where `lookup` may find nothing";
            upgrade.warnings.push(warning.into());
        }
        Err(error) => {
            upgrade.render_failure = Some(error.downcast::<ChartFailure>()?.0);
            (upgrade.rendered, upgrade.coverage, upgrade.error) = (Vec::new(), Coverage::Partial, None);
        }
    }
    upgrade.keep_names_of_tests();
    Ok(upgrade)
}

fn object_ids(rendered: &Result<Option<Rendered>>) -> Vec<ObjectId> {
    rendered.iter().flatten().flat_map(|it| &it.record.documents).map(Document::id).collect()
}

fn rendered_chart(renderer: Renderer, rendered: Rendered, state: &ReleaseState) -> RenderedChart {
    let (renderer, rendered) = (Rc::new(renderer), Rc::new(rendered));
    let last = state.history().map(|history| history.baseline.clone());
    let prober = Rc::new(Prober::new(renderer.clone(), rendered.clone()));
    let adopting_flags = {
        let prober = prober.clone();
        move |edits: Vec<Edit>| {
            let prober = prober.clone();
            async move { values::adopt::flags(&prober, &edits).await }.boxed_local()
        }
    };
    RenderedChart {
        record: rendered.json.clone(),
        version: rendered.record.chart.version.clone(),
        templates_hash: rendered.record.templates_hash,
        value_changes: last.as_ref().map(|last| values::changes(last, &prober.given)).unwrap_or_default(),
        adopting_flags: Some(Box::new(adopting_flags)),
        second_render: (rendered.may_vary && last.is_some()).then(|| second_render(renderer, rendered)),
        value_findings: Some(async move { values::check(&prober, last.as_deref()).await }.boxed_local().shared()),
    }
}

impl Renderer {
    async fn dry_run(&self) -> Result<Option<Rendered>> {
        self.render.dry_run(&self.helm, self.history.as_ref()).await
    }

    async fn template(&self, state: &ReleaseState) -> Result<Vec<Document>> {
        let capabilities = Capabilities::OfCluster { is_upgrade: !matches!(state, ReleaseState::NotInstalled) };
        self.render.template(&self.helm, &capabilities, state.baseline()).await
    }

    /// `None` if it fails. Helm's message is dropped, since it may quote a value.
    async fn vary(&self, variation: Variation<'_>) -> Option<Rendered> {
        self.render.vary(&self.helm, self.history.as_ref(), variation).await.ok().flatten()
    }
}

fn second_render(renderer: Rc<Renderer>, first: Rc<Rendered>) -> SecondRender {
    let versions = [first.record.chart.version.clone(), first.record.chart.app_version.clone()];
    let differing = async move {
        let second = renderer.dry_run().await.ok().flatten();
        Rc::new(second.map(|second| differing(&first.record.documents, &second.record.documents)).unwrap_or_default())
    };
    SecondRender { versions, differing: differing.boxed_local().shared() }
}

/// The objects of `second` that are not as in `first`.
fn differing(first: &[Document], second: &[Document]) -> HashMap<ObjectId, Json> {
    let pairs = pair_by([first, second], Document::id).into_iter();
    let lasts = pairs.filter_map(|(id, [first, second])| Some((id, *first.last()?, *second.last()?)));
    lasts
        .filter(|(_, first, second)| first.json != second.json)
        .map(|(id, _, second)| (id, second.json.clone()))
        .collect()
}
