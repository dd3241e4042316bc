//! What the schema in a CRD says about a custom resource: its fields, its defaults, and what cannot change.

use std::collections::{BTreeSet, HashMap};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::diff::{Path, Step, Type};
use crate::manifest::Json;

/// The schema of one version. The others, which can be megabytes, are not parsed.
pub fn schema(crd: &Json, version: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Crd<'a> {
        #[serde(borrow)]
        spec: Spec<'a>,
    }
    #[derive(Deserialize)]
    struct Spec<'a> {
        #[serde(borrow)]
        versions: Vec<Version<'a>>,
        #[serde(default, rename = "preserveUnknownFields")]
        is_unpruned: bool,
    }
    #[derive(Deserialize)]
    struct Version<'a> {
        name: &'a str,
        schema: Option<&'a RawValue>,
    }
    let spec = serde_json::from_slice::<Crd>(crd.bytes()).ok()?.spec;
    let version = spec.versions.iter().find(|it| it.name == version).filter(|_| !spec.is_unpruned)?;
    serde_json::from_str::<Value>(version.schema?.get()).ok()?.get_mut("openAPIV3Schema").map(Value::take)
}

/// The top-level fields that the server handles by itself, whatever the schema says.
pub fn is_reserved(name: &str) -> bool {
    matches!(name, "apiVersion" | "kind" | "metadata" | "status")
}

pub fn value_type(schema: &Value) -> Type {
    if schema["x-kubernetes-int-or-string"] == true {
        return Type::IntOrString;
    }
    Type::deserialize(&schema["type"]).unwrap_or_default()
}

/// `None` for a field that the server prunes, and null for one that may hold anything.
pub fn field<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    if schema["x-kubernetes-embedded-resource"] == true && is_reserved(name) {
        return Some(&Value::Null);
    }
    let is_open = !schema.is_object() || schema["x-kubernetes-preserve-unknown-fields"] == true;
    schema["properties"].get(name).or(schema.get("additionalProperties")).or(is_open.then_some(&Value::Null))
}

/// The key of an item in a list of this schema.
pub fn step_of(schema: &Value, item: &Value) -> Option<Step> {
    if schema["x-kubernetes-list-type"] == "set" {
        return Some(Step::Value(item.clone()));
    }
    let names: BTreeSet<_> =
        schema["x-kubernetes-list-map-keys"].as_array()?.iter().filter_map(Value::as_str).collect();
    let part = |name: &str| {
        let value = item.get(name).or(schema["items"]["properties"][name].get("default"))?;
        Some((name.to_owned(), value.clone()))
    };
    names.into_iter().map(part).collect::<Option<_>>().map(Step::Key)
}

/// Does to a whole object what the server does before it stores one.
pub fn prune_and_default(object: &mut Value, schema: &Value) {
    normalize(object, schema, true);
}

fn normalize(value: &mut Value, schema: &Value, is_top: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| normalize(item, &schema["items"], false)),
        Value::Object(map) => {
            let is_exempt = |name: &str| is_top && is_reserved(name);
            let keeps_null = |field: &Value| !field.is_object() || field["nullable"] == true;
            map.retain(|name, value| {
                is_exempt(name) || field(schema, name).is_some_and(|field| !value.is_null() || keeps_null(field))
            });
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default").filter(|_| !is_exempt(name)) {
                    map.entry(name).or_insert_with(|| default.clone());
                }
            }
            for (name, value) in map.iter_mut().filter(|(name, _)| !is_exempt(name)) {
                normalize(value, field(schema, name).unwrap_or(&Value::Null), false);
            }
        }
        _ => {}
    }
}

/// The fields that change against a rule `self == oldSelf`, or `self.NAME == oldSelf.NAME`.
pub fn immutable_changes(live: &Value, predicted: &Value, schema: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    compare(live, predicted, schema, &Path::default(), &mut found);
    found
}

/// The server runs such a rule only where both versions have the value, and pairs list items only by their keys.
fn compare(old: &Value, new: &Value, schema: &Value, path: &Path, found: &mut BTreeSet<String>) {
    if old == new || old.is_null() || new.is_null() {
        return;
    }
    for rule in schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
        let text: String = rule["rule"].as_str().unwrap_or_default().split_whitespace().collect();
        let Some((a, b)) = text.split_once("==") else { continue };
        let below = |new: &str, old: &str| {
            Some(new.strip_prefix("self")?.to_owned()).filter(|it| old == format!("oldSelf{it}"))
        };
        let Some(below) = below(a, b).or_else(|| below(b, a)) else { continue };
        let names: Vec<_> = below.split('.').skip(1).collect();
        let [old, new] = [old, new].map(|value| names.iter().fold(value, |value, name| &value[name]));
        let schema = names.iter().fold(schema, |schema, name| &schema["properties"][name]);
        if (below.is_empty() || below.starts_with('.')) && !old.is_null() && !is_same(old, new, schema) {
            found.insert(Path([path.0.clone(), Path::of(&names).0].concat()).to_string());
        }
    }
    match (old, new) {
        (Value::Object(_), Value::Object(map)) => {
            for (name, new) in map {
                let schema = field(schema, name).unwrap_or(&Value::Null);
                compare(&old[name], new, schema, &path.join(Step::Field(name.clone())), found);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let old = by_key(old, schema);
            for (step, new) in by_key(new, schema) {
                if let Some(old) = old.get(&step) {
                    compare(old, new, &schema["items"], &path.join(step), found);
                }
            }
        }
        _ => {}
    }
}

fn by_key<'a>(items: &'a [Value], schema: &Value) -> HashMap<Step, &'a Value> {
    items.iter().filter_map(|item| Some((step_of(schema, item)?, item))).collect()
}

/// CEL's equality: the order of a keyed list does not count. Where a string stands for a duration or a time, two
/// spellings may be equal, so no difference is certain.
fn is_same(old: &Value, new: &Value, schema: &Value) -> bool {
    match (old, new) {
        (Value::Object(a), Value::Object(b)) => {
            let is_kept = |(name, old): (&String, &Value)| {
                b.get(name).is_some_and(|new| is_same(old, new, field(schema, name).unwrap_or(&Value::Null)))
            };
            a.len() == b.len() && a.iter().all(is_kept)
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            let keyed = by_key(b, schema);
            a.iter().zip(b).all(|(old, in_place)| {
                let new = step_of(schema, old).map_or(Some(in_place), |step| keyed.get(&step).copied());
                new.is_some_and(|new| is_same(old, new, &schema["items"]))
            })
        }
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        _ => old == new || matches!(schema["format"].as_str(), Some("duration" | "date-time")),
    }
}
