//! `-f FILE`: checks manifests that are already rendered.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;

use super::clusters::Clusters;
use super::session::Session;
use crate::cluster::Connection;
use crate::findings::ClusterFindings;
use crate::manifest::{Document, read_inputs};
use crate::plan;
use crate::snapshot::Snapshot;
use crate::source::stream::{self, Stream};
use crate::task::beside;

pub async fn find(
    files: Vec<PathBuf>,
    recursive: bool,
    stream: &Stream,
    connections: Vec<Connection>,
    settings: &Arc<plan::Settings>,
) -> Result<Vec<ClusterFindings>> {
    let read = async { tokio::task::spawn_blocking(move || read_inputs(&files, recursive)).await? };
    // A mistake in the input is reported at once, and before one in the connection.
    let (documents, clusters) = tokio::try_join!(read, Clusters::open(connections).map(Ok))?;
    let check = async |session: &Session, documents: Vec<Document>| {
        let crds: Vec<_> = documents.iter().filter(|document| document.is_crd()).cloned().collect();
        let plan = async |snapshot: &Snapshot| {
            let upgrades = stream::upgrades(snapshot, session.target.namespace(), stream, documents).await?;
            Ok(session.plan(snapshot, &upgrades, settings).await)
        };
        let mut cluster = session.run(None, async |it| beside(plan(it), it.read_crds(crds.iter())).await).await?;
        cluster.notes.extend(stream::note_on_installed_helm(&stream.flags, &cluster.releases).await);
        Ok(ClusterFindings { is_piped: true, ..cluster })
    };
    clusters.check(documents, check).await
}
