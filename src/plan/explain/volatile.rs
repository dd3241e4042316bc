//! Finds the changes whose values the chart generates anew on every render, such as a random password.

use std::collections::HashMap;

use crate::diff::{Locator, Step, bookkeeping};
use crate::findings::{Cause, Change, Resource};
use crate::manifest::{Document, Json, ObjectId};

/// Whether a second render is worth its time. A new image, or a value that names one of `versions`, is no reason.
pub fn is_suspected(resource: &Resource, versions: &[String; 2]) -> bool {
    const LONGEST_LABEL: usize = 63;
    let names_a_version = |text: &str| {
        text.len() <= LONGEST_LABEL && versions.iter().any(|version| !version.is_empty() && text.contains(version))
    };
    resource.changes.iter().any(|Change { field, live, predicted, cause, .. }| {
        *cause == Cause::Chart
            && field.0.last().and_then(Step::field) != Some("image")
            && live.is_some()
            && predicted
                .as_ref()
                .is_some_and(|value| !value.is_boolean() && !value.as_str().is_some_and(names_a_version))
    })
}

/// `differing` has the objects that came out differently in the second render.
pub fn mark(resource: &mut Resource, rendered: &Document, differing: &HashMap<ObjectId, Json>) {
    let Some(second) = differing.get(&rendered.id()) else { return };
    let objects = [&rendered.json, second].map(|json| {
        let mut object = json.value();
        if !rendered.is_hook() {
            bookkeeping::fold_string_data(&mut object);
        }
        object
    });
    let [first, second] = [&objects[0], &objects[1]].map(|object| Locator::new(object, &resource.shape));
    for change in &mut resource.changes {
        change.volatile = !change.reordered && first.get(&change.field) != second.get(&change.field);
    }
}
