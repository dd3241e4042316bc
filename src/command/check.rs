//! Every command that ends in a report: finds, applies the rules, and writes each format.

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ColorChoice;
use futures_util::future::try_join_all;

use super::clusters::{self, Clusters};
use super::session::Session;
use super::{helmfile, pipe, terminal, upgrade};
use crate::cli::{Input, Output, Reporting, Settings};
use crate::cluster::Connection;
use crate::findings::{ClusterFindings, Findings, Question};
use crate::plan::{self, Upgrade};
use crate::report::{self, FailOn, Format, Summary, View};
use crate::rules::{Report, Secrets};
use crate::snapshot::Snapshot;
use crate::source::installed;

pub async fn run(Settings { input, connections, rules, mut reporting }: Settings) -> Result<u8> {
    let grades_upgrade = reporting.fail_on.iter().any(|it| matches!(it, FailOn::Change | FailOn::Reject));
    let settings = Arc::new(plan::Settings {
        rules: Arc::new(rules),
        counts_record_changes: false,
        audits_only_suspects: !grades_upgrade,
    });
    let baseline = reporting.baseline.take();
    let question = match input {
        Input::Installed { .. } => Question::Audit,
        Input::Rollback { .. } => Question::Rollback,
        Input::Uninstall { .. } => Question::Uninstall,
        Input::Helmfile(_) => Question::Deploy,
        Input::Manifests { .. } | Input::Chart(..) => Question::Upgrade,
    };
    let prints_bodies =
        baseline.is_some() || reporting.outputs.iter().any(|output| output.format.prints_bodies(reporting.detail));
    let report_of = |clusters| settings.rules.apply(Findings { question, clusters }, reporting.secrets, prints_bodies);
    let report = match find(input, connections, &settings, reporting.secrets).await {
        Ok(clusters) => report_of(clusters).compared_with(baseline),
        Err(error) => {
            // A job may post these files whatever the exit status is.
            let report = report_of(vec![clusters::failed(None, &error)]);
            let mut files = reporting.outputs.iter().filter(|output| output.file.is_some());
            return files.try_for_each(|output| write(&report, output, &reporting)).and(Err(error));
        }
    };
    reporting.outputs.iter().try_for_each(|output| write(&report, output, &reporting))?;
    Ok(report::exit_status(&report, &reporting.fail_on))
}

async fn find(
    input: Input,
    connections: Vec<Connection>,
    settings: &Arc<plan::Settings>,
    secrets: Secrets,
) -> Result<Vec<ClusterFindings>> {
    match input {
        Input::Manifests { files, recursive, stream, checkouts } => {
            pipe::find(files, recursive, &stream, &checkouts, connections, settings, secrets).await
        }
        Input::Chart(render, flags) => upgrade::find(render, flags, connections, settings, secrets).await,
        Input::Helmfile(options) => helmfile::find(&options, connections, settings, secrets).await,
        Input::Installed { releases, all_namespaces, selector } => {
            let source = async |session: &Session, snapshot: &Snapshot| {
                let namespace = (!all_namespaces).then(|| session.target.namespace());
                installed::audit(snapshot, namespace, &releases, &selector).await
            };
            plan_each(connections, settings, source).await
        }
        Input::Rollback { release, revision, flags } => {
            let source = async |session: &Session, snapshot: &Snapshot| {
                Ok(vec![installed::rollback(snapshot, &session.id(&release), revision, flags.clone()).await?])
            };
            plan_each(connections, settings, source).await
        }
        Input::Uninstall { releases, options } => {
            let source = async |session: &Session, snapshot: &Snapshot| {
                let ids: Vec<_> = releases.iter().map(|name| session.id(name)).collect();
                try_join_all(ids.iter().map(|id| installed::uninstall(snapshot, id, &options))).await
            };
            plan_each(connections, settings, source).await
        }
    }
}

/// Plans the upgrades that `source` finds in each cluster.
async fn plan_each(
    connections: Vec<Connection>,
    settings: &Arc<plan::Settings>,
    source: impl AsyncFn(&Session, &Snapshot) -> Result<Vec<Upgrade>>,
) -> Result<Vec<ClusterFindings>> {
    let check = async |session: &Session, ()| {
        let plan = async |it: &Snapshot| Ok(session.plan(it, &source(session, it).await?, settings).await);
        session.run(None, plan).await
    };
    Clusters::open(connections).await.check((), check).await
}

fn write(report: &Report, Output { format, file }: &Output, reporting: &Reporting) -> Result<()> {
    let color = terminal::has_color(if file.is_some() { ColorChoice::Never } else { reporting.color });
    let text = format.write(report, View { detail: reporting.detail, color, fail_on: &reporting.fail_on });
    if let Some(file) = file {
        return std::fs::write(file, text).with_context(|| format!("cannot write {}", file.display()));
    }
    terminal::print(&text)?;
    if *format == Format::Diff || *format != Format::Text && Summary::of(report).unknown > 0 {
        terminal::print_remarks(&report::remarks(report));
    }
    Ok(())
}
