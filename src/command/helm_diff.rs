//! `helm diff`: the same plans, with helm-diff's formats and exit statuses.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::session::Session;
use super::terminal;
use crate::cli::helm_diff::{Comparison, Settings, VERSION};
use crate::findings::{Action, Findings, Release, Resource};
use crate::helm::marks::ReleaseId;
use crate::helm::{Helm, Render};
use crate::manifest::{Role, are_test_events};
use crate::plan::offline::{self, Pairing};
use crate::plan::{Driver, Planner};
use crate::report::{self, helm_diff};
use crate::rules::{Secrets, scrub_helm_error};
use crate::selector::Rules;

pub async fn run(settings: Settings) -> Result<u8> {
    let Settings { connection, options, secrets, style, .. } = settings;
    let rules = Arc::new(settings.rules);
    let no_hooks = options.no_hooks;
    let mut findings = match settings.comparison {
        Comparison::Version => return terminal::print(&format!("{VERSION}\n")).map(|()| 0),
        Comparison::Charts { old, new: mut render, capabilities } => {
            let namespace = connection.namespace.as_deref().unwrap_or("default");
            let helm = Helm::offline(Some(namespace));
            let documents = async |render: &Render| {
                let mut documents = match render.template(&helm, &capabilities, None).await {
                    Ok(documents) => documents,
                    Err(error) => return Err(scrub_helm_error(error, render, None, secrets).await),
                };
                documents.retain(|it| !it.is_faulty_list() && (it.role != Role::Crd || settings.includes_crds));
                anyhow::Ok(documents)
            };
            let new = documents(&render).await?;
            let old = match old {
                Some(chart) => {
                    render.chart = chart;
                    documents(&render).await?
                }
                None => Vec::new(),
            };
            offline::compare(&old, &new, release(namespace, &render.release), Pairing::ByName, &rules)
        }
        comparison => {
            let session = Session::open(connection).await?;
            session
                .plan(Some(Driver::Secret), &rules, options, async |planner| {
                    compare(&session, planner, comparison, &rules, secrets).await
                })
                .await?
        }
    };
    let is_left_out = |hook: &mut Resource| {
        hook.action != Action::Reject && (no_hooks || !settings.includes_tests && are_test_events(&hook.events))
    };
    findings.unlisted.extend(findings.hooks.extract_if(.., is_left_out));
    findings.notes.extend(settings.notes);

    let report = rules.apply(findings, secrets);
    if report.summary.reject > 0 {
        terminal::print_remarks("WARNING: helmdrift predicts that Helm will fail.\n");
    }
    terminal::print_remarks(&report::remarks(&report));
    ensure!(report.summary.unknown == 0, "could not check everything, so it is not known whether there are changes");
    terminal::print(&helm_diff::write(&report, &style, terminal::has_color(settings.color)))?;
    Ok(if settings.has_detailed_exit_code && helm_diff::has_changes(&report) { 2 } else { 0 })
}

fn release(namespace: &str, name: &str) -> Release {
    Release { name: Some(name.into()), namespace: namespace.into(), helm: true, ..Release::default() }
}

async fn compare(
    session: &Session,
    planner: &Planner<'_>,
    comparison: Comparison,
    rules: &Rules,
    secrets: Secrets,
) -> Result<Findings> {
    let namespace = session.target.namespace();
    let id = |name: &str| {
        let (namespace, name) = name.split_once('/').unwrap_or((namespace, name));
        ReleaseId { namespace: namespace.into(), name: name.into() }
    };
    let ([(old_id, old), (new_id, new)], pairing) = match comparison {
        Comparison::Upgrade { render, may_be_new } => {
            let findings = session.plan_chart(planner, &render, secrets).await?;
            let exists = findings.releases.iter().any(|release| release.status.is_some());
            ensure!(
                exists || may_be_new,
                "there is no release {} in {namespace}; --allow-unreleased shows its install",
                render.release
            );
            return Ok(findings);
        }
        Comparison::Rollback { release, revision } => return planner.rollback(&id(&release), revision).await,
        Comparison::Revisions { release, old, new } => {
            ([(id(&release), Some(old)), (id(&release), new)], Pairing::ByName)
        }
        Comparison::Releases(names) => (names.map(|name| (id(&name), None)), Pairing::ByTemplate),
        Comparison::Charts { .. } | Comparison::Version => unreachable!("these need no cluster"),
    };
    let (old, new) = tokio::try_join!(planner.revision(&old_id, old), planner.revision(&new_id, new))?;
    let charts = (&old.chart.name, &new.chart.name);
    ensure!(
        pairing == Pairing::ByName || charts.0 == charts.1,
        "the releases are of different charts, {} and {}",
        charts.0,
        charts.1
    );
    Ok(offline::compare(&old.documents, &new.documents, release(&new_id.namespace, &new_id.name), pairing, rules))
}
