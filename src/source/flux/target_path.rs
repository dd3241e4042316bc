//! The `targetPath` of `valuesFrom`, which Flux reads as Helm reads `--set PATH=VALUE` (`strvals.ParseInto`).

use std::iter::Peekable;
use std::str::Chars;

use serde_json::{Map, Value};

use crate::diff::Step;

const LARGEST_INDEX: usize = 65536;
const MOST_STEPS: usize = 30;

#[derive(Debug, PartialEq)]
pub struct Assignment {
    /// Fields and indexes.
    pub path: Vec<Step>,
    pub value: Value,
}

/// `ReplacePathValue`. There may be several, as a comma starts the next. `None` where Helm cannot read it.
pub fn parse(path: &str, text: &str, is_literal: bool) -> Option<Vec<Assignment>> {
    if is_literal {
        let path = steps(&mut format!("{path}=").chars().peekable())?;
        return Some(vec![Assignment { path, value: text.into() }]);
    }
    let is_quoted = ['\'', '"'].iter().any(|quote| text.starts_with(*quote) && text.ends_with(*quote));
    let line = format!("{path}={}", if is_quoted { text.trim_matches(['\'', '"']) } else { text });
    let scalar = |text: String| if is_quoted { text.into() } else { typed(text) };
    let (mut rest, mut assignments) = (line.chars().peekable(), Vec::new());
    while rest.peek().is_some() {
        let path = steps(&mut rest)?;
        let value = if rest.next_if_eq(&'{').is_some() {
            let mut items = Vec::new();
            loop {
                let (item, stop) = until(&mut rest, ",}");
                items.push(scalar(item));
                if stop? == '}' {
                    break;
                }
            }
            rest.next_if_eq(&',');
            items.into()
        } else {
            scalar(until(&mut rest, ",").0)
        };
        assignments.push(Assignment { path, value });
    }
    Some(assignments)
}

/// Reads a path and the `=` after it.
fn steps(rest: &mut Peekable<Chars>) -> Option<Vec<Step>> {
    let mut path = Vec::new();
    while path.len() <= MOST_STEPS {
        let (name, mut stop) = until(rest, "=[,.");
        path.push(Step::Field(name));
        while stop == Some('[') {
            path.push(Step::Index(until(rest, "]").0.parse().ok().filter(|index| *index <= LARGEST_INDEX)?));
            stop = rest.next();
        }
        match stop? {
            '=' => return Some(path),
            '.' => {}
            _ => return None,
        }
    }
    None
}

/// The text before the first of `stops` that no backslash escapes, and that character.
fn until(rest: &mut Peekable<Chars>, stops: &str) -> (String, Option<char>) {
    let mut text = String::new();
    while let Some(character) = rest.next() {
        match character {
            '\\' => text.extend(rest.next()),
            _ if stops.contains(character) => return (text, Some(character)),
            _ => text.push(character),
        }
    }
    (text, None)
}

/// `typedVal`.
fn typed(text: String) -> Value {
    match (text.to_lowercase().as_str(), text.parse::<i64>()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (digits, Ok(number)) if digits == "0" || !digits.starts_with('0') => number.into(),
        _ => text.into(),
    }
}

impl Assignment {
    /// `None` where the path leads through a value of another type.
    pub fn apply(&self, values: &mut Value) -> Option<()> {
        let mut place = values;
        for step in &self.path {
            place = match step {
                Step::Index(index) => {
                    if place.is_null() {
                        *place = Value::Array(Vec::new());
                    }
                    let items = place.as_array_mut()?;
                    items.resize(items.len().max(index + 1), Value::Null);
                    &mut items[*index]
                }
                _ => {
                    if place.is_null() {
                        *place = Map::new().into();
                    }
                    place.as_object_mut()?.entry(step.field()?).or_insert(Value::Null)
                }
            };
        }
        *place = self.value.clone();
        Some(())
    }

    /// For `--set`, if it is an integer that `values` still has. In a file of values, it would become a float.
    pub fn as_integer_flag(&self, values: &Value) -> Option<String> {
        let (mut key, mut place) = (String::new(), values);
        for step in &self.path {
            if let Step::Index(index) = step {
                key += &format!("[{index}]");
                place = &place[index];
            } else {
                let name = step.field()?;
                key.push('.');
                key.extend(name.chars().flat_map(|character| ['\\', character]));
                place = &place[name];
            }
        }
        (self.value.is_i64() && *place == self.value).then(|| format!("{}={}", &key[1..], self.value))
    }
}
