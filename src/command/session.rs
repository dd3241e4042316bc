//! A connection to the cluster, and what every command does around its own work.

use std::sync::Arc;

use anyhow::Result;
use indicatif::ProgressBar;

use super::terminal;
use crate::cluster::{Cluster, Connection, Error, Reason, Target};
use crate::findings::Findings;
use crate::helm::marks::ReleaseId;
use crate::helm::{Helm, Render};
use crate::plan::{Driver, Options, Planner};
use crate::rules::{Secrets, scrub_helm_error};
use crate::selector::Rules;

pub struct Session {
    pub target: Target,
    pub cluster: Cluster,
}

impl Session {
    pub async fn open(connection: Connection) -> Result<Session> {
        let target = Target::resolve(&connection).await?;
        let cluster = Cluster::connect(&target, &connection).await?;
        Ok(Session { target, cluster })
    }

    pub async fn plan_chart(&self, planner: &Planner<'_>, render: &Render, secrets: Secrets) -> Result<Findings> {
        let helm = Helm::connected(&self.target, &self.cluster)?;
        let id = ReleaseId { namespace: self.target.namespace().to_owned(), name: render.release.clone() };
        match planner.plan_chart(&helm, render, &id).await {
            Ok(findings) => Ok(findings),
            Err(error) => Err(scrub_helm_error(error, render, planner.past(&id).await.baseline(), secrets).await),
        }
    }

    /// `default_driver` holds where `HELM_DRIVER` is not set.
    pub async fn plan(
        &self,
        default_driver: Option<Driver>,
        rules: &Arc<Rules>,
        options: Options,
        work: impl AsyncFnOnce(&Planner) -> Result<Findings>,
    ) -> Result<Findings> {
        let bar = ProgressBar::hidden();
        let planner =
            Planner::new(&self.cluster, Driver::from_env()?.or(default_driver), rules.clone(), options, bar.clone());
        let supported = async {
            match self.cluster.version().await {
                Err(error) if !error.downcast_ref::<Error>().is_some_and(|error| error.is(Reason::Forbidden)) => {
                    Err(error)
                }
                _ => Ok(()),
            }
        };
        let ((), findings) =
            terminal::with_progress(&bar, async { tokio::try_join!(supported, work(&planner)) }).await?;
        Ok(Findings { context: self.target.context.clone(), ..findings })
    }
}
