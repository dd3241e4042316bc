//! `--baseline`.

use crate::harness::Scene;

#[test]
fn an_audit_reports_only_new_drift() {
    for helm in [3, 4] {
        let scene = Scene::installed(
            helm,
            "@config c | a: one, b: two\n@config gone\n@secret s | stringData: {x: stored-3f9a1c}",
        );
        scene.must(r#"k patch cm c -p '{"data":{"a":"known"}}'; k delete cm gone"#);
        scene
            .must(r#"k patch secret s -p '{"stringData":{"x":"live-c41d55"}}'; drift audit -o json >old.json || true"#);
        scene.run("drift audit --baseline old.json").expect(0, &["Found no new drift. 3 objects", "3 known"]);

        // The new value comes first, and so takes the known one's mask number.
        scene.must(r#"k patch secret s -p '{"stringData":{"a":"other-77b2e0"}}'"#);
        let run = scene.run("drift audit --baseline old.json");
        run.expect(1, &["New drift found.", "data.a", "3 known"]).lacks(&["data.x", "ConfigMap"]);

        scene.must(r#"k patch cm c -p '{"data":{"a":"edited-again"}}'"#);
        scene.run("drift audit --baseline old.json").expect(1, &["edited-again", "2 known, 1 gone"]);
        scene.must(r#"k patch cm c -p '{"data":{"a":"one"}}'; k patch secret s -p '{"data":{"a":null}}'"#);
        scene.run("drift audit --baseline old.json").expect(0, &["2 known, 1 gone"]);
    }
}

#[test]
fn a_reviewed_plan_holds_until_anything_differs() {
    let scene = Scene::installed(4, "@config c | a: old\n@config leaving");
    scene.chart(
        "@config c | a: {{ default \"new\" .Values.a }}, random: x{{ randAlpha 9 }}\n\
         {{ if not .Values.skip }}\n@config added | b: {{ default \"first\" .Values.b }}\n{{ end }}",
    );
    scene.must("drift upgrade app chart -o json >plan.json || true");
    let again = |flags: &str| scene.run(&format!("drift upgrade app chart --baseline plan.json {flags}"));
    again("").expect(0, &["The reviewed plan still holds."]);
    again("--set a=other").expect(1, &["The plan is not the one that was reviewed.", "other"]).lacks(&["leaving"]);
    again("--set b=second").expect(1, &["ConfigMap added", "second"]);
    again("--set skip=true").expect(1, &["1 gone", "/added"]);
    again("--set skip=true -o junit").expect(1, &["<failure"]);

    scene.must(r#"drift upgrade app chart --baseline plan.json -o json >partial.json; echo '{}' >other.json"#);
    scene.run("drift audit --baseline partial.json").expect(2, &["it was made with --baseline"]);
    scene.run("drift audit --baseline other.json").expect(2, &["it is not a report of -o json"]);
    scene.run("drift audit --baseline plan.json -o json=plan.json").expect(2, &["would overwrite"]);
    again("-o undo").expect(2, &["takes no --baseline"]);
    again("").expect(0, &["still holds"]);
}

#[test]
fn a_known_failure_still_fails() {
    let scene = Scene::installed(4, "@config c | a: one");
    scene.must(r#"k patch cm c -p '{"data":{"a":"edited"}}'; drift upgrade app chart -o json >plan.json || true"#);
    scene.run("drift upgrade app chart --baseline plan.json").expect(3, &["The upgrade would fail."]);
}

#[test]
fn a_report_without_the_content_of_added_objects_is_a_baseline() {
    let scene = Scene::installed(4, "@config c");
    scene.chart("@config c\n@config added");
    let report = r#"{"version": 1, "releases": [], "hooks": [], "notes": [], "resources": [{"apiVersion": "v1",
        "kind": "ConfigMap", "namespace": "NS", "name": "added", "action": "add", "changes": [], "drift": []}]}"#;
    scene.write("template.json", report);
    scene.must("sed s/NS/$NS/ template.json >plan.json");
    scene.run("drift upgrade app chart --baseline plan.json").expect(0, &["1 known"]);
}
