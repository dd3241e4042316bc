//! Finds YAML that Helm and kustomize read in different ways. Helm follows YAML 1.1, and kustomize mostly 1.2.

use std::collections::HashSet;

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

use super::scalar;

/// A map that is being read.
#[derive(Default)]
struct Map {
    keys: HashSet<String>,
    awaits_value: bool,
}

/// Whether `text` has a repeated key, a key that is not text, a merge, a date, or a boolean such as `yes`.
pub fn is_ambiguous(text: &str) -> bool {
    let mut parser = Parser::new_from_str(text);
    // `None` for a list.
    let mut open: Vec<Option<Map>> = Vec::new();
    while let Some(Ok((event, _))) = parser.next_event() {
        let plain =
            event.scalar().filter(|(_, style)| matches!(style, ScalarStyle::Plain { .. })).map(|(text, _)| text);
        let resolved = plain.and_then(scalar::resolve);
        if plain.is_some_and(|text| is_ambiguous_scalar(text, resolved.as_ref())) {
            return true;
        }
        if let Some(Some(map)) = open.last_mut().filter(|_| event.is_node()) {
            let key = event.scalar().filter(|_| resolved.as_ref().is_none_or(Value::is_string));
            if !map.awaits_value && !key.is_some_and(|(key, _)| map.keys.insert(key.to_owned())) {
                return true;
            }
            map.awaits_value = !map.awaits_value;
        }
        match event {
            Event::MappingStart { .. } => open.push(Some(Map::default())),
            Event::SequenceStart { .. } => open.push(None),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
            Event::StreamEnd { .. } => return false,
            _ => {}
        }
    }
    true
}

fn is_ambiguous_scalar(text: &str, resolved: Option<&Value>) -> bool {
    let is_date = text.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u32>().is_ok());
    let is_old_boolean = resolved.is_some_and(Value::is_boolean) && !text.starts_with(['t', 'T', 'f', 'F']);
    is_date || is_old_boolean || text == "<<"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_two_read_differently_counts() {
        for text in ["a: 1\nb: {c: 1}\na: 2", "a: [yes]", "on: x", "80: x", "a: 2024-01-02", "<<: {a: 1}", "a: ["] {
            assert!(is_ambiguous(text), "{text}");
        }
        for text in ["a: {a: a}\nb: [{a: 1}, {a: 1}]\n---\na: True", "'80': 'yes'\nb:\nc: |\n  a: yes\n  a: no"] {
            assert!(!is_ambiguous(text), "{text}");
        }
    }
}
