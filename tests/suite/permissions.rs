//! Accounts that may not patch, or may not read.

use crate::harness::Scene;
use crate::roles::add_exact_account;
use crate::snapshot;

const CHART: &str = r#"
@web tty: false, resources: {limits: {cpu: 0.5}}, env: [{name: A, value: a}] | - | replicas: 3
@db - | - | volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}} }}]
@service web | clusterIP: "", ports: [{port: 80}]
@secret s | stringData: {a: b}
@config c | a: b
"#;

fn bind_reader(scene: &Scene) {
    scene.must(
        "k apply --server-side -f $PROJECT/docs/rbac.yaml; k create rolebinding check --clusterrole=helmdrift-read-only --user=$NS
         until k auth can-i get secrets --as $NS; do sleep 0.05; done",
    );
}

#[test]
fn a_read_only_account_gets_a_local_prediction() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, CHART);
        bind_reader(&scene);
        for command in ["piped", "drift upgrade app chart"] {
            scene
                .run(&format!("{command} --as $NS --fail-on change,drift,reject"))
                .expect(0, &["no changes. 5 unchanged."]);
        }
        scene.must(r#"k patch deploy web -p '{"spec":{"replicas":5}}'; k set env deploy/web A-; k label cm c by=hand"#);
        scene.chart(&CHART.replace("a: b\n", "new: c\n").replace("cpu: 0.5", "cpu: 2500m"));
        let [exact, local] = ["", "--as $NS"].map(|user| scene.run(&format!("piped -o json {user}")));
        assert_eq!(exact.status, local.status);
        for (exact, local) in
            exact.json()["resources"].as_array().unwrap().iter().zip(local.json()["resources"].as_array().unwrap())
        {
            ["action", "changes", "drift", "rejection"].iter().for_each(|key| assert_eq!(exact[key], local[key]));
        }
        if helm == 4 {
            snapshot!(scene, "read_only", scene.run("piped --as $NS"));
        }
    }
}

#[test]
fn the_exact_account_verifies_everything() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, CHART);
        if !add_exact_account(&scene, "-n $NS") {
            return;
        }
        let role = "@object rbac.authorization.k8s.io/v1 | Role | name: r | rules: [{apiGroups: [''], resources: [pods/exec], verbs: [create]}]";
        scene.chart(&(CHART.replace("@config c", "@config renamed").replace("replicas: 3", "replicas: 4") + role));
        scene
            .run("drift upgrade app chart --as $NS")
            .expect(1, &["2 to add, 1 to change, 1 to remove"])
            .lacks(&["not verified", "may not delete"]);
    }
}

#[test]
fn what_cannot_be_read_is_unknown() {
    let scene = Scene::installed(4, "@config c\n@web");
    scene.grant("get,list,patch", "configmaps,secrets");
    scene.run("piped --as $NS").expect(2, &["? Deployment web", "1 not checked"]).lacks(&["no changes"]);
    scene.run("piped --as $NS --ignore Deployment").expect(0, &["no changes", "1 ignored"]);
    scene.run("drift helm-diff upgrade app chart --as $NS --detailed-exitcode").expect(1, &["could not check"]);
}

#[test]
fn without_the_record_removals_are_unknown() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@config c | a: b");
        scene.grant("get,list", "configmaps");
        scene
            .run("piped --as $NS")
            .expect(2, &["Release app", "removals and drift are unknown"])
            .lacks(&["no changes"]);
        scene.run("piped --as $NS --partial").expect(0, &["no changes"]);
        scene.chart("@config c | a: c");
        scene.run("piped --as $NS --partial").expect(1, &["data.a"]);
    }
}

#[test]
fn a_local_prediction_takes_zeros_and_nulls_seriously() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@web env: null | automountServiceAccountToken: false\n@config c");
        bind_reader(&scene);
        scene.must(r#"k set env deploy/web A=1; k patch deploy web -p '{"spec":{"template":{"spec":{"automountServiceAccountToken":null}}}}'"#);
        scene.chart("@web env: null | automountServiceAccountToken: false\n@config c | empty: ''");
        let env = if helm == 3 { "drift: added by kubectl-set" } else { "env[name=A]" };
        scene.run("piped --as $NS").expect(1, &["drift: deleted in the cluster", "data.empty", env]);
    }
}

#[test]
fn the_word_denied_in_a_name_is_no_verdict() {
    let scene = Scene::installed(4, "@config access-denied | a: b");
    bind_reader(&scene);
    scene.run("drift upgrade app chart --as $NS").expect(0, &["no changes"]);
    scene.chart("@config access-denied | a: c\n@config denied-request");
    scene.run("drift upgrade app chart --as $NS").expect(1, &["not verified"]).lacks(&["would fail"]);
}

#[test]
fn a_failure_that_the_estimate_finds_is_marked_as_not_verified() {
    let scene = Scene::installed(4, "@secret s | type: a");
    bind_reader(&scene);
    scene.chart("@secret s | type: b\n@secret new | data: {a: open sesame}");
    let reasons = ["type cannot change once it is created", "data.a must be base64", "not verified"];
    scene.run("piped --as $NS").expect(3, &reasons).lacks(&["sesame"]);
}
