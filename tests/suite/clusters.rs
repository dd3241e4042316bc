//! One report for several clusters.

use crate::harness::Scene;
use crate::snapshot;

#[test]
fn what_clusters_have_in_common_is_shown_once() {
    let scene = Scene::installed(4, "@config c | a: one\n@config d | a: one");
    // `eu` and `us` lead to the same cluster.
    scene.write_kubeconfig("kubeconfig", |config| {
        let context = config["contexts"][0]["context"].clone();
        let named = |name| serde_json::json!({"name": name, "context": context});
        config["contexts"] =
            serde_json::json!([named("eu"), named("us"), {"name": "lost", "context": {"cluster": "gone"}}]);
        config["current-context"] = "eu".into();
    });
    scene.must("k patch cm c -p '{\"data\": {\"b\": \"added\"}}'");
    snapshot!(scene, "clusters_audit", scene.run("drift audit --all-contexts"));

    scene.chart("@config c | a: one\n@config d | a: two");
    let upgrade = "drift upgrade app chart --context eu --context us";
    snapshot!(scene, "clusters_markdown", scene.run(&format!("{upgrade} -o markdown")));
    scene.run(&format!("{upgrade} -o diff")).expect(1, &["--- live/eu/", "--- live/us/"]);
    scene.run(&format!("{upgrade} -o junit")).expect(1, &["/app (eu)", "(context us)"]);
    scene.run(&format!("{upgrade} --server https://127.0.0.1:1")).expect(2, &["cannot be used with several contexts"]);
    let report = scene.run("piped --all-contexts -o json").expect(2, &[]).json();
    assert!(report["errors"][0].as_str().unwrap().starts_with("lost: ") && report["context"].is_null(), "{report}");
}
