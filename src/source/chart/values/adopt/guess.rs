//! Guesses which values might set a drifted field, and what each would have to be.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::super::tree::{self, Key};
use crate::diff::Step;
use crate::plan::Edit;

/// In a chart with more, markers in all of them would mostly switch features on.
const MOST_UNSET_KEYS: usize = 10;

pub struct Guess {
    pub key: Key,
    pub value: Value,
}

/// The likeliest first. `rendered` is the field as the chart has it, and `values` has every key of the chart.
pub fn for_edit(edit: &Edit, rendered: Option<&Value>, values: &BTreeMap<Key, &Value>) -> Vec<Guess> {
    let texts =
        rendered.filter(|it| is_scalar(it) && is_scalar(&edit.live)).map(|it| [it, &edit.live].map(Step::text_of));
    let mut guesses = Vec::new();
    for (key, current) in values {
        let by_text = texts.as_ref().filter(|_| is_scalar(current)).and_then(|[rendered, live]| {
            let text = replacement(rendered, &Step::text_of(current), live)?;
            Some(Guess { key: key.clone(), value: typed_like(current, text) })
        });
        guesses.extend(by_text.or_else(|| by_name(edit, key, current)));
    }
    // The template has the default, as in `.Values.wait | default 3`.
    let unset = Vec::from_iter(values.iter().filter(|(_, value)| value.is_null()));
    if texts.is_some() && unset.len() <= MOST_UNSET_KEYS {
        guesses.extend(unset.into_iter().map(|(key, _)| Guess { key: key.clone(), value: edit.live.clone() }));
    }
    let place = format!("{} {} {}", edit.object.kind, edit.object.name, edit.field).to_lowercase();
    guesses.sort_by_cached_key(|Guess { key, .. }| {
        let fitting = key.iter().filter(|name| place.contains(&name.to_lowercase())).count();
        (Reverse(fitting), key.len())
    });
    guesses
}

/// What `part` must become for `old` to become `new`.
pub fn replacement<'a>(old: &str, part: &str, new: &'a str) -> Option<&'a str> {
    let same_start = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let same_end = old.bytes().rev().zip(new.bytes().rev()).take_while(|(a, b)| a == b).count();
    let places = old.match_indices(part).map(|(before, _)| (before, old.len() - before - part.len()));
    let mut fitting = places.filter(|&(before, after)| !part.is_empty() && before <= same_start && after <= same_end);
    fitting.find_map(|(before, after)| new.get(before..new.len() - after))
}

pub fn typed_like(current: &Value, text: &str) -> Value {
    let parsed = serde_json::from_str::<Value>(text).ok();
    parsed.filter(|it| !current.is_string() && (it.is_number() || it.is_boolean())).unwrap_or_else(|| text.into())
}

/// A value that leaves no text in the field, but is named like it or like a map that holds it.
fn by_name(edit: &Edit, key: &[String], current: &Value) -> Option<Guess> {
    let (name, steps) = (key.last()?.to_lowercase(), &edit.field.0);
    let guess = |below: &[String], value| Some(Guess { key: [key, below].concat(), value });
    if name == "tag" && tree::is_empty(current) && steps.last()?.field() == Some("image") {
        return guess(&[], edit.live.as_str()?.rsplit_once(':')?.1.into());
    }
    // `replicaCount` for `replicas`, or `podAnnotations` for `annotations`.
    let is_like = |step: &Step| step.field().is_some_and(|it| name.contains(it.to_lowercase().trim_end_matches('s')));
    let below = &steps[steps.iter().rposition(is_like)? + 1..];
    match (below, current) {
        ([], _) if can_take(current, &edit.live) => guess(&[], edit.live.clone()),
        ([Step::Key(_)], Value::Array(items)) if items.is_empty() => guess(&[], json!([edit.live])),
        (_, Value::Object(_) | Value::Null) if !below.is_empty() => {
            let names: Key = below.iter().map(|step| step.field().map(String::from)).collect::<Option<_>>()?;
            guess(&names, edit.live.clone())
        }
        _ => None,
    }
}

/// A scalar that is set would show in the field's text.
fn can_take(current: &Value, new: &Value) -> bool {
    match current {
        Value::Null => true,
        Value::Array(_) => new.is_array(),
        Value::Object(_) => new.is_object(),
        _ => current == "",
    }
}

fn is_scalar(value: &Value) -> bool {
    value.is_string() || value.is_number() || value.is_boolean()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_part_must_become() {
        for (old, part, new, expected) in [
            ("web:1.4", "1.4", "web:1.5", Some("1.5")),
            ("web:1.4", "web", "web:1.5", None),
            ("a=1 b=1", "1", "a=1 b=10", Some("10")),
            ("aXa", "X", "a", None),
            ("é1", "1", "è2", None),
        ] {
            assert_eq!(replacement(old, part, new), expected, "{old} to {new}");
        }
    }
}
