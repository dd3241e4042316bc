//! The pipe, `upgrade` and `audit`.

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ColorChoice;
use futures_util::FutureExt;

use super::session::Session;
use super::terminal;
use crate::cli::{Input, Output, Reporting, Settings};
use crate::cluster::Connection;
use crate::findings::{ClusterFindings, Findings, Question};
use crate::manifest::read_inputs;
use crate::plan;
use crate::report::{self, Format, Summary, View};
use crate::rules::{Report, Secrets};
use crate::snapshot::{Driver, Snapshot};
use crate::source::{installed, stream};
use crate::task::beside;

pub async fn run(Settings { input, connection, rules, reporting }: Settings) -> Result<u8> {
    let settings = Arc::new(plan::Settings { rules: Arc::new(rules), counts_record_changes: false });
    let question = if let Input::Installed { .. } = input { Question::Audit } else { Question::Upgrade };
    let prints_bodies = reporting.outputs.iter().any(|output| output.format.prints_bodies(reporting.detail));
    let report_of = |cluster| {
        settings.rules.apply(Findings { question, clusters: vec![cluster] }, reporting.secrets, prints_bodies)
    };
    let report = match find(input, connection, &settings, reporting.secrets).await {
        Ok(cluster) => report_of(cluster),
        Err(error) => {
            // A job may post these files whatever the exit status is.
            let report = report_of(ClusterFindings { error: Some(format!("{error:#}")), ..ClusterFindings::default() });
            let mut files = reporting.outputs.iter().filter(|output| output.file.is_some());
            return files.try_for_each(|output| write(&report, output, &reporting)).and(Err(error));
        }
    };
    reporting.outputs.iter().try_for_each(|output| write(&report, output, &reporting))?;
    Ok(report::exit_status(&report, &reporting.fail_on))
}

async fn find(
    input: Input,
    connection: Connection,
    settings: &Arc<plan::Settings>,
    secrets: Secrets,
) -> Result<ClusterFindings> {
    match input {
        Input::Manifests { files, recursive, stream } => {
            let read = async { tokio::task::spawn_blocking(move || read_inputs(&files, recursive)).await? };
            // A mistake in the input is reported at once, and before one in the connection.
            let (documents, session) = tokio::try_join!(read, Session::open(connection).map(Ok))?;
            let session = session?;
            let crds: Vec<_> = documents.iter().filter(|document| document.is_crd()).cloned().collect();
            let plan = async |snapshot: &Snapshot| {
                let upgrades = stream::upgrades(snapshot, session.target.namespace(), &stream, documents).await?;
                Ok(session.plan(snapshot, &upgrades, settings).await)
            };
            let mut cluster = session.run(None, async |it| beside(plan(it), it.read_crds(crds.iter())).await).await?;
            cluster.notes.extend(stream::note_on_installed_helm(&stream.flags, &cluster.releases).await);
            Ok(cluster)
        }
        Input::Chart(render, flags) => {
            let session = Session::open(connection).await?;
            let plan = async |snapshot: &Snapshot| {
                let upgrade = session.render(snapshot, render, flags, secrets).await?;
                Ok(session.plan(snapshot, &[upgrade], settings).await)
            };
            session.run(Some(Driver::Secret), plan).await
        }
        Input::Installed { releases, all_namespaces, selector } => {
            let session = Session::open(connection).await?;
            let namespace = (!all_namespaces).then(|| session.target.namespace());
            let plan = async |snapshot: &Snapshot| {
                let upgrades = installed::audit(snapshot, namespace, &releases, &selector).await?;
                Ok(session.plan(snapshot, &upgrades, settings).await)
            };
            session.run(None, plan).await
        }
    }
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
