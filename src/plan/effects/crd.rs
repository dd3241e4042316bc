//! What a changed CRD does to the resources that are stored already.

use serde_json::Value;

use super::Effects;
use crate::cluster::{Api, Error};
use crate::findings::{Resource, Risk, RiskKind};
use crate::manifest::{CrdSpec, Json};
use crate::plan::predict::Context;
use crate::plan::prepare::ObjectPair;
use crate::task::compute;
use crate::words::counted;

/// A schema that is rewritten would otherwise fill the report.
const MOST_FIELDS: usize = 5;
/// In a path, for each item of a list or each value of a map.
const EACH: &str = "*";

#[derive(Debug, PartialEq)]
enum Breach {
    VersionGoes,
    FieldGoes(Vec<String>),
    BecomesRequired(Vec<String>),
}

pub async fn check(context: Context<'_>, pair: &ObjectPair, resource: &Resource) -> Result<Effects, Error> {
    let mut effects = Effects::default();
    let changes_versions = || resource.changes.iter().any(|change| change.field.starts_with(&["spec", "versions"]));
    let bodies = resource.bodies.before.clone().zip(resource.bodies.after.clone());
    let Some((before, after)) = bodies.filter(|_| pair.document().is_crd() && changes_versions()) else {
        return Ok(effects);
    };
    let Some(spec) = CrdSpec::of(&before) else { return Ok(effects) };
    for (version, breaches) in compute(move || breaches(&before.value(), &after.value())).await {
        let Some(api) = spec.versions.iter().find(|it| it.name == version).map(|it| Api::defined_by(&spec, it)) else {
            continue;
        };
        let stored = match context.snapshot.lists.objects(&api, None).await {
            Ok(stored) => Some(stored),
            Err(Error::Refused(_)) => None,
            Err(error) => return Err(error),
        };
        let counts = stored.map(|stored| count_touched(&breaches, &stored));
        let touched =
            breaches.iter().enumerate().map(|(at, breach)| (breach, counts.as_ref().map(|counts| counts[at])));
        for (breach, count) in touched.filter(|(_, count)| *count != Some(0)).take(MOST_FIELDS) {
            let count = count
                .map_or_else(|| format!("an unknown number of {} resources", api.kind), |it| resources(it, &api.kind));
            let what = match breach {
                Breach::VersionGoes => format!("stops serving {version}, in which clients may read or write {count}"),
                Breach::FieldGoes(path) => format!("drops {} from {version}, which is set in {count}", path.join(".")),
                Breach::BecomesRequired(path) => {
                    format!("requires {} in {version}, which is missing in {count}", path.join("."))
                }
            };
            effects.risks.push(Risk::new(RiskKind::Crd, format!("CRD {} {what}", pair.id.name)));
        }
    }
    Ok(effects)
}

pub fn resources(count: usize, kind: &str) -> String {
    counted(count, &format!("{kind} resource"))
}

/// By the name of each served version that has any.
fn breaches(before: &Value, after: &Value) -> Vec<(String, Vec<Breach>)> {
    fn served(crd: &Value) -> impl Iterator<Item = &Value> {
        crd["spec"]["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true)
    }
    let of_version = |old: &Value| {
        let mut found = Vec::new();
        match served(after).find(|new| new["name"] == old["name"]) {
            Some(new) => compare(&old["schema"]["openAPIV3Schema"], &new["schema"]["openAPIV3Schema"], &[], &mut found),
            None => found.push(Breach::VersionGoes),
        }
        Some((old["name"].as_str()?.to_owned(), found)).filter(|(_, found)| !found.is_empty())
    };
    served(before).filter_map(of_version).collect()
}

fn compare(old: &Value, new: &Value, path: &[String], found: &mut Vec<Breach>) {
    let below = |name: &str| [path, &[name.to_owned()]].concat();
    let takes_any = new["x-kubernetes-preserve-unknown-fields"] == true || new["additionalProperties"].is_object();
    // The operator writes `status` itself, in the form that it needs.
    for (name, old) in old["properties"].as_object().into_iter().flatten().filter(|(name, _)| below(name) != ["status"])
    {
        match new["properties"].get(name) {
            Some(new) if old != new => compare(old, new, &below(name), found),
            None if !takes_any => found.push(Breach::FieldGoes(below(name))),
            _ => {}
        }
    }
    let was_required = |name: &Value| old["required"].as_array().is_some_and(|names| names.contains(name));
    for name in
        new["required"].as_array().into_iter().flatten().filter(|it| !was_required(it)).filter_map(Value::as_str)
    {
        if new["properties"][name].get("default").is_none() {
            found.push(Breach::BecomesRequired(below(name)));
        }
    }
    for key in ["items", "additionalProperties"] {
        if old[key].is_object() && new[key].is_object() {
            compare(&old[key], &new[key], &below(EACH), found);
        }
    }
}

/// For each breach, how many of the stored resources it concerns.
fn count_touched(breaches: &[Breach], stored: &[Json]) -> Vec<usize> {
    let mut counts = vec![0; breaches.len()];
    for object in stored.iter().filter_map(|object| object.parse().ok()) {
        for (count, breach) in counts.iter_mut().zip(breaches) {
            *count += usize::from(match breach {
                Breach::VersionGoes => true,
                Breach::FieldGoes(path) => any_parent(&object, path, &|field| field.is_some()),
                Breach::BecomesRequired(path) => any_parent(&object, path, &|field| field.is_none()),
            });
        }
    }
    counts
}

/// Whether `test` holds for the field at `path`, in some place where its parent exists.
fn any_parent(value: &Value, path: &[String], test: &dyn Fn(Option<&Value>) -> bool) -> bool {
    match (path, value) {
        ([], _) => false,
        ([name], _) => test(value.get(name)),
        ([step, rest @ ..], Value::Array(items)) if step == EACH => items.iter().any(|it| any_parent(it, rest, test)),
        ([step, rest @ ..], Value::Object(map)) if step == EACH => map.values().any(|it| any_parent(it, rest, test)),
        ([name, rest @ ..], _) => value.get(name).is_some_and(|below| any_parent(below, rest, test)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_breach_counts_the_resources_that_it_touches() {
        let crd = |spec: &Value| {
            let schema = json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
            json!({"spec": {"versions": [{"name": "v1", "served": !spec.is_null(), "schema": schema}]}})
        };
        let old = json!({"properties": {"a": {}, "list": {"items": {"properties": {"b": {}}}}}});
        let stored =
            [json!({"spec": {"a": 1}}), json!({"spec": {"list": [{}, {"b": 1}]}}), json!({})].map(|it| Json::new(&it));
        let list = &old["properties"]["list"];
        for (new, expected) in [
            (json!({"properties": {"a": {}, "new": {}, "list": list}}), &[][..]),
            (json!({"x-kubernetes-preserve-unknown-fields": true}), &[]),
            (json!({"properties": {"a": {}, "list": {"items": {}}}}), &[1]),
            (json!({"properties": {"list": list, "c": {}}, "required": ["c"]}), &[1, 2]),
            (json!({"properties": {"a": {"default": 1}, "list": list}, "required": ["a"]}), &[]),
            (Value::Null, &[3]),
        ] {
            let found = breaches(&crd(&old), &crd(&new));
            assert_eq!(
                found.iter().flat_map(|(_, it)| count_touched(it, &stored)).collect::<Vec<_>>(),
                expected,
                "{new}"
            );
        }
    }
}
