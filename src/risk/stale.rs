//! A ConfigMap or Secret changes, and the pods that read it at start are not restarted.
//!
//! The kubelet refreshes the files of a mounted volume, unless it is mounted with `subPath`.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::object::{Object, Side};
use super::scope::Scope;
use super::workload::Workload;
use crate::findings::{Risk, RiskKind};
use crate::manifest::json::{items, text};
use crate::words::listed;

/// What changes in one ConfigMap or Secret.
struct Settings<'a> {
    /// `configMap` or `secret`, as a pod's fields spell it.
    kind: &'static str,
    name: &'a str,
    keys: BTreeSet<String>,
}

pub fn risks<'a>(object: Object<'a>, scope: &Scope<'a>) -> Vec<Risk> {
    let Some(settings) = Settings::of(object) else { return Vec::new() };
    let workloads = scope.workloads_beside(object);
    let readers = workloads.iter().filter(|it| it.is_long_running() && !it.restarts() && settings.is_read_by(it));
    let mut stale: Vec<_> = readers.filter(|it| keeps_its_pods(it) && !settings.is_watched_for(it, object)).collect();
    if stale.is_empty() {
        return Vec::new();
    }
    // A change that a rule ignores, such as that of a checksum, restarts the pods all the same.
    let mut seen: HashSet<_> = workloads.iter().filter(|it| it.restarts()).map(|it| it.object.to_string()).collect();
    stale.retain(|workload| seen.insert(workload.object.to_string()));
    let (readers, verbs) = match stale.len() {
        0 => return Vec::new(),
        1 => (stale[0].object.to_string(), "reads it only at start and is"),
        _ => (listed(stale.iter().map(|it| it.object), 3), "read it only at start and are"),
    };
    let risk = object.risk(RiskKind::Stale, &["data"], format!("changes, but {readers} {verbs} not restarted"));
    vec![risk.hint("restart the pods after the upgrade, or put a checksum of the settings in the pod template")]
}

fn keeps_its_pods(workload: &Workload) -> bool {
    workload.replicas(Side::Before) > 0 && workload.replicas(Side::After) > 0
}

impl<'a> Settings<'a> {
    fn of(object: Object<'a>) -> Option<Self> {
        let kind = match object.group_kind() {
            ("", "ConfigMap") => "configMap",
            ("", "Secret") => "secret",
            _ => return None,
        };
        let mut keys = BTreeSet::new();
        // One that was deleted by hand comes back with what the pods have read.
        if !object.is_written() || object.is_missing() {
            return None;
        }
        for field in ["data", "binaryData"].into_iter().filter(|field| object.touches(&[field])) {
            let [before, after] = object.both(&[field]);
            let all = [&before, &after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
            keys.extend(all.filter(|key| before[key] != after[key]).cloned());
        }
        (!keys.is_empty()).then_some(Settings { kind, name: &object.resource.name, keys })
    }

    fn is_read_by(&self, workload: &Workload) -> bool {
        let pod = workload.pod(Side::Before);
        // A sidecar is an init container that keeps running.
        let runs_once = |it: &Value| items(&pod["initContainers"]).contains(it) && it["restartPolicy"] != "Always";
        workload.containers(Side::Before).any(|container| {
            self.is_in_environment(container)
                || items(&container["volumeMounts"]).iter().any(|mount| {
                    let sub_path = mount["subPath"].as_str().filter(|path| !path.is_empty());
                    let volume = items(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
                    let files = volume.map(|volume| self.files_in(volume)).unwrap_or_default();
                    match sub_path {
                        Some(path) => files.iter().any(|file| std::path::Path::new(file).starts_with(path)),
                        None => !files.is_empty() && (mount["subPathExpr"].is_string() || runs_once(container)),
                    }
                })
        })
    }

    fn is_in_environment(&self, container: &Value) -> bool {
        let (whole, one_key) = (format!("{}Ref", self.kind), format!("{}KeyRef", self.kind));
        let mut references = items(&container["env"]).iter().map(|variable| &variable["valueFrom"][&one_key]);
        items(&container["envFrom"]).iter().any(|source| source[&whole]["name"] == self.name)
            || references.any(|it| it["name"] == self.name && self.keys.contains(text(&it["key"])))
    }

    /// The files of a volume that change.
    fn files_in<'v>(&'v self, volume: &'v Value) -> Vec<&'v str> {
        let mut files = Vec::new();
        for source in items(&volume["projected"]["sources"]).iter().chain([volume]).map(|it| &it[self.kind]) {
            if source["name"] != self.name && source["secretName"] != self.name {
                continue;
            }
            match items(&source["items"]) {
                [] => files.extend(self.keys.iter().map(String::as_str)),
                chosen => {
                    let changed = chosen.iter().filter(|item| self.keys.contains(text(&item["key"])));
                    files.extend(changed.map(|item| text(&item["path"])));
                }
            }
        }
        files
    }

    /// Whether Reloader or Wave is asked to restart the workload.
    fn is_watched_for(&self, workload: &Workload, settings: Object) -> bool {
        let own = settings.get(Side::After, &["metadata", "annotations"]);
        let of_kind = format!("{}.reloader.stakater.com", self.kind.to_lowercase());
        [vec!["metadata", "annotations"], workload.path(&["metadata", "annotations"])].iter().any(|path| {
            let annotations = workload.object.get(Side::After, path);
            let is_on = |name: &str| annotations[name] == "true";
            is_on("reloader.stakater.com/auto")
                || is_on(&format!("{of_kind}/auto"))
                || is_on("reloader.stakater.com/search") && own["reloader.stakater.com/match"] == "true"
                || is_on("wave.pusher.com/update-on-config-change")
                || text(&annotations[format!("{of_kind}/reload")]).split(',').any(|name| name.trim() == self.name)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{check, deployment};
    use crate::findings::RiskKind;

    const STALE: &str = "ConfigMap c changes, but Deployment web reads it only at start and is not restarted";
    const ALL_KEYS: &str = "envFrom: [{configMapRef: {name: c}}]";

    #[test]
    fn settings_are_stale_where_they_are_read_once() {
        let key = |key: &str| format!("env: [{{name: A, valueFrom: {{configMapKeyRef: {{name: c, key: {key}}}}}}}]");
        let mount = |volume: &str, mount: &str| {
            let mounts = format!("volumeMounts: [{{name: v, mountPath: /v, {mount}}}]");
            deployment("web", "", &format!("volumes: [{{name: v, {volume}}}]"), &mounts)
        };
        let web = deployment("web", "", "", ALL_KEYS);
        let same = |workload: String, expected| (workload.clone(), workload, expected);
        let with = |fields: &str| web.replace("web spec", &format!("web {fields}, spec"));
        for (before, after, expected) in [
            same(web.clone(), STALE),
            same(deployment("web", "", "", &key("changed")), STALE),
            same(mount("configMap: {name: c}", "subPath: changed"), STALE),
            same(
                mount("projected: {sources: [{configMap: {name: c, items: [{key: changed, path: f}]}}]}", "subPath: f"),
                STALE,
            ),
            (web.clone(), deployment("web", "replicas: 2", "", ALL_KEYS), STALE),
            (web.clone(), deployment("web", "paused: true", "priority: 1", ALL_KEYS), STALE),
            (web.clone(), web.replace("web:1", "web:2"), ""),
            (String::new(), web.clone(), ""),
            (web.clone(), String::new(), ""),
            same(deployment("web", "", "", &key("same")), ""),
            same(mount("configMap: {name: c}", ""), ""),
            same(mount("configMap: {name: c}", "subPath: same"), ""),
            same(web.replace("configMapRef", "secretRef"), ""),
            same(web.replace("Deployment", "Job"), ""),
            same(deployment("web", "replicas: 0", "", ALL_KEYS), ""),
            same(with("metadata: {annotations: {reloader.stakater.com/auto: 'true'}}"), ""),
        ] {
            let settings = |value: &str| format!("ConfigMap c data: {{same: a, changed: {value}}}");
            check(RiskKind::Stale, &[(&(before + &settings("a")), &(after + &settings("b")), expected)]);
        }
    }
}
