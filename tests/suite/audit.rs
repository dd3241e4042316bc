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
