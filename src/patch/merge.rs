//! JSON merge patches (RFC 7386), which Helm sends for kinds that it has no Go type for.

use serde_json::{Map, Value};

/// From `stored` to `rendered`. The live object plays no part, so an edit by hand survives.
pub fn two_way(stored: &Value, rendered: &Value) -> Value {
    let (Value::Object(stored), Value::Object(rendered)) = (stored, rendered) else { return rendered.clone() };
    let dropped = stored.keys().filter(|key| !rendered.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = rendered.iter().filter(|(key, value)| stored.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| (key.clone(), two_way(stored.get(key).unwrap_or(&Value::Null), value)));
    dropped.chain(changed).collect::<Map<_, _>>().into()
}

/// Sets what `rendered` has and deletes nothing: what Helm's three-way patch comes to for an adopted object.
pub fn overlay(live: &Value, rendered: &Value) -> Value {
    let mut patch = two_way(live, rendered);
    drop_deletions(&mut patch);
    patch
}

fn drop_deletions(patch: &mut Value) {
    let Value::Object(map) = patch else { return };
    map.retain(|_, value| {
        let was_filled = value.as_object().is_some_and(|map| !map.is_empty());
        drop_deletions(value);
        !(value.is_null() || was_filled && value.as_object().is_some_and(Map::is_empty))
    });
}

/// Sends integers through a float, as the patch library of Helm 3 does. Returns whether that changed any.
pub fn round_large_integers(value: &mut Value) -> bool {
    match value {
        Value::Number(number) if !number.is_f64() => {
            let rounded = number.as_f64().and_then(|float| float.to_string().parse().ok());
            rounded.filter(|rounded| rounded != number).map(|rounded| *number = rounded).is_some()
        }
        Value::Array(items) => items.iter_mut().map(round_large_integers).filter(|&rounded| rounded).count() > 0,
        Value::Object(map) => map.values_mut().map(round_large_integers).filter(|&rounded| rounded).count() > 0,
        _ => false,
    }
}
