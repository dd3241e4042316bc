//! The outcome of a run: as an exit status, and in a sentence.

use clap::ValueEnum;

use super::Summary;
use super::line::counted;
use crate::findings::{Question, Resource};
use crate::rules::Report;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum FailOn {
    Change,
    Drift,
    Destroy,
    Reject,
}

impl FailOn {
    pub(super) fn is_met_by(self, resource: &Resource) -> bool {
        match self {
            FailOn::Change => resource.verdict.writes() || resource.verdict.is_reject(),
            FailOn::Drift => !resource.drift.is_empty(),
            FailOn::Destroy => resource.verdict.destroys().is_some(),
            FailOn::Reject => resource.verdict.is_reject(),
        }
    }
}

pub fn exit_status(report: &Report, fail_on: &[FailOn]) -> u8 {
    let is_met = |finding: &FailOn| report.objects().chain(report.hooks()).any(|resource| finding.is_met_by(resource));
    match Summary::of(report) {
        Summary { unknown: 1.., .. } => 2,
        Summary { reject: 1.., .. } if fail_on.contains(&FailOn::Reject) => 3,
        Summary { reject: 1.., .. } if fail_on.contains(&FailOn::Change) => 1,
        _ => fail_on.iter().any(is_met).into(),
    }
}

/// What matters most, without the counts.
pub(super) fn headline(report: &Report) -> &'static str {
    let summary = Summary::of(report);
    match report.question {
        _ if summary.unknown > 0 => "Could not check everything.",
        Question::Audit if summary.drifted > 0 => "Drift found.",
        Question::Audit => "Found no drift.",
        Question::Upgrade if summary.reject > 0 => "The upgrade would fail.",
        Question::Upgrade if summary.destroy > 0 => "The upgrade destroys data.",
        Question::Upgrade if summary.drift_reverted > 0 => "The upgrade undoes changes made in the cluster.",
        Question::Upgrade if summary.restart > 0 => "The upgrade restarts pods.",
        Question::Upgrade if summary.has_changes() => "The upgrade changes the cluster.",
        Question::Upgrade => "The upgrade makes no changes.",
    }
}

pub(super) fn counts(report: &Report) -> String {
    let summary = Summary::of(report);
    let sentence = |parts: &[(usize, &str)]| {
        let parts: Vec<_> =
            parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
        (!parts.is_empty()).then(|| parts.join(", ") + ".")
    };
    let objects = match report.question {
        Question::Audit => Some(format!(
            "{} in {}.",
            counted(report.objects().count(), "object"),
            counted(report.releases().count(), "release")
        )),
        Question::Upgrade => sentence(&[
            (summary.add, "to add"),
            (summary.change, "to change"),
            (summary.remove, "to remove"),
            (summary.keep, "leaving the release"),
            (summary.reject, "rejected"),
            (summary.unchanged, "unchanged"),
            (summary.hooks, if summary.hooks == 1 { "hook differs" } else { "hooks differ" }),
        ]),
    };
    let drift = match report.question {
        Question::Audit => sentence(&[
            (report.objects().filter(|it| !it.drift.is_empty()).count(), "drifted"),
            (summary.reject, "would fail an upgrade"),
        ]),
        Question::Upgrade => sentence(&[(summary.drifted, "drifted"), (summary.drift_kept, "left in place")]),
    };
    let limits = sentence(&[
        (summary.unknown, "not checked"),
        (summary.unverified, "not verified"),
        (summary.ignored, "ignored"),
    ]);
    [objects, drift, limits].into_iter().flatten().collect::<Vec<_>>().join(" ")
}
