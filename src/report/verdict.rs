//! The outcome of a run: as an exit status, and in a sentence.

use std::collections::HashSet;
use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::Summary;
use crate::findings::{Fate, Question, Release, Resource, RiskKind};
use crate::rules::{Comparison, Report};
use crate::words::{counted, listed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailOn {
    Change,
    Drift,
    Reject,
    Risk(RiskKind),
}

impl ValueEnum for FailOn {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<FailOn>> = LazyLock::new(|| {
            [FailOn::Change, FailOn::Drift, FailOn::Reject].into_iter().chain(RiskKind::ALL.map(FailOn::Risk)).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            FailOn::Change => "change",
            FailOn::Drift => "drift",
            FailOn::Reject => "reject",
            FailOn::Risk(kind) => kind.name(),
        }))
    }
}

/// How one object or release counts under `--fail-on`, from best to worst. The exit status and JUnit both use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    Passes,
    HasFindings,
    Rejected,
    Unknown,
}

impl Grade {
    pub fn of_resource(resource: &Resource, fail_on: &[FailOn]) -> Grade {
        let verdict = &resource.verdict;
        Grade::of(verdict.is_unknown(), verdict.is_reject(), fail_on, |finding| match finding {
            FailOn::Change => verdict.writes() || resource.adopts_drift(),
            FailOn::Drift => resource.drift.iter().any(|drift| drift.fate != Fate::Adopted),
            FailOn::Risk(kind) => resource.risks.iter().any(|risk| risk.kind == kind),
            FailOn::Reject => false,
        })
    }

    /// Of the release itself, without its objects. After a failed operation, the cluster is as no record says.
    pub fn of_release(release: &Release, question: Question, fail_on: &[FailOn]) -> Grade {
        let is_unsettled = question == Question::Audit && release.status.is_unsettled();
        let is_rejected = !release.rejections.is_empty();
        Grade::of(release.error.is_some(), is_rejected, fail_on, |finding| match finding {
            FailOn::Drift => is_unsettled,
            FailOn::Risk(kind) => release.risks.iter().any(|risk| risk.kind == kind),
            FailOn::Change => release.is_removed(),
            FailOn::Reject => false,
        })
    }

    /// A plan that does less than was reviewed is another plan. Drift that has gone is good news.
    pub fn of_baseline(report: &Report, fail_on: &[FailOn]) -> Grade {
        let does_less = report.question != Question::Audit && report.comparison.as_ref().is_some_and(|it| it.gone > 0);
        Grade::of(false, false, fail_on, |finding| does_less && finding == FailOn::Change)
    }

    fn of(is_unknown: bool, is_rejected: bool, fail_on: &[FailOn], has: impl Fn(FailOn) -> bool) -> Grade {
        if is_unknown {
            Grade::Unknown
        } else if is_rejected && fail_on.contains(&FailOn::Reject) {
            Grade::Rejected
        } else if fail_on.iter().any(|&finding| has(finding) || is_rejected && finding == FailOn::Change) {
            Grade::HasFindings
        } else {
            Grade::Passes
        }
    }
}

pub fn exit_status(report: &Report, fail_on: &[FailOn]) -> u8 {
    let releases = report.releases().map(|release| Grade::of_release(release, report.question, fail_on));
    let resources = report.releases().flat_map(Release::resources).map(|it| Grade::of_resource(it, fail_on));
    let errors = report.errors().map(|_| Grade::Unknown);
    match releases.chain(resources).chain(errors).chain([Grade::of_baseline(report, fail_on)]).max() {
        None | Some(Grade::Passes) => 0,
        Some(Grade::HasFindings) => 1,
        Some(Grade::Unknown) => 2,
        Some(Grade::Rejected) => 3,
    }
}

/// What matters most, without the counts.
pub(super) fn headline(report: &Report) -> String {
    match report.risks().len() {
        0 => outcome(report),
        count => format!("{} {} to review.", outcome(report), counted(count, "risk")),
    }
}

fn outcome(report: &Report) -> String {
    let summary = Summary::of(report);
    let writes = summary.add + summary.change + summary.remove + summary.hooks > 0;
    let has_baseline = report.comparison.is_some();
    let predicate = match report.question {
        _ if summary.unknown > 0 => return "Could not check everything.".into(),
        Question::Audit if summary.drifted > 0 && has_baseline => return "New drift found.".into(),
        Question::Audit if summary.drifted > 0 => return "Drift found.".into(),
        Question::Audit if unsettled(report) > 0 => return "Not every release is deployed.".into(),
        Question::Audit if has_baseline => return "Found no new drift.".into(),
        Question::Audit => return "Found no drift.".into(),
        _ if summary.reject > 0 => "would fail",
        _ if has_baseline && exit_status(report, &[FailOn::Change]) == 0 => {
            return "The reviewed plan still holds.".into();
        }
        _ if has_baseline => return "The plan is not the one that was reviewed.".into(),
        _ if summary.destroy > 0 => "destroys data",
        _ if summary.drift_reverted > 0 => "undoes changes made in the cluster",
        _ if summary.restart > 0 => "restarts pods",
        _ if writes || report.releases().any(Release::is_removed) => "changes the cluster",
        _ if summary.drift_adopted > 0 => "adopts changes made in the cluster",
        _ => "makes no changes",
    };
    format!("The {} {predicate}.", report.question.noun())
}

/// A stream that was cut short lacks whole releases, and only their number can show that.
fn coverage(report: &Report) -> String {
    let is_checked = |release: &&Release| release.is_helm && release.error.is_none();
    let releases = report.releases().filter(is_checked).count();
    let reached = report.clusters.iter().filter(|cluster| cluster.error.is_none());
    let clusters = HashSet::<_>::from_iter(reached.filter_map(|cluster| cluster.context.as_ref())).len();
    let is_piped = report.clusters.iter().any(|cluster| cluster.is_piped);
    match report.question {
        Question::Audit if clusters > 1 => format!("Checked {clusters} clusters."),
        Question::Audit => String::new(),
        _ if clusters > 1 => format!("Checked {} in {clusters} clusters.", counted(releases, "release")),
        _ if releases > 1 || releases == 1 && is_piped => format!("Checked {}.", counted(releases, "release")),
        _ => String::new(),
    }
}

pub(super) fn baseline(report: &Report) -> String {
    const MOST_NAMED: usize = 5;
    match &report.comparison {
        None => String::new(),
        Some(Comparison { known, gone: 0, .. }) => format!("Baseline: {known} known."),
        Some(Comparison { known, gone, gone_from }) => {
            format!("Baseline: {known} known, {gone} gone from {}.", listed(gone_from.iter().cloned(), MOST_NAMED))
        }
    }
}

fn unsettled(report: &Report) -> usize {
    report.releases().filter(|release| release.status.is_unsettled()).count()
}

/// "drifted" always counts objects.
pub(super) fn counts(report: &Report) -> String {
    let summary = Summary::of(report);
    let drifted = report.objects().filter(|object| !object.drift.is_empty()).count();
    let sentences = if report.question == Question::Audit {
        let (objects, releases) = (report.objects().count(), report.releases().count());
        let troubles =
            [(drifted, "drifted"), (summary.reject, "would fail an upgrade"), (unsettled(report), "failed or pending")];
        [format!("{} in {}.", counted(objects, "object"), counted(releases, "release")), sentence(&troubles)]
    } else {
        let staying = report.objects().filter(|object| object.drift.iter().any(|drift| drift.fate == Fate::Kept));
        [actions(&summary), sentence(&[(drifted, "drifted"), (staying.count(), "still drifted afterwards")])]
    };
    let limits = sentence(&[
        (summary.unknown, "not checked"),
        (summary.unverified, "not verified"),
        (summary.ignored, "ignored"),
        (summary.accepted, if summary.accepted == 1 { "risk accepted" } else { "risks accepted" }),
    ]);
    sentences
        .into_iter()
        .chain([limits, baseline(report), coverage(report)])
        .filter(|sentence| !sentence.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

pub(super) fn actions(summary: &Summary) -> String {
    let objects = sentence(&[
        (summary.add, "to add"),
        (summary.change, "to change"),
        (summary.remove, "to remove"),
        (summary.keep, "leaving the release"),
        (summary.reject, "rejected"),
        (summary.unchanged, "unchanged"),
        (summary.hooks, if summary.hooks == 1 { "hook differs" } else { "hooks differ" }),
    ]);
    match summary.restart {
        0 => objects,
        1 => format!("{objects} 1 workload restarts."),
        count => format!("{objects} {count} workloads restart."),
    }
}

/// Empty where every count is 0.
fn sentence(parts: &[(usize, &str)]) -> String {
    let parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    if parts.is_empty() { String::new() } else { parts.join(", ") + "." }
}
