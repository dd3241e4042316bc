//! The upgrade of a `helm upgrade` line. Helm renders the chart while the live objects are read.

mod crds;

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use futures_util::FutureExt;

use crate::helm::marks::ReleaseId;
use crate::helm::{Helm, MemoryDriver, ReleaseState, Render, Rendered, Version};
use crate::manifest::{Document, Json, ObjectId, pair_by};
use crate::plan::{Applier, ApplyFlags, RenderedChart, SecondRender, Upgrade};
use crate::snapshot::Snapshot;
use crate::task::beside;

/// Renders one chart for one release, as often as needed.
struct Renderer {
    helm: Helm,
    render: Rc<Render>,
    /// `None` where Helm reads the release's history itself.
    history: Option<MemoryDriver>,
}

pub async fn upgrade(
    snapshot: &Snapshot<'_>,
    helm: Helm,
    id: &ReleaseId,
    render: Rc<Render>,
    flags: ApplyFlags,
) -> Result<Upgrade> {
    let state = snapshot.records.state(id).await;
    let history = match state {
        // Helm passes over a record that it cannot read, so it gets to try for itself.
        ReleaseState::Unreadable(_) => None,
        // The memory driver files a release under its own namespace, and not under that of its record.
        _ if state.baseline().is_some_and(|record| record.is_for_other_namespace(&id.namespace)) => None,
        _ => MemoryDriver::of(id, state.history())?,
    };
    let renderer = Rc::new(Renderer { helm, render, history });
    let read_ahead = async {
        if let Some(baseline) = state.baseline() {
            let objects = Vec::from_iter(baseline.objects());
            tokio::join!(snapshot.read_ahead(&objects, &id.namespace, true), snapshot.read_crds(baseline.objects()));
        }
    };
    let (rendered, installed) =
        beside(async { tokio::join!(renderer.dry_run(), Version::installed()) }, read_ahead).await;
    let rendered = rendered?;
    let version = match &rendered {
        Some(rendered) => Version::of_major(rendered.record.is_by_helm_4(), installed),
        None => installed.unwrap_or(Version::NEWEST_4),
    };

    let (documents, warnings) = crds::complete(snapshot, &renderer, &state, version, rendered.as_ref()).await?;
    let chart = rendered.map(|rendered| RenderedChart {
        record: rendered.json.clone(),
        version: rendered.record.chart.version.clone(),
        value_changes: Vec::new(),
        risks: Vec::new(),
        second_render: (rendered.may_vary && state.history().is_some()).then(|| second_render(renderer, rendered)),
    });
    let applier = Applier::helm(Some(&id.name), version);
    Ok(Upgrade { flags, chart, warnings, ..Upgrade::new(&id.namespace, applier, state, documents) })
}

impl Renderer {
    async fn dry_run(&self) -> Result<Option<Rendered>> {
        self.render.dry_run(&self.helm, self.history.as_ref()).await
    }
}

fn second_render(renderer: Rc<Renderer>, Rendered { record: first, .. }: Rendered) -> SecondRender {
    let versions = [first.chart.version, first.chart.app_version];
    let differing = async move {
        let second = renderer.dry_run().await.ok().flatten();
        Rc::new(second.map(|second| differing(&first.documents, &second.record.documents)).unwrap_or_default())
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
