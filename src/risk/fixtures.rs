//! Builds the findings of an upgrade from two short manifests, for the table tests.

use serde_json::{Value, json};

use crate::diff::{Depth, Shape, differences};
use crate::findings::{Bodies, Cause, Change, ClusterFindings, Question, Release, Resource, RiskKind, Verdict};
use crate::manifest::{Json, yaml};

/// The objects before, the objects after, and the messages, one a line.
pub type Case<'a> = (&'a str, &'a str, &'a str);

/// Each line of a manifest is `KIND NAME FIELDS`. A value `random-N` counts as generated anew on every render.
#[track_caller]
pub fn check(kind: RiskKind, cases: &[Case]) {
    for (before, after, expected) in cases {
        assert_eq!(messages(kind, Question::Upgrade, resources(before, after)), *expected, "{before}\n=>\n{after}");
        assert_eq!(messages(kind, Question::Upgrade, resources(after, after)), "", "unchanged: {after}");
    }
}

pub fn messages(kind: RiskKind, question: Question, objects: Vec<Resource>) -> String {
    let release = Release { namespace: "prod".into(), objects, ..Release::default() };
    let mut cluster = ClusterFindings { releases: vec![release], ..ClusterFindings::default() };
    super::assess(&mut cluster, question);
    let risks = cluster.releases[0].resources().flat_map(|it| &it.risks).filter(|risk| risk.kind == kind);
    risks.map(|risk| risk.message.as_str()).collect::<Vec<_>>().join("\n")
}

/// A Deployment whose pods have the label `app: NAME`.
pub fn deployment(name: &str, spec: &str, pod: &str, container: &str) -> String {
    format!(
        "Deployment {name} spec: {{selector: {{matchLabels: {{app: {name}}}}}, template: {{metadata: {{labels: \
         {{app: {name}}}}}, spec: {{containers: [{{name: main, image: '{name}:1', {container}}}], {pod}}}}}, {spec}}}\n"
    )
}

pub fn resources(before: &str, after: &str) -> Vec<Resource> {
    let [before, after] = [before, after].map(|manifest| manifest.lines().map(object).collect::<Vec<_>>());
    let find = |objects: &[Value], like: &Value| {
        objects
            .iter()
            .find(|it| it["kind"] == like["kind"] && it["metadata"]["name"] == like["metadata"]["name"])
            .cloned()
    };
    let added = after.iter().filter(|object| find(&before, object).is_none());
    before.iter().chain(added).map(|it| resource(it, find(&before, it), find(&after, it))).collect()
}

fn object(line: &str) -> Value {
    let mut words = line.trim().splitn(3, ' ');
    let [kind, name, fields] = std::array::from_fn(|_| words.next().unwrap_or_default());
    let mut object = yaml::load(&format!("{{{fields}}}")).unwrap().remove(0);
    object["apiVersion"] = json!(match kind {
        "Deployment" | "StatefulSet" => "apps/v1",
        "Job" => "batch/v1",
        "Ingress" | "NetworkPolicy" => "networking.k8s.io/v1",
        "HTTPRoute" | "Gateway" => "gateway.networking.k8s.io/v1",
        "IngressRoute" => "traefik.io/v1alpha1",
        _ if kind.contains("Role") => "rbac.authorization.k8s.io/v1",
        _ => "v1",
    });
    object["kind"] = json!(kind);
    object["metadata"]["name"] = json!(name);
    object
}

fn resource(object: &Value, before: Option<Value>, after: Option<Value>) -> Resource {
    let [api_version, kind, name] =
        [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap().to_owned());
    let shape = Shape::of_kind(&api_version, &kind);
    let found = before.iter().zip(&after).flat_map(|(old, new)| differences(old, new, &shape, Depth::Finest));
    let changes = found.map(|it| Change {
        volatile: it.to.and_then(Value::as_str).is_some_and(|text| text.starts_with("random-")),
        field: it.path,
        live: it.from.cloned(),
        predicted: it.to.cloned(),
        cause: Cause::Chart,
        reordered: it.reordered,
    });
    let changes = changes.collect();
    let namespace = (!kind.starts_with("Cluster")).then(|| "prod".into());
    let resource = Resource { api_version, kind, name, namespace, shape, changes, ..Resource::default() };
    let [before, after] = [before, after].map(|body| body.as_ref().map(Json::new));
    let verdict = match (&before, &after) {
        _ if before == after => return Resource { unchanged: before, ..resource },
        (None, _) => Verdict::Add,
        (_, None) => Verdict::Remove,
        _ => Verdict::Change { adopts: false, rolls_out: true },
    };
    Resource { verdict, bodies: Bodies { before, after }, ..resource }
}
