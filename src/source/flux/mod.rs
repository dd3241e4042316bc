//! The upgrades that Flux's helm-controller would run for the HelmReleases in the input. It follows version 1.7.

mod address;
mod charts;
mod checkout;
mod objects;
mod order;
mod origin;
mod own_objects;
mod post_render;
mod reconcile;
mod release;
mod spec;
mod target_path;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use tokio::sync::Semaphore;

pub use charts::Charts;
pub use checkout::Checkouts;
pub use objects::is_helm_release;

use super::chart::{render_limit, unserved_apis};
use super::stream::{self, Stream};
use crate::cluster::Api;
use crate::helm::marks::ReleaseId;
use crate::helm::{ReleaseState, Render};
use crate::manifest::Document;
use crate::plan::{ApplyFlags, Operation, Upgrade};
use crate::snapshot::Snapshot;
use objects::{HELM_RELEASE, Objects};
use spec::HelmRelease;

/// A chart for Helm to render, as `chart::upgrade` takes it.
pub struct Request {
    pub id: ReleaseId,
    pub state: ReleaseState,
    pub render: Render,
    pub flags: ApplyFlags,
    /// The kinds that the cluster will have gained by then.
    pub new_apis: Vec<Arc<Api>>,
}

struct Flux<'a, R> {
    objects: Objects<'a>,
    charts: &'a Charts,
    checkouts: &'a Checkouts,
    render: R,
    /// Limits how many releases run Helm at once.
    processes: Semaphore,
}

/// The input's own objects, and then each HelmRelease after those that it depends on.
pub async fn upgrades(
    snapshot: &Snapshot<'_>,
    namespace: &str,
    stream: &Stream,
    documents: &[Document],
    checkouts: &Checkouts,
    charts: &Charts,
    render: impl AsyncFn(Request) -> Result<Upgrade>,
) -> Result<Vec<Upgrade>> {
    let objects = Objects::new(snapshot, documents, namespace).await;
    let flux = Flux { objects, charts, checkouts, render, processes: render_limit() };
    let own = async {
        let mut own = Vec::new();
        for upgrade in stream::upgrades(snapshot, namespace, stream, documents.to_vec()).await? {
            if upgrade.applier.is_helm() {
                own.push(upgrade);
            } else {
                own.extend(own_objects::by_holder(&flux.objects, upgrade, stream.field_manager.is_none()).await);
            }
        }
        anyhow::Ok(own)
    };
    let (own, releases) = tokio::join!(Box::pin(own), Box::pin(flux.releases(documents, namespace)));
    Ok(own?.into_iter().chain(releases).collect())
}

impl<R: AsyncFn(Request) -> Result<Upgrade>> Flux<'_, R> {
    async fn releases(&self, documents: &[Document], namespace: &str) -> Vec<Upgrade> {
        let (mut readable, mut releases, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        for document in documents.iter().filter(|document| is_helm_release(document)) {
            match HelmRelease::of(&document.json.value(), namespace) {
                Ok(release) => {
                    readable.push(document);
                    releases.push(release);
                }
                Err(error) => {
                    let mut release = HelmRelease::default();
                    release.metadata.name = document.name.clone();
                    release.metadata.namespace = document.namespace.as_deref().unwrap_or(namespace).to_owned();
                    unreadable.push(release::stopped(&release, ReleaseState::NotInstalled, error.into()));
                }
            }
        }
        let (stages, in_cycles) = order::stages(&releases);
        for index in in_cycles {
            let state = self.objects.snapshot.records.state(&releases[index].storage()).await;
            let error = anyhow!("its dependsOn leads into a cycle, so Flux may wait forever");
            unreadable.push(release::stopped(&releases[index], state, error));
        }
        // A chart's templates see the CRDs of the input, and those of the releases that it waits for.
        let snapshot = self.objects.snapshot;
        let (mut all, mut new_apis) = (Vec::new(), unserved_apis(snapshot, documents).await);
        for stage in stages {
            let follow = async |index: usize| {
                let (document, release) = (readable[index], &releases[index]);
                let (mut upgrades, notes) =
                    tokio::join!(self.upgrades_of(document, release, &new_apis), self.waits(release));
                upgrades[0].warnings.extend(notes);
                upgrades
            };
            for upgrade in join_all(stage.into_iter().map(follow)).await.into_iter().flatten() {
                if upgrade.operation == Operation::Upgrade {
                    new_apis.extend(unserved_apis(snapshot, &upgrade.rendered).await);
                }
                all.push(upgrade);
            }
        }
        all.into_iter().chain(unreadable).collect()
    }

    /// A note for each dependency that does not exist.
    async fn waits(&self, release: &HelmRelease) -> Vec<String> {
        let mut notes = Vec::new();
        for dependency in &release.spec.depends_on {
            let (namespace, name) = (dependency.namespace_or(&release.metadata.namespace), &dependency.name);
            if let Ok(None) = self.objects.next(HELM_RELEASE, namespace, name).await {
                notes.push(format!("Flux waits for a dependency: {}", objects::missing(HELM_RELEASE, namespace, name)));
            }
        }
        notes
    }
}

fn sha256(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
