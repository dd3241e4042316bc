//! The JSON patch that puts drifted fields back, and fails if they have changed since.
//!
//! It is built field by field. A diff of whole objects would shift the items of a list, and so print their values.

use std::collections::HashSet;

use json_patch::jsonptr::PointerBuf;
use serde_json::{Value, json};

use super::IsSecret;
use crate::diff::{Difference, FieldSet, Locator, Path, Shape, Step, graft};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub struct Patch<'a> {
    live: &'a Value,
    stored: &'a Value,
    in_stored: Locator<'a>,
    shape: &'a Shape,
    /// The live object after the operations so far.
    object: Value,
    /// Tests of the live object, which come before all operations.
    preconditions: Vec<Value>,
    operations: Vec<Value>,
    tested: HashSet<Path>,
    changed: Vec<Path>,
}

fn test(pointer: &str, value: &Value) -> Value {
    json!({"op": "test", "path": pointer, "value": value})
}

pub fn test_uid(live: &Value) -> Value {
    test("/metadata/uid", &live["metadata"]["uid"])
}

fn prefix(path: &Path, length: usize) -> Path {
    Path(path.0[..length].to_vec())
}

impl<'a> Patch<'a> {
    pub fn new(live: &'a Value, stored: &'a Value, shape: &'a Shape) -> Self {
        Patch {
            live,
            stored,
            in_stored: Locator::new(stored, shape),
            shape,
            object: live.clone(),
            preconditions: vec![test_uid(live)],
            operations: Vec::new(),
            tested: HashSet::new(),
            changed: Vec::new(),
        }
    }

    /// Returns the paths that could be restored without printing a secret.
    pub fn restore(&mut self, paths: &[&Path], is_secret: IsSecret) -> Vec<Path> {
        let in_live = Locator::new(self.live, self.shape);
        let (lists, fields): (Vec<&Path>, Vec<&Path>) = paths.iter().partition(|path| {
            self.items(path, in_live.get(path)).is_some() && self.items(path, self.in_stored.get(path)).is_some()
        });
        let mut restored = Vec::new();
        for path in fields {
            if !is_secret(path, &Value::Null) && self.field(path, is_secret) {
                restored.push(path.clone());
            }
        }
        for path in lists {
            if !is_secret(path, &Value::Null) {
                self.order(path);
                restored.push(path.clone());
            }
        }
        restored
    }

    /// The values that the patch sets or removes.
    pub fn changed(&self) -> &[Path] {
        &self.changed
    }

    pub fn finish(self) -> Vec<Value> {
        [self.preconditions, self.operations].concat()
    }

    /// Makes the patch fail after any edit of the object, but if possible not after a change of its status.
    pub fn test_whole_object(&mut self, is_secret: IsSecret) {
        let metadata = &self.live["metadata"];
        let is_printable = |name: &&str| {
            metadata[name].get(LAST_APPLIED).is_none() && !is_secret(&Path::of(&["metadata", name]), &metadata[name])
        };
        if metadata["generation"].is_number() && ["labels", "annotations"].iter().all(is_printable) {
            ["generation", "labels", "annotations"].into_iter().for_each(|name| self.test_metadata(name));
        } else {
            self.test_metadata("resourceVersion");
        }
    }

    /// For a field that cannot be tested itself. A generation does not count changes of metadata or status.
    fn test_version(&mut self, path: &Path) {
        let is_counted = self.live["metadata"]["generation"].is_number()
            && !path.starts_with(&["metadata"])
            && !path.starts_with(&["status"]);
        self.test_metadata(if is_counted { "generation" } else { "resourceVersion" });
    }

    fn test_metadata(&mut self, name: &str) {
        let test = test(&format!("/metadata/{name}"), &self.live["metadata"][name]);
        if !self.preconditions.contains(&test) {
            self.preconditions.push(test);
        }
    }

    /// Returns false where the stored value is a secret.
    fn field(&mut self, path: &Path, is_secret: IsSecret) -> bool {
        let is_stored = self.in_stored.get(path).is_some();
        let target = if is_stored { self.outermost_missing(path) } else { self.outermost_emptied(path) };
        if self.in_stored.get(path).is_some_and(|value| is_secret(path, value)) {
            return false;
        }
        let old = self.find(&target);
        if old.is_none() && !is_stored {
            return true;
        }
        self.test_keys(&target);
        match &old {
            Some((pointer, value)) if !is_secret(&target, value) => self.operations.push(test(pointer, value)),
            // To the API server, a missing key of a map equals null.
            None if let Some(pointer) = self.pointer(&target) => self.operations.push(test(&pointer, &Value::Null)),
            _ => self.test_version(&target),
        }
        if is_stored {
            graft(&mut self.object, self.stored, &FieldSet::from_iter([path]), self.shape);
            let op = if old.is_some() { "replace" } else { "add" };
            if let Some((pointer, value)) = self.find(&target) {
                self.operations.push(json!({"op": op, "path": pointer, "value": value}));
            }
        } else if let Some((pointer, _)) = old {
            self.apply(json!({"op": "remove", "path": pointer}));
        }
        self.changed.push(if is_stored { path.clone() } else { target });
        true
    }

    /// Puts the items that both lists have into the stored order. Others keep their place.
    fn order(&mut self, path: &Path) {
        let Some((pointer, list)) = self.find(path) else { return };
        let mut wanted = list.clone();
        let stored = self.in_stored.get(path).unwrap_or(&Value::Null);
        graft(&mut wanted, stored, &FieldSet::from_iter([&Path::default()]), self.shape.at(path));
        let (Some(mut items), Some(wanted)) = (self.items(path, Some(&list)), self.items(path, Some(&wanted))) else {
            return;
        };
        self.test_version(path);
        for (to, item) in wanted.iter().enumerate() {
            if let Some(from) = items.iter().position(|it| it == item).filter(|&from| from > to) {
                items[to..=from].rotate_right(1);
                self.apply(
                    json!({"op": "move", "from": format!("{pointer}/{from}"), "path": format!("{pointer}/{to}")}),
                );
            }
        }
    }

    fn apply(&mut self, operation: Value) {
        let parsed = serde_json::from_value(operation.clone()).expect("the operation is well formed");
        json_patch::patch_unsafe(&mut self.object, &[parsed]).expect("its pointers were just found in the object");
        self.operations.push(operation);
    }

    /// A pointer names a list item by its index, so its key is tested first.
    fn test_keys(&mut self, path: &Path) {
        for parent in (1..path.0.len()).map(|length| prefix(path, length)) {
            let Some(Step::Key(key)) = parent.0.last() else { continue };
            for field in key.iter().map(|(name, _)| parent.join(Step::Field(name.clone()))) {
                if let Some((pointer, value)) = self.find(&field)
                    && self.tested.insert(field)
                {
                    self.operations.push(test(&pointer, &value));
                }
            }
        }
    }

    /// An `add` needs its parent, so it adds the first part of the path that the object lacks.
    fn outermost_missing(&self, path: &Path) -> Path {
        let in_object = Locator::new(&self.object, self.shape);
        let mut prefixes = (1..path.0.len()).map(|length| prefix(path, length));
        prefixes.find(|prefix| in_object.get(prefix).is_none()).unwrap_or_else(|| path.clone())
    }

    /// An added field takes along each parent that is not stored, and in which only defaults would be left.
    fn outermost_emptied(&self, path: &Path) -> Path {
        let in_object = Locator::new(&self.object, self.shape);
        let mut path = path.clone();
        while let [_, .., step] = &path.0[..] {
            let parent = prefix(&path, path.0.len() - 1);
            let is_default = |(name, value): (&String, &Value)| {
                let path = parent.join(Step::Field(name.clone()));
                Difference { path, from: None, to: Some(value), reordered: false }.is_normalization(self.shape)
            };
            let is_emptied = match in_object.get(&parent).filter(|_| in_object.get(&path).is_some()) {
                Some(Value::Object(map)) => map.iter().filter(|(name, _)| step.field() != Some(name)).all(is_default),
                Some(Value::Array(items)) => items.len() == 1,
                _ => false,
            };
            if !is_emptied || self.in_stored.get(&parent).is_some() {
                break;
            }
            path = parent;
        }
        path
    }

    /// The keys of a keyed list.
    fn items(&self, path: &Path, list: Option<&Value>) -> Option<Vec<Step>> {
        self.shape.at(path).steps_of(list?.as_array()?)
    }

    fn find(&self, path: &Path) -> Option<(String, Value)> {
        let pointer = self.pointer(path)?;
        let value = self.object.pointer(&pointer).filter(|value| !value.is_null())?.clone();
        Some((pointer, value))
    }

    /// `None` where the path names a list item that the object lacks.
    fn pointer(&self, path: &Path) -> Option<String> {
        let in_object = Locator::new(&self.object, self.shape);
        let mut pointer = PointerBuf::new();
        for (at, step) in path.0.iter().enumerate() {
            match step {
                Step::Field(name) => pointer.push_back(name.as_str()),
                _ => pointer.push_back(in_object.position(&prefix(path, at + 1))?),
            }
        }
        Some(pointer.to_string())
    }
}
