//! Ignore rules, accepted risks and secret masking. A [`Report`] can only be made by applying them, so no writer sees more.

mod accept;
mod baseline;
mod bodies;
mod chart_version;
mod ignore;
pub mod mask;
mod undo;

pub use baseline::{Baseline, Comparison};
pub use mask::{scrub_helm_error, scrub_helm_text};

use crate::findings::{Findings, Question, Release, Resource};
use crate::risk;
use crate::selector::Rules;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Secrets {
    Masked,
    Shown,
}

/// Findings that are safe to print.
#[derive(Debug)]
pub struct Report {
    findings: Findings,
    /// How many objects, changes and drifted fields the rules left out.
    pub ignored: usize,
    /// How many risks they accepted.
    pub accepted: usize,
    /// With a baseline, the report holds only what is new.
    pub comparison: Option<Comparison>,
}

impl Report {
    pub fn compared_with(mut self, baseline: Option<Baseline>) -> Report {
        self.comparison = baseline.map(|baseline| baseline.apply(&mut self.findings));
        self
    }
}

impl std::ops::Deref for Report {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        &self.findings
    }
}

impl Rules {
    /// `prints_bodies` says whether a format prints every object whole.
    pub fn apply(&self, mut findings: Findings, secrets: Secrets, prints_bodies: bool) -> Report {
        let question = findings.question;
        let is_printed = |resource: &Resource| prints_bodies || bodies::are_always_printed(resource);
        let mask = (secrets == Secrets::Masked).then(|| mask::Mask::of(&findings, self, is_printed));
        let kinds = findings.objects().chain(findings.hooks()).map(|it| (it.api_version.as_str(), it.kind.as_str()));
        let mistakes = self.mistakes(kinds);
        if let Some(cluster) = findings.clusters.iter_mut().find(|cluster| cluster.error.is_none()) {
            cluster.notes.extend(mistakes);
        }
        for release in findings.releases_mut().filter(|_| question != Question::Audit) {
            let rendered = release.chart_versions.rendered.take();
            release.chart_versions.rendered = rendered.or_else(|| chart_version::from_labels(release));
        }

        let ignored = findings.releases_mut().map(|release| ignore::apply(self, release)).sum();
        findings.clusters.iter_mut().for_each(|cluster| risk::assess(cluster, question));
        let accepted = findings.releases_mut().map(|release| accept::apply(self, release)).sum();

        for resource in findings.releases_mut().flat_map(Release::resources_mut) {
            resource.undo_source.take_if(|_| !prints_bodies);
            if mask.is_none() {
                undo::add(resource, &mut |_, _| false);
            }
            if prints_bodies {
                bodies::add_patch(resource);
            } else if !is_printed(resource) {
                bodies::reduce(resource);
            }
        }
        // Last, so that nothing is derived from masked values.
        if let Some(mut mask) = mask {
            mask.apply(&mut findings);
        }
        Report { findings, ignored, accepted, comparison: None }
    }
}
