//! `helm diff`: the same plans, with helm-diff's formats and exit statuses.

use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::session::Session;
use super::terminal;
use crate::cli::helm_diff::{Comparison, Settings, VERSION};
use crate::findings::{ClusterFindings, Findings, Question, Release, Resource};
use crate::helm::marks::ReleaseId;
use crate::helm::{Helm, Render};
use crate::manifest::{Role, are_test_events};
use crate::plan::{self, Pairing};
use crate::report::helm_diff::{self, Format};
use crate::report::{self, Summary};
use crate::rules::{Secrets, scrub_helm_error};
use crate::snapshot::{Driver, Snapshot};
use crate::source::installed;

pub async fn run(settings: Settings) -> Result<u8> {
    let Settings { connection, secrets, style, .. } = settings;
    let is_rollback = matches!(settings.comparison, Comparison::Rollback { .. });
    let question = if is_rollback { Question::Rollback } else { Question::Upgrade };
    let rules = Arc::new(settings.rules);
    let wanted = Arc::new(plan::Settings { rules: rules.clone(), counts_record_changes: true, ..Default::default() });
    let mut cluster = match settings.comparison {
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
            let id = ReleaseId { namespace: namespace.into(), name: render.release };
            let release = plan::compare(&old, &new, id, Pairing::ByName, &wanted);
            ClusterFindings { releases: vec![release], ..ClusterFindings::default() }
        }
        comparison => {
            let session = Session::open(connection).await?;
            let work = async |snapshot: &Snapshot| compare(&session, snapshot, comparison, &wanted, secrets).await;
            session.run(Some(Driver::Secret), work).await?
        }
    };
    let is_left_out = |hook: &mut Resource| {
        let is_wanted = settings.includes_hooks && (settings.includes_tests || !are_test_events(&hook.events));
        !is_wanted && !hook.verdict.is_reject()
    };
    for release in &mut cluster.releases {
        release.unlisted.extend(release.hooks.extract_if(.., is_left_out));
    }

    cluster.notes.extend(settings.notes);
    let findings = Findings { question, clusters: vec![cluster] };
    let report = rules.apply(findings, secrets, true);
    let summary = Summary::of(&report);
    let warning = if summary.reject > 0 { "WARNING: helmdrift predicts that Helm will fail.\n" } else { "" };
    let remarks = format!("{warning}{}", report::remarks(&report));
    // helmfile hides stderr, so the formats that are for people end with the failure.
    let ends_with_failure = summary.reject > 0 && matches!(style.format, Format::Diff | Format::Simple);
    if !ends_with_failure || summary.unknown > 0 || !std::io::stdout().is_terminal() {
        terminal::print_remarks(&remarks);
    }
    ensure!(summary.unknown == 0, "could not check everything, so it is not known whether there are changes");
    terminal::print(&helm_diff::write(&report, &style, terminal::has_color(settings.color)))?;
    if ends_with_failure {
        terminal::print(&remarks)?;
    }
    Ok(if settings.has_detailed_exit_code && helm_diff::has_changes(&summary) { 2 } else { 0 })
}

async fn compare(
    session: &Session,
    snapshot: &Snapshot<'_>,
    comparison: Comparison,
    settings: &Arc<plan::Settings>,
    secrets: Secrets,
) -> Result<Vec<Release>> {
    let namespace = session.target.namespace();
    let id = |name: &str| {
        let (namespace, name) = name.split_once('/').unwrap_or((namespace, name));
        ReleaseId { namespace: namespace.into(), name: name.into() }
    };
    let ([(old_id, old), (new_id, new)], pairing) = match comparison {
        Comparison::Upgrade { render, flags, may_be_new } => {
            let name = render.release.clone();
            let mut upgrade = session.render(snapshot, render, flags, secrets).await?;
            // helm-diff's formats have no place for what further renders would find.
            if let Some(chart) = &mut upgrade.chart {
                (chart.value_findings, chart.adopting_flags) = (None, None);
            }
            // helm-diff fails here too, and its callers rely on that.
            if let Some(message) = upgrade.render_failure {
                bail!("helm failed: {message}");
            }
            ensure!(
                may_be_new || !upgrade.installs(),
                "there is no release {name} in {namespace}; --allow-unreleased shows its install"
            );
            return Ok(session.plan(snapshot, &[upgrade], settings).await);
        }
        Comparison::Rollback { release, revision, flags } => {
            let rollback = installed::rollback(snapshot, &id(&release), revision, flags).await?;
            if let Some(message) = rollback.render_failure {
                bail!("{message}");
            }
            return Ok(session.plan(snapshot, &[rollback], settings).await);
        }
        Comparison::Revisions { release, old, new } => {
            ([(id(&release), Some(old)), (id(&release), new)], Pairing::ByName)
        }
        Comparison::Releases(names) => (names.map(|name| (id(&name), None)), Pairing::ByTemplate),
        Comparison::Charts { .. } | Comparison::Version => unreachable!("these need no cluster"),
    };
    let (old, new) =
        tokio::try_join!(installed::revision(snapshot, &old_id, old), installed::revision(snapshot, &new_id, new))?;
    let charts = (&old.chart.name, &new.chart.name);
    ensure!(
        pairing == Pairing::ByName || charts.0 == charts.1,
        "the releases are of different charts, {} and {}",
        charts.0,
        charts.1
    );
    Ok(vec![plan::compare(&old.documents, &new.documents, new_id, pairing, settings)])
}
