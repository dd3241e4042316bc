//! The fields of built-in kinds that cannot be updated. `scripts/generate-immutable` gets the table from real servers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use crate::diff::{Depth, Difference, Step, differences};
use crate::manifest::{Document, Json};
use crate::plan::prepare::versions::Versions;

#[derive(Deserialize)]
struct Rule {
    /// The `apiVersion` and the `kind`.
    kind: String,
    /// The values, by JSON pointer, that the live object must have for the rule to hold.
    when: BTreeMap<String, Value>,
    /// The edits that are refused, by the names of the fields on the way down. List items have no name.
    fields: BTreeMap<String, Vec<Edit>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Edit {
    Change,
    Set,
    Unset,
}

static TABLE: LazyLock<Vec<Rule>> =
    LazyLock::new(|| serde_json::from_str(include_str!("immutable.json")).expect("the table is generated"));

/// `whole` is the live object with its status.
pub fn changes(document: &Document, whole: Option<&Json>, versions: &Versions, predicted: &Value) -> BTreeSet<String> {
    let mut found = differences(predicted, &versions.live, &versions.shape, Depth::Finest);
    found.retain(|difference| !difference.is_normalization(&versions.shape));
    if found.is_empty() {
        return BTreeSet::new();
    }
    let kind = format!("{} {}", document.api_version, document.kind);
    let whole = whole.map(Json::value).unwrap_or_default();
    let holds =
        |rule: &&Rule| rule.kind == kind && rule.when.iter().all(|(at, value)| whole.pointer(at) == Some(value));
    let fields = TABLE.iter().filter(holds).flat_map(|rule| &rule.fields);
    let refused =
        fields.filter(|(field, edits)| found.iter().filter_map(|it| edit_of(field, it)).any(|it| edits.contains(&it)));
    refused.map(|(field, _)| field.clone()).collect()
}

/// What a difference from the predicted to the live object does to `field`.
fn edit_of(field: &str, difference: &Difference) -> Option<Edit> {
    let mut names = difference.path.0.iter().filter_map(Step::field);
    if !field.split('.').all(|name| names.next() == Some(name)) {
        return None;
    }
    let is_whole = names.next().is_none() && difference.path.0.last()?.field().is_some();
    Some(match (difference.from, difference.to) {
        (_, None) if is_whole => Edit::Set,
        (None | Some(Value::Null), _) if is_whole => Edit::Unset,
        _ => Edit::Change,
    })
}
