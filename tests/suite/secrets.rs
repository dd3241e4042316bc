//! Planted values must not appear anywhere, in any form, format or failure.

use base64::prelude::*;

use crate::harness::Scene;
use crate::harness::front::{Front, Reply};

const PLANTED: [&str; 9] = [
    "stored-3f9a1c",
    "rendered-77b2e0",
    "live-c41d55",
    "hook-90ee17",
    "added-b7a3f2",
    "removed-5d20aa",
    "marked-e19c04",
    "7351924860",
    "zq7",
];

/// Runs each command in each format, and returns all that was printed.
fn assert_no_leak(scene: &Scene, commands: &[&str]) -> String {
    let mut all = String::new();
    for command in commands {
        let formats: &[&str] = if command.contains("helm-diff") {
            &["--output diff", "--output structured", "--output dyff"]
        } else {
            &["-o json=1 -o markdown=2 -o junit=3 -o text=4 -o diff --full"]
        };
        for format in formats {
            let output = scene
                .run(&format!("set +e; {command} {format}; echo [status $?]; cat 1 2 3 4 2>&-; rm -f 1 2 3 4"))
                .to_string();
            let status = output.split_once("[status ").and_then(|(_, rest)| rest.split_once(']')).unwrap().0;
            assert!(["0", "1", "2", "3"].contains(&status) && !output.contains("internal error"), "{output}");
            for secret in PLANTED {
                assert!(
                    !output.contains(secret) && !output.contains(&BASE64_STANDARD.encode(secret)),
                    "{secret} in {command}:\n{output}"
                );
            }
            all += &output;
        }
    }
    all
}

const FORMS: [&str; 3] = [
    "helm template app chart 2>/dev/null | drift -f -",
    "drift upgrade app chart --debug",
    "drift helm-diff upgrade app chart",
];

#[test]
fn no_version_of_a_secret_is_printed() {
    let chart = |value: &str, other: &str| {
        format!(
            "@secret s | stringData: {{password: {value}, pin: zq7, edited: same-as-before}}, data: {{token: {{{{ b64enc \"{value}\" }}}} }}
             @secret {other} | stringData: {{password: {other}-{}}}
             @secret hook | stringData: {{password: hook-90ee17, copy: {value}}} | annotations: {{helm.sh/hook: pre-upgrade}}
             @web env: [{{name: URL, value: 'db://me:{value}@host'}}]
             @config c | file: \"user=me\\npassword={value}\\n\", key: marked-e19c04{other}",
            if other == "added" { "b7a3f2" } else { "5d20aa" }
        )
    };
    for helm in [3, 4] {
        let scene = Scene::installed(helm, &chart("stored-3f9a1c", "removed"));
        scene.must("k create secret generic s --from-literal=edited=live-c41d55 --from-literal=pin=zq7 --dry-run=client -o json | k apply -f -");
        scene.chart(&chart("rendered-77b2e0", "added"));
        scene.write(".helmdrift.yaml", "version: 1\nsecrets: ['ConfigMap/c:data.key']");
        let printed = assert_no_leak(&scene, &[&FORMS[..], &["drift audit", "piped --ignore Secret"]].concat());
        assert!(
            printed.contains("data.password\n      - (secret ") && printed.contains("db://me:(secret "),
            "{printed}"
        );
        scene.run("piped --show-secrets").expect(1, &["db://me:rendered-77b2e0@host"]);
    }
}

#[test]
fn no_failure_prints_a_secret() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@secret s | stringData: {password: stored-3f9a1c}");
        for body in [
            "stringData: {password: 7351924860, other: rendered-77b2e0}",
            "data: {password: rendered-77b2e0, pin: zq7}",
            "stringData: [rendered-77b2e0, zq7]",
            "stringdata: {password: rendered-77b2e0}",
            "stringData: {password: {nested: rendered-77b2e0}}",
            "stringData: {password: {rendered-77b2e0}}",
            "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: rendered-77b2e0}",
            "stringData: {password: \"rendered-77b2e0}",
            "stringData: {password: *rendered-77b2e0}",
        ] {
            scene.chart(&format!("@secret s | {body}"));
            for command in FORMS.into_iter().chain(["drift -f chart/templates/all.yaml --release app"]) {
                let printed = assert_no_leak(&scene, &[command]);
                let is_about_it = ["Secret", "all.yaml", "holds no objects"].iter().any(|it| printed.contains(it));
                assert!(is_about_it, "{command} with {body}:\n{printed}");
            }
        }
    }
}

#[test]
fn a_webhook_that_quotes_a_secret_is_scrubbed() {
    let scene = Scene::installed(4, "@secret s | stringData: {password: stored-3f9a1c}");
    let webhook = Front::start(&scene, |request| {
        let review: serde_json::Value = serde_json::from_slice(request.body()).unwrap();
        let quote =
            format!("weak: rendered-77b2e0 and zq7, was {}", review["request"]["oldObject"]["data"]["password"]);
        let is_record = review["request"]["name"] != "s";
        Reply::admission(&review, serde_json::json!({"allowed": is_record, "status": {"message": quote}}))
    });
    webhook.register(&scene, "Validating", "secrets", "k annotate secret s a=b --dry-run=server");
    scene.chart("@secret s | stringData: {password: rendered-77b2e0, pin: zq7}");
    assert!(assert_no_leak(&scene, &FORMS).contains("denied the request: weak: (secret "));
}

#[test]
fn values_of_the_command_line_are_not_printed_back() {
    let scene = Scene::installed(4, "@config c\n{{ with .Values.password }}{{ fail (print \"bad: \" .) }}{{ end }}");
    scene.write("values.yaml", "password: live-c41d55");
    let printed = assert_no_leak(
        &scene,
        &[
            "drift upgrade app chart --set password=rendered-77b2e0",
            "drift upgrade app chart --set password=zq7",
            "drift upgrade app chart --set password=first,rendered-77b2e0",
            "drift upgrade app chart --set-json 'password={\"a\": rendered-77b2e0}'",
            "drift upgrade app chart --sett=password=rendered-77b2e0",
            "drift upgrade app chart password=rendered-77b2e0",
            "drift upgrade app chart -f values.yaml",
            "drift helm-diff upgrade app chart --set password=rendered-77b2e0",
        ],
    );
    assert!(printed.contains("bad: (hidden)"), "{printed}");

    scene.must("rm chart/templates/*; helm upgrade app chart -f values.yaml");
    scene.chart("{{ fail .Values.password }}");
    assert!(assert_no_leak(&scene, &["drift upgrade app chart --reuse-values"]).contains("(hidden)"));
}

#[test]
fn a_secret_is_masked_in_other_encodings_and_from_outside_the_input() {
    let copies = |value: &str| {
        format!(
            r#"@config c | json: {{{{ squote (toJson "{value}&x") }}}}, url: {{{{ urlquery "{value}&x" }}}}, auth: {{{{ b64enc "me:{value}&x" }}}}, plain: '{value}&x'"#
        )
    };
    let secret = |value: &str| format!("\n@secret s | stringData: {{a: '{value}&x'}}");
    let scene = Scene::installed(4, &(copies("stored-3f9a1c") + &secret("stored-3f9a1c")));
    scene.chart(&(copies("rendered-77b2e0") + &secret("rendered-77b2e0")));
    assert!(assert_no_leak(&scene, &FORMS).contains("data.auth\n      - (secret "));
    scene.chart("@config c");
    assert!(assert_no_leak(&scene, &["piped --partial"]).contains("data.plain\n      - (secret "));
    scene.chart(r#"{{ fail (lookup "v1" "Secret" "$NS" "s").data.a }}"#);
    assert!(assert_no_leak(&scene, &FORMS[1..]).contains("(hidden)"));
}

#[test]
fn in_a_crowded_namespace_a_secret_outside_the_input_is_masked_too() {
    let secrets = |name: &str, count| (0..count).map(|index| format!("@secret {name}{index}\n")).collect::<String>();
    let scene = Scene::installed(4, &(secrets("own", 8) + "@config c | url: none"));
    scene.write("others.yaml", &Scene::expand(&secrets("other", 160)));
    scene.must(
        r#"k create -f others.yaml; k patch secret own0 -p '{"stringData": {"a": "rotated-password"}}'
           k patch cm c -p '{"data": {"url": "db://rotated-password"}}'"#,
    );
    scene.chart("@config c | url: none");
    scene.run("piped --partial --force-conflicts").expect(1, &["data.url", "(secret 1)"]).lacks(&["rotated-password"]);
}

#[test]
fn values_from_files_pipes_and_the_charts_defaults_are_not_printed_back() {
    let scene = Scene::new(4);
    scene.chart(r#"{{ $it := .Values.password | default .Values.sub.token }}{{ fail (print "bad default: " $it " " (b64enc $it)) }}"#);
    scene.chart_named("sub", "");
    scene.write("sub/values.yaml", "token: wonderland\nmode: default");
    scene.must("printf wonderful >password; helm package sub -d chart/charts; helm package chart");
    for arguments in [
        "chart",
        "chart-1.0.0.tgz",
        "chart --set-file password=password",
        "chart --set-file password=/dev/stdin <password",
        "chart -f <(echo 'password: wonderful')",
        "chart -f /dev/stdin <<<'password: wonderful'",
    ] {
        let printed = scene.run(&format!("drift upgrade --install app {arguments}")).to_string();
        assert!(printed.contains("bad default: (hidden) (hidden)"), "{arguments}:\n{printed}");
    }
}

#[test]
fn nothing_is_derived_from_masked_values() {
    let chart = |version: u8| {
        format!(
            "@secret s | stringData: {{user: postgres, database: template, password: containers}}
             @web env: [{{name: DB_PASSWORD, value: stored-3f9a1c{version}}}], args: ['postgres:{version}']"
        )
    };
    let scene = Scene::installed(4, &chart(15));
    scene.chart(&chart(16));
    assert_no_leak(&scene, &FORMS);
    let report = scene.run("piped -o json").json();
    let web = report["resources"].as_array().unwrap().iter().find(|it| it["name"] == "web").unwrap();
    assert_eq!(web["restarts"], true);
    assert_eq!(
        web["patch"],
        serde_json::json!([
            {"op": "replace", "path": "/spec/template/spec/containers/0/args/0", "value": "postgres:16"},
            {"op": "replace", "path": "/spec/template/spec/containers/0/env/0/value", "value": "(secret 2)"},
        ])
    );
}

#[test]
fn a_value_that_becomes_a_part_of_a_secret_is_masked_among_the_values() {
    let scene = Scene::new(4);
    scene.chart("@secret s | stringData: {a: 'v1{{ .Values.seed }} at {{ .Values.host }}'}");
    scene.must("helm install app chart --set seed=old-pa55-phrase,host=db.example.com");
    let run = scene.run("drift upgrade app chart --set seed=new-pa55-phrase,host=db2.example.com -o json=j");
    run.expect(1, &["seed: (secret", "db.example.com -> db2.example.com"]).lacks(&["pa55"]);
    assert!(!scene.read("j").contains("pa55"));
}
