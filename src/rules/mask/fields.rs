//! Which fields of an object are confidential as a whole, and what each other field is called.

use serde_json::Value;

use super::names::Named;
use super::words::Words;
use crate::diff::{Path, Shape, Step};
use crate::selector::{Rules, is_secret_kind};

const PUBLIC_IN_A_SECRET: [&str; 4] = ["apiVersion", "kind", "type", "immutable"];
static METADATA: Words = Words::new(
    "name generateName namespace uid resourceVersion generation selfLink creationTimestamp deletionTimestamp \
    deletionGracePeriodSeconds finalizers ownerReferences managedFields",
);
/// These hold names, so a word in them is no password.
const IDENTIFIERS: [&str; 7] = ["apiVersion", "kind", "name", "namespace", "image", "key", "secretName"];

/// The object in which a value stands.
#[derive(Clone, Copy)]
pub struct Holder<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub shape: &'a Shape,
}

/// Gets the name of a confidential value, and the value.
type Visit<'a> = &'a mut dyn FnMut(Named, &mut Value);

impl Holder<'_> {
    /// Visits each part of `value`, which stands at `path`, that is a Secret's content or that a rule names.
    pub fn each_confidential(&self, rules: &Rules, path: &Path, value: &mut Value, visit: Visit) {
        let mut fields = Vec::from_iter(path.0.iter().map(|step| step.field().unwrap_or_default().to_owned()));
        if is_secret_kind(self.kind) {
            in_secret(&mut fields, value, visit);
        } else if self.kind != "CustomResourceDefinition" {
            in_embedded_secrets(&mut fields, value, visit);
        }
        for pattern in rules.secret_patterns(self.kind, self.name) {
            pattern.visit(path, value, self.shape, &mut |part| {
                each_scalar_at(Place::ROOT, part, &mut |_, scalar| visit(Named::Credential, scalar));
            });
        }
    }
}

/// All is content that is not known to be something else, since a wrong indent can put `stringData` anywhere.
fn in_secret(fields: &mut Vec<String>, value: &mut Value, visit: Visit) {
    let is_scalar = !value.is_object() && !value.is_array();
    let is_public = match &Vec::from_iter(fields.iter().map(String::as_str))[..] {
        _ if value.is_null() => true,
        [name] if PUBLIC_IN_A_SECRET.contains(name) => is_scalar,
        ["metadata", "labels" | "annotations", name] => {
            // Tools other than kubectl also keep copies of an object in its annotations.
            let is_copy = value.as_str().is_some_and(|it| it.contains("\"data\"") || it.contains("\"stringData\""));
            is_scalar && !is_copy && !["data", "stringData"].contains(name)
        }
        ["metadata", name, ..] => METADATA.has(name),
        _ => false,
    };
    // Below a key of the data, even a map's keys are content: `password: {abc}` is such a map.
    let is_content = fields.len() >= 2 && fields[0] != "metadata";
    match value {
        _ if is_public => {}
        Value::Object(map) if !is_content => each_field(map, fields, |fields, part| in_secret(fields, part, visit)),
        // Here, `password-file` is the file itself, and not its path.
        _ => visit(fields.last().map_or(Named::Unknown, |name| Named::of(name.trim_end_matches("file"))), value),
    }
}

/// A Secret within another object, such as a template or a policy.
fn in_embedded_secrets(fields: &mut Vec<String>, value: &mut Value, visit: Visit) {
    match value {
        _ if value["kind"].as_str().is_some_and(is_secret_kind) && value.get("data").is_some() => {
            in_secret(&mut Vec::new(), value, visit);
        }
        Value::Object(map) => each_field(map, fields, |fields, part| in_embedded_secrets(fields, part, visit)),
        Value::Array(items) => items.iter_mut().for_each(|item| in_embedded_secrets(fields, item, visit)),
        Value::String(text) if !text.contains("{{") => {
            if let [.., parent, name] = &fields[..]
                && parent == "stringData"
            {
                visit(Named::of(name), value);
            }
        }
        _ => {}
    }
}

fn each_field(
    map: &mut serde_json::Map<String, Value>,
    fields: &mut Vec<String>,
    mut visit: impl FnMut(&mut Vec<String>, &mut Value),
) {
    for (name, part) in map {
        fields.push(name.clone());
        visit(fields, part);
        fields.pop();
    }
}

/// What the names around a value say about it.
#[derive(Clone, Copy)]
pub struct Place {
    pub named: Named,
    pub is_identifier: bool,
}

impl Place {
    pub const ROOT: Place = Place { named: Named::Unknown, is_identifier: false };

    /// `name_of_item` gives the `name` of the list item at a path, where the path itself has only an index.
    pub fn at(path: &Path, name_of_item: impl Fn(&Path) -> Option<String>) -> Place {
        let mut place = Place::ROOT;
        for (at, step) in path.0.iter().enumerate() {
            let Step::Field(field) = step else { continue };
            let label = match path.0[..at].last() {
                Some(Step::Key(key)) if field == "value" => {
                    key.iter().find(|(name, _)| name == "name").map(|(_, name)| Named::of(&Step::text_of(name)))
                }
                Some(Step::Index(_)) if field == "value" => {
                    Some(name_of_item(&Path(path.0[..at].to_vec())).map_or(Named::Probably, |name| Named::of(&name)))
                }
                _ => None,
            };
            place = label.map_or_else(|| place.field(field), Place::called);
        }
        place
    }

    fn called(named: Named) -> Place {
        Place { named, is_identifier: false }
    }

    fn field(self, name: &str) -> Place {
        Place { named: self.named.field(name), is_identifier: IDENTIFIERS.contains(&name) }
    }
}

/// Visits each string, number and boolean of `value`.
pub fn each_scalar_at(place: Place, value: &mut Value, visit: &mut dyn FnMut(Place, &mut Value)) {
    match value {
        Value::Null => {}
        Value::Object(map) => {
            // `{name: DB_PASSWORD, value: ...}`
            let label = map.get("value").and_then(|_| map.get("name").or(map.get("key"))?.as_str()).map(Named::of);
            for (name, part) in map {
                let label = label.filter(|label| name == "value" && *label != Named::Unknown);
                each_scalar_at(label.map_or_else(|| place.field(name), Place::called), part, visit);
            }
        }
        Value::Array(items) => {
            // `[--password, ...]`
            let mut flag = None;
            for item in items {
                let text = item.as_str().unwrap_or_default();
                let is_flag = text.starts_with('-');
                let next = (is_flag && !text.contains(['=', ' '])).then(|| Place::called(Named::of(text)));
                each_scalar_at(flag.filter(|_| !is_flag).unwrap_or(place), item, visit);
                flag = next;
            }
        }
        scalar => visit(place, scalar),
    }
}
