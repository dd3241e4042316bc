//! What the server makes of a patch from [`super::strategic`] (`mergeMap` in apimachinery), for where it cannot be asked.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::strategic::{DELETE_FROM_LIST, Key, ORDER, RETAIN_KEYS, is_deletion};
use crate::diff::Shape;

pub fn strategic(target: &mut Value, patch: &Value, shape: &Shape) {
    let (Value::Object(map), Value::Object(patch)) = (&mut *target, patch) else {
        *target = patch.clone();
        return;
    };
    let directive = |name: &str| patch.get(name).and_then(Value::as_array).map(Vec::as_slice);
    if let Some(retained) = directive(RETAIN_KEYS) {
        map.retain(|name, _| retained.iter().any(|retained| retained == name));
    }
    for (name, value) in patch {
        let field = shape.field(name);
        if let Some(list) = name.strip_prefix(DELETE_FROM_LIST) {
            if let (Some(Value::Array(items)), Some(deleted)) = (map.get_mut(list), value.as_array()) {
                let deleted: HashSet<_> = deleted.iter().collect();
                items.retain(|item| !deleted.contains(item));
            }
        } else if let Some(list) = name.strip_prefix(ORDER) {
            if let Some(Value::Array(items)) = map.get_mut(list).filter(|_| !patch.contains_key(list)) {
                merge_list(items, &[], directive(name), shape.field(list));
            }
        } else if value.is_null() {
            map.remove(name);
        } else if name != RETAIN_KEYS {
            match (map.entry(name).or_insert(Value::Null), value) {
                (Value::Array(items), Value::Array(entries)) if field.merge => {
                    merge_list(items, entries, directive(&format!("{ORDER}{name}")), field)
                }
                // Nothing is there for nulls and directives to act on.
                (slot @ Value::Null, _) => *slot = without_directives(value),
                (slot, _) if field.replace => *slot = value.clone(),
                (slot, _) => strategic(slot, value, field),
            }
        }
    }
}

fn without_directives(patch: &Value) -> Value {
    match patch {
        Value::Object(map) => {
            let is_directive =
                |name: &str| [ORDER, RETAIN_KEYS, DELETE_FROM_LIST].iter().any(|it| name.starts_with(it));
            let fields = map.iter().filter(|(name, value)| !is_directive(name) && !value.is_null());
            fields.map(|(name, value)| (name.clone(), without_directives(value))).collect()
        }
        Value::Array(items) => items.iter().filter(|item| !is_deletion(item)).map(without_directives).collect(),
        scalar => scalar.clone(),
    }
}

/// A deletion takes every item with its key, and an update goes into the first. That is how Helm loses one of two
/// ports with one number.
fn merge_list(items: &mut Vec<Value>, entries: &[Value], order: Option<&[Value]>, shape: &Shape) {
    let key = Key(shape.merge_key.as_deref());
    let deleted: HashSet<_> = entries.iter().filter(|entry| is_deletion(entry)).map(|entry| key.of(entry)).collect();
    items.retain(|item| !deleted.contains(key.of(item)));
    let before = positions(items, key);
    let mut first = before.clone();
    for entry in entries.iter().filter(|entry| !is_deletion(entry)) {
        let at = *first.entry(key.of(entry).clone()).or_insert(items.len());
        match items.get_mut(at) {
            Some(item) => strategic(item, entry, shape),
            None => items.push(without_directives(entry)),
        }
    }

    // `normalizeElementOrder`: an item that the patch does not name stays before the named ones that it preceded.
    let wanted = positions(order.unwrap_or(entries), key);
    let (mut named, others): (Vec<_>, Vec<_>) = items.drain(..).partition(|item| wanted.contains_key(key.of(item)));
    named.sort_by_key(|item| wanted[key.of(item)]);
    let mut others = others.into_iter().peekable();
    for item in named {
        let at = before.get(key.of(&item));
        while let Some(other) = others.next_if(|other| before.get(key.of(other)).is_some_and(|it| Some(it) < at)) {
            items.push(other);
        }
        items.push(item);
    }
    items.extend(others);
}

/// Where each key first appears.
fn positions(items: &[Value], key: Key) -> HashMap<Value, usize> {
    items.iter().enumerate().rev().map(|(at, item)| (key.of(item).clone(), at)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::yaml;
    use crate::patch::strategic::three_way;

    #[test]
    fn a_list_comes_out_as_the_server_leaves_it() {
        let (tcp, udp) = ("{containerPort: 53, protocol: TCP}", "{containerPort: 53, protocol: UDP}");
        let [one, two] = [format!("ports: [{tcp}]"), format!("ports: [{tcp}, {udp}]")];
        let twice = "env: [{name: A, value: a}, {name: A, value: b}, {name: B}]";
        // Stored, rendered, live, and the result.
        for versions in [
            [one.as_str(), &two, &one, &one],
            [twice, "env: [{name: A, value: a}, {name: B}]", twice, "env: [{name: B}]"],
            [
                "env: [{name: A}, {name: B}]",
                "env: [{name: C}, {name: B}]",
                "env: [{name: A}, {name: X}, {name: B}]",
                "env: [{name: C}, {name: X}, {name: B}]",
            ],
            ["args: [a], tty: true", "args: [b]", "args: [a, x], tty: true, stdin: true", "args: [b], stdin: true"],
        ] {
            let pod = |fields| yaml::load(&format!("spec: {{containers: [{{name: a, {fields}}}]}}")).unwrap().remove(0);
            let ([stored, rendered, mut live, expected], shape) = (versions.map(pod), Shape::of_kind("v1", "Pod"));
            let patch = three_way(&stored, &rendered, &live, &shape).unwrap();
            strategic(&mut live, &patch.body, &shape);
            assert_eq!(live, expected);
        }
    }
}
