//! Cuts a stream where one `helm template` run may end and the next begin.
//!
//! A cut too many does no harm, as the parts of one release are joined again once they are attributed.

use std::collections::HashMap;

use crate::helm::install_rank;
use crate::manifest::{Document, Role};

pub fn split(documents: Vec<Document>) -> Vec<Vec<Document>> {
    let mut parts: Vec<Vec<Document>> = Vec::new();
    let mut instances = HashMap::new();
    for document in documents {
        let labelled = document.template.clone().zip(document.instance.clone());
        let is_relabelled = labelled
            .as_ref()
            .is_some_and(|(template, label)| instances.get(template).is_some_and(|known| known != label));
        match parts.last_mut() {
            Some(part) if !is_relabelled && part.last().is_some_and(|previous| continues(previous, &document)) => {
                part.push(document)
            }
            _ => {
                instances.clear();
                parts.push(vec![document]);
            }
        }
        instances.extend(labelled);
    }
    parts
}

/// Helm prints `crds/`, then the objects in install order, then the hooks.
fn continues(previous: &Document, next: &Document) -> bool {
    let order = |document: &Document| match document.role {
        Role::Crd => (0, 0),
        Role::Object if document.in_list => (1, usize::MAX),
        Role::FaultyList(_) => (1, usize::MAX),
        Role::Object => (1, install_rank(&document.kind)),
        Role::Hook(_) => (2, 0),
    };
    let is_one_output = next.template.is_some() && previous.place.file == next.place.file;
    previous.chart() == next.chart() && !(is_one_output && order(next) < order(previous))
}
