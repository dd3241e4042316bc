//! Takes values out of other programs' messages.

use std::sync::LazyLock;

use anyhow::anyhow;
use regex::Regex;
use serde_json::Value;

use super::Secrets;
use super::mask::{SHORTEST_SECRET, spellings};
use crate::diff::Step;
use crate::findings::Resource;
use crate::helm::{Record, Render};
use crate::manifest::{self, yaml};
use crate::selector::Rules;

/// Where go-yaml's errors quote the text, which may be a rendered Secret.
static YAML_QUOTES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(unknown anchor|invalid map key:|cannot decode|cannot unmarshal !!\w+|unsupported map key|unsupported value:|invalid Yaml document separator:) .*")
        .expect("the pattern is fixed")
});

/// Helm's errors may quote values, and any value that the user gave, now or before, may be a password.
pub fn scrub_helm_error(
    error: anyhow::Error,
    render: &Render,
    baseline: Option<&Record>,
    secrets: Secrets,
) -> anyhow::Error {
    if secrets == Secrets::Shown {
        return error;
    }
    let mut values: Vec<String> = render.flags.values_of("password").map(str::to_owned).collect();
    for assignment in render.flags.assignments() {
        // A comma in a password makes Helm take the rest for a key.
        for part in assignment.split(',').map(|part| part.split_once('=').map_or(part, |(_, value)| value)) {
            values.extend(
                part.split(['"', '{', '}', '[', ']', '\\'])
                    .filter(|piece| piece.len() > 1)
                    .chain([part])
                    .map(str::to_owned),
            );
        }
        values.extend(assignment.split_once('=').map(|(_, value)| value.to_owned()));
    }
    let stored = baseline.and_then(|record| record.values.as_ref()).map(|json| json.get().as_bytes().to_vec());
    for bytes in render.inputs.contents().map(|(_, bytes)| bytes.into_owned()).chain(stored) {
        let documents = manifest::decode(&bytes).ok().and_then(|text| yaml::load(&text).ok());
        values.extend(documents.iter().flatten().flat_map(leaves).filter(|value| value.len() >= SHORTEST_SECRET));
    }
    // A template may have read one of these through `lookup`.
    for secret in baseline.iter().flat_map(|record| &record.documents).filter(|document| document.kind == "Secret") {
        let resource =
            Resource { kind: secret.kind.clone(), confidential: vec![secret.json.clone()], ..Resource::default() };
        values
            .extend(spellings(&Rules::default(), &resource).into_iter().filter(|value| value.len() >= SHORTEST_SECRET));
    }
    anyhow!(scrub_values(&YAML_QUOTES.replace_all(&format!("{error:#}"), "$1 (hidden)"), values))
}

fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(map) => map.values().flat_map(leaves).collect(),
        scalar => Step::text_of(scalar).lines().map(|line| line.trim().to_owned()).collect(),
    }
}

/// Masks `values` in a message: short ones only where they stand as a word, or every `a` would go.
pub(super) fn scrub_values(message: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let joins = |c: char| c.is_alphanumeric() || "_-/".contains(c);
    let mut hidden = vec![false; message.len()];
    for value in values {
        let value = value.as_ref();
        for (start, _) in message.match_indices(value).take_while(|_| !value.is_empty()) {
            let (before, after) = (&message[..start], &message[start + value.len()..]);
            let is_in_path = before.strip_suffix(['.', ':']).is_some_and(|rest| rest.ends_with(joins));
            if value.len() >= SHORTEST_SECRET || !(before.ends_with(joins) || after.starts_with(joins) || is_in_path) {
                hidden[start..start + value.len()].fill(true);
            }
        }
    }
    let mut scrubbed = String::new();
    for (at, character) in message.char_indices() {
        match (hidden[at], at > 0 && hidden[at - 1]) {
            (false, _) => scrubbed.push(character),
            (true, false) => scrubbed.push_str("(hidden)"),
            (true, true) => {}
        }
    }
    scrubbed
}
