//! The roles in docs/rbac.yaml.

use crate::harness::Scene;

fn bind(scene: &Scene, role: &str) {
    scene.must(&format!(
        "k apply --server-side -f $PROJECT/docs/rbac.yaml; k create clusterrolebinding $NS --clusterrole={role} --user=$NS
         until k auth can-i list secrets --as $NS; do sleep 0.05; done"
    ));
}

#[test]
fn neither_role_reaches_into_a_pod_or_a_node() {
    for role in ["helmdrift-read-only", "helmdrift-exact"] {
        let scene = Scene::new(4);
        bind(&scene, role);
        for target in ["pods/exec", "pods/attach", "pods/portforward", "pods/proxy", "services/proxy", "nodes/proxy"] {
            for verb in ["get", "create"] {
                let target = target.replace('/', " --subresource=");
                assert_eq!(
                    scene.run(&format!("k auth can-i {verb} {target} --as $NS")).stdout,
                    "no\n",
                    "{role} {target}"
                );
            }
        }
        let resources = scene.must(&format!("k get clusterrole {role} -o jsonpath='{{.rules[*].resources}}'"));
        assert!(resources.contains("secrets") && !resources.contains(['*', '/']), "{resources}");
    }
}

#[test]
fn the_word_denied_in_a_name_is_no_verdict() {
    let scene = Scene::installed(4, "@config access-denied | a: b");
    bind(&scene, "helmdrift-read-only");
    scene.run("drift upgrade app chart --as $NS").expect(0, &["no changes"]);
    scene.chart("@config access-denied | a: c\n@config denied-request");
    scene.run("drift upgrade app chart --as $NS").expect(1, &["not verified"]).lacks(&["would fail"]);
}
