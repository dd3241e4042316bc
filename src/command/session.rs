//! A connection to the cluster, and what every command does around its own work.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use serde_json::Value;

use super::terminal;
use crate::cluster::{Cluster, Connection, Error, Target};
use crate::diff::Step;
use crate::findings::Findings;
use crate::helm::{Helm, Render};
use crate::manifest::{self, yaml};
use crate::plan::{Driver, Options, Planner};
use crate::rules::{Rules, Secrets, scrub_values};

pub struct Session {
    pub target: Target,
    pub cluster: Cluster,
    connection: Connection,
}

impl Session {
    pub async fn open(connection: Connection) -> Result<Session> {
        let target = Target::resolve(&connection).await?;
        let cluster = Cluster::connect(&target, &connection).await?;
        Ok(Session { target, cluster, connection })
    }

    pub async fn helm(&self) -> Result<Helm> {
        Helm::connected(&self.connection, &self.target, self.cluster.issued_token().await)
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
                Err(error) if !error.downcast_ref::<Error>().is_some_and(|error| error.has_code(403)) => Err(error),
                _ => Ok(()),
            }
        };
        let ((), findings) =
            terminal::with_progress(&bar, async { tokio::try_join!(supported, work(&planner)) }).await?;
        Ok(Findings { context: self.target.context.clone(), ..findings })
    }
}

/// Helm's errors may quote values, and any value that the user gave may be a password.
pub fn without_values(error: anyhow::Error, render: &Render, secrets: Secrets) -> anyhow::Error {
    /// In a file, anything shorter is more likely a word that the message needs.
    const SHORTEST_IN_A_FILE: usize = 6;
    fn leaves(value: &Value) -> Vec<String> {
        match value {
            Value::Array(items) => items.iter().flat_map(leaves).collect(),
            Value::Object(map) => map.values().flat_map(leaves).collect(),
            scalar => Step::text_of(scalar).lines().map(|line| line.trim().to_owned()).collect(),
        }
    }
    if secrets == Secrets::Shown {
        return error;
    }
    let mut values: Vec<String> = render.flags.values_of("password").map(str::to_owned).collect();
    for assignment in render.flags.assignments() {
        // A comma in a password makes Helm take the rest for a key.
        let parts = assignment.split(',').map(|part| part.split_once('=').map_or(part, |(_, value)| value));
        values.extend(
            parts
                .flat_map(|part| {
                    [part].into_iter().chain(part.split(['"', '{', '}', '[', ']', '\\']).filter(|it| it.len() > 1))
                })
                .map(str::to_owned),
        );
        values.extend(assignment.split_once('=').map(|(_, value)| value.to_owned()));
    }
    let regular_files = render.flags.value_files().filter(|path| std::path::Path::new(path).is_file());
    for bytes in regular_files.filter_map(|path| std::fs::read(path).ok()).chain([render.stdin.clone()]) {
        let documents = manifest::decode(&bytes).ok().and_then(|text| yaml::load(&text).ok());
        values.extend(documents.iter().flatten().flat_map(leaves).filter(|value| value.len() >= SHORTEST_IN_A_FILE));
    }
    anyhow!(scrub_values(&format!("{error:#}"), values))
}
