//! The differences between two versions of an object, with list items paired by their key.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::{Path, Shape, Step, quantity};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Down to what has an owner of its own: an atomic list or map differs as a whole.
    Owned,
    /// Also into atomic maps, and into lists of objects that have the same length on both sides.
    Finest,
}

#[derive(Debug)]
pub struct Difference<'a> {
    pub path: Path,
    pub from: Option<&'a Value>,
    pub to: Option<&'a Value>,
    /// Both sides are keyed lists, and the items that they share stand in another order.
    pub reordered: bool,
}

impl Difference<'_> {
    /// Whether both sides spell the same quantity.
    pub fn is_same_quantity(&self, root: &Shape) -> bool {
        self.from.zip(self.to).is_some_and(|(from, to)| root.at(&self.path).quantity && quantity::same_amount(from, to))
    }
}

/// Whether Go would leave the value out of its JSON.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_blank),
    }
}

pub fn differences<'a>(from: &'a Value, to: &'a Value, shape: &Shape, depth: Depth) -> Vec<Difference<'a>> {
    let mut walk = Walk { depth, path: Path::default(), found: Vec::new() };
    walk.values(Some(from), Some(to), shape);
    walk.found
}

struct Walk<'a> {
    depth: Depth,
    path: Path,
    found: Vec<Difference<'a>>,
}

impl<'a> Walk<'a> {
    fn below(&mut self, step: impl FnOnce() -> Step, from: Option<&'a Value>, to: Option<&'a Value>, shape: &Shape) {
        if from != to {
            let step = step();
            let shape = shape.child(&step);
            self.path.0.push(step);
            self.values(from, to, shape);
            self.path.0.pop();
        }
    }

    fn values(&mut self, from: Option<&'a Value>, to: Option<&'a Value>, shape: &Shape) {
        use Value::{Array, Null, Object};
        let opens = !shape.atomic || self.depth == Depth::Finest;
        let descended = match (from, to) {
            (Some(Object(from)), Some(Object(to))) if opens => self.maps(Some(from), Some(to), shape),
            // The first label or env var is a change of that item, as a later one would be.
            (None | Some(Null), Some(Object(to))) if opens && shape.map => self.maps(None, Some(to), shape),
            (Some(Object(from)), None | Some(Null)) if opens && shape.map => self.maps(Some(from), None, shape),
            (Some(Array(old)), Some(Array(new))) => {
                self.keyed_lists(old, new, (from, to), shape) || self.lists(old, new, shape)
            }
            (None | Some(Null), Some(Array(new))) => self.keyed_lists(&[], new, (from, to), shape),
            (Some(Array(old)), None | Some(Null)) => self.keyed_lists(old, &[], (from, to), shape),
            _ => false,
        };
        if !descended {
            self.found.push(Difference { path: self.path.clone(), from, to, reordered: false });
        }
    }

    fn maps(
        &mut self,
        from: Option<&'a Map<String, Value>>,
        to: Option<&'a Map<String, Value>>,
        shape: &Shape,
    ) -> bool {
        let mut names: Vec<&String> = from.into_iter().chain(to).flat_map(Map::keys).collect();
        names.sort();
        names.dedup();
        for name in names {
            let get = |side: Option<&'a Map<String, Value>>| side?.get(name);
            self.below(|| Step::Field(name.clone()), get(from), get(to), shape);
        }
        true
    }

    fn keyed_lists(
        &mut self,
        old: &'a [Value],
        new: &'a [Value],
        whole: (Option<&'a Value>, Option<&'a Value>),
        shape: &Shape,
    ) -> bool {
        let Some((old_steps, new_steps)) = shape.steps_of(old).zip(shape.steps_of(new)) else { return false };
        let old_items: HashMap<_, _> = old_steps.iter().zip(old).collect();
        let kept: HashSet<_> = new_steps.iter().filter(|step| old_items.contains_key(step)).collect();
        for (step, item) in old_steps.iter().zip(old).filter(|(step, _)| !kept.contains(step)) {
            self.below(|| step.clone(), Some(item), None, shape);
        }
        for (step, item) in new_steps.iter().zip(new) {
            self.below(|| step.clone(), old_items.get(step).copied(), Some(item), shape);
        }
        let is_kept = |step: &&Step| kept.contains(step);
        if old_steps.iter().filter(is_kept).ne(new_steps.iter().filter(is_kept)) {
            self.found.push(Difference { path: self.path.clone(), from: whole.0, to: whole.1, reordered: true });
        }
        !(old.is_empty() && new.is_empty())
    }

    fn lists(&mut self, old: &'a [Value], new: &'a [Value], shape: &Shape) -> bool {
        let pairs =
            self.depth == Depth::Finest && old.len() == new.len() && old.iter().chain(new).all(Value::is_object);
        if pairs {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                self.below(|| Step::Index(index), Some(old), Some(new), shape);
            }
        }
        pairs
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(from: Value, to: Value, depth: Depth) -> Vec<String> {
        let (from, to) = (json!({"spec": from}), json!({"spec": to}));
        let found = differences(&from, &to, &Shape::of_kind("v1", "Pod"), depth);
        found.iter().map(|d| format!("{}{}", d.path, if d.reordered { " (order)" } else { "" })).collect()
    }

    #[test]
    fn items_are_paired_by_key() {
        let from = json!({"containers": [{"name": "a", "image": "1"}, {"name": "b"}, {"name": "c"}]});
        let to = json!({"containers": [{"name": "b", "env": [{"name": "X Y"}]}, {"name": "a", "image": "2"}]});
        let expected = [
            "spec.containers[name=c]",
            r#"spec.containers[name=b].env[name="X Y"]"#,
            "spec.containers[name=a].image",
            "spec.containers (order)",
        ];
        assert_eq!(paths(from, to, Depth::Finest), expected);
    }

    #[test]
    fn atomic_values_open_only_at_the_finest_depth() {
        let pod = |value: &str| json!({"nodeSelector": {"a.b/c": value}, "tolerations": [{"key": value}]});
        assert_eq!(paths(pod("1"), pod("2"), Depth::Owned), ["spec.nodeSelector", "spec.tolerations"]);
        assert_eq!(
            paths(pod("1"), pod("2"), Depth::Finest),
            [r#"spec.nodeSelector["a.b/c"]"#, "spec.tolerations[0].key"]
        );
    }

    #[test]
    fn a_list_with_a_repeated_key_differs_as_a_whole() {
        let pod = |env| json!({"containers": [{"name": "a", "env": env}]});
        let found = paths(pod(json!([{"name": "A"}])), pod(json!([{"name": "A"}, {"name": "A"}])), Depth::Finest);
        assert_eq!(found, ["spec.containers[name=a].env"]);
    }
}
