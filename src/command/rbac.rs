//! `rbac`: prints the manifests of an account, from the kinds that the cluster serves.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;

use super::session::Session;
use super::terminal;
use crate::account::{Account, POLICY_API_VERSION, Served};
use crate::cluster::{Cluster, Connection};
use crate::manifest::group_of;
use crate::report::printable;

pub async fn run(account: Account, connection: Connection) -> Result<u8> {
    let cluster = Session::open(connection).await?.cluster;
    cluster.version().await?;
    let mut served = Served { resources: Vec::new(), dry_run_groups: BTreeSet::new() };
    if !account.is_read_only {
        ensure!(
            cluster.discover(POLICY_API_VERSION).await?.contains_key("ValidatingAdmissionPolicy"),
            "this cluster has no ValidatingAdmissionPolicy in {POLICY_API_VERSION}, so nothing would keep the account \
             from writing\nuse Kubernetes 1.30 or later, or --read-only"
        );
        served.dry_run_groups = cluster.local_groups().await.context("cannot tell which APIs are aggregated")?;
    }
    add_resources(&cluster, &mut served).await?;
    terminal::print(&account.manifests(&served))?;
    Ok(0)
}

/// A broken aggregated API, such as a metrics server that is down, is left out.
async fn add_resources(cluster: &Cluster, served: &mut Served) -> Result<()> {
    let versions = cluster.group_versions().await?;
    let answers = join_all(versions.iter().map(|version| cluster.resources(version))).await;
    for (version, answer) in versions.iter().zip(answers) {
        match answer {
            Ok(resources) => {
                served.resources.extend(resources.into_iter().map(|it| (group_of(version).to_owned(), it)))
            }
            Err(error) => {
                let warning = format!("warning: the role leaves out {version}, whose kinds cannot be listed: {error}");
                terminal::print_remarks(&format!("{}\n", printable(&warning)));
            }
        }
    }
    Ok(())
}
