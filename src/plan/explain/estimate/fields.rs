//! Finds what the server cannot decode: unknown fields, values of the wrong type, and repeated list keys.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::custom;
use crate::cluster::{Verb, Write};
use crate::diff::{Locator, Path, Shape, Step, Type};

/// The built-in lists whose keys validation holds to be unique. An apply demands that of every keyed list.
const UNIQUE_LISTS: [&str; 5] = ["containers", "initContainers", "volumes", "volumeMounts", "webhooks"];

/// What is known of one value.
#[derive(Clone, Copy)]
pub enum Schema<'a> {
    Anything,
    BuiltIn(&'a Shape),
    /// An item of a built-in list, or a value of a built-in map.
    Element(&'a Shape),
    /// A whole object that has no Go type, with the schema from its CRD if that could be read.
    CustomObject(&'a Shape, Option<&'a Value>),
    Custom(&'a Value),
}

impl<'a> Schema<'a> {
    pub fn of_object(shape: &'a Shape, custom: Option<&'a Value>) -> Schema<'a> {
        if shape.is_built_in() { Schema::BuiltIn(shape) } else { Schema::CustomObject(shape, custom) }
    }

    fn value_type(self) -> Type {
        match self {
            Schema::Anything => Type::Any,
            Schema::CustomObject(..) => Type::Object,
            Schema::BuiltIn(shape) if shape.list => Type::Array,
            Schema::BuiltIn(shape) if shape.map => Type::Object,
            Schema::BuiltIn(shape) | Schema::Element(shape) if shape.quantity => Type::Quantity,
            Schema::BuiltIn(shape) | Schema::Element(shape) => shape.value_type,
            Schema::Custom(schema) => custom::value_type(schema),
        }
    }

    /// `None` for an unknown field.
    fn field(self, name: &str) -> Option<Schema<'a>> {
        match self {
            Schema::BuiltIn(shape) if shape.map => Some(Schema::Element(shape)),
            // The table leaves out every field that is called `status`.
            Schema::BuiltIn(_) | Schema::Element(_) if name == "status" => Some(Schema::Anything),
            Schema::BuiltIn(shape) | Schema::Element(shape) if shape.lacks(name) => None,
            Schema::BuiltIn(shape) | Schema::Element(shape) => Some(Schema::BuiltIn(shape.field(name))),
            Schema::CustomObject(shape, _) if name == "metadata" => Some(Schema::BuiltIn(shape.field(name))),
            Schema::CustomObject(_, Some(schema)) if !custom::is_reserved(name) => Schema::Custom(schema).field(name),
            Schema::Custom(schema) => custom::field(schema, name).map(Schema::Custom),
            Schema::CustomObject(..) | Schema::Anything => Some(Schema::Anything),
        }
    }

    /// The schema of a list's item, and the key that names it.
    fn item(self, item: &Value) -> (Schema<'a>, Option<Step>) {
        match self {
            Schema::BuiltIn(shape) => (Schema::Element(shape), shape.step_of(item)),
            Schema::Custom(schema) => (Schema::Custom(&schema["items"]), custom::step_of(schema, item)),
            _ => (Schema::Anything, None),
        }
    }
}

/// One line for each fault. No line quotes a value, as it could be a secret.
pub fn faults(object: &Value, schema: Schema, write: &Write, live: &Locator) -> BTreeSet<String> {
    let kind = object["kind"].as_str().unwrap_or_default();
    let mut walk = Walk { kind, write, live, path: Path::default(), faults: BTreeSet::new() };
    walk.value(object, schema);
    walk.faults
}

struct Walk<'a, 'l> {
    kind: &'a str,
    write: &'a Write,
    live: &'a Locator<'l>,
    path: Path,
    faults: BTreeSet<String>,
}

impl Walk<'_, '_> {
    fn fault(&mut self, what: &str) {
        self.faults.insert(format!("{} {what}", self.path));
    }

    fn value(&mut self, value: &Value, schema: Schema) {
        match (value, schema.value_type()) {
            (Value::Null, _) | (_, Type::Any) => {}
            (Value::Object(map), Type::Object) => {
                for (name, value) in map {
                    self.path.0.push(Step::Field(name.clone()));
                    match schema.field(name) {
                        Some(field) => self.value(value, field),
                        // A field that the server has kept is newer than our table.
                        None if self.write.strict && self.live.get(&self.path).is_none() => {
                            self.fault("is not a field of this kind")
                        }
                        None => {}
                    }
                    self.path.0.pop();
                }
            }
            (Value::Array(items), Type::Array) => self.list(items, schema),
            (_, expected) => {
                // The server lets a stored value stay that a newer CRD would refuse.
                if let Some(wanted) = mismatch(value, expected)
                    && self.live.get(&self.path) != Some(value)
                {
                    self.fault(&format!("must be {wanted}"));
                }
            }
        }
    }

    fn list(&mut self, items: &[Value], schema: Schema) {
        let needs_key = matches!(schema, Schema::BuiltIn(shape) if shape.needs_key);
        let (is_unique, mut seen) = (self.is_unique(schema), HashSet::new());
        for (index, item) in items.iter().enumerate() {
            let (schema, step) = schema.item(item);
            self.path.0.push(step.clone().unwrap_or(Step::Index(index)));
            match step {
                Some(step) if is_unique && !seen.insert(step.clone()) => self.fault("is in its list twice"),
                None if is_unique && needs_key => self.fault("lacks the field that identifies it in its list"),
                _ => {}
            }
            self.value(item, schema);
            self.path.0.pop();
        }
    }

    /// Whether the server refuses a repeated key in the list at `self.path`.
    fn is_unique(&self, schema: Schema) -> bool {
        let name = self.path.0.last().and_then(Step::field).unwrap_or_default();
        match (self.write.verb, schema) {
            (Verb::Apply { .. }, _) => true,
            (Verb::Create, Schema::Custom(_)) => true,
            // An update may keep the repeats that a custom resource already has.
            (_, Schema::Custom(_)) => !self.live.get(&self.path).is_some_and(|live| has_repeats(live, schema)),
            // Older servers do not validate the pod template of a StatefulSet.
            _ => {
                UNIQUE_LISTS.contains(&name) && self.kind != "StatefulSet" || (self.kind, name) == ("Service", "ports")
            }
        }
    }
}

fn has_repeats(list: &Value, schema: Schema) -> bool {
    let mut seen = HashSet::new();
    list.as_array().into_iter().flatten().filter_map(|item| schema.item(item).1).any(|step| !seen.insert(step))
}

/// What the value should be, if it is not.
fn mismatch(value: &Value, expected: Type) -> Option<&'static str> {
    fn pattern(text: &str) -> Regex {
        Regex::new(text).expect("the pattern is fixed")
    }
    static QUANTITY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^\s*[-+]?[0-9.]*([eE][-+]?[0-9]+|[KMGTPE]i|[numkMGTPE])?\s*$"));
    static BASE64: LazyLock<Regex> =
        LazyLock::new(|| pattern("^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"));
    let is_integer = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let (fits, wanted) = match expected {
        Type::Any => return None,
        Type::Object => (value.is_object(), "a map"),
        Type::Array => (value.is_array(), "a list"),
        Type::String => (value.is_string(), "a string"),
        Type::Boolean => (value.is_boolean(), "true or false"),
        Type::Number => (value.is_number(), "a number"),
        Type::Integer => (is_integer, "an integer"),
        Type::IntOrString => (is_integer || value.is_string(), "an integer or a string"),
        Type::Quantity => (
            value.is_number() || value.as_str().is_some_and(|text| !text.is_empty() && QUANTITY.is_match(text)),
            "a quantity, such as 500m or 1Gi",
        ),
        // Go skips line breaks, and also takes a list of bytes.
        Type::Base64 => (
            value.is_array() || value.as_str().is_some_and(|text| BASE64.is_match(&text.replace(['\r', '\n'], ""))),
            "base64",
        ),
    };
    (!fits).then_some(wanted)
}
