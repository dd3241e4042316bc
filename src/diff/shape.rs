//! How the fields of a kind merge: list keys, patch strategies and atomic values.
//!
//! Built-in kinds come from `shapes.json`, which `scripts/generate-shapes` writes. For any other kind, the list
//! keys are learned from the object's own `managedFields`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{FieldSet, Path, Step};

/// The shape of a list also describes its items.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shape {
    /// The fields that identify a list item to server-side apply, each with its default.
    keys: BTreeMap<String, Option<Value>>,
    set: bool,
    /// A map whose keys are the user's, such as labels.
    pub map: bool,
    /// A map that has one owner as a whole.
    pub atomic: bool,
    pub quantity: bool,
    /// The one field that identifies a list item in a strategic merge patch.
    pub merge_key: Option<String>,
    pub merge: bool,
    pub retain_keys: bool,
    pub replace: bool,
    /// The Go type, where the fields are known in full.
    of: Option<String>,
    #[serde(skip)]
    fields: Arc<HashMap<String, Shape>>,
}

#[derive(Deserialize)]
struct Table {
    #[serde(borrow)]
    kinds: HashMap<&'static str, &'static str>,
    types: HashMap<&'static str, &'static RawValue>,
}

#[derive(Deserialize)]
struct GoType {
    plain: String,
    fields: HashMap<String, Shape>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| serde_json::from_str(include_str!("shapes.json")).expect("the table is generated"));
static EXPANDED: LazyLock<Mutex<HashMap<String, Shape>>> = LazyLock::new(Mutex::default);
static PLAIN: LazyLock<Shape> = LazyLock::new(Shape::default);
static QUANTITY: LazyLock<Shape> = LazyLock::new(|| Shape { quantity: true, ..Shape::default() });

fn expand(name: &str) -> Shape {
    let expanded = || EXPANDED.lock().expect("no holder panics");
    if let Some(shape) = expanded().get(name) {
        return shape.clone();
    }
    let GoType { plain, mut fields } = serde_json::from_str(TABLE.types[name].get()).expect("the table is generated");
    for field in fields.values_mut() {
        if let Some(of) = &field.of {
            field.fields = expand(of).fields;
        }
    }
    fields.extend(plain.split_whitespace().map(|name| (name.to_owned(), Shape::default())));
    let shape = Shape { of: Some(name.to_owned()), fields: Arc::new(fields), ..Shape::default() };
    expanded().insert(name.to_owned(), shape.clone());
    shape
}

impl Shape {
    pub fn of_kind(api_version: &str, kind: &str) -> Shape {
        match TABLE.kinds.get(format!("{api_version} {kind}").as_str()) {
            Some(name) => expand(name),
            None => {
                let fields = HashMap::from([("metadata".to_owned(), expand("meta.v1.ObjectMeta"))]);
                Shape { fields: Arc::new(fields), ..Shape::default() }
            }
        }
    }

    /// Whether a group is Kubernetes' own, so that no CRD can bring a kind of it.
    pub fn is_built_in_group(group: &str) -> bool {
        !group.contains('.') || TABLE.kinds.keys().any(|kind| kind.split('/').next() == Some(group))
    }

    /// Whether Helm has a Go type for this.
    pub fn is_built_in(&self) -> bool {
        self.of.is_some()
    }

    /// Whether a built-in type has no field of this name.
    pub fn lacks(&self, field: &str) -> bool {
        self.is_built_in() && !self.fields.contains_key(field)
    }

    pub fn lacks_path(&self, path: &Path) -> bool {
        let step =
            |shape, step| Some(Shape::child(shape, step)).filter(|_| !step.field().is_some_and(|f| shape.lacks(f)));
        path.0.iter().try_fold(self, step).is_none()
    }

    /// Adds the list keys that a field manager's set shows.
    pub fn learn(&mut self, owned: &FieldSet) {
        if self.is_built_in() {
            return;
        }
        for (step, below) in owned.children() {
            match step {
                Step::Field(name) if below.has_children() => {
                    let field = Arc::make_mut(&mut self.fields).entry(name.clone()).or_default();
                    field.map |= name == "labels" || name == "annotations";
                    field.learn(below);
                }
                Step::Key(key) => {
                    // The set does not show defaults. This one comes with every port list that a CRD embeds.
                    self.keys
                        .extend(key.iter().map(|(name, _)| (name.clone(), (name == "protocol").then(|| "TCP".into()))));
                    self.learn(below);
                }
                Step::Value(_) => self.set = true,
                _ => {}
            }
        }
    }

    pub fn field(&self, name: &str) -> &Shape {
        self.fields.get(name).unwrap_or(if self.quantity { &QUANTITY } else { &PLAIN })
    }

    pub fn child(&self, step: &Step) -> &Shape {
        step.field().map_or(self, |name| self.field(name))
    }

    pub fn at(&self, path: &Path) -> &Shape {
        path.0.iter().fold(self, Shape::child)
    }

    pub fn is_keyed(&self) -> bool {
        self.set || !self.keys.is_empty()
    }

    /// The step that names `item` in a list of this shape.
    pub fn step_of(&self, item: &Value) -> Option<Step> {
        if self.set {
            return Some(Step::Value(item.clone()));
        }
        let part = |(name, default): (&String, &Option<Value>)| {
            Some((name.clone(), item.get(name).filter(|value| !value.is_null()).or(default.as_ref())?.clone()))
        };
        self.keys.iter().map(part).collect::<Option<Vec<_>>>().filter(|key| !key.is_empty()).map(Step::Key)
    }

    /// The step of every item, where each has one of its own.
    pub fn steps_of(&self, items: &[Value]) -> Option<Vec<Step>> {
        if !self.is_keyed() {
            return None;
        }
        let steps = items.iter().map(|item| self.step_of(item)).collect::<Option<Vec<_>>>()?;
        (steps.iter().collect::<HashSet<_>>().len() == steps.len()).then_some(steps)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_kind_in_the_table_expands() {
        for kind in TABLE.kinds.keys() {
            let (api_version, kind) = kind.split_once(' ').unwrap();
            assert!(Shape::of_kind(api_version, kind).field("metadata").field("labels").map, "{kind}");
        }
    }

    #[test]
    fn a_port_has_one_merge_key_and_two_list_keys() {
        let service = Shape::of_kind("v1", "Service");
        let ports = service.field("spec").field("ports");
        assert_eq!(ports.merge_key.as_deref(), Some("port"));
        assert_eq!(Path(vec![ports.step_of(&json!({"port": 53})).unwrap()]).to_string(), "[port=53,protocol=TCP]");
    }
}
