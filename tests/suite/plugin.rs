//! `helm diff`, installed as a plugin and called as helmfile, Helmsman and Ansible call it.

use crate::harness::Scene;
use crate::snapshot;

const CHART: &str = r#"
@web image: 'web:{{ default 1 .Values.tag }}'
@service web | clusterIP: "", ports: [{port: 80}]
@secret s | stringData: {password: 'password-{{ default 1 .Values.tag }}'}
"#;

fn with_plugin(helm: u8) -> Scene {
    let scene = Scene::new(helm);
    scene.chart(CHART);
    scene.must("$PROJECT/scripts/install-helm-plugin $(type -P kubectl-helmdrift)");
    scene
}

#[test]
fn helmfile_repairs_drift() {
    for helm in [3, 4] {
        let scene = with_plugin(helm);
        scene.write("helmfile.yaml", "releases:\n- {name: one, namespace: $NS, chart: ./chart}\n- {name: two, namespace: $NS-x, chart: ./chart}\n");
        let apply = || {
            scene.must("helmfile apply -q >&2; k get secrets -A -l owner=helm,status=deployed --no-headers | grep ^$NS | awk '{print $2}' | sort").replace("sh.helm.release.v1.", "")
        };
        assert_eq!(apply(), "one.v1\ntwo.v1\n");
        assert_eq!(apply(), "one.v1\ntwo.v1\n");
        scene.must("k -n $NS-x delete deploy web; k annotate svc web kept=yes");
        assert_eq!(apply(), "one.v1\ntwo.v2\n");
        scene.must("k -n $NS-x get deploy web");
    }
}

#[test]
fn helmfile_diff_shows_a_predicted_failure() {
    let scene = with_plugin(4);
    scene.write("helmfile.yaml", "releases: [{name: app, namespace: $NS, chart: ./chart}]");
    scene.must("helm install app chart; k set image deploy/web web=web:9");
    let shown = scene.must("helmfile diff -q --skip-deps");
    assert!(shown.contains("predicts that Helm will fail") && shown.contains("conflict"), "{shown}");
}

#[test]
fn the_command_lines_of_helmsman_and_ansible_work() {
    for helm in [3, 4] {
        let scene = with_plugin(helm);
        scene.write("values.yml", "tag: 2");
        scene.must("helm install app chart -f values.yml");
        let helmsman = "helm diff --suppress-secrets --no-color --context 3 --dry-run=server upgrade app chart --namespace $NS --version 1.0.0 -f values.yml";
        let ansible = "HELM_NAMESPACE=$NS helm diff upgrade app chart --reset-values=False --reuse-values --plain-http";
        let ansible_with_file = "helm diff upgrade app chart --reset-values=True -f=values.yml";
        for command in [helmsman, ansible, ansible_with_file] {
            assert_eq!(scene.run(command).to_string(), "[exit 0]", "{command}");
            scene.run(&format!("{command} --set-string tag=3")).expect(0, &["web, Deployment (apps) has changed:"]);
        }
        scene.run("helm plugin list; helm help").expect(0, &["diff", "3.15.11+helmdrift", "This is helmdrift"]);
        assert_eq!(scene.must("helm diff version"), concat!("3.15.11+helmdrift.", env!("CARGO_PKG_VERSION"), "\n"));
    }
}

#[test]
fn the_formats_are_those_of_helm_diff() {
    let scene = with_plugin(4);
    scene.must("helm install app chart");
    for (format, clean) in [("diff", ""), ("dyff", ""), ("json", "[]\n"), ("structured", "[]\n")] {
        assert_eq!(scene.must(&format!("helm diff upgrade app chart --output {format}")), clean);
    }
    scene.must("k delete service web");
    for format in ["diff", "simple", "json", "structured"] {
        let run = scene.run(&format!("HELM_DIFF_OUTPUT={format} helm diff upgrade app chart --set tag=2 -C 2"));
        snapshot!(scene, format!("helm_diff_{format}"), run);
    }
    let diff = |flags: &str| scene.run(&format!("helm diff upgrade app chart --set tag=2 {flags}"));
    diff("--show-secrets-decoded").expect(0, &["+   password: password-2"]);
    diff("-q --show-secrets")
        .expect(0, &["Changes suppressed on sensitive content of type Secret"])
        .lacks(&["password"]);
    diff("--suppress-output-line-regex image:").expect(0, &["Deployment (apps) has changed, but diff is empty"]);
    scene.run("HELM_DIFF_COLOR=true helm diff upgrade app chart").expect(0, &["\x1b[32m"]);
    scene.run("HELM_DIFF_TPL=t helm diff upgrade app chart --output template").expect(1, &["--output structured"]);
}

#[test]
fn two_only_ever_means_changed() {
    let scene = with_plugin(4);
    let diff = |arguments: &str| scene.run(&format!("helm diff upgrade --detailed-exitcode {arguments}"));
    diff("app chart").expect(1, &["--allow-unreleased"]);
    diff("app chart --allow-unreleased").expect(2, &["has been added"]);
    diff("app chart --typo").expect(1, &["--typo"]);
    diff("app ./absent --install").expect(1, &["helm failed"]);
    scene.must("helm install app chart; k annotate deploy web kept=yes");
    assert_eq!(diff("app chart").expect(0, &["Drift that this upgrade leaves in place"]).stdout, "");
    scene.run("HELM_DIFF_IGNORE_UNKNOWN_FLAGS=true helm diff upgrade app chart --typo value --other=1").expect(0, &[]);

    scene.must("k set image deploy/web web=web:2");
    diff("app chart").expect(2, &["WARNING", "conflict:", "Deployment (apps) has changed"]);
    scene.chart(&CHART.replacen("default 1", "default 2", 1));
    diff("app chart").expect(2, &["only the release record changes", "+ ", "image: web:2"]);
}

#[test]
fn revisions_releases_and_charts_are_compared() {
    for helm in [3, 4] {
        let scene = with_plugin(helm);
        scene.must("helm install app chart; helm upgrade app chart --set tag=2; helm install app chart -n $NS-x --create-namespace --set tag=3");
        let shows = |command: &str, old: &str, new: &str| {
            let lines = scene
                .run(&format!("helm diff {command} --detailed-exitcode"))
                .expect(2, &[])
                .lacks(&["password-"])
                .stdout;
            let images: Vec<_> = lines
                .lines()
                .filter(|line| line.contains("image:"))
                .map(|line| format!("{}{}", &line[..1], line.rsplit(' ').next().unwrap()))
                .collect();
            assert_eq!(images.join(" "), format!("{old} {new}").trim(), "{command}");
        };
        shows("revision app 1", "-web:1", "+web:2");
        shows("revision app 2 1", "-web:2", "+web:1");
        shows("release app $NS-x/app", "-web:2", "+web:3");
        scene.chart_named("next", &CHART.replace("default 1", "default 4"));
        shows("local chart next", "-web:1", "+web:4");
        shows("upgrade app next --dry-run=client --kubeconfig absent", "", "+web:4");
        scene.must("k delete service web");
        shows("rollback app 1", "-web:2", "+web:1");
        scene.run("helm diff rollback app 1").expect(0, &["web, Service (v1) has been added"]);
        scene.run("helm diff revision app 9").expect(1, &["revision 9"]);
        scene.run("helm diff revision app 1 --set a=b").expect(1, &["--set is for rendering"]);

        scene.chart_named("renamed", &CHART.replace("@service web", "@service www"));
        scene
            .run("helm diff local chart renamed --output simple -D 0.5")
            .expect(0, &["0 to add, 1 to change, 0 to destroy"]);
    }
}

#[test]
fn another_diff_plugin_is_left_alone() {
    let scene = Scene::new(4);
    scene.write("plugins/helm-diff/plugin.yaml", "name: \"diff\"\nversion: 3.15.0\n");
    scene
        .run("$PROJECT/scripts/install-helm-plugin $(type -P kubectl-helmdrift)")
        .expect(1, &["helm plugin uninstall diff"]);
    assert_eq!(scene.must("ls plugins"), "helm-diff\n");
}
