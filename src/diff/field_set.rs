//! A set of paths as a tree, and its FieldsV1 spelling in `managedFields`.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Map, Value};

use super::{Path, Step};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldSet {
    member: bool,
    children: HashMap<Step, FieldSet>,
}

impl FieldSet {
    /// Keys that cannot be read are skipped, as a later Kubernetes may add kinds of step.
    pub fn from_fields_v1(fields: &Value) -> FieldSet {
        let mut set = FieldSet::default();
        for (key, below) in fields.as_object().into_iter().flatten() {
            if let Some(step) = parse_step(key) {
                let mut child = FieldSet::from_fields_v1(below);
                child.member = below.as_object().is_none_or(|below| below.is_empty() || below.contains_key("."));
                set.children.insert(step, child);
            }
        }
        set
    }

    pub fn to_fields_v1(&self) -> Value {
        let mut fields: Map<_, _> =
            self.children.iter().map(|(step, below)| (spell_step(step), below.to_fields_v1())).collect();
        if self.member && self.has_children() {
            fields.insert(".".into(), Map::new().into());
        }
        fields.into()
    }

    pub fn insert(&mut self, path: &Path) {
        path.0.iter().fold(self, |set, step| set.children.entry(step.clone()).or_default()).member = true;
    }

    pub fn is_member(&self) -> bool {
        self.member
    }

    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    pub fn children(&self) -> impl Iterator<Item = (&Step, &FieldSet)> {
        self.children.iter()
    }

    pub fn child(&self, step: &Step) -> Option<&FieldSet> {
        self.children.get(step)
    }

    /// The part of the set at and below `path`.
    pub fn at(&self, path: &Path) -> Option<&FieldSet> {
        path.0.iter().try_fold(self, FieldSet::child)
    }

    /// Whether a member lies at `path`, below it, or holds it as one whole value.
    pub fn touches(&self, path: &Path) -> bool {
        let mut set = self;
        for step in &path.0 {
            match set.children.get(step) {
                Some(child) => set = child,
                None => return set.member && !set.has_children(),
            }
        }
        set.member || set.has_children()
    }

    /// Whether `path` is a member, or lies below one.
    pub fn covers(&self, path: &Path) -> bool {
        let mut set = self;
        for step in &path.0 {
            match set.children.get(step) {
                Some(child) if !set.member => set = child,
                _ => break,
            }
        }
        set.member
    }

    pub fn members(&self) -> Vec<Path> {
        let own = self.member.then(Path::default);
        let below = self.children.iter().flat_map(|(step, child)| {
            child.members().into_iter().map(|rest| Path([step.clone()].into_iter().chain(rest.0).collect()))
        });
        own.into_iter().chain(below).collect()
    }
}

impl<'a> FromIterator<&'a Path> for FieldSet {
    fn from_iter<I: IntoIterator<Item = &'a Path>>(paths: I) -> Self {
        let mut set = FieldSet::default();
        paths.into_iter().for_each(|path| set.insert(path));
        set
    }
}

fn spell_step(step: &Step) -> String {
    match step {
        Step::Field(name) => format!("f:{name}"),
        Step::Key(key) => format!("k:{}", Value::from_iter(key.iter().cloned())),
        Step::Value(value) => format!("v:{value}"),
        Step::Index(index) => format!("i:{index}"),
    }
}

fn parse_step(key: &str) -> Option<Step> {
    Some(match key.split_once(':')? {
        ("f", name) => Step::Field(name.to_owned()),
        ("k", key) => Step::Key(
            serde_json::from_str::<BTreeMap<_, _>>(key).ok().filter(|key| !key.is_empty())?.into_iter().collect(),
        ),
        ("v", value) => Step::Value(serde_json::from_str(value).ok()?),
        ("i", index) => Step::Index(index.parse().ok()?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn steps_that_name_nothing_are_passed_over() {
        let set = FieldSet::from_fields_v1(&json!({"f:a": {}, "k:{}": {}, "k:[": {}, "z:b": {}}));
        assert_eq!(set.members(), [Path::of(&["a"])]);
    }
}
