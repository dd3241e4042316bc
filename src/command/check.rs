//! The pipe, `upgrade` and `audit`.

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ColorChoice;
use futures_util::FutureExt;

use super::session::Session;
use super::terminal;
use crate::cli::{Input, Output, Reporting, Settings};
use crate::manifest::read_inputs;
use crate::plan::{Driver, Hints, Planner};
use crate::report::{self, Format, View};
use crate::rules::Report;

pub async fn run(Settings { input, connection, options, rules, reporting }: Settings) -> Result<u8> {
    let rules = Arc::new(rules);
    let findings = match input {
        Input::Manifests { files, recursive, releases } => {
            let namespace_is_given = connection.namespace.is_some();
            let read = async { tokio::task::spawn_blocking(move || read_inputs(&files, recursive)).await? };
            // A fault in the input is reported at once, and before one in the connection.
            let (documents, session) = tokio::try_join!(read, Session::open(connection).map(Ok))?;
            let session = session?;
            let hints = Hints { namespace: session.target.namespace(), namespace_is_given, releases: &releases };
            session.plan(None, &rules, options, async |planner| planner.plan_stream(documents, &hints).await).await?
        }
        Input::Chart(render) => {
            let session = Session::open(connection).await?;
            let plan = async |planner: &Planner| session.plan_chart(planner, &render, reporting.secrets).await;
            session.plan(Some(Driver::Secret), &rules, options, plan).await?
        }
        Input::Installed { releases, all_namespaces, selector } => {
            let session = Session::open(connection).await?;
            let namespace = (!all_namespaces).then(|| session.target.namespace());
            session
                .plan(None, &rules, options, async |planner| planner.audit(namespace, &releases, &selector).await)
                .await?
        }
    };
    let report = rules.apply(findings, reporting.secrets);
    reporting.outputs.iter().try_for_each(|output| write(&report, output, &reporting))?;
    Ok(report::exit_status(&report, &reporting.fail_on))
}

fn write(report: &Report, Output { format, file }: &Output, reporting: &Reporting) -> Result<()> {
    let color = terminal::has_color(if file.is_some() { ColorChoice::Never } else { reporting.color });
    let text = format.write(report, View { detail: reporting.detail, color, fail_on: &reporting.fail_on });
    if let Some(file) = file {
        return std::fs::write(file, text).with_context(|| format!("cannot write {}", file.display()));
    }
    terminal::print(&text)?;
    if *format == Format::Diff || *format != Format::Text && report.summary.unknown > 0 {
        terminal::print_remarks(&report::remarks(report));
    }
    Ok(())
}
