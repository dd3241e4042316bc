//! Which release a piped stream belongs to.

use crate::harness::{Sandbox, Scene};

const NAMED: &str =
    "@config {{ .Release.Name }}-a | v: x{{ .Values.v }}\n@service {{ .Release.Name }}-b | ports: [{port: 80}]";

/// A scene whose chart has a name of its own, so that no other test's release fits its streams.
fn scene_with(manifest: &str) -> Scene {
    let scene = Scene::new(4);
    scene.chart_named(&scene.namespace, manifest);
    scene
}

#[test]
fn helmfile_streams_several_releases_in_several_namespaces() {
    let scene = scene_with(NAMED);
    let release =
        |name: &str, namespace: &str| format!("- {{name: {name}, namespace: $NS-{namespace}, chart: ./$NS}}\n");
    scene.write(
        "helmfile.yaml",
        &format!("releases:\n{}{}{}", release("one", "x"), release("two", "x"), release("three", "y")),
    );
    scene.must("helmfile sync -q; k -n $NS-x delete cm two-a");
    let heading =
        |name: &str, namespace: &str| format!("Release {name} in {}-{namespace}, revision 1", scene.namespace);
    let expected = [
        &format!("2 unchanged releases: {0}-x/one and {0}-y/three", scene.namespace),
        &heading("two", "x"),
        "+ ConfigMap two-a",
        "1 to add, 5 unchanged",
    ];
    scene.run("helmfile template -q | drift -f -").expect(1, &expected);
}

#[test]
fn releases_of_one_kind_are_told_apart_by_their_names() {
    let scene = scene_with("@config {{ .Release.Name }}");
    scene.must("helm install one $NS; helm install two $NS");
    scene.run("(helm template one $NS; helm template two $NS) | drift -f -").expect(0, &["/one and ", "/two"]);
    scene
        .run("helm template three $NS | drift -f - -n $NS")
        .expect(2, &["with its objects renamed, or a new one", "--release"]);
    scene.run("helm template three $NS | drift -f - -n $NS --release three").expect(1, &["first install", "1 to add."]);
}

#[test]
fn a_new_release_beside_an_installed_one_is_a_first_install() {
    let scene = scene_with(NAMED);
    scene.must("helm install app $NS");
    let both = "(helm template app $NS; helm template app-staging $NS) | drift -f -";
    scene.run(both).expect(1, &["/app\n", "first install", "2 to add, 2 unchanged"]);
    scene.run("helm template app-staging $NS | drift -f -").expect(2, &["--release"]);
}

#[test]
fn two_readings_stop_the_run_and_name_the_flag() {
    let scene = scene_with("@config {{ .Values.name }}");
    scene.must("helm install one $NS --set name=a; helm install two $NS --set name=b");
    let render = "helm template two $NS --set name=c | drift -f -";
    scene.run(render).expect(2, &["fits 2 releases", "--release"]);
    scene.run(&format!("{render} --release two")).expect(1, &["+ ConfigMap c", "- ConfigMap b"]);

    scene.must("for n in x y; do helm install far $NS -n $NS-$n --create-namespace --set name=far; done");
    scene
        .run("helm template far $NS --set name=far | drift -f - --release far")
        .expect(2, &["name the namespace with -n"]);
    scene.run("helm template far $NS --set name=far | drift -f - -n $NS-y").expect(0, &["Release far"]);
}

#[test]
fn a_second_install_does_not_take_the_first_ones_identity() {
    let scene = scene_with("@config c\n@object rbac.authorization.k8s.io/v1 | ClusterRole | name: $NS");
    scene.must("helm install app $NS");
    scene
        .run("helm template app $NS | drift -f - -n $NS-x")
        .expect(3, &["first install", "belongs to the release app"]);
}

#[test]
fn the_placeholder_name_gets_a_hint() {
    let scene = scene_with(NAMED);
    scene.must("helm install app $NS");
    scene
        .run("helm template $NS | drift -f -")
        .expect(1, &["helm template NAME CHART", "first install"])
        .lacks(&["to remove"]);
}

#[test]
fn a_part_of_a_release_removes_nothing() {
    let scene = Scene::installed(4, "@config a\n@config b\n@config c");
    scene.chart("@config a");
    scene.run("piped").expect(1, &["2 to remove"]);
    scene.run("piped --partial").expect(0, &["no changes"]);
}

#[test]
fn records_in_config_maps_are_found() {
    let scene = Scene::new(4);
    scene.chart("@config a\n@config b");
    scene.must("HELM_DRIVER=configmap helm install app chart");
    scene.chart("@config a");
    for command in ["piped", "HELM_DRIVER=configmaps drift upgrade app chart"] {
        scene.run(command).expect(1, &["revision 1", "- ConfigMap b"]);
    }
    scene.run("HELM_DRIVER=sql drift audit").expect(2, &["only the secret and configmap drivers"]);
}

#[test]
fn a_stream_without_comments_is_known_by_its_live_objects() {
    let scene = Scene::installed(4, "@config a\n@config b\n@config test | - | annotations: {helm.sh/hook: test}");
    scene.run("helm template app chart --no-hooks | grep -v '^#' | drift -f -").expect(0, &["Release app"]);
    scene.run("helm template app chart --output-dir out; drift -R -f out").expect(0, &["Release app"]);
}

#[test]
fn a_kind_from_crds_may_be_missing_from_a_first_installs_stream() {
    let scene = Scene::without_namespace(Sandbox::shared(), 4);
    scene.chart("@widget a: 1\n@config c");
    scene
        .run("piped -n $NS")
        .expect(1, &["2 to add", "2 not verified", "its namespace does not exist yet", "--include-crds"]);
}

#[test]
fn plain_files_are_applied_as_kubectl_would() {
    let scene = Scene::new(4);
    scene.write("plain/a.yaml", &Scene::expand("@config a | x: '1', z: '1'"));
    scene.run("drift -f plain").expect(1, &["not from Helm", "+ ConfigMap a"]);
    scene.must("k apply --server-side -f plain");
    scene.run("drift -f plain").expect(0, &["no changes"]);
    scene.write("plain/a.yaml", &Scene::expand("@config a | x: '2'"));
    scene.run("drift -f plain").expect(1, &["data.x", "data.z"]);
    scene.run("drift -f plain --field-manager other").expect(3, &["conflict: data.x belongs to kubectl"]);
}
