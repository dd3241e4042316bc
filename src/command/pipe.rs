//! `-f FILE`: checks manifests that are already rendered.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;

use super::clusters::Clusters;
use super::session::{Session, render_with};
use crate::cluster::Connection;
use crate::findings::ClusterFindings;
use crate::helm::Helm;
use crate::manifest::{Document, read_inputs};
use crate::plan;
use crate::rules::Secrets;
use crate::snapshot::Snapshot;
use crate::source::flux::{self, Charts, Checkouts, Request};
use crate::source::stream::{self, Stream};
use crate::task::beside;

pub async fn find(
    files: Vec<PathBuf>,
    recursive: bool,
    stream: &Stream,
    checkouts: &Checkouts,
    connections: Vec<Connection>,
    settings: &Arc<plan::Settings>,
    secrets: Secrets,
) -> Result<Vec<ClusterFindings>> {
    let read = async { tokio::task::spawn_blocking(move || read_inputs(&files, recursive)).await? };
    // A mistake in the input is reported at once, and before one in the connection.
    let (documents, clusters) = tokio::try_join!(read, Clusters::open(connections).map(Ok))?;
    let has_helm_releases = documents.iter().any(flux::is_helm_release);
    let check = async |session: &Session, documents: Vec<Document>| {
        let crds: Vec<_> = documents.iter().filter(|document| document.is_crd()).cloned().collect();
        let plan = async |snapshot: &Snapshot| {
            let namespace = session.target.namespace();
            // The futures are boxed, as they would add up to more than the stack holds.
            let render = async |Request { id, state, render, flags, new_apis }| {
                let mut helm = Helm::connected(&session.cluster, &id.namespace)?.with_lazy_garbage_collection();
                helm.add_apis(new_apis);
                Box::pin(render_with(helm, snapshot, &id, state, render.into(), flags, secrets)).await
            };
            let charts = Charts::default();
            let upgrades = if has_helm_releases {
                Box::pin(flux::upgrades(snapshot, namespace, stream, &documents, checkouts, &charts, render)).await?
            } else {
                stream::upgrades(snapshot, namespace, stream, documents).await?
            };
            Ok(session.plan(snapshot, &upgrades, settings).await)
        };
        let mut cluster = session.run(None, async |it| beside(plan(it), it.read_crds(crds.iter())).await).await?;
        // Flux has a Helm of its own.
        if !has_helm_releases {
            cluster.notes.extend(stream::note_on_installed_helm(&stream.flags, &cluster.releases).await);
        }
        Ok(ClusterFindings { is_piped: true, ..cluster })
    };
    clusters.check(documents, check).await
}
