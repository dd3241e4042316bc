//! The `managedFields` of an object whose fields have gone back to Helm, as after an apply that forces conflicts.

use serde_json::{Value, json};

use crate::diff::{FieldSet, Locator, Path, Shape, Step};

/// Helm's apply entry gains what the chart sets at the `returned` paths, and every other entry loses those paths.
pub fn hand_back(live: &Value, stored: &Value, shape: &Shape, returned: &FieldSet, helm: &str) -> Vec<Value> {
    // Whoever holds a list item or its key keeps the item alive after the chart has dropped it.
    let in_stored = Locator::new(stored, shape);
    let is_above = |path: &[Step]| {
        let path = Path(path.to_vec());
        returned.at(&path).is_some() && in_stored.get(&path).is_some()
    };
    let goes_back = |path: &Path| {
        returned.covers(path) || is_above(&path.0) || path.is_list_key() && is_above(&path.0[..path.0.len() - 1])
    };
    let mut gained = Vec::new();
    applied_fields(stored, shape, &Path::default(), &mut gained);
    gained.retain(goes_back);

    let is_helms = |entry: &Value| entry["manager"] == helm && entry["operation"] == "Apply";
    let mut entries = live["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    if !entries.iter().any(is_helms) {
        let version = &stored["apiVersion"];
        entries.push(json!({"manager": helm, "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1"}));
    }
    entries.retain_mut(|entry| {
        let mut members = FieldSet::from_fields_v1(&entry["fieldsV1"]).members();
        members.retain(|path| !goes_back(path));
        if is_helms(entry) {
            members.append(&mut gained);
        }
        entry["fieldsV1"] = FieldSet::from_iter(&members).to_fields_v1();
        !members.is_empty()
    });
    // An empty list would leave `managedFields` as it is.
    if entries.is_empty() { vec![json!({})] } else { entries }
}

/// The items that these entries name, and so print the keys of.
pub fn list_items(entries: &[Value]) -> Vec<Path> {
    let members = entries.iter().flat_map(|entry| FieldSet::from_fields_v1(&entry["fieldsV1"]).members());
    members.filter(|path| path.0.iter().any(|step| step.field().is_none())).collect()
}

/// The paths that an apply of `value` owns (`toFieldSet` in structured-merge-diff).
fn applied_fields(value: &Value, shape: &Shape, path: &Path, found: &mut Vec<Path>) {
    match value {
        Value::Object(map) if !map.is_empty() && !shape.atomic => {
            for (name, value) in map {
                applied_fields(value, shape.field(name), &path.join(Step::Field(name.clone())), found);
            }
        }
        Value::Array(items) if let Some(steps) = shape.steps_of(items) => {
            for (step, item) in steps.into_iter().zip(items) {
                let path = path.join(step);
                if item.is_object() {
                    applied_fields(item, shape, &path, found);
                }
                found.push(path);
            }
        }
        _ => found.push(path.clone()),
    }
}
