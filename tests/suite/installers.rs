//! Releases that a program with Helm inside wrote, and what differs between versions of Helm and Kubernetes.

use serde_json::{Value, json};

use crate::harness::Scene;
use crate::harness::front::{Front, Reply};

const CHART: &str = "@web readinessProbe: {initialDelaySeconds: 0, tcpSocket: {port: 80}} | - | replicas: 3";

/// Renames Helm's entry in `managedFields`.
fn written_by(scene: &Scene, manager: &str) {
    let patch = json!([{"op": "replace", "path": "/metadata/managedFields/0/manager", "value": manager}]);
    scene.must(&format!("k patch deploy web --type=json -p '{patch}'"));
}

#[test]
fn defaults_under_another_installer_are_no_drift() {
    for (manager, name) in [("terraform-provider-helm_v3.1.2_x5", "Terraform"), ("shop-operator", "shop-operator")] {
        let scene = Scene::installed(3, CHART);
        scene.grant("get,list", "configmaps,secrets,deployments.apps");
        written_by(&scene, manager);
        scene.run("drift audit --as $NS").expect(0, &[&format!("managed by {name}")]);
        scene.run("drift upgrade app chart").expect(0, &[&format!("{name} manages this release")]);
        scene.must("k set image deploy/web web=web:2");
        let report = scene.run("drift audit --as $NS -o json").expect(1, &[]).json();
        let drift = report["resources"][0]["drift"].as_array().unwrap();
        assert_eq!(drift.iter().map(|drift| drift["manager"].clone()).collect::<Value>(), json!(["kubectl-set"]));
    }
}

#[test]
fn flux_keeps_its_record_elsewhere_and_forces_conflicts() {
    let scene = Scene::installed(4, CHART);
    written_by(&scene, "helm-controller");
    let mut record = scene.run("k get secret sh.helm.release.v1.app.v1 -o json").json();
    record["metadata"] = json!({"name": record["metadata"]["name"], "labels": record["metadata"]["labels"]});
    scene.write("record.json", &record.to_string());
    scene.must("k create namespace $NS-flux; k -n $NS-flux create -f record.json; k delete secret -l owner=helm");
    scene.run("drift audit -n $NS-flux").expect(0, &["managed by Flux", "1 object"]);
    scene.must("k scale deploy/web --replicas=5");
    scene.run("drift audit -n $NS-flux").expect(1, &["an upgrade undoes it"]).lacks(&["would fail"]);
    scene.run("drift upgrade app chart -n $NS-flux").expect(1, &["installed it into", "1 to add"]).lacks(&["drift"]);
}

#[test]
fn a_rollback_onto_a_kept_object_depends_on_the_version() {
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        scene.chart("@config base\n@config kept | a: b | annotations: {helm.sh/resource-policy: keep}");
        scene.must(&format!("helm install app chart {}", if helm == 4 { "--server-side=false" } else { "" }));
        scene.chart("@config base");
        scene.must(r#"helm upgrade app chart; k patch cm kept -p '{"data": {"added": "x"}}'"#);
        let predicted = scene.run("drift helm-diff rollback app 1");
        let version = scene.sandbox.version(&format!("HELM{helm}"));
        if version >= vec![helm.into(), if helm == 3 { 22 } else { 2 }] {
            predicted.expect(0, &["-   added: x"]).lacks(&["will fail"]);
            scene.run("helm rollback app 1; k get cm kept -o yaml").expect(0, &[]).lacks(&["added"]);
        } else {
            predicted.expect(0, &["will fail", "is not in the last revision"]);
            scene.run("helm rollback app 1").expect(1, &["with the name \"kept\""]);
        }
    }
}

#[test]
fn templates_see_the_charts_own_crds_and_no_api_that_is_gone() {
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        scene.write("chart/crds/all.yaml", &Scene::expand("@crd"));
        scene.chart(
            r#"{{ if not (.Capabilities.APIVersions.Has "$NS.example.com/v1/Widget") }}{{ fail "no CRD" }}{{ end }}
               @config c | old: '{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}', found: '{{ (lookup "v1" "Namespace" "" "$NS").kind }}'"#,
        );
        scene.run("drift upgrade app chart --install --wait --full").expect(1, &["old: \"false\"", "found: Namespace"]);
        scene.must("helm upgrade app chart --install --wait");
    }
}

#[test]
fn white_space_at_the_end_of_a_template_is_no_change() {
    let ending = |metadata: &str| {
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\ndata:\n  a: '{{{{ .Values.a }}}}'\n  run: |\n    migrate \n"
        )
    };
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        scene.chart(&ending("{name: c}"));
        scene.write("chart/templates/hook.yaml", &ending("{name: h, annotations: {helm.sh/hook: pre-upgrade}}"));
        scene.run("helm install app chart; piped").expect(0, &["no changes"]);
        scene.run("helm template app chart --set a=b | drift -f -").expect(1, &["data.a"]).lacks(&["data.run"]);
    }
}

#[test]
fn newer_programs_get_one_line() {
    let scene = Scene::installed(4, "@config c");
    let _front = Front::start(&scene, |request| match request.uri().path() {
        "/version" => Reply::Json(json!({"gitVersion": "v1.99.0", "major": "1", "minor": "99"})),
        _ => Reply::Forward,
    });
    scene.write("newer", "#!/bin/sh\n[ \"$1\" = version ] && exec echo v4.99\nexec helm \"$@\"");
    let run = scene.run("chmod +x newer; HELM_BIN=./newer drift upgrade app chart --kubeconfig front");
    run.expect(0, &["runs Kubernetes v1.99.0; the newest", "this is Helm 4.99.0; the newest"]);
}
