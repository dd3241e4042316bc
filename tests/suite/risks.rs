//! What a reviewer must know comes first, and sets the exit status when asked to.

use crate::harness::Scene;
use crate::snapshot;

const BEFORE: &str = "
@web envFrom: [{configMapRef: {name: settings}}] | - | replicas: 2
@db args: [--a, --b] | - | replicas: 1
@service web | selector: {app: web}, ports: [{port: 80}, {port: 81, name: old}]
@config settings | MODE: a
@object rbac.authorization.k8s.io/v1 | Role | name: reader | rules: [{apiGroups: [''], resources: [pods, services], verbs: [get]}]
";

const AFTER: &str = "
@web envFrom: [{configMapRef: {name: settings}}] | - | replicas: 2
@db image: 'web:2', args: [--a, --c], securityContext: {runAsUser: 0} | - | replicas: 1
@service web | selector: {app: web}, ports: [{port: 80, name: http}], type: LoadBalancer, allocateLoadBalancerNodePorts: false
@config settings | MODE: b
@object rbac.authorization.k8s.io/v1 | Role | name: reader | rules: [{apiGroups: [''], resources: [secrets, pods], verbs: [get]}]
@object rbac.authorization.k8s.io/v1 | RoleBinding | name: root | roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: eve}]
";

#[test]
fn the_first_screen_has_the_risks() {
    let scene = Scene::installed(4, &BEFORE.replace("{port: 80}", "{port: 80, name: http}"));
    scene.run("drift upgrade app chart").expect(0, &[]).lacks(&["isk"]);
    scene.chart(AFTER);
    scene.must("sed -i s/1.0.0/2.0.0/ chart/Chart.yaml");
    snapshot!(scene, "risks", scene.run("drift upgrade app chart"));
    snapshot!(scene, "risks_markdown", scene.run("drift upgrade app chart -o markdown --summary"));
    for (kind, status) in [("exposure", 1), ("privilege", 1), ("downtime", 1), ("stale", 1), ("rotation", 0)] {
        let run = scene.run(&format!("piped --fail-on {kind} -o junit")).expect(status, &[]);
        assert_eq!(run.stdout.contains(&format!("<failure message=\"{kind} ")), status == 1, "{run}");
    }
}

#[test]
fn a_rule_accepts_one_risk_on_one_object() {
    let exposed = |name: &str| format!("@service {name} | type: NodePort, ports: [{{port: 80}}]\n");
    let scene = Scene::installed(4, "@config c");
    scene.chart(&(exposed("a") + &exposed("b")));
    let run = |flags: &str| scene.run(&format!("drift upgrade app chart --fail-on exposure {flags}"));
    run("--accept exposure=svc/a").expect(1, &["b is a new NodePort", "1 risk accepted"]).lacks(&["a is a new"]);
    run("--accept privilege=svc --accept exposure=other@svc").expect(1, &["2 risks to review"]);
    run("--accept exposur").expect(2, &["the kinds are destroy,"]);
    scene
        .write(".helmdrift.yaml", "version: 1\naccept: [{risk: exposure, match: svc/b, namespace: $NS, release: app}]");
    run("--accept exposure=svc/a").expect(0, &["2 to add", "2 risks accepted"]);
}

#[test]
fn what_a_rule_ignores_still_happens() {
    let chart = |mode: &str| {
        format!(
            "@config settings | MODE: {mode}\n@service web | selector: {{app: web}}, ports: [{{port: 80}}]\n\
             @web envFrom: [{{configMapRef: {{name: settings}}}}], args: [{mode}], securityContext: {{privileged: {} }}",
            mode == "b"
        )
    };
    let scene = Scene::installed(4, &chart("a"));
    scene.chart(&chart("b"));
    scene.run("piped").expect(1, &["1 risk to review", "runs privileged"]);
    for rule in ["deploy", "deploy:spec.template", "deploy:**.securityContext"] {
        scene.run(&format!("piped --ignore '{rule}'")).expect(1, &[]).lacks(&["isk"]);
    }
}

#[test]
fn a_generated_password_rotates() {
    let scene = Scene::installed(4, "@secret s | stringData: {password: x{{ randAlphaNum 20 }} }");
    scene.run("drift upgrade app chart --fail-on rotation").expect(1, &["Secret s gets a new password"]);
}

#[test]
fn an_audit_names_a_deprecated_api_in_every_format() {
    let scene = Scene::new(3);
    let deprecated = "served: true, deprecated: true, deprecationWarning: use v2";
    scene.write("crd.yaml", &Scene::expand("@crd").replace("served: true", deprecated));
    scene.must("k create -f crd.yaml; k wait --for condition=established -f crd.yaml");
    scene.chart("@widget a: 1");
    scene.run("drift upgrade app chart --install --fail-on deprecated").expect(1, &["1 risk to review"]);
    scene.must("helm install app chart");
    for format in ["text", "diff", "json", "markdown", "junit"] {
        scene.run(&format!("drift audit -o {format}")).expect(0, &["Widget w: ", "v1 Widget is deprecated"]);
    }
    scene.run("drift audit --fail-on deprecated").expect(1, &[]);
    scene.run("drift upgrade app chart --fail-on deprecated").expect(0, &[]);
}

#[test]
fn a_risk_and_a_value_are_masked() {
    let scene = Scene::installed(4, "@config c");
    scene.chart(
        "@secret s | stringData: {token: '{{ .Values.name }}'}
         @object networking.k8s.io/v1 | Ingress | name: i | spec: {rules: [{host: '{{ .Values.name }}.example.com'}]}",
    );
    for format in ["text", "json", "markdown", "junit"] {
        let run = scene.run(&format!("drift upgrade app chart --set name=k3j4h5g6f7d8s9 -o {format}"));
        run.expect(1, &["serves (secret "]).lacks(&["k3j4h5g6f7d8s9"]);
    }
}
