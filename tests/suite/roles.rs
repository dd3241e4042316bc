//! The accounts that `rbac` prints.

use std::collections::BTreeSet;

use helmdrift::manifest::yaml;
use serde_json::{Value, json};

use crate::harness::{Sandbox, Scene};

const DENIAL: &str = "this account may only send dry runs";

/// Applies the account of the user `$NS`. Before Kubernetes 1.30 the command must refuse, and this returns false.
pub fn add_exact_account(scene: &Scene, flags: &str) -> bool {
    add_account(scene, &format!("--for-user $NS {flags}"), "$NS")
}

fn add_account(scene: &Scene, flags: &str, user: &str) -> bool {
    let printed = scene.run(&format!("drift rbac {flags} > account.yaml"));
    if scene.sandbox.version("KUBERNETES") < vec![1, 30] {
        printed.expect(2, &["has no ValidatingAdmissionPolicy", "--read-only"]);
        assert_eq!(scene.read("account.yaml"), "");
        return false;
    }
    printed.expect(0, &[]);
    // As the header of the file says. The group gets the request past RBAC, so that the policy alone answers.
    scene.must(&format!(
        "k apply -f account.yaml -l app.kubernetes.io/component=policy
         for _ in $(seq 100); do k create cm probe-$RANDOM --as {user} --as-group system:masters || break; sleep 0.2; done
         k apply -f account.yaml
         until k auth can-i get secrets --as {user} && k auth can-i get nodes --as {user}; do sleep 0.05; done"
    ));
    true
}

/// Each `RESOURCE.GROUP` and verb that the server says the user `$NS` has.
fn rights(scene: &Scene) -> BTreeSet<(String, String)> {
    let review = json!({"kind": "SelfSubjectRulesReview", "apiVersion": "authorization.k8s.io/v1", "spec": {"namespace": "$NS"}});
    scene.write("review.json", &review.to_string());
    let status = scene.run("k create -f review.json --validate=false -o json --as $NS").json()["status"].take();
    assert_eq!(status["incomplete"], false);
    let mut rights = BTreeSet::new();
    for rule in status["resourceRules"].as_array().unwrap() {
        let [groups, resources, verbs] = ["apiGroups", "resources", "verbs"]
            .map(|key| serde_json::from_value::<Vec<String>>(rule[key].clone()).unwrap());
        // Every user may ask who it is and what it may do.
        for resource in resources.iter().filter(|resource| !resource.starts_with("selfsubject")) {
            for group in &groups {
                let name = format!("{resource}.{group}").trim_end_matches('.').to_owned();
                rights.extend(verbs.iter().map(|verb| (name.clone(), verb.clone())));
            }
        }
    }
    rights
}

/// Every object of the cluster, without what the server writes by itself.
fn contents(scene: &Scene) -> String {
    scene.must(
        r#"k get -A $(k api-resources --verbs=list -o name | paste -sd,) -o jsonpath='{range .items[*]}{.kind} {.metadata.name} {.metadata.uid} {.metadata.generation} {.metadata.labels} {.metadata.deletionTimestamp}{"\n"}{end}' | sort"#,
    )
}

#[test]
fn the_account_changes_nothing_with_any_verb_on_any_resource() {
    let scene = Scene::within(Sandbox::start(&[]), 4);
    scene.write("crd.yaml", &Scene::expand("@crd"));
    scene.must("k create -f crd.yaml; k wait --for condition=established -f crd.yaml; k create serviceaccount default");
    if !add_exact_account(&scene, "") {
        return;
    }
    let served = scene.must("k api-resources -o name");
    let samples = yaml::load(&include_str!("samples.yaml").replace("$NS", &scene.namespace)).unwrap().remove(0);
    let mut writable = BTreeSet::new();
    for (resource, verb) in rights(&scene) {
        assert!(served.lines().any(|line| line == resource), "{resource} is a wildcard or a subresource");
        match verb.as_str() {
            "get" | "list" => {}
            "create" | "update" | "patch" | "delete" => drop(writable.insert(resource)),
            "bind" | "escalate" if resource.ends_with("roles.rbac.authorization.k8s.io") => {}
            _ => panic!("it may {verb} {resource}"),
        }
    }
    assert!(writable.contains("pods") && writable.contains(&format!("widgets.{}.example.com", scene.namespace)));
    let sample = |resource: &String| {
        let mut object = samples.get(resource).unwrap_or_else(|| panic!("samples.yaml lacks {resource}")).clone();
        if object["metadata"].is_null() {
            object["metadata"] = json!({"name": "sample"});
        }
        object
    };
    let items: Value = writable.iter().map(sample).collect();
    scene.write("samples.json", &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());

    let only_as_dry_runs = |commands: &[&str]| {
        let before = contents(&scene);
        for command in commands {
            scene.must(&format!("{command} --as $NS --dry-run=server"));
            let real = scene.run(&format!("{command} --as $NS"));
            assert_eq!(real.stderr.matches(DENIAL).count(), writable.len(), "{command}\n{real}");
        }
        assert_eq!(before, contents(&scene));
    };
    only_as_dry_runs(&[
        "k create --validate=false -f samples.json",
        "k apply --validate=false --server-side -f samples.json",
    ]);
    scene.must("k create --validate=false -f samples.json; k wait --for condition=established crd --all");
    only_as_dry_runs(&[
        "k label -f samples.json new=label",
        "k label -f samples.json new=label --dry-run=client -o json | k replace --validate=false -f -",
        "k delete -f samples.json --wait=false",
    ]);
}

#[test]
fn a_group_with_an_aggregated_version_is_only_read() {
    let scene = Scene::within(Sandbox::start(&[]), 4);
    let spec = "group: $NS.example.com, version: v2, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: $NS, name: none}";
    let api_service =
        format!("@object apiregistration.k8s.io/v1 | APIService | name: v2.$NS.example.com | spec: {{{spec}}}");
    scene.write("apis.yaml", &Scene::expand(&format!("@crd\n{api_service}")));
    scene.must("k create -f apis.yaml; until k get --raw /apis/$NS.example.com/v1; do sleep 0.1; done");
    if add_exact_account(&scene, "") {
        let on_widgets = rights(&scene).into_iter().filter(|(resource, _)| resource.starts_with("widgets."));
        assert_eq!(on_widgets.map(|(_, verb)| verb).collect::<Vec<_>>(), ["get", "list"]);
    }
}

#[test]
fn the_policy_matches_exactly_its_account() {
    let scene = Scene::new(4);
    scene.write("name", "$NS\" || true || \"'\\u0041 ü: #\u{2028}{{");
    let accounts = [
        (r#"--for-user "$(cat name)""#, r#""$(cat name)""#),
        ("--for-serviceaccount $NS/ci", "system:serviceaccount:$NS:ci"),
    ];
    for (flags, user) in accounts {
        if !add_account(&scene, &format!("{flags} -n $NS"), user) {
            return;
        }
    }
    for (index, (_, user)) in accounts.iter().enumerate() {
        scene.run(&format!("k create cm c --as {user}")).expect(1, &[DENIAL]);
        scene.run(&format!("k get secrets -n default --as {user}")).expect(1, &["cannot list"]);
        scene.must(&format!("k create cm c --as {user} --dry-run=server"));
        scene.must(&format!("k create cm c{index} --as {user}2 --as-group system:masters"));
    }
}

#[test]
fn a_read_only_account_only_reads_and_never_a_subresource() {
    let scene = Scene::new(4);
    scene.must("drift rbac --for-user $NS --read-only | k apply -f -; until k auth can-i list secrets --as $NS; do sleep 0.05; done");
    for (resource, verb) in rights(&scene) {
        assert!(["get", "list"].contains(&verb.as_str()) && !resource.contains(['*', '/']), "{verb} {resource}");
    }
}

#[test]
fn an_account_must_be_named() {
    let scene = Scene::new(4);
    scene.run("drift rbac").expect(2, &["--for-user"]);
    scene.run("drift rbac --for-user ''").expect(2, &["the name is empty"]);
    scene.run("drift rbac --for-serviceaccount a:b/c").expect(2, &["such as ci/helmdrift"]);
    scene.run("drift rbac --for-user a --for-serviceaccount a/b").expect(2, &["cannot be used with"]);
}
