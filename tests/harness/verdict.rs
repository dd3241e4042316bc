//! Holds a prediction against what the real `helm upgrade` then does.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Run, Scene};

/// Objects by `Kind/name`.
pub type Objects = BTreeMap<String, Value>;

fn key(kind: &Value, name: &Value) -> String {
    format!("{}/{}", kind.as_str().unwrap(), name.as_str().unwrap())
}

/// The scene's objects of some kinds. Cluster-scoped ones count if their name holds the namespace's.
pub fn objects(scene: &Scene, kinds: &str) -> Objects {
    let mut objects = Objects::new();
    // A kind may not exist yet.
    for kinds in kinds.split(' ') {
        let list: Value =
            serde_json::from_str(&scene.run(&format!("k get {kinds} -o json")).stdout).unwrap_or_default();
        let is_ours = |item: &&Value| {
            item["metadata"]["namespace"].is_string() || item["metadata"]["name"].to_string().contains(&scene.namespace)
        };
        let is_record = |item: &&Value| item["metadata"]["labels"]["owner"] == "helm";
        let is_hook = |item: &&Value| item["metadata"]["annotations"]["helm.sh/hook"].is_string();
        let items = list["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|item| is_ours(item) && !is_record(item) && !is_hook(item));
        let items = items.filter(|item| item["metadata"]["deletionTimestamp"].is_null());
        objects.extend(items.map(|item| (key(&item["kind"], &item["metadata"]["name"]), item.clone())));
    }
    objects
}

/// What is left to compare: all but the server's own fields and Helm's marks.
fn substance(object: &Value) -> Value {
    let mut object = object.clone();
    object["status"].take();
    for field in ["resourceVersion", "generation", "uid", "creationTimestamp"] {
        object["metadata"][field].take();
    }
    object["metadata"]["labels"]["app.kubernetes.io/managed-by"].take();
    object["metadata"]["annotations"]["meta.helm.sh/release-name"].take();
    object["metadata"]["annotations"]["meta.helm.sh/release-namespace"].take();
    object
}

/// Each drift of a JSON report, as ` MANAGER:FATE`.
pub fn drift(run: &Run) -> String {
    let report = run.json();
    let drift = report["resources"].as_array().unwrap().iter().flat_map(|it| it["drift"].as_array().unwrap());
    let name = |it: &Value| format!(" {}:{}", it["manager"].as_str().unwrap_or("-"), it["fate"].as_str().unwrap());
    drift.map(name).collect::<BTreeSet<_>>().into_iter().collect()
}

/// `run` printed the JSON report, with secrets shown. Returns how it was wrong.
pub fn fault(run: &Run, before: &Objects, real: &Run, after: &Objects) -> Option<String> {
    if (run.status == 3) != (real.status != 0) || run.status == 2 {
        return Some(format!("the real upgrade:\n{real}\nthe prediction:\n{run}"));
    }
    if real.status != 0 {
        return None;
    }
    let report = run.json();
    let mut predicted = before.clone();
    for resource in report["resources"].as_array().unwrap() {
        let key = key(&resource["kind"], &resource["name"]);
        match resource["action"].as_str().unwrap() {
            "add" if before.contains_key(&key) || !after.contains_key(&key) => {
                return Some(format!("{key} is not added"));
            }
            "add" => drop(predicted.insert(key.clone(), after[&key].clone())),
            "remove" => drop(predicted.remove(&key)),
            "change" => {
                let patch: json_patch::Patch = serde_json::from_value(resource["patch"].clone()).unwrap();
                json_patch::patch(predicted.get_mut(&key).unwrap(), &patch).unwrap();
            }
            _ => {}
        }
    }
    let [before, predicted, after] = [before, &predicted, after]
        .map(|objects| objects.iter().map(|(key, object)| (key.clone(), substance(object))).collect::<Value>());
    if predicted != after {
        return Some(format!("from predicted to real: {}", json_patch::diff(&predicted, &after)));
    }
    let adopts = report["resources"].as_array().unwrap().iter().any(|resource| resource["adopted"] == true);
    let mut drift = report["resources"].as_array().unwrap().iter().flat_map(|it| it["drift"].as_array().unwrap());
    // The cluster stays as it is, but the release record takes over the edit.
    let ends_drift = drift.any(|drift| drift["fate"] == "adopted");
    let changes = before != after || adopts || ends_drift || report["summary"]["hooks"] != 0;
    (run.status != i32::from(changes)).then(|| format!("exit {}", run.status))
}

/// Whether two JSON reports have the same exit status, and the same action for each object. Of an upgrade that fails,
/// only the objects that it fails on count.
pub fn agrees(exact: &Run, estimate: &Run) -> bool {
    let actions = |run: &Run| {
        let report = run.json();
        let resources = report["resources"].as_array().unwrap().iter();
        let counts = |it: &&Value| if run.status == 3 { it["action"] == "reject" } else { it["action"] != "none" };
        resources.filter(counts).map(|it| (key(&it["kind"], &it["name"]), it["action"].clone())).collect::<Vec<_>>()
    };
    exact.status == estimate.status && actions(exact) == actions(estimate)
}
