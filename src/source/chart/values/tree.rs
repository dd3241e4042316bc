//! Helm values as a tree of maps. A list is one value, since Helm replaces it as a whole.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::diff::{Path, Step};

/// Where a value is, such as `["image", "tag"]`.
pub type Key = Vec<String>;

pub fn parse(json: Option<&RawValue>) -> Value {
    let values = json.and_then(|json| serde_json::from_str(json.get()).ok());
    Value::Object(values.unwrap_or_default())
}

pub fn child(key: &[String], name: &str) -> Key {
    [key, &[name.to_owned()]].concat()
}

pub fn path(key: &[String]) -> Path {
    Path(key.iter().cloned().map(Step::Field).collect())
}

pub fn get<'a>(values: &'a Value, key: &[String]) -> Option<&'a Value> {
    key.iter().try_fold(values, |value, name| value.get(name))
}

pub fn set(values: &mut Value, key: &[String], new: Value) {
    let mut value = values;
    for name in key {
        if !value.is_object() {
            *value = Map::new().into();
        }
        value = &mut value[name];
    }
    *value = new;
}

pub fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter().for_each(|(name, value)| merge(base.entry(name).or_insert(Value::Null), value));
        }
        (base, _) => *base = over.clone(),
    }
}

/// Every key below the root, with its value.
pub fn nodes(values: &Value) -> BTreeMap<Key, &Value> {
    let (mut found, mut open) = (BTreeMap::new(), vec![(Key::new(), values)]);
    while let Some((key, value)) = open.pop() {
        for (name, value) in value.as_object().into_iter().flatten() {
            found.insert(child(&key, name), value);
            open.push((child(&key, name), value));
        }
    }
    found
}

/// The values that are not maps. An empty map sets nothing, so it is not among them.
pub fn leaves(values: &Value) -> BTreeMap<Key, &Value> {
    nodes(values).into_iter().filter(|(_, value)| !value.is_object()).collect()
}

/// Every string, number and boolean, also within lists.
pub fn scalars(value: &Value) -> Vec<&Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::Object(map) => map.values().flat_map(scalars).collect(),
        scalar => vec![scalar],
    }
}

/// Whether it holds nothing. `false` and `0` are something.
pub fn is_empty(value: &Value) -> bool {
    scalars(value).into_iter().all(|scalar| scalar == "")
}
