//! `upgrade`: has Helm render the chart for each cluster.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Semaphore;

use super::clusters::Clusters;
use crate::cluster::Connection;
use crate::findings::ClusterFindings;
use crate::helm::Render;
use crate::plan::{self, ApplyFlags};
use crate::rules::Secrets;
use crate::snapshot::{Driver, Snapshot};
use crate::source::installed;

const MOST_RENDERS: usize = 16;

pub async fn find(
    render: Render,
    flags: ApplyFlags,
    connections: Vec<Connection>,
    settings: &Arc<plan::Settings>,
    secrets: Secrets,
) -> Result<Vec<ClusterFindings>> {
    let namespace_is_given = connections.iter().all(|connection| connection.namespace.is_some());
    // `--dependency-update` writes to the chart's folder.
    let renders = Semaphore::new(if render.flags.is_on("dependency-update") { 1 } else { MOST_RENDERS });
    let render = Rc::new(render);
    let clusters = Clusters::open(connections).await;
    clusters
        .check(flags, async |session, flags| {
            let plan = async |snapshot: &Snapshot| {
                let permit = renders.acquire().await;
                let mut upgrade = session.render(snapshot, render.clone(), flags, secrets).await?;
                drop(permit);
                if !namespace_is_given {
                    installed::warn_of_other_namespaces(snapshot, &mut upgrade).await;
                }
                Ok(session.plan(snapshot, &[upgrade], settings).await)
            };
            session.run(Some(Driver::Secret), plan).await
        })
        .await
}
