//! Ignore rules and secret masking. A [`Report`] can only be made by applying them, so no writer sees more.

mod ignore;
pub mod mask;

pub use mask::{scrub_helm_error, scrub_helm_text};

use crate::findings::{Bodies, Findings, Resource, Verdict};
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
}

impl std::ops::Deref for Report {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        &self.findings
    }
}

impl Rules {
    /// Without `prints_bodies`, only added objects keep their whole content, since masking it takes time.
    pub fn apply(&self, mut findings: Findings, secrets: Secrets, prints_bodies: bool) -> Report {
        let question = findings.question;
        let is_printed = |resource: &Resource| prints_bodies || resource.verdict == Verdict::Add && !is_crd(resource);
        let mask = (secrets == Secrets::Masked).then(|| mask::Mask::of(&findings, self, is_printed));
        let mut ignored = 0;
        for release in findings.releases_mut() {
            ignored += ignore::apply(self, &mut release.objects) + ignore::apply(self, &mut release.hooks);
            risk::assess(release, question);
            for resource in release.resources_mut() {
                if is_printed(resource) {
                    add_patch(resource);
                } else {
                    resource.bodies = Bodies::default();
                }
            }
        }
        // Last, so that nothing is derived from masked values.
        if let Some(mut mask) = mask {
            mask.apply(&mut findings);
        }
        Report { findings, ignored }
    }
}

fn is_crd(resource: &Resource) -> bool {
    resource.kind == "CustomResourceDefinition"
}

fn add_patch(resource: &mut Resource) {
    if let (true, Some(before), Some(after)) =
        (resource.verdict.is_change(), &resource.bodies.before, &resource.bodies.after)
    {
        resource.patch = Some(json_patch::diff(&before.value(), &after.value()));
    }
}
