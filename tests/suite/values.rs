//! Values that the chart does not read, and values or defaults that an upgrade leaves out.

use crate::harness::Scene;

/// The messages of the risks about values, and how often Helm rendered with other values.
fn check(scene: &Scene, flags: &str) -> (Vec<String>, usize) {
    let report = counting_renders(scene, flags);
    let risks = report["risks"].as_array().unwrap().iter().filter(|risk| risk["kind"] == "values");
    (risks.map(|risk| risk["message"].as_str().unwrap().to_owned()).collect(), renders(scene))
}

fn counting_renders(scene: &Scene, flags: &str) -> serde_json::Value {
    scene.write("counted", "#!/bin/sh\necho \"$*\" >>calls\nexec helm \"$@\"\n");
    scene.run(&format!("chmod +x counted; : >calls; HELM_BIN=./counted drift upgrade app chart -o json {flags}")).json()
}

fn renders(scene: &Scene) -> usize {
    scene.read("calls").lines().filter(|call| call.contains("--skip-schema-validation")).count()
}

fn named(scene: &Scene, flags: &str) -> Vec<String> {
    check(scene, flags).0
}

fn shop(helm: u8) -> Scene {
    let scene = Scene::new(helm);
    scene.chart(
        r#"@config main | type: {{ .Values.service.spec.type }}, port: "{{ default 80 .Values.undeclared }}"
@config maps | a: {{ quote (toJson .Values.annotations) }}, note: "{{ tpl .Values.note . }}"
@config dashed | a: "{{ index .Values "with-dash" }}", gates: {{ quote (toJson .Values.gates) }}
{{- with .Values.worker }}
@config worker | size: "{{ .size }}" {{ if eq .mode "batch" }}, queue: "{{ .queue }}" {{ end }}
{{- if eq .mode "batch" }}
@config limits | a: {{ quote (toJson .limits) }}
{{- end }}
{{- end }}
{{- if .Values.ingress.enabled }}
@config ingress | host: "{{ .Values.ingress.host }}{{ .Values.ingress.class }}", all: {{ quote (toJson .Values.ingress) }}
{{- end }}"#,
    );
    scene.write("chart/templates/NOTES.txt", "{{ .Values.greeting }}");
    scene.write(
        "chart/values.yaml",
        "{service: {spec: {type: ClusterIP}}, annotations: {}, note: '', gates: {a: true}, list: [], \
         worker: {size: 1, mode: web, limits: {cpu: 1}}, ingress: {enabled: false, host: ''}}",
    );
    scene.must("helm install app chart");
    scene
}

#[test]
fn typos_and_renamed_keys_are_named() {
    for helm in [3, 4] {
        let scene = shop(helm);
        let (risks, renders) = check(&scene, "--set service.type=NodePort,ingress.enabeld=true --set-literal nope=x");
        let expected = [
            "ingress.enabeld is set, but the chart does not read it; it has ingress.enabled",
            "nope is set, but the chart does not read it",
            "service.type is set, but the chart does not read it; it has service.spec.type",
        ];
        assert_eq!((risks, renders), (expected.map(String::from).into(), 1));
        assert_eq!(named(&scene, "--set worker.colour=red").len(), 1);
        assert_eq!(named(&scene, "--set ingress.enable=true,gates.smtp.enabled=true").len(), 1);
        assert_eq!(named(&scene, "--set annotatoins=null").len(), 1);
        scene.run("echo 'servcie: {a: 1}' | drift upgrade app chart -f - --fail-on values").expect(1, &["servcie.a"]);
    }
}

#[test]
fn values_that_the_chart_knows_cost_no_render() {
    let scene = shop(4);
    let flags =
        "--set annotations.team=a,undeclared=80,ingress.host=h,ingress.class=c,greeting=hi,global.x=1,list[0].a=1";
    assert_eq!(check(&scene, flags), (vec![], 0));
}

#[test]
fn values_that_are_read_indirectly_or_with_other_settings_are_not_named() {
    let scene = shop(4);
    scene.write("own.yaml", "shared: &text '{{ .Values.mine }}'\nnote: *text\nmine: 1\nwith-dash: a\nleftover:\n");
    let flags = "-f own.yaml --set worker.queue=q,worker.limits.memory=1Gi,ingress.extra=1,gates.a=null";
    assert_eq!(named(&scene, flags), [""; 0]);
}

#[test]
fn one_typo_among_many_free_keys_takes_few_renders() {
    let scene = shop(4);
    scene.write("chart/templates/random.yaml", &Scene::expand("@config r{{ randNumeric 9 }} | a: x{{ randAlpha 9 }}"));
    let schema = r#"{"properties": {"gates": {"additionalProperties": {"enum": [true, "on"]}}}}"#;
    scene.write("chart/values.schema.json", schema);
    let gates: String = (0..20).map(|index| format!("gates.b{index}=true,gates.s{index}=on,")).collect();
    let (risks, renders) = check(&scene, &format!("--set {gates}typo=1"));
    assert_eq!((risks, renders), (vec!["typo is set, but the chart does not read it".into()], 3));
}

#[test]
fn subcharts_take_values_under_their_alias() {
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        scene.chart("@config main | a: {{ quote (toJson .Values.imported) }}");
        scene.chart_named(
            "chart/charts/db",
            "@config {{ .Chart.Name }} | user: {{ .Values.auth.user }}{{ .Values.suffix }}",
        );
        scene.write("chart/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
        scene.write("chart/charts/db/values.yaml", "{auth: {user: a}, shared: {port: 1}}");
        scene.write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: chart, version: 1.0.0, dependencies: [
              {name: db, version: 1.0.0, alias: store, import-values: [{child: shared, parent: imported}]},
              {name: db, version: 1.0.0, alias: spare, condition: useSpare, tags: [extras]}]}",
        );
        scene.must("helm package chart/charts/db -d chart/charts; rm -r chart/charts/db; helm install app chart");
        assert_eq!(check(&scene, "--set store.auth.user=a,imported.port=1"), (vec![], 0));
        let flags = "--set useSpare=false,tags.extras=true,spare.auth.user=b,spare.suffix=c,store.global.a=1";
        assert_eq!(named(&scene, flags), [""; 0]);
        let risks = named(&scene, "--set db.auth.user=b,store.auth.usr=b,tags.extra=true").join("\n");
        for text in ["db.auth.user is set", "it has store.auth.user", "it has tags.extras"] {
            assert!(risks.contains(text), "{risks}");
        }
    }
}

#[test]
fn values_that_are_dropped_by_accident_are_named() {
    for helm in [3, 4] {
        let scene = shop(helm);
        scene.must("helm upgrade app chart --set worker.size=7,worker.mode=web,ingress.host=off,note=a,dead=1");
        assert_eq!(named(&scene, "--set note=b"), ["the upgrade forgets worker.size, which the last release set"]);
        scene.write("other.yaml", "undeclared: 1");
        assert_eq!(named(&scene, "-f other.yaml").len(), 2);
        scene.write("edited.yaml", "note: b");
        for flags in ["-f edited.yaml", "--set note=b --reset-values", "--set worker.size=null,note=b"] {
            assert_eq!(named(&scene, flags), [""; 0], "{flags}");
        }
        for flags in ["", "--set note=b --reuse-values", "--set note=b --reset-then-reuse-values"] {
            assert_eq!(named(&scene, flags), ["dead is set, but the chart does not read it"], "{flags}");
        }
    }
}

#[test]
fn defaults_that_reuse_values_hides_are_named() {
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        scene.chart("@config c | a: 'x{{ .Values.tag }} {{ .Values.mine }} {{ .Values.gone }} {{ .Values.added }}'");
        scene.write("chart/values.yaml", "{tag: 1, mine: 1, gone: 1, unused: 1}");
        scene.must("helm install app chart --set mine=5,gone=null");
        assert_eq!(check(&scene, "--reuse-values"), (vec![], 0));
        scene.write("chart/values.yaml", "{tag: 2, mine: 2, gone: 2, unused: 2, added: 3}");
        let expected = ["added", "tag"].map(|key| format!("--reuse-values hides the chart's new default for {key}"));
        assert_eq!(named(&scene, "--reuse-values"), expected);
        assert_eq!(named(&scene, "--reset-then-reuse-values"), [""; 0]);
    }
}

/// The flag for each drifted field that has one.
fn adopting_flags(scene: &Scene, flags: &str) -> Vec<String> {
    let report = counting_renders(scene, flags);
    let drift = report["resources"].as_array().unwrap().iter().filter_map(|it| it["drift"].as_array()).flatten();
    let mut flags = Vec::from_iter(drift.filter_map(|drift| drift["adopt"].as_str()).map(String::from));
    flags.sort();
    flags
}

#[test]
fn the_printed_flags_keep_the_edits() {
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        scene.chart(
            r#"apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.web.count }}
  paused: {{ .Values.web.paused }}
  minReadySeconds: {{ default 3 .Values.wait }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:{{ default 1 .Values.image.tag }}", resources: {{ toJson .Values.resources }} }]}
@config c | text: {{ quote .Values.text }}, other: "{{ .Values.unrelated }}" | annotations: {{ toJson .Values.annotations }}"#,
        );
        scene.write(
            "chart/values.yaml",
            "{web: {count: 2, paused: false}, image: {tag: ''}, unrelated: 2, text: a, annotations: {a.b/c: x}, \
             resources: {limits: {cpu: 1}}}",
        );
        scene.must(
            r#"helm install app chart --set unrelated=2
            k scale deploy/web --replicas=5; k set image deploy/web web=web:15; k set resources deploy/web --limits=cpu=500m
            k rollout pause deploy/web; k annotate --overwrite cm/c a.b/c=true; k patch deploy/web -p '{"spec": {"minReadySeconds": 9}}'
            k patch cm/c -p '{"data": {"text": "{it'\''s, a\\b $HOME}"}}'"#,
        );
        let flags = adopting_flags(&scene, "--set unrelated=2");
        let expected = [
            r"--set 'text=\{it'\''s\, a\\b $HOME}'",
            "--set resources.limits.cpu=500m",
            "--set wait=9",
            "--set web.count=5",
            "--set web.paused=true",
            r"--set-string 'annotations.a\.b/c=true'",
            "--set-string image.tag=15",
        ];
        assert_eq!(flags, expected);
        assert_eq!(scene.read("calls").lines().filter(|call| call.starts_with("upgrade")).count(), 4);
        scene
            .run("drift upgrade app chart")
            .expect(if helm == 4 { 3 } else { 1 }, &["--reset-then-reuse-values --set web.count=5"]);
        scene.must(&format!("helm upgrade app chart {}; drift audit", flags.join(" ")));
        assert_eq!(scene.must("k get deploy/web -o jsonpath={.spec.replicas}"), "5");
    }
}

#[test]
fn no_flag_is_printed_that_changes_more_or_holds_a_secret() {
    let scene = Scene::new(4);
    scene.chart(
        "@config c | a: {{ .Values.shared }}, b: {{ .Values.shared }}, fixed: x, password: {{ .Values.word }}
         @secret s | stringData: {a: {{ .Values.hidden }} }",
    );
    scene.write("chart/values.yaml", "{shared: x, word: first-password, hidden: first-secret}");
    scene.must(
        r#"helm install app chart; k patch cm/c -p '{"data": {"a": "z", "fixed": "w", "password": "hunter2-hunter2"}}'
        k patch secret/s -p '{"stringData": {"a": "second-secret"}}'"#,
    );
    assert_eq!(adopting_flags(&scene, ""), [""; 0]);
    scene.run("drift upgrade app chart").lacks(&["hunter2", "second-secret"]);
}
