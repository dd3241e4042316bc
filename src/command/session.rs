//! A connection to the cluster, and what every command does around its own work.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use super::terminal;
use crate::cluster::{Cluster, Connection, Error, Reason, Target};
use crate::findings::{ClusterFindings, Release};
use crate::helm::marks::ReleaseId;
use crate::helm::{Helm, ReleaseState, Render};
use crate::plan::{self, ApplyFlags, Upgrade};
use crate::rules::{Secrets, scrub_helm_error, scrub_helm_text};
use crate::snapshot::{Driver, Snapshot};
use crate::source;

pub struct Session {
    pub target: Target,
    pub cluster: Cluster,
    connection_flags: Vec<(&'static str, String)>,
}

impl Session {
    pub async fn open(connection: Connection) -> Result<Session> {
        let target = Target::resolve(&connection).await?;
        let cluster = Cluster::connect(&target, &connection).await?;
        let kubeconfig = connection.kubeconfig.map(std::path::absolute).transpose()?;
        let flags = [
            ("kubeconfig", kubeconfig.map(|path| path.display().to_string())),
            ("context", target.context.clone()),
            ("cluster", connection.cluster),
            ("server", connection.server.map(without_password)),
        ];
        let connection_flags = flags.into_iter().filter_map(|(flag, value)| Some((flag, value?))).collect();
        Ok(Session { target, cluster, connection_flags })
    }

    /// The release of this name in the session's namespace.
    pub fn id(&self, release: &str) -> ReleaseId {
        ReleaseId { namespace: self.target.namespace().to_owned(), name: release.to_owned() }
    }

    /// Runs `work` on a new snapshot, beside the progress bar and the check of the server's version.
    /// `default_driver` holds where `HELM_DRIVER` is not set.
    pub async fn run(
        &self,
        default_driver: Option<Driver>,
        work: impl AsyncFnOnce(&Snapshot) -> Result<Vec<Release>>,
    ) -> Result<ClusterFindings> {
        let snapshot = Snapshot::new(&self.cluster, Driver::from_env()?.or(default_driver));
        let is_forbidden =
            |error: &anyhow::Error| error.downcast_ref().is_some_and(|it: &Error| it.is(Reason::Forbidden));
        let supported = async {
            match self.cluster.version().await {
                Err(error) if is_forbidden(&error) => Ok(None),
                version => version.map(|version| version.note_if_newer()),
            }
        };
        let both = async { tokio::try_join!(supported, work(&snapshot)) };
        let (note, releases) = terminal::with_progress(both).await?;
        Ok(ClusterFindings {
            context: self.target.context.clone(),
            connection_flags: self.connection_flags.clone(),
            releases,
            notes: Vec::from_iter(note),
            ..Default::default()
        })
    }

    pub async fn plan(
        &self,
        snapshot: &Snapshot<'_>,
        upgrades: &[Upgrade],
        settings: &Arc<plan::Settings>,
    ) -> Vec<Release> {
        plan::run(snapshot, upgrades, settings, terminal::show_progress).await
    }

    /// Has Helm render against this cluster.
    pub async fn render(
        &self,
        snapshot: &Snapshot<'_>,
        render: impl Into<Rc<Render>>,
        flags: ApplyFlags,
        secrets: Secrets,
    ) -> Result<Upgrade> {
        let render = render.into();
        let id = self.id(&render.release);
        let state = snapshot.records.state(&id).await;
        render_with(Helm::connected(&self.cluster, &id.namespace)?, snapshot, &id, state, render, flags, secrets).await
    }
}

fn without_password(url: String) -> String {
    match url.split_once("://").zip(url.rsplit_once('@')) {
        Some(((scheme, _), (_, host))) => format!("{scheme}://{host}"),
        None => url,
    }
}

/// Values are taken out of Helm's errors.
pub async fn render_with(
    helm: Helm,
    snapshot: &Snapshot<'_>,
    id: &ReleaseId,
    state: ReleaseState,
    render: Rc<Render>,
    flags: ApplyFlags,
    secrets: Secrets,
) -> Result<Upgrade> {
    let upgrade = source::chart::upgrade(snapshot, helm, id, state.clone(), render.clone(), flags).await;
    let mut upgrade = match upgrade {
        Ok(upgrade) => upgrade,
        Err(error) => return Err(scrub_helm_error(error, &render, state.baseline(), secrets).await),
    };
    if let Some(failure) = upgrade.render_failure.take_if(|_| secrets == Secrets::Masked) {
        upgrade.render_failure = Some(scrub_helm_text(failure, &render, state.baseline()).await);
    }
    Ok(upgrade)
}
