//! The risk `ownership`, held against what the next upgrade really does.

use crate::harness::Scene;

const CHART: &str = "@web image: 'web:{{ default 1 .Values.n }}', env: [{name: A, value: a}]
    @secret s | stringData: {key: 'v{{ .Values.n }}'}";

#[test]
fn an_edit_that_was_undone_by_hand_conflicts_only_server_side() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, CHART);
        scene.run("drift audit --fail-on ownership").expect(0, &[]);
        scene.must("k set image deploy/web web=web:9; k set image deploy/web web=web:1");
        let (status, texts) = match helm {
            4 => (1, &["kubectl-set holds spec.template.spec.containers[name=web].image of Deployment web"][..]),
            _ => (0, &[][..]),
        };
        scene.run("drift audit").expect(0, texts);
        scene.run("drift audit --fail-on ownership").expect(status, texts);
        scene.run("piped --fail-on ownership").expect(status, texts);
        scene.run("drift audit --fail-on ownership --accept ownership=Deployment/web").expect(0, &[]);
        scene.run("helm upgrade app chart --set n=2").expect(status, &[]);
    }
}

#[test]
fn list_keys_and_string_data_cannot_conflict() {
    let scene = Scene::installed(4, CHART);
    scene.must(
        r#"for value in other v; do k patch secret s -p "{\"stringData\": {\"key\": \"$value\"}}"; done
           echo '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
                  spec: {template: {spec: {containers: [{name: web, env: [{name: A}]}]}}}}' |
               sed '1i#' | k apply --server-side -f -"#,
    );
    scene.run("drift audit --fail-on drift,ownership").expect(0, &[]);
    scene.must("helm upgrade app chart --set n=2");
}
