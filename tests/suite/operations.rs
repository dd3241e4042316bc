//! `rollback` and `uninstall`, compared with the real commands.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::Scene;

fn names_with(report: &Value, action: &str) -> BTreeSet<String> {
    let resources = report["resources"].as_array().unwrap().iter().filter(|it| it["action"] == action);
    resources.map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

fn config_maps(scene: &Scene) -> BTreeSet<String> {
    scene.must("k get cm -o name").lines().map(|line| line.trim_start_matches("configmap/").to_owned()).collect()
}

#[test]
fn a_rollback_does_what_was_predicted() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@config c | a: one\n@config old");
        scene.run("drift rollback app").expect(3, &["has no earlier revision"]);
        scene.chart("@config c | a: two\n@config new");
        scene.must("helm upgrade app chart");
        scene.run("drift rollback app 7").expect(3, &["has no revision 7; its history holds 1, 2"]);
        scene.run("drift rollback app 2").expect(0, &["The rollback makes no changes."]);
        scene.run("drift rollback app --set a=b").expect(2, &["unexpected argument"]);
        scene.run("drift rollback app -n default").expect(3, &["there is no release app in default"]);

        let report = scene.run("drift rollback app --wait --timeout 1m -o json").expect(1, &["one"]).json();
        let before = config_maps(&scene);
        scene.must("helm rollback app");
        let after = config_maps(&scene);
        assert_eq!(names_with(&report, "add"), &after - &before);
        assert_eq!(names_with(&report, "remove"), &before - &after);
        assert_eq!(names_with(&report, "change"), ["c".to_owned()].into());
        assert_eq!(scene.must("k get cm c -o jsonpath={.data.a}"), "one");
    }
}

#[test]
fn an_uninstall_removes_what_was_predicted() {
    for helm in [3, 4] {
        let manifest =
            "@config goes\n@config annotated\n@config stays | - | annotations: {helm.sh/resource-policy: keep}";
        let scene = Scene::installed(helm, manifest);
        scene
            .must("k annotate cm annotated helm.sh/resource-policy=keep; k annotate cm stays helm.sh/resource-policy-");
        scene
            .run("drift uninstall app other")
            .expect(3, &["The uninstall would fail.", "there is no release other", "goes"]);

        let report = scene.run("drift uninstall app other --ignore-not-found -o json").expect(1, &[]).json();
        let before = config_maps(&scene);
        scene.must("helm uninstall app --keep-history");
        assert_eq!(names_with(&report, "remove"), &before - &config_maps(&scene));

        scene.run("drift uninstall app --keep-history").expect(3, &["already uninstalled"]);
        scene.must("! helm uninstall app --keep-history");
        scene.run("drift uninstall app").expect(0, &["only its history is deleted"]);
    }
}

#[test]
fn a_forgotten_namespace_is_named() {
    let scene = Scene::new(4);
    scene.chart_named(&scene.namespace, "@config c | - | namespace: '{{ .Release.Namespace }}'");
    scene.must("helm install $NS $NS; k config set-context --current --namespace default");
    let hint = format!("did you mean -n {}?", scene.namespace);
    scene.run("helm template $NS $NS | drift -f -").expect(1, &[&hint]);
    scene.run("drift upgrade $NS $NS").expect(3, &[&hint]);
    scene.run("drift uninstall $NS").expect(3, &[&hint]);
    scene.run("helm template $NS $NS | drift -f - -n $NS --release $NS").expect(1, &["did `helm template` get -n"]);
}
