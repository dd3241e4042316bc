//! Runs that must not read as clean, and failures that must read as failures.

use crate::harness::Scene;

#[test]
fn a_chart_that_does_not_render_fails_in_every_format() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@config c\n{{ if .Values.stop }}{{ fail \"told to stop\" }}{{ end }}");
        scene.write("chart/values.schema.json", r#"{"properties": {"replicas": {"type": "integer"}}}"#);
        for (flags, text) in [("--set stop=true", "told to stop"), ("--set replicas=many", "replicas")] {
            for format in ["text", "diff", "json", "markdown", "junit"] {
                scene
                    .run(&format!("drift upgrade app chart {flags} -o {format}"))
                    .expect(3, &[text])
                    .lacks(&["to remove"]);
            }
            scene.run(&format!("drift helm-diff upgrade app chart {flags}")).expect(1, &[text]);
            scene.run(&format!("helm upgrade app chart {flags}")).expect(1, &[text]);
        }
    }
}

#[test]
fn a_run_that_ends_early_leaves_no_old_report() {
    let scene = Scene::installed(4, "@config c");
    let outputs = "-o markdown=r.md -o json=r.json -o junit=r.xml";
    scene.must(&format!("drift upgrade app chart {outputs}"));
    scene.run(&format!("drift upgrade app ./gone {outputs}")).expect(2, &["./gone"]);
    for file in ["r.md", "r.json", "r.xml"] {
        assert!(scene.read(file).contains("./gone"), "{}", scene.read(file));
    }
    scene.run(&format!("drift upgrade app chart --config gone.yaml {outputs}")).expect(2, &[]);
    assert_eq!(scene.read("r.md"), "");
}

#[test]
fn junit_fails_exactly_when_the_exit_status_does() {
    let scene = Scene::installed(4, "@config c");
    for (fail_on, status) in [("change", 1), ("reject", 3), ("drift", 0)] {
        let run = scene.run(&format!("drift upgrade app chart --labels 'a b=c' --fail-on {fail_on} -o junit"));
        assert_eq!(run.expect(status, &[]).stdout.contains("<failure"), status != 0);
    }
}

#[test]
fn a_release_that_the_input_lacks_is_named() {
    let scene = Scene::installed(4, "@config c");
    scene.run("piped --release app --release legacy").expect(2, &["Release legacy", "has none of its objects"]);
}

#[test]
fn status_is_data_without_the_subresource() {
    let mode = |mode: &str| format!("@object $NS.example.com/v1 | Widget | name: w | status: {{mode: {mode}}}");
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        let crd = Scene::expand("@crd").replace(
            "type: object, properties",
            "x-kubernetes-preserve-unknown-fields: true, type: object, properties",
        );
        scene.write("crd.yaml", &crd);
        scene.chart(&mode("one"));
        scene.must("k create -f crd.yaml; k wait --for condition=established -f crd.yaml; helm install app chart");
        scene.chart(&mode("two"));
        scene.run("piped").expect(1, &["status.mode"]);
        scene.must(r#"k patch widgets.$NS.example.com w --type=merge -p '{"status": {"mode": "mine"}}'"#);
        scene.run("drift audit").expect(1, &["live:   mine"]);
    }
}

#[test]
fn an_edit_that_the_chart_adopts_is_a_change_and_no_drift() {
    let scene = Scene::installed(4, "@web");
    scene.must("k set image deploy/web web=web:2");
    scene.chart("@web image: 'web:2'");
    scene.run("piped --fail-on drift").expect(0, &["the chart now adopts it"]).lacks(&["no changes"]);
    scene.run("piped").expect(1, &[]);
    scene.run("helm upgrade app chart; drift audit").expect(0, &[]);
}

#[test]
fn a_hint_to_delete_a_claim_mentions_its_data() {
    let scene = Scene::installed(4, "@claim disk | 5Gi");
    scene.chart("@claim disk | 1Gi");
    scene.run("piped").expect(3, &["can delete its data"]);
}

#[test]
fn files_of_crds_that_cannot_be_checked_are_named() {
    let scene = Scene::installed(4, "@config c");
    scene.grant("get,list,patch", "configmaps,secrets");
    scene.write("chart/crds/all.yaml", &Scene::expand("@crd"));
    scene.run("drift upgrade app chart --as $NS").expect(2, &["? CustomResourceDefinition"]);

    scene.chart(r#"{{ if not (lookup "v1" "Namespace" "" "$NS") }}{{ fail "offline" }}{{ end }}"#);
    scene.run("drift upgrade other chart --install").expect(1, &["CustomResourceDefinition"]);
    scene.chart_named("chart/charts/sub", "");
    scene.must("sed -i 's,chart/charts/,,' chart/charts/sub/Chart.yaml; mv chart/crds chart/charts/sub");
    scene.run("drift upgrade other chart --install").expect(1, &["CustomResourceDefinition"]);
    // In Helm 3's `helm template`, `lookup` finds nothing.
    let with_helm_3 = scene.run("HELM_BIN=$HELM3_BIN/helm drift upgrade other chart --install");
    with_helm_3.expect(2, &["subcharts' crds/ were not checked"]);
}
