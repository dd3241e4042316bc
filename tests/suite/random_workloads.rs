//! Seeded random pairs of workloads, predicted and then upgraded by the real Helm.

use fastrand::Rng;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::harness::history::Case;

/// Workloads in one release, and so in one upgrade. Any one of them can fail it.
const WORKLOADS: usize = 4;

/// Some of `keys`, in any order, and under `repeats` now and then one of them twice.
fn some<T: Copy>(rng: &mut Rng, keys: &[T], repeats: bool) -> Vec<T> {
    let mut chosen: Vec<T> = keys.iter().copied().filter(|_| rng.u8(..4) > 0).collect();
    if rng.bool() {
        rng.shuffle(&mut chosen);
    }
    if repeats && !chosen.is_empty() && rng.u8(..4) == 0 {
        let at = rng.usize(..chosen.len());
        chosen.insert(at, chosen[at]);
    }
    chosen
}

/// Each field is present, absent or null.
fn sparse(rng: &mut Rng, required: Value, optional: Value) -> Value {
    let mut object = required;
    for (name, value) in optional.as_object().unwrap() {
        match rng.u8(..8) {
            0 => object[name] = Value::Null,
            1 | 2 => {}
            _ => object[name] = value.clone(),
        }
    }
    object
}

fn container(rng: &mut Rng, name: &str, repeats: bool) -> Value {
    let env: Vec<_> = some(rng, &["A", "B", "C", "D"], repeats)
        .iter()
        .map(|name| json!({"name": name, "value": rng.u8(..3).to_string()}))
        .collect();
    let ports: Vec<_> = some(rng, &[80, 443, 8080], false).iter().map(|port| json!({"containerPort": port})).collect();
    let cpu = ["1", "1000m", "2"][rng.usize(..3)];
    let optional = json!({"env": env, "ports": ports, "args": some(rng, &["x", "z"], repeats), "resources": {"limits": {"cpu": cpu}}, "tty": rng.bool()});
    let image = format!("app:{}", rng.u8(..2));
    sparse(rng, json!({"name": name, "image": image}), optional)
}

fn workload(rng: &mut Rng, index: usize, repeats: bool) -> Value {
    let mut names = some(rng, &["b", "c"], false);
    names.insert(rng.usize(..=names.len()), "a");
    let containers: Vec<_> = names.iter().map(|name| container(rng, name, repeats)).collect();
    let volume = |name: &&str| {
        if rng.bool() {
            json!({"name": name, "emptyDir": {}})
        } else {
            json!({"name": name, "secret": {"secretName": name}})
        }
    };
    let volumes: Vec<_> = ["v", "w"].iter().map(volume).collect();
    let selector: Value = some(rng, &["disk", "zone"], false).into_iter().map(|key| (key, "any")).collect();
    let tolerations: Vec<_> =
        some(rng, &["p", "q"], repeats).iter().map(|key| json!({"key": key, "operator": "Exists"})).collect();
    let pod = sparse(
        rng,
        json!({"containers": containers}),
        json!({"volumes": volumes, "nodeSelector": selector, "tolerations": tolerations}),
    );
    let optional = json!({"replicas": rng.u8(..3), "minReadySeconds": rng.u8(..2)});
    let spec = sparse(
        rng,
        json!({"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod}}),
        optional,
    );
    let optional = json!({"finalizers": some(rng, &["example.com/x", "example.com/z"], false)});
    let metadata = sparse(rng, json!({"name": format!("w{index}")}), optional);
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
}

fn judge_seeds(helm: u8, install_with: u8, flags: &str) {
    let seeds = std::env::var("HELMDRIFT_SEEDS").map_or(8, |count| count.parse().unwrap());
    let judge = |seed: u64| {
        let mut rng = Rng::with_seed(seed);
        let repeats = install_with == 3 && flags.is_empty();
        let mut manifest =
            || (0..WORKLOADS).map(|index| format!("---\n{:#}\n", workload(&mut rng, index, repeats))).collect();
        let (before, after) = (Some(manifest()), Some(manifest()));
        let edit = "k set env deployment/w0 MINE=1".into();
        let case =
            Case { before, after, edit, flags: flags.into(), install_with: Some(install_with), ..Case::default() };
        case.judge(helm).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"))
    };
    let outcomes: Vec<_> = (0..seeds).into_par_iter().map(judge).collect();
    assert!(outcomes.iter().filter(|outcome| **outcome == "changes").count() * 2 >= outcomes.len(), "{outcomes:?}");
}

#[test]
fn client_side() {
    judge_seeds(3, 3, "");
}

#[test]
fn server_side() {
    judge_seeds(4, 4, "");
}

#[test]
fn moving_to_server_side() {
    judge_seeds(4, 3, "--server-side=true");
}
