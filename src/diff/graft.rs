//! Takes chosen fields over from one version of an object into another.

use std::collections::HashMap;
use std::mem;

use serde_json::{Map, Value};

use super::{FieldSet, Shape, Step};

/// Makes `target` agree with `source` at each of `paths`: what `source` lacks there is removed.
/// A path to a keyed list on both sides takes over only the order of the items, as in [`super::differences`].
pub fn graft(target: &mut Value, source: &Value, paths: &FieldSet, shape: &Shape) {
    *target = grafted(Some(mem::take(target)), Some(source), paths, shape).unwrap_or_default();
}

fn grafted(target: Option<Value>, source: Option<&Value>, paths: &FieldSet, shape: &Shape) -> Option<Value> {
    let is_keyed = |side: Option<&Value>| side.and_then(Value::as_array).is_some_and(|l| shape.steps_of(l).is_some());
    if paths.is_member() && !(is_keyed(target.as_ref()) && is_keyed(source)) {
        return source.cloned();
    }
    let result = match paths.children().next() {
        Some((Step::Field(_), _)) => map(target, source, paths, shape),
        None if !paths.is_member() => return target,
        _ => list(target, source, paths, shape),
    };
    let is_empty = result.as_object().is_some_and(Map::is_empty) || result.as_array().is_some_and(Vec::is_empty);
    if is_empty && source.is_none_or(Value::is_null) { source.cloned() } else { Some(result) }
}

fn map(target: Option<Value>, source: Option<&Value>, paths: &FieldSet, shape: &Shape) -> Value {
    let mut map = if let Some(Value::Object(map)) = target { map } else { Map::new() };
    for (name, below) in paths.children().filter_map(|(step, below)| Some((step.field()?, below))) {
        let value = grafted(map.remove(name), source.and_then(|source| source.get(name)), below, shape.field(name));
        map.extend(value.map(|value| (name.to_owned(), value)));
    }
    map.into()
}

fn list(target: Option<Value>, source: Option<&Value>, paths: &FieldSet, shape: &Shape) -> Value {
    let by_index = matches!(paths.children().next(), Some((Step::Index(_), _)));
    let step_of = |index, item: &Value| shape.step_of(item).filter(|_| !by_index).unwrap_or(Step::Index(index));
    let source = source.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let rank: HashMap<Step, usize> = source.iter().enumerate().map(|(at, item)| (step_of(at, item), at)).collect();

    // Each item, with its place in the source if it has one.
    let mut items = Vec::new();
    let mut in_target = vec![false; source.len()];
    for (index, item) in if let Some(Value::Array(items)) = target { items } else { Vec::new() }.into_iter().enumerate()
    {
        let step = step_of(index, &item);
        let at = rank.get(&step).copied().inspect(|&at| in_target[at] = true);
        let item = match paths.child(&step) {
            Some(below) if below.is_member() => at.map(|at| source[at].clone()),
            Some(below) => grafted(Some(item), at.map(|at| &source[at]), below, shape),
            None => Some(item),
        };
        items.extend(item.map(|item| (at, item)));
    }
    if paths.is_member() {
        let mut shared: Vec<_> =
            items.iter_mut().filter(|(at, _)| at.is_some()).map(|(at, item)| (*at, item.take())).collect();
        shared.sort_by_key(|(at, _)| *at);
        items.iter_mut().filter(|(at, _)| at.is_some()).zip(shared).for_each(|(slot, item)| *slot = item);
    }

    // A new item goes before the first shared item that follows it in the source.
    let is_new =
        |&at: &usize| !in_target[at] && paths.child(&step_of(at, &source[at])).is_some_and(FieldSet::is_member);
    let mut new = (0..source.len()).filter(is_new).peekable();
    let mut merged = Vec::new();
    for (at, item) in items {
        while let Some(earlier) = new.next_if(|&new| Some(new) < at) {
            merged.push(source[earlier].clone());
        }
        merged.push(item);
    }
    merged.extend(new.map(|at| source[at].clone()));
    merged.into()
}
