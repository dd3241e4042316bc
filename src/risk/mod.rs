//! Finds what a reviewer must know about an upgrade. Each kind of risk is a pure function of the findings.

mod destroy;

use crate::findings::{Question, Release};

/// Adds to the risks that the sources and the engine have found.
pub fn assess(release: &mut Release, question: Question) {
    if question == Question::Audit {
        return;
    }
    for resource in release.resources_mut() {
        let risk = destroy::risk(resource);
        resource.risks.extend(risk);
    }
}
