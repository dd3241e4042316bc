//! `kubectl helmdrift audit`.

use crate::harness::Scene;
use crate::harness::front::{Front, Reply};
use crate::snapshot;

#[test]
fn a_broken_release_hides_no_other() {
    let scene = Scene::new(4);
    scene.chart("@config {{ .Release.Name }}\n{{ if .Values.bad }}\n@service bad\n{{ end }}");
    scene.must(
        r#"helm install broken chart; helm install clean chart --labels tier=gold; helm install edited chart
           helm install failed chart; helm upgrade failed chart --set bad=true || true
           k patch secret sh.helm.release.v1.broken.v1 -p '{"stringData":{"release":"not a release"}}'
           k label cm edited by=hand"#,
    );
    snapshot!(
        scene,
        "audit_with_a_broken_release",
        scene.run("PATH=$(dirname $(type -P kubectl-helmdrift)) drift audit")
    );
    scene.run("drift audit clean").expect(0, &["Found no drift. 1 object in 1 release."]);
    scene.run("drift audit failed").expect(1, &["Not every release is deployed.", "its last revision is failed"]);
    scene.run("drift audit edited -o json").expect(1, &["\"manager\": \"kubectl-label\""]);
    scene.run("drift audit -l tier=gold").expect(0, &["1 object in 1 release."]);
    scene.run("drift audit absent").expect(2, &["no such release"]).lacks(&["no drift"]);
}

#[test]
fn all_namespaces_are_audited() {
    let scene = Scene::new(4);
    scene.chart("@config c");
    scene.must("for n in x y; do helm install $NS chart -n $NS-$n --create-namespace; done; k -n $NS-y delete cm c");
    scene.run("drift audit -A $NS").expect(1, &["2 objects in 2 releases. 1 drifted."]);
}

#[test]
fn old_revisions_are_never_fetched() {
    let scene = Scene::installed(4, "@config c");
    scene.must("for n in 2 3 4; do helm upgrade app chart; done");
    let front = Front::start(&scene, |_| Reply::Forward);
    scene.must("drift audit --kubeconfig front");
    let log = front.log.lock().unwrap();
    let records: Vec<_> =
        log.iter().filter_map(|(request, _)| request.split_once("sh.helm.release.v1.")).map(|(_, name)| name).collect();
    assert_eq!(records, ["app.v4"]);
}

#[test]
fn what_a_failed_install_lacks_is_missing() {
    let scene = Scene::new(4);
    scene.chart("@config gone\n@config edited | a: b\n@claim held | 1Gi\n@web");
    scene.must(r#"helm install app chart --wait --timeout 1s || true; k delete cm/gone pvc/held --wait=false; k patch cm edited -p '{"data":null}'"#);
    scene
        .run("drift audit")
        .expect(1, &["failed", "ConfigMap gone", "data.a", "PersistentVolumeClaim held", "3 drifted"]);
    scene.run("drift audit -n $NS-typo").expect(2, &["there is no namespace"]);
}

#[test]
fn an_audit_that_sees_nothing_is_not_clean() {
    let scene = Scene::installed(4, "@config c");
    scene.run("drift audit -l team=typo").expect(2, &["found no release with the labels team=typo"]);
    scene.run("drift audit -n kube-public").expect(2, &["found no release in kube-public"]);
    scene.run("HELM_NAMESPACE=kube-public drift audit").expect(2, &["kube-public"]);
    scene.must("HELM_DRIVER=configmap helm3 install other chart --take-ownership; k delete secret -l owner=helm");
    scene.must("k create role r --verb=list --resource=secrets; k create rolebinding r --role=r --user=$NS");
    scene.run("drift audit --as $NS").expect(2, &[]).lacks(&["no drift"]);
}

#[test]
fn what_an_interrupted_upgrade_left_is_drift() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@web resources: {limits: {cpu: 0.5}}");
        scene.must("k get secret sh.helm.release.v1.app.v1 -o json | sed /resourceVersion/d > first.json");
        scene.chart("@web image: 'web:2', resources: {limits: {cpu: 0.5}}, env: [{name: A}] | hostPID: true");
        scene.must("helm upgrade app chart; k delete secret -l owner=helm; k create -f first.json");
        let fields = ["live:   web:2", "env[name=A]", "hostPID", "by helm", "was interrupted", "3 drifted fields"];
        scene.run("drift audit").expect(1, &fields).lacks(&["cpu"]);
    }
}

#[test]
fn additions_are_found_without_managed_fields() {
    let scene = Scene::installed(4, "@web\n@service web | ports: [{port: 80}]");
    scene.grant("get,list", "configmaps,secrets,services,deployments.apps");
    scene.must(r#"k patch deploy/web svc/web --type=merge -p '{"metadata": {"managedFields": [{}]}}'"#);
    for user in ["", "--as $NS"] {
        scene.run(&format!("drift audit {user}")).expect(0, &[]);
    }
    scene.must("k set env deploy/web DEBUG=1");
    for user in ["", "--as $NS"] {
        scene.run(&format!("drift audit {user}")).expect(1, &["env[name=DEBUG]", "added in the cluster"]);
    }
}

/// Under a read-only account, only the table of defaults tells these from edits.
#[test]
fn the_servers_defaults_are_known() {
    let probe = "ports: [{containerPort: 80}], livenessProbe: {httpGet: {port: 80}}";
    let env = "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}} }]";
    let job = "template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]} }";
    let scene = Scene::installed(
        3,
        &format!(
            "@web {probe}, {env} | serviceAccountName: a, volumes: [{{name: v, secret: {{secretName: s}} }}]
             @db - | - | volumeClaimTemplates: [{{metadata: {{name: d}}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1024Mi}} }} }} }}]
             @service web | type: LoadBalancer, ports: [{{port: 80}}]
             @object batch/v1 | CronJob | name: c | spec: {{schedule: '@daily', jobTemplate: {{spec: {{ {job} }} }} }}
             @secret s | stringData: {{a: b}}"
        ),
    );
    scene.grant("get,list", "configmaps,secrets,services,deployments.apps,statefulsets.apps,cronjobs.batch");
    scene.must(r#"k patch deploy/web sts/db svc/web cronjob/c secret/s --type=merge -p '{"metadata": {"managedFields": [{}]}}'"#);
    scene.run("drift audit --as $NS").expect(0, &["5 objects"]);
}

#[test]
fn only_suspects_get_a_dry_run_unless_failures_count() {
    let scene = Scene::installed(4, "@config clean\n@config edited | a: one");
    scene.must(r#"k patch cm edited -p '{"data":{"a":"two"}}'"#);
    let webhook = Front::start(&scene, |request| {
        let review: serde_json::Value = serde_json::from_slice(request.body()).unwrap();
        let is_allowed = review["request"]["name"] != "clean";
        Reply::admission(&review, serde_json::json!({"allowed": is_allowed, "status": {"message": "it was asked"}}))
    });
    webhook.register(&scene, "Validating", "configmaps", "k annotate cm clean a=b --dry-run=server");
    scene.run("drift audit").expect(1, &["1 drifted"]).lacks(&["it was asked"]);
    scene.run("drift audit --fail-on reject").expect(3, &["it was asked"]);
}

#[test]
fn an_empty_list_that_the_server_stores_as_null_is_no_drift() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@object rbac.authorization.k8s.io/v1 | Role | name: r | rules: []");
        scene.run("drift audit").expect(0, &["Found no drift"]);
    }
}
