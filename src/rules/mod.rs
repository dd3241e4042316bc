//! Ignore rules and secret masking. A [`Report`] can only be made by applying them, so no writer sees more.

mod ignore;
pub mod mask;
mod summary;

use schemars::JsonSchema;
use serde::Serialize;

pub use mask::{scrub_helm_error, scrub_helm_text};
pub use summary::Summary;

use crate::findings::{Action, Findings, Resource};
use crate::selector::Rules;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Secrets {
    Masked,
    Shown,
}

/// What helmdrift found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    version: u32,
    #[serde(flatten)]
    findings: Findings,
    pub summary: Summary,
}

impl std::ops::Deref for Report {
    type Target = Findings;

    fn deref(&self) -> &Findings {
        &self.findings
    }
}

impl Rules {
    pub fn apply(&self, mut findings: Findings, secrets: Secrets) -> Report {
        let mask = (secrets == Secrets::Masked).then(|| mask::Mask::of(&findings, self));
        let ignored = ignore::apply(self, &mut findings.resources) + ignore::apply(self, &mut findings.hooks);
        findings.resources.iter_mut().chain(&mut findings.hooks).for_each(derive_from_what_is_left);
        // Last, so that nothing is derived from masked values.
        if let Some(mut mask) = mask {
            mask.apply(&mut findings);
        }
        Report { version: 1, summary: Summary::of(&findings, ignored), findings }
    }
}

fn derive_from_what_is_left(resource: &mut Resource) {
    let is_change = resource.action == Action::Change;
    resource.restarts &=
        is_change && resource.changes.iter().any(|change| change.field.starts_with(&["spec", "template"]));
    if let (true, Some(before), Some(after)) = (is_change, &resource.bodies.before, &resource.bodies.after) {
        resource.patch = Some(json_patch::diff(&before.value(), &after.value()));
    }
}
