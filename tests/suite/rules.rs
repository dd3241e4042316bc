//! Ignore rules govern the report and the exit status.

use crate::harness::Scene;

#[test]
fn every_path_of_a_report_works_as_a_rule() {
    let web = |n: u8| {
        format!(
            "@web ports: [{{containerPort: 80, name: p{n}}}], env: [{{name: A.B, value: '{n}'}}] | tolerations: [{{key: k{n}}}]\n@config c | - | labels: {{example.com/v: v{n}}}, finalizers: [example.com/f{n}]"
        )
    };
    let scene = Scene::installed(4, &web(1));
    scene.chart(&web(2));
    let report = scene.run("piped -o json").expect(1, &[]).json();
    let mut rules = Vec::new();
    for resource in report["resources"].as_array().unwrap() {
        let fields = resource["changes"].as_array().unwrap().iter().map(|change| change["field"].as_str().unwrap());
        rules.extend(fields.map(|field| {
            format!("--ignore '{}/{}:{field}'", resource["kind"].as_str().unwrap(), resource["name"].as_str().unwrap())
        }));
    }
    assert_eq!(rules.len(), 6);
    scene.run(&format!("piped {}", rules.join(" "))).expect(0, &["no changes", "6 ignored"]);
    scene.run(&format!("piped {}", rules[1..].join(" "))).expect(1, &["1 to change", "5 ignored"]);
    scene
        .run("piped --ignore '*:**.ports' --ignore ConfigMap -o diff")
        .expect(1, &["k2"])
        .lacks(&["p2", "example.com"]);
}

#[test]
fn ignoring_an_autoscaler_hides_no_other_drift() {
    let scene = Scene::installed(3, "@web - | - | replicas: 3");
    scene.must(r#"k patch deploy web --field-manager=scaler -p '{"spec":{"replicas":5}}'"#);
    scene.run("piped").expect(1, &["spec.replicas"]);
    scene.run("piped --ignore-manager 'scal*' --fail-on change,drift").expect(0, &["1 ignored"]);
    scene.write(".helmdrift.yaml", "version: 1\nignore:\n  - {match: 'Deployment:spec.replicas', manager: scaler}\n");
    scene.must("k set image deploy/web web=web:hotfix");
    for command in ["piped", "drift audit"] {
        scene.run(command).expect(1, &["web:hotfix", "1 ignored"]).lacks(&["spec.replicas"]);
    }
}

#[test]
fn a_rule_reaches_into_a_value_that_is_added_whole() {
    let scene = Scene::installed(4, "@web");
    scene.chart("@web securityContext: {runAsUser: 1}");
    scene.run("piped --ignore 'Deployment:**.securityContext.runAsUser'").expect(0, &["1 ignored"]);
    scene.run("piped --ignore 'Deployment:**.securityContext.runAsGroup'").expect(1, &["runAsUser"]);
}

#[test]
fn no_rule_hides_a_failure() {
    let scene = Scene::installed(4, "@web");
    scene.must("k set image deploy/web web=web:hotfix");
    for rule in ["--ignore '*'", "--ignore 'Deployment:spec'", "--ignore-manager kubectl-set"] {
        scene.run(&format!("piped {rule}")).expect(3, &["conflict: spec.template.spec.containers[name=web].image"]);
    }
}

#[test]
fn a_users_controller_is_no_drift() {
    let scene = Scene::installed(4, "@config c");
    scene.must("k annotate cm c synced=yes --field-manager=my-operator");
    scene.run("drift audit").expect(1, &["my-operator"]);
    scene.write("rules.yaml", "version: 1\ncontrollers: [{manager: my-operator}]");
    scene.run("drift audit --config rules.yaml").expect(0, &["no drift"]);
    scene.run("drift audit --config absent.yaml").expect(2, &["cannot read absent.yaml"]);
}

#[test]
fn a_rule_takes_short_names_and_a_scope_and_a_mistyped_one_is_named() {
    let scene = Scene::installed(4, "@web");
    scene.chart("@web image: 'web:2'");
    for rule in ["deploy/web", "deployments", "deploy/$NS/web", "app@deploy"] {
        scene.run(&format!("piped --ignore {rule}")).expect(0, &[]).lacks(&["matches nothing"]);
    }
    for rule in ["deploy/elsewhere/web", "other@deploy", "Job"] {
        scene.run(&format!("piped --ignore {rule}")).expect(1, &[]).lacks(&["matches nothing"]);
    }
    scene
        .run("piped --ignore Deploymnet/web")
        .expect(1, &["Deploymnet/web matches nothing", "did you mean Deployment?"]);
    scene.run("piped --secret cm:dta.password").expect(1, &["there is no field dta"]);
}

#[test]
fn the_table_of_kinds_agrees_with_the_server() {
    let served = Scene::new(4).must("k api-resources --no-headers");
    let table = include_str!("../../src/selector/kinds.txt");
    let rows = served.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let mut compared = 0;
    for row in rows {
        if let [_, short_names, api_version, _, kind] = row[..]
            && let Some(line) = table.lines().find(|line| line.split(' ').take(2).eq([api_version, kind]))
        {
            assert_eq!(line, format!("{api_version} {kind} {}", short_names.replace(',', " ")));
            compared += 1;
        }
    }
    assert!(compared > 20, "{served}");
}
