//! Ignore rules and secret masking. A [`Report`] can only be made by applying them, so no writer sees more.

mod ignore;
pub mod mask;

pub use mask::{scrub_helm_error, scrub_helm_text};

use crate::findings::{Bodies, Findings, Release, Resource};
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
    pub fn apply(&self, mut findings: Findings, secrets: Secrets, prints_bodies: bool) -> Report {
        if !prints_bodies {
            findings.releases_mut().flat_map(Release::resources_mut).for_each(|it| it.bodies = Bodies::default());
        }
        let mask = (secrets == Secrets::Masked).then(|| mask::Mask::of(&findings, self));
        let lists = findings.releases_mut().flat_map(|release| [&mut release.objects, &mut release.hooks]);
        let ignored = lists.map(|resources| ignore::apply(self, resources)).sum();
        findings.releases_mut().flat_map(Release::resources_mut).for_each(add_patch);
        // Last, so that nothing is derived from masked values.
        if let Some(mut mask) = mask {
            mask.apply(&mut findings);
        }
        Report { findings, ignored }
    }
}

fn add_patch(resource: &mut Resource) {
    if let (true, Some(before), Some(after)) =
        (resource.verdict.is_change(), &resource.bodies.before, &resource.bodies.after)
    {
        resource.patch = Some(json_patch::diff(&before.value(), &after.value()));
    }
}
