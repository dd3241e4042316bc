//! A release's values, merged as Flux merges them (`ChartValuesFromReferences`), and which of them are secret.

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use serde_json::{Map, Value, json};

use super::objects::{Objects, missing, secret_key};
use super::spec::{HelmRelease, ValuesReference, or};
use super::target_path::{self, Assignment};
use crate::diff::Step;
use crate::helm::ChartFailure;
use crate::manifest::yaml;
use crate::source::chart::merge_values;

pub struct Values {
    pub tree: Value,
    /// The values of `--set` that make the tree's integers what they are in the controller.
    pub integers: Vec<String>,
    /// The tree as it would be without the Secrets.
    pub public: Value,
}

/// An entry of `valuesFrom`, with the text that it refers to.
pub type Layer<'a> = (&'a ValuesReference, String);

pub async fn read(objects: &Objects<'_>, release: &HelmRelease) -> Result<Values> {
    let namespace = &release.metadata.namespace;
    let references = &release.spec.values_from;
    let found = try_join_all(references.iter().map(|it| objects.next(&it.kind, namespace, &it.name))).await?;
    let mut layers = Vec::new();
    for (reference @ ValuesReference { kind, name, .. }, object) in references.iter().zip(found) {
        match object.as_ref().map(|object| text_in(reference, object)) {
            Some(Some(text)) => layers.push((reference, text)),
            _ if reference.optional => {}
            Some(None) => bail!(ChartFailure(format!("the {kind} {name} has no key {}", key_of(reference)))),
            // Another controller may yet create it.
            None => bail!(missing(kind, namespace, name)),
        }
    }
    merge(&release.spec.values, &layers)
}

/// What the cluster's HelmRelease gives without its Secrets. What cannot be read is left out, and so counts as secret.
pub async fn public_in_cluster(objects: &Objects<'_>, live: &HelmRelease) -> Value {
    let mut layers = Vec::new();
    for reference in live.spec.values_from.iter().filter(|it| !is_secret(it)) {
        if let Ok(Some(object)) = objects.live(&reference.kind, &live.metadata.namespace, &reference.name).await {
            layers.extend(text_in(reference, &object).map(|text| (reference, text)));
        }
    }
    merge(&live.spec.values, &layers).map(|values| values.tree).unwrap_or_default()
}

pub fn is_secret(reference: &ValuesReference) -> bool {
    reference.kind != "ConfigMap"
}

fn key_of(reference: &ValuesReference) -> &str {
    or(&reference.values_key, "values.yaml")
}

fn text_in(reference: &ValuesReference, object: &Value) -> Option<String> {
    let key = key_of(reference);
    if is_secret(reference) { secret_key(object, key) } else { object["data"][key].as_str().map(str::to_owned) }
}

pub fn merge(inline: &Map<String, Value>, layers: &[Layer]) -> Result<Values> {
    let (tree, assignments) = merge_layers(inline, layers.iter())?;
    let public = merge_layers(inline, layers.iter().filter(|(reference, _)| !is_secret(reference)));
    let integers = assignments.iter().filter_map(|it| it.as_integer_flag(&tree)).collect();
    Ok(Values { tree, integers, public: public.map(|(tree, _)| tree).unwrap_or_default() })
}

fn merge_layers<'a>(
    inline: &Map<String, Value>,
    layers: impl Iterator<Item = &'a Layer<'a>>,
) -> Result<(Value, Vec<Assignment>), ChartFailure> {
    let (mut inline, mut tree, mut all_assignments) = (Value::from(inline.clone()), json!({}), Vec::new());
    for (reference @ ValuesReference { kind, name, target_path, .. }, text) in layers {
        // No message quotes the text, which may be a secret.
        let failure = |what: &str| ChartFailure(format!("the key {} of the {kind} {name} {what}", key_of(reference)));
        if target_path.is_empty() {
            merge_values(&mut tree, &parse(text).ok_or_else(|| failure("is not a YAML map"))?);
            continue;
        }
        let unfit = || failure(&format!("cannot be set at {target_path}, as in `helm --set`"));
        let before = tree.clone();
        merge_values(&mut tree, &inline);
        for assignment in target_path::parse(target_path, text, reference.literal).ok_or_else(unfit)? {
            assignment.apply(&mut tree).ok_or_else(unfit)?;
            if is_shared(&before, &inline, &assignment.path) {
                assignment.apply(&mut inline);
            }
            all_assignments.push(assignment);
        }
    }
    merge_values(&mut tree, &inline);
    Ok((tree, all_assignments))
}

/// A file of values.
pub fn parse(text: &str) -> Option<Value> {
    match yaml::load(text).ok()?.into_iter().next() {
        None | Some(Value::Null) => Some(json!({})),
        Some(values) => values.is_object().then_some(values),
    }
}

/// Flux merges the inline values in last, so they win over a `targetPath`, unless that has changed them too. It does
/// where its path enters a list or map that `MergeMaps` took over from the inline values without copying it.
fn is_shared(before: &Value, inline: &Value, path: &[Step]) -> bool {
    let [Step::Field(name), rest @ ..] = path else { return false };
    match (&before[name], &inline[name], rest) {
        (_, _, []) => false,
        (before @ Value::Object(_), inline @ Value::Object(_), _) => is_shared(before, inline, rest),
        (_, Value::Array(items), [Step::Index(index), ..]) => *index < items.len(),
        (_, inline, _) => inline.is_object(),
    }
}

/// The scalars of `values` that none of the `public` trees has in the same place.
pub fn secrets_in(values: &Value, public: &[&Value]) -> Vec<String> {
    let below =
        |part, pick: &dyn Fn(&Value) -> &Value| secrets_in(part, &Vec::from_iter(public.iter().map(|it| pick(it))));
    match values {
        Value::Null => Vec::new(),
        Value::Object(map) => map.iter().flat_map(|(name, part)| below(part, &|it| &it[name])).collect(),
        Value::Array(items) => items.iter().enumerate().flat_map(|(at, part)| below(part, &|it| &it[at])).collect(),
        scalar if public.iter().any(|it| are_same(it, scalar)) => Vec::new(),
        scalar => vec![Step::text_of(scalar)],
    }
}

/// Helm holds every number of a file as a float, so `1.0` is stored as `1`.
pub fn are_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| are_same(a, b)))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_same(a, b)),
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        _ => a == b,
    }
}
