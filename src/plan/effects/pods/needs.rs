//! The objects that a pod cannot start without: plain functions on values.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use super::workload::{Workload, containers};
use crate::manifest::json::items;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub kind: &'static str,
    pub name: String,
    pub key: Option<String>,
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(key) = &self.key {
            write!(f, "the key {key} of ")?;
        }
        write!(f, "the {} {}", self.kind, self.name)
    }
}

pub fn service_account(pod_spec: &Value) -> Option<&str> {
    let names = ["serviceAccountName", "serviceAccount"].into_iter().filter_map(|field| pod_spec[field].as_str());
    names.into_iter().find(|name| !name.is_empty()).filter(|name| *name != "default")
}

/// Without optional references, and without what Kubernetes puts into every namespace.
pub fn needs(workload: &Workload) -> BTreeSet<Need> {
    let (spec, mut needs) = (workload.pod_spec(), BTreeSet::new());
    let mut add = |kind, reference: &Value, name_field: &str| {
        let name = reference[name_field].as_str().filter(|name| !matches!(*name, "" | "kube-root-ca.crt"));
        let Some(name) = name.filter(|_| reference["optional"] != true) else { return };
        let keys = items(&reference["items"]).iter().chain([reference]).filter_map(|item| item["key"].as_str());
        needs.extend(keys.map(Some).chain([None]).map(|key| Need {
            kind,
            name: name.into(),
            key: key.map(Into::into),
        }));
    };
    for container in containers(spec) {
        for variable in items(&container["env"]) {
            add("Secret", &variable["valueFrom"]["secretKeyRef"], "name");
            add("ConfigMap", &variable["valueFrom"]["configMapKeyRef"], "name");
        }
        for source in items(&container["envFrom"]) {
            add("Secret", &source["secretRef"], "name");
            add("ConfigMap", &source["configMapRef"], "name");
        }
    }
    let mounts: Vec<_> = containers(spec).flat_map(|container| items(&container["volumeMounts"])).collect();
    for volume in
        items(&spec["volumes"]).iter().filter(|it| workload.claim_templates().all(|claim| it["name"] != claim))
    {
        // The scheduler waits for every claim, but the kubelet sets up only the volumes that are mounted.
        add("PersistentVolumeClaim", &volume["persistentVolumeClaim"], "claimName");
        if mounts.iter().any(|mount| mount["name"] == volume["name"]) {
            add("Secret", &volume["secret"], "secretName");
            add("ConfigMap", &volume["configMap"], "name");
            for source in items(&volume["projected"]["sources"]) {
                add("Secret", &source["secret"], "name");
                add("ConfigMap", &source["configMap"], "name");
            }
        }
    }
    needs.extend(service_account(spec).map(|name| Need { kind: "ServiceAccount", name: name.into(), key: None }));
    needs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::yaml;

    #[test]
    fn only_what_stops_a_pod_is_needed() {
        for (spec, expected) in [
            (
                "containers: [{envFrom: [{secretRef: {name: a}}, {secretRef: {name: b, optional: true}}]}]",
                "the Secret a",
            ),
            (
                "initContainers: [{env: [{valueFrom: {configMapKeyRef: {name: a, key: k}}}]}]",
                "the ConfigMap a, the key k of the ConfigMap a",
            ),
            ("volumes: [{name: v, secret: {secretName: unmounted}}], imagePullSecrets: [{name: a}]", ""),
            (
                "containers: [{volumeMounts: [{name: v}]}], volumes: [{name: v, projected: {sources: [{secret: {name: a, items: [{key: k}]}}]}}]",
                "the Secret a, the key k of the Secret a",
            ),
            ("volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]", "the PersistentVolumeClaim a"),
            ("serviceAccountName: default", ""),
            ("serviceAccount: a", "the ServiceAccount a"),
        ] {
            let object = yaml::load(&format!("{{kind: Pod, spec: {{{spec}}}}}")).unwrap().remove(0);
            let found: Vec<_> = needs(&Workload { object, before: None }).iter().map(Need::to_string).collect();
            assert_eq!(found.join(", "), expected, "{spec}");
        }
    }
}
