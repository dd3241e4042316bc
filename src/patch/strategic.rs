//! The three-way strategic merge patch, with the results of `CreateThreeWayMergePatch` in apimachinery.
//!
//! Two partial patches are joined: the deletions from stored to rendered, and the updates from live to rendered.
//! What looks like a fault here, such as the pairing of items that share a merge key, is what Helm does.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use crate::diff::{Shape, Step};

type Object = Map<String, Value>;

pub(super) const ORDER: &str = "$setElementOrder/";
pub(super) const RETAIN_KEYS: &str = "$retainKeys";
pub(super) const DELETE_FROM_LIST: &str = "$deleteFromPrimitiveList/";
/// Go sorts longer lists with an algorithm that leaves equal items in an order not reproduced here.
const GO_INSERTION_SORT_LIMIT: usize = 12;

/// Why Helm cannot build the patch, which fails the upgrade.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("an item of {list} has no {key}")]
    NoMergeKey { list: String, key: String },
    #[error("{0} is not a field of this kind, and its value changes")]
    UnknownField(String),
    #[error("{0} has two items with one key, with another item between them")]
    ScatteredDuplicates(String),
}

pub struct Patch {
    pub body: Value,
    /// False where it depends on how Go orders items that share a key in a long list.
    pub certain: bool,
}

pub fn three_way(stored: &Value, rendered: &Value, live: &Value, shape: &Shape) -> Result<Patch, Error> {
    let mut builder = Builder { pass: Pass::Updates, fields_in_live: HashSet::new(), certain: true };
    let updates = builder.maps(live, rendered, shape, false)?;
    builder.pass = Pass::Deletions;
    let deletions = builder.maps(stored, rendered, shape, false)?;
    Ok(Patch { body: join(deletions, updates, shape)?.into(), certain: builder.certain })
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Updates,
    Deletions,
}

struct Builder {
    pass: Pass,
    /// Fields that are not in the table but that the server kept: they are newer than the table, not misspelt.
    fields_in_live: HashSet<String>,
    certain: bool,
}

impl Builder {
    fn maps(&mut self, from: &Value, to: &Value, shape: &Shape, retain_keys: bool) -> Result<Object, Error> {
        let mut patch = Object::new();
        let (Value::Object(from), Value::Object(to)) = (from, to) else { return Ok(patch) };
        let updates = self.pass == Pass::Updates;
        for (name, new) in to {
            let (old, field) = (from.get(name), shape.field(name));
            if shape.lacks(name) && old.is_some() {
                let are_nested =
                    old.is_some_and(|old| old.is_object() && new.is_object() || old.is_array() && new.is_array());
                if updates {
                    self.fields_in_live.insert(name.clone());
                } else if are_nested && old != Some(new) && !self.fields_in_live.contains(name) {
                    return Err(Error::UnknownField(name.clone()));
                }
            }
            match (old, new) {
                (Some(old @ Value::Object(_)), Value::Object(_)) if !field.replace => {
                    let below = self.maps(old, new, field, field.retain_keys)?;
                    if !below.is_empty() {
                        patch.insert(name.clone(), below.into());
                    }
                }
                (Some(Value::Array(old)), Value::Array(new)) if field.merge => {
                    self.lists(name, old, new, field, &mut patch)?
                }
                _ if updates && (old != Some(new) || field.replace) => drop(patch.insert(name.clone(), new.clone())),
                _ => {}
            }
        }
        let dropped = || from.iter().filter(|(name, _)| !to.contains_key(*name));
        if !updates {
            patch.extend(dropped().map(|(name, _)| (name.clone(), Value::Null)));
        }
        if retain_keys && (!patch.is_empty() || dropped().any(|(_, value)| !value.is_null())) {
            let retained = to.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name.as_str().into());
            insert_list(&mut patch, RETAIN_KEYS.into(), retained.collect());
        }
        Ok(patch)
    }

    fn lists(
        &mut self,
        name: &str,
        old: &[Value],
        new: &[Value],
        shape: &Shape,
        patch: &mut Object,
    ) -> Result<(), Error> {
        let updates = self.pass == Pass::Updates;
        if old.is_empty() {
            insert_list(patch, name.into(), if updates { new.to_vec() } else { Vec::new() });
            return Ok(());
        }
        let key = Key(shape.merge_key.as_deref());
        let is_nested = |value: &Value| value.is_object() || value.is_array();
        if old.iter().chain(new).any(|item| key.0.map_or(Some(item), |key| item.get(key)).is_none_or(is_nested)) {
            return Err(Error::NoMergeKey { list: name.into(), key: key.0.unwrap_or("plain value").into() });
        }
        let (old_sorted, new_sorted) = (key.sorted(old), key.sorted(new));
        let mut entries = Vec::new();
        for pair in pair_up(&old_sorted, &new_sorted) {
            match pair {
                (Some(old), Some(new)) => {
                    let below = self.maps(old, new, shape, shape.retain_keys)?;
                    if !below.is_empty() {
                        entries.push(key.labelled(new, below));
                    }
                }
                (None, Some(new)) if updates => entries.push(new.clone()),
                (Some(old), None) if !updates => {
                    entries.push(key.labelled(old, Object::from_iter([("$patch".into(), json!("delete"))])))
                }
                _ => {}
            }
        }
        let same_keys = old.iter().map(|item| key.of(item)).eq(new.iter().map(|item| key.of(item)));
        if old.len().max(new.len()) > GO_INSERTION_SORT_LIMIT && (key.repeats(old) || key.repeats(new)) {
            self.certain &= same_keys && !key.repeats(&entries);
        }
        let reordered = match key.0 {
            Some(_) => !same_keys,
            // Go has sorted the old scalars in place by the time that it compares.
            None => old_sorted.iter().map(|(_, item)| *item).ne(new),
        };
        if !entries.is_empty() || updates && reordered {
            insert_list(
                patch,
                format!("{ORDER}{name}"),
                new.iter().map(|item| key.labelled(item, Object::new())).collect(),
            );
        }
        key.arrange(&mut entries, new);
        let target = if key.0.is_none() && !updates { format!("{DELETE_FROM_LIST}{name}") } else { name.into() };
        insert_list(patch, target, entries);
        Ok(())
    }
}

fn insert_list(patch: &mut Object, name: String, list: Vec<Value>) {
    if !list.is_empty() {
        patch.insert(name, list.into());
    }
}

/// The merge key of a list; `None` for a list of scalars, where each item is its own key.
#[derive(Clone, Copy)]
pub(super) struct Key<'a>(pub Option<&'a str>);

impl Key<'_> {
    pub fn of(self, item: &Value) -> &Value {
        self.0.map_or(item, |key| &item[key])
    }

    fn labelled(self, item: &Value, mut fields: Object) -> Value {
        let Some(key) = self.0 else { return item.clone() };
        fields.insert(key.into(), item[key].clone());
        fields.into()
    }

    /// By key. Go's comparison is `<=`, which turns a run of equal items around.
    fn sorted(self, items: &[Value]) -> Vec<(String, &Value)> {
        let mut sorted: Vec<_> = items.iter().rev().map(|item| (Step::text_of(self.of(item)), item)).collect();
        sorted.sort_by(|a, b| a.0.cmp(&b.0));
        sorted
    }

    fn repeats(self, items: &[Value]) -> bool {
        items.iter().map(|item| self.of(item)).collect::<HashSet<_>>().len() < items.len()
    }

    /// Puts entries in the order in which their keys first appear in `order`, and deletions last.
    fn arrange(self, entries: &mut [Value], order: &[Value]) {
        let rank: HashMap<_, _> = order.iter().enumerate().rev().map(|(at, item)| (self.of(item), at)).collect();
        entries.sort_by_cached_key(|entry| (is_deletion(entry), rank.get(self.of(entry)).copied()));
    }
}

pub(super) fn is_deletion(entry: &Value) -> bool {
    entry["$patch"] == "delete"
}

fn pair_up<'a>(
    old: &[(String, &'a Value)],
    new: &[(String, &'a Value)],
) -> Vec<(Option<&'a Value>, Option<&'a Value>)> {
    let (mut old, mut new, mut pairs) = (old.iter().peekable(), new.iter().peekable(), Vec::new());
    loop {
        let order = match (old.peek(), new.peek()) {
            (None, None) => return pairs,
            (Some(old), Some(new)) => old.0.cmp(&new.0),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
        };
        pairs.push((
            old.next_if(|_| order.is_le()).map(|item| item.1),
            new.next_if(|_| order.is_ge()).map(|item| item.1),
        ));
    }
}

/// Lays one patch over another.
fn join(mut base: Object, top: Object, shape: &Shape) -> Result<Object, Error> {
    // The names of directives start with `$`, and so come before the fields that they govern.
    for (name, value) in top {
        let field = shape.field(&name);
        let joined = match (base.remove(&name), value) {
            (Some(Value::Object(base)), Value::Object(top)) if !field.replace => join(base, top, field)?.into(),
            (earlier, Value::Array(top)) if field.merge => {
                let key = Key(field.merge_key.as_deref());
                let order = base.get(&format!("{ORDER}{name}")).and_then(Value::as_array);
                if order.is_some_and(|order| !follows(&top, order, key)) {
                    return Err(Error::ScatteredDuplicates(name));
                }
                match earlier {
                    Some(Value::Array(earlier)) => join_lists(earlier, top, order, field)?.into(),
                    _ => top.into(),
                }
            }
            (_, value) => value,
        };
        base.insert(name, joined);
    }
    Ok(base)
}

/// An update is merged into the first entry with its key, even if that entry is a deletion.
fn join_lists(
    mut entries: Vec<Value>,
    updates: Vec<Value>,
    order: Option<&Vec<Value>>,
    shape: &Shape,
) -> Result<Vec<Value>, Error> {
    let key = Key(shape.merge_key.as_deref());
    let order = order.unwrap_or(&updates).clone();
    let mut first: HashMap<_, _> =
        entries.iter().enumerate().rev().map(|(at, entry)| (key.of(entry).clone(), at)).collect();
    for update in updates {
        let at = *first.entry(key.of(&update).clone()).or_insert(entries.len());
        match (entries.get_mut(at), update) {
            (Some(Value::Object(entry)), Value::Object(update)) => *entry = join(std::mem::take(entry), update, shape)?,
            (Some(_), _) => {}
            (None, update) => entries.push(update),
        }
    }
    key.arrange(&mut entries, &order);
    Ok(entries)
}

fn follows(entries: &[Value], order: &[Value], key: Key) -> bool {
    let mut order = order.iter();
    entries.iter().all(|entry| order.any(|item| key.of(item) == key.of(entry)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(stored: Value, rendered: Value, live: Value) -> Result<Value, Error> {
        let [stored, rendered, live] = [stored, rendered, live].map(|spec| json!({"spec": spec}));
        three_way(&stored, &rendered, &live, &Shape::of_kind("v1", "Pod")).map(|patch| patch.body["spec"].clone())
    }

    #[test]
    fn what_others_added_is_left_alone() {
        let pod =
            |names: &[&str]| json!({"containers": names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>()});
        let expected = json!({
            "$setElementOrder/containers": [{"name": "a"}, {"name": "new"}],
            "containers": [{"name": "new"}, {"name": "old", "$patch": "delete"}],
        });
        assert_eq!(patch(pod(&["a", "old"]), pod(&["a", "new"]), pod(&["a", "old", "sidecar"])), Ok(expected));
    }

    #[test]
    fn a_volume_keeps_only_its_new_source() {
        let pod = |source: &str| json!({"volumes": [{"name": "v", source: {}}]});
        let expected = json!([{"$retainKeys": ["name", "secret"], "name": "v", "emptyDir": null, "secret": {}}]);
        assert_eq!(patch(pod("emptyDir"), pod("secret"), pod("emptyDir")).unwrap()["volumes"], expected);
    }

    #[test]
    fn a_changed_map_in_the_wrong_place_stops_helm() {
        let pod = |size: u8| json!({"limits": {"size": size}});
        assert_eq!(patch(pod(1), pod(2), json!({})), Err(Error::UnknownField("limits".into())));
        assert_eq!(patch(pod(1), pod(2), pod(1)), Ok(pod(2)));
    }
}
