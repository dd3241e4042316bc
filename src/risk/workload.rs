//! An object that makes pods.

use std::cell::OnceCell;

use serde_json::Value;

use super::object::{Object, Side};
use super::selection;
use crate::manifest::json::{items, text};

pub struct Workload<'a> {
    pub object: Object<'a>,
    /// Where its pod template is.
    template: &'static [&'static str],
    labels: [OnceCell<Value>; 2],
    pod: [OnceCell<Value>; 2],
}

impl<'a> Workload<'a> {
    pub fn of(object: Object<'a>) -> Option<Self> {
        let template: &[&str] = match object.group_kind() {
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("", "ReplicationController")
            | ("batch", "Job")
            | ("argoproj.io", "Rollout")
            | ("apps.openshift.io", "DeploymentConfig") => &["spec", "template"],
            ("batch", "CronJob") => &["spec", "jobTemplate", "spec", "template"],
            ("", "Pod") => &[],
            _ => return None,
        };
        Some(Workload { object, template, labels: Default::default(), pod: Default::default() })
    }

    /// The path of a field of its pods.
    pub fn path<'f>(&self, fields: &[&'f str]) -> Vec<&'f str> {
        [self.template, fields].concat()
    }

    pub fn labels(&self, side: Side) -> &Value {
        self.labels[side as usize].get_or_init(|| self.object.get(side, &self.path(&["metadata", "labels"])))
    }

    /// The `spec` of its pods.
    pub fn pod(&self, side: Side) -> &Value {
        self.pod[side as usize].get_or_init(|| self.object.get(side, &self.path(&["spec"])))
    }

    pub fn containers(&self, side: Side) -> impl Iterator<Item = &Value> {
        let pod = self.pod(side);
        items(&pod["containers"]).iter().chain(items(&pod["initContainers"]))
    }

    /// Whether a change of its pods' `spec` is in one of these fields, or adds or removes a container. Parses nothing.
    pub fn touches_pod(&self, names: &[&str]) -> bool {
        let spec = self.path(&["spec"]);
        let mut below = self.object.changes.iter().filter(|it| it.field.starts_with(&spec)).map(|it| &it.field.0);
        let is_match = |steps: &Vec<crate::diff::Step>| {
            let mut fields = steps[spec.len()..].iter().filter_map(|step| step.field());
            matches!(fields.clone().next_back(), None | Some("containers" | "initContainers"))
                || fields.any(|field| names.contains(&field))
        };
        self.object.is_added() || self.object.is_removed() || below.any(is_match)
    }

    /// Unlike a Job's, its pods are meant to stay.
    pub fn is_long_running(&self) -> bool {
        self.object.group_kind().0 != "batch"
    }

    /// 1 where the kind has no such field.
    pub fn replicas(&self, side: Side) -> u64 {
        self.object.get(side, &["spec", "replicas"]).as_u64().unwrap_or(self.object.exists(side).into())
    }

    /// Whether the upgrade replaces its pods, or would if the server took it.
    pub fn restarts(&self) -> bool {
        let spec = |fields: &[&str]| self.object.get(Side::After, &[&["spec"], fields].concat());
        self.object.touches(&["spec", "template"])
            && !matches!(self.object.kind.as_str(), "ReplicaSet" | "ReplicationController")
            && spec(&["paused"]) != true
            && spec(&["updateStrategy", "type"]) != "OnDelete"
    }

    /// Whether this new workload takes the place of `old`, which is removed: it has its labels, or runs its images.
    pub fn replaces(&self, old: &Workload) -> bool {
        let selector = || old.object.get(Side::Before, &["spec", "selector", "matchLabels"]);
        self.object.is_added()
            && old.object.is_removed()
            && (selection::has_labels(self.labels(Side::After), &selector())
                || self.repositories(Side::After) == old.repositories(Side::Before))
    }

    fn repositories(&self, side: Side) -> Vec<&str> {
        items(&self.pod(side)["containers"]).iter().map(|it| split_image(text(&it["image"])).0).collect()
    }
}

/// An image's repository, and its tag and digest.
pub fn split_image(image: &str) -> (&str, &str) {
    let name = image.rfind('/').unwrap_or(0);
    image[name..].find([':', '@']).map_or((image, ""), |at| (&image[..name + at], &image[name + at + 1..]))
}
