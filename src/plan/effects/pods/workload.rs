//! What a workload's controller does with its pod template: plain functions on values.

use serde_json::{Value, json};

use crate::diff::quantity::amount;

pub struct Workload {
    pub object: Value,
    /// The live version, if its pods are running.
    pub before: Option<Value>,
}

pub fn is_workload(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("batch", "Job" | "CronJob")
            | ("", "Pod" | "ReplicationController")
    )
}

fn template_of(object: &Value) -> &Value {
    match object["kind"].as_str() {
        Some("Pod") => object,
        Some("CronJob") => &object["spec"]["jobTemplate"]["spec"]["template"],
        _ => &object["spec"]["template"],
    }
}

fn wanted_pods(object: &Value) -> u64 {
    let spec = &object["spec"];
    let is_held = spec["suspend"] == true || spec["paused"] == true;
    if is_held { 0 } else { spec["replicas"].as_u64().or(spec["parallelism"].as_u64()).unwrap_or(1) }
}

pub fn containers(pod_spec: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers"].into_iter().flat_map(|list| pod_spec[list].as_array()).flatten()
}

impl Workload {
    pub fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    pub fn pod_spec(&self) -> &Value {
        &template_of(&self.object)["spec"]
    }

    pub fn wants_pods(&self) -> bool {
        wanted_pods(&self.object) > 0 && self.pod_spec().is_object()
    }

    /// Whether this version makes its controller create a pod, now or on its next schedule.
    pub fn creates_pods(&self) -> bool {
        self.before.as_ref().is_none_or(|before| self.grows_from(before) || self.replaces_pods_of(before))
    }

    fn grows_from(&self, before: &Value) -> bool {
        wanted_pods(&self.object) > wanted_pods(before)
    }

    fn replaces_pods_of(&self, before: &Value) -> bool {
        self.kind() != "Pod" && template_of(before) != template_of(&self.object)
    }

    /// The claims that a StatefulSet's controller creates, and that replace volumes of the same name.
    pub fn claim_templates(&self) -> impl Iterator<Item = &str> {
        let templates = self.object["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
        templates.filter_map(|template| template["metadata"]["name"].as_str())
    }

    /// One pod, as the controller would make it (`GetPodFromTemplate`).
    pub fn pod(&self, name: &str) -> Value {
        let (api_version, owner) = match self.kind() {
            "Deployment" => ("apps/v1".into(), "ReplicaSet"),
            "CronJob" => ("batch/v1".into(), "Job"),
            kind => (self.object["apiVersion"].clone(), kind),
        };
        let (metadata, mut spec) = (&template_of(&self.object)["metadata"], self.pod_spec().clone());
        let claims: Vec<_> = self.claim_templates().collect();
        if !claims.is_empty() {
            let others = spec["volumes"].as_array().into_iter().flatten();
            let others = others.filter(|volume| claims.iter().all(|claim| volume["name"] != *claim)).cloned();
            let volume =
                |claim| json!({"name": claim, "persistentVolumeClaim": {"claimName": format!("{claim}-{name}-0")}});
            spec["volumes"] = claims.iter().map(volume).chain(others).collect();
        }
        // Policies often treat a pod without an owner differently.
        let uid = "00000000-0000-0000-0000-000000000000";
        let owner = json!({"apiVersion": api_version, "kind": owner, "name": name, "uid": uid, "controller": true});
        json!({
            "apiVersion": "v1", "kind": "Pod", "spec": spec,
            "metadata": {
                "generateName": format!("{}-", name.trim_end_matches('-')), "ownerReferences": [owner],
                "labels": metadata["labels"], "annotations": metadata["annotations"],
            },
        })
    }

    /// How much of a quota's `resource` an old pod gives back before the first new one is created. `None` where one
    /// does, but its template does not say how much.
    pub fn freed_first(&self, resource: &str) -> Option<f64> {
        let Some(before) = self.before.as_ref().filter(|before| self.stops_a_pod_first(before)) else {
            return Some(0.0);
        };
        let (section, name) = resource.split_once('.').unwrap_or(("requests", resource));
        let of_container = |container: &Value| {
            let resources = &container["resources"];
            amount(&resources[section][name]).or_else(|| amount(&resources["limits"][name]))
        };
        template_of(before)["spec"]["containers"].as_array()?.iter().map(of_container).sum()
    }

    fn stops_a_pod_first(&self, before: &Value) -> bool {
        let strategy = &self.object["spec"]["strategy"];
        let max_unavailable = match &strategy["rollingUpdate"]["maxUnavailable"] {
            Value::Number(count) => count.as_u64(),
            percentage => {
                let percent = percentage.as_str().unwrap_or("25%").trim_end_matches('%').parse::<u64>().ok();
                percent.map(|percent| percent.saturating_mul(wanted_pods(&self.object)) / 100)
            }
        };
        let is_one_by_one = self.kind() != "Deployment" || strategy["type"] == "Recreate" || max_unavailable > Some(0);
        // A smaller Deployment stops pods at once, and one without surge always stops a pod first.
        let cannot_surge = [json!(0), json!("0%")].contains(&strategy["rollingUpdate"]["maxSurge"]);
        let shrinks = wanted_pods(&self.object) < wanted_pods(before);
        !self.grows_from(before) && (is_one_by_one || cannot_surge || shrinks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_pod_frees_its_quota_only_if_it_stops_first() {
        let deployment = |replicas: u64, strategy: &Value| {
            let containers = json!([{"resources": {"limits": {"memory": "1Ki"}}}]);
            json!({"kind": "Deployment", "spec": {"replicas": replicas, "strategy": strategy, "template": {"spec": {"containers": containers}}}})
        };
        for (before, after, strategy, expected) in [
            (3, 3, json!({}), 0.0),
            (4, 4, json!({}), 1024.0),
            (4, 5, json!({}), 0.0),
            (3, 2, json!({}), 1024.0),
            (1, 1, json!({"type": "Recreate"}), 1024.0),
            (1, 1, json!({"rollingUpdate": {"maxUnavailable": 1}}), 1024.0),
        ] {
            let workload =
                Workload { object: deployment(after, &strategy), before: Some(deployment(before, &strategy)) };
            assert_eq!(workload.freed_first("requests.memory"), Some(expected), "{before} {after} {strategy}");
        }
    }
}
