//! The fields of a kind and how they merge: types, list keys, patch strategies and atomic values.
//!
//! Built-in kinds come from `shapes.json`, which `scripts/generate-shapes` writes. For any other kind, the list
//! keys are learned from the object's own `managedFields`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{FieldSet, Path, Step};

/// The shape of a list also describes its items.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shape {
    /// Of the value itself, or else of each item of a list or each value of a map.
    #[serde(rename = "type")]
    pub value_type: Type,
    pub list: bool,
    /// Whether every item of the list must have its keys.
    pub needs_key: bool,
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
    #[serde(deserialize_with = "GoType::by_name")]
    of: Option<&'static GoType>,
    /// The fields of any other shape, as far as they are known.
    #[serde(skip)]
    learned: Arc<HashMap<String, Shape>>,
}

/// As OpenAPI names them, with Kubernetes' own additions.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
pub enum Type {
    #[default]
    Any,
    Object,
    Array,
    String,
    Boolean,
    Number,
    Integer,
    IntOrString,
    Quantity,
    Base64,
}

#[derive(Deserialize)]
struct Table {
    #[serde(borrow)]
    kinds: HashMap<&'static str, Kind>,
    types: HashMap<&'static str, GoType>,
}

#[derive(Deserialize)]
struct Kind {
    of: &'static str,
    /// The first and the last client-go minor that has the kind. Absent if the oldest, or the newest, has it.
    first: Option<u32>,
    last: Option<u32>,
}

/// Its fields are parsed on first use, which keeps start-up short and lets a type hold itself.
#[derive(Deserialize)]
#[serde(transparent)]
struct GoType {
    #[serde(borrow)]
    json: &'static RawValue,
    #[serde(skip)]
    fields: OnceLock<HashMap<String, Shape>>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| serde_json::from_str(include_str!("shapes.json")).expect("the table is generated"));
static PLAIN: LazyLock<Shape> = LazyLock::new(Shape::default);
static QUANTITY: LazyLock<Shape> = LazyLock::new(|| Shape { quantity: true, ..Shape::default() });

impl Kind {
    fn find(api_version: &str, kind: &str) -> Option<&'static Kind> {
        TABLE.kinds.get(format!("{api_version} {kind}").as_str())
    }
}

impl GoType {
    fn by_name<'de, D: Deserializer<'de>>(name: D) -> Result<Option<&'static GoType>, D::Error> {
        Ok(Some(&TABLE.types[<&str>::deserialize(name)?]))
    }

    fn fields(&self) -> &HashMap<String, Shape> {
        #[derive(Deserialize)]
        struct Fields {
            plain: HashMap<Type, String>,
            fields: HashMap<String, Shape>,
        }
        self.fields.get_or_init(|| {
            let Fields { plain, mut fields } = serde_json::from_str(self.json.get()).expect("the table is generated");
            for (value_type, names) in plain {
                fields.extend(names.split(' ').map(|name| (name.to_owned(), Shape { value_type, ..Shape::default() })));
            }
            fields
        })
    }
}

// A derived one would never end for a type that holds itself.
impl fmt::Debug for GoType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.json.get())
    }
}

impl Shape {
    pub fn of_kind(api_version: &str, kind: &str) -> Shape {
        match Kind::find(api_version, kind) {
            Some(kind) => Shape::of_type(kind.of),
            None => {
                let fields = HashMap::from([("metadata".to_owned(), Shape::of_type("meta.v1.ObjectMeta"))]);
                Shape { learned: Arc::new(fields), ..Shape::default() }
            }
        }
    }

    fn of_type(name: &str) -> Shape {
        Shape { of: Some(&TABLE.types[name]), value_type: Type::Object, ..Shape::default() }
    }

    /// Whether a Helm that is built with client-go 0.`minor` has a Go type for a kind. If not, it patches the kind as
    /// it does a custom resource. A minor past the newest in the table gets the newest one's answer.
    pub fn is_in_client_go(api_version: &str, kind: &str, minor: u32) -> bool {
        Kind::find(api_version, kind)
            .is_some_and(|kind| (kind.first.unwrap_or(0)..=kind.last.unwrap_or(u32::MAX)).contains(&minor))
    }

    /// Whether a group is Kubernetes' own, so that no CRD can bring a kind of it.
    pub fn is_built_in_group(group: &str) -> bool {
        !group.contains('.') || TABLE.kinds.keys().any(|kind| kind.split('/').next() == Some(group))
    }

    /// Whether some client-go has a Go type for this.
    pub fn is_built_in(&self) -> bool {
        self.of.is_some()
    }

    /// Whether a built-in type has no field of this name.
    pub fn lacks(&self, field: &str) -> bool {
        self.is_built_in() && !self.fields().contains_key(field)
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
                    let field = Arc::make_mut(&mut self.learned).entry(name.clone()).or_default();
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

    fn fields(&self) -> &HashMap<String, Shape> {
        self.of.map_or(&self.learned, GoType::fields)
    }

    pub fn field(&self, name: &str) -> &Shape {
        self.fields().get(name).unwrap_or(if self.quantity { &QUANTITY } else { &PLAIN })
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
    fn every_kind_and_type_in_the_table_parses() {
        for (name, go_type) in &TABLE.types {
            assert!(!go_type.fields().contains_key("status"), "{name}");
        }
        for kind in TABLE.kinds.keys() {
            let (api_version, kind) = kind.split_once(' ').unwrap();
            assert!(Shape::of_kind(api_version, kind).field("metadata").field("labels").map, "{kind}");
        }
    }

    #[test]
    fn a_type_that_holds_itself_is_known_at_any_depth() {
        let workload = Shape::of_kind("scheduling.k8s.io/v1beta1", "Workload");
        let nested = (0..20).fold(workload.field("spec"), |shape, _| shape.field("compositePodGroupTemplates"));
        assert_eq!(Path(vec![nested.step_of(&json!({"name": "a"})).unwrap()]).to_string(), "[name=a]");
        assert!(!nested.lacks("priority") && nested.lacks("colour"));
        assert!(format!("{nested:?}").contains("priority"));
    }

    #[test]
    fn a_kind_is_in_the_client_go_minors_that_have_its_type() {
        let cases: [(&str, &str, &[u32]); 10] = [
            ("v1", "Pod", &[32, 33, 34, 35, 36, 37, 38]),
            // Helm adds this one to client-go's.
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", &[32, 33, 34, 35, 36, 37, 38]),
            // No longer served, and still in client-go.
            ("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", &[32, 33, 34, 35, 36, 37, 38]),
            ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy", &[36, 37, 38]),
            ("certificates.k8s.io/v1", "ClusterTrustBundle", &[37, 38]),
            ("certificates.k8s.io/v1alpha1", "PodCertificateRequest", &[34]),
            ("networking.k8s.io/v1alpha1", "ServiceCIDR", &[32, 33]),
            ("resource.k8s.io/v1alpha2", "ResourceClaim", &[]),
            ("apiregistration.k8s.io/v1", "APIService", &[]),
            ("example.com/v1", "Pod", &[]),
        ];
        for (api_version, kind, expected) in cases {
            let minors: Vec<_> = (32..=38).filter(|&minor| Shape::is_in_client_go(api_version, kind, minor)).collect();
            assert_eq!(minors, expected, "{api_version} {kind}");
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
