//! `-o undo`: the script is run, and the cluster must then be as Helm left it.

use crate::harness::Scene;
use crate::snapshot;

const UNDO: &str = "drift audit -o undo > undo.sh || test $? = 1; sh undo.sh";
const AUDIT: &str = "drift audit --fail-on drift,ownership";

/// An upgrade with another `n` changes every field that the edits touch.
const CHART: &str = "{{ $n := default 1 .Values.n }}
    @web image: 'web:{{ $n }}', args: [a, 'b{{ $n }}'], env: [{name: A, value: 'a{{ $n }}'}, {name: B, value: 'b{{ $n }}'}, {name: C, value: 'c{{ $n }}'}], resources: {limits: {cpu: 0.{{ $n }} } }, readinessProbe: {tcpSocket: {port: 8{{ $n }} } } | nodeSelector: {disk: 'd{{ $n }}'} | replicas: {{ $n }}
    @config settings | a: 'a{{ $n }}', b: x | labels: {tier: 't{{ $n }}', example.com/team: x}
    @service web | selector: {app: web}, ports: [{name: a, port: 80, targetPort: 8{{ $n }} }, {name: b, port: 90}]
    @widget size: {{ $n }}, parts: [{a: {{ $n }} }], inner: {x: {{ $n }}, z: 2}";

const EDITS: [&str; 26] = [
    "k set image deploy/web web=web:99",
    "k set image deploy/web web=web:98; k set image deploy/web web=web:$N",
    "k scale deploy/web --replicas=77",
    "k set env deploy/web A=edited",
    "k set env deploy/web B- C-",
    "k set env deploy/web A-; k set env deploy/web A=again",
    "k set env deploy/web DEBUG='<1>'",
    "k set resources deploy/web --limits=cpu=2,memory=1Gi --requests=memory=1Mi",
    "k rollout restart deploy/web",
    "container remove readinessProbe",
    "container remove env",
    r#"container add args '["c"]'"#,
    r#"container add livenessProbe '{"httpGet": {"port": 1}}'"#,
    r#"k patch deploy web -p '{"spec": {"template": {"spec": {"containers": [{"name": "debug", "image": "d"}]}}}}'"#,
    r#"k patch deploy web -p '{"spec": {"template": {"spec": {"nodeSelector": {"zone": "a"}}}}}'"#,
    r#"k patch deploy web -p '{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}'"#,
    r#"k patch cm settings -p '{"data": {"a": "edited", "b": null, "new": "1"}}'"#,
    r#"k patch cm settings -p '{"data": null}'"#,
    "k label cm settings --overwrite tier=edited example.com/team- new=a; k annotate cm settings note=a",
    "k delete cm settings",
    r#"k patch svc web -p '{"spec": {"type": "NodePort"}}'"#,
    r#"k patch svc web --type=json -p '[{"op": "move", "from": "/spec/ports/0", "path": "/spec/ports/-"}]'"#,
    "k delete svc web",
    r#"k patch widget.$NS.example.com w --type=merge -p '{"spec": {"size": 77, "parts": [], "more": {"a": 1}}}'"#,
    r#"k patch widget.$NS.example.com w --type=merge -p '{"spec": {"inner": null}}'"#,
    "k delete widget.$NS.example.com w",
];

const CONTAINER: &str = r#"container() {
    k patch deploy web --type=json -p "[{\"op\": \"$1\", \"path\": \"/spec/template/spec/containers/0/$2\", \"value\": ${3:-0}}]"
}"#;

/// What the edits can change, without what the server assigns.
const STATE: &str = "k get deploy/web cm/settings svc/web widget.$NS.example.com/w --ignore-not-found \
    -o 'jsonpath={range .items[*]}{.metadata.labels}{.metadata.annotations}{.data}{.spec}{end}' |
    sed -E 's/\"clusterIPs?\":[^,]*,//g'";

fn random_edits_are_undone(helm: u8) {
    let scene = Scene::new(helm);
    scene.write("crd.yaml", &Scene::expand("@crd"));
    scene.chart(CHART);
    scene.must("k create -f crd.yaml; k wait --for=condition=Established -f crd.yaml; helm install app chart");
    let mut random = fastrand::Rng::with_seed(helm.into());
    let mut edits = EDITS;
    random.shuffle(&mut edits);
    for (n, edits) in (1..).zip(edits.chunks(7)) {
        let before = scene.must(STATE);
        // An edit fails where an earlier one has deleted its target.
        let edits: String = edits.iter().map(|edit| format!("{{ {edit}; }} || true\n")).collect();
        scene.must(&format!("N={n}; {CONTAINER}\n{edits}"));
        assert_ne!(scene.must(STATE), before, "{edits}");
        let (undo, script) = (scene.run(UNDO), scene.read("undo.sh"));
        assert_eq!((undo.status, undo.stderr.as_str()), (0, ""), "{edits}{script}");
        assert_eq!(scene.must(STATE), before, "{edits}{script}");
        scene.run(AUDIT).expect(0, &["Found no drift"]);
        scene.must(&format!("helm upgrade app chart --set n={}", n + 1));
    }
}

#[test]
fn random_edits_are_undone_client_side() {
    random_edits_are_undone(3);
}

#[test]
fn random_edits_are_undone_server_side() {
    random_edits_are_undone(4);
}

#[test]
fn the_script_says_what_it_does() {
    let scene =
        Scene::installed(3, "@web env: [{name: A, value: a}]\n@config c | a: b\n@secret s | stringData: {a: b}");
    scene.run("drift audit -o undo").expect(0, &["There is nothing to undo."]).lacks(&["kubectl "]);
    scene.must("k set image deploy/web web=web:2; k set env deploy/web A- B=b; k delete cm/c secret/s");
    scene.run("drift audit").expect(1, &["-o undo"]);
    snapshot!(scene, "undo_script", scene.run("drift audit -o undo | sed -E 's/[-0-9a-f]{36}/UID/'"));
}

#[test]
fn helm_can_remove_what_was_restored_or_released() {
    let scene = Scene::installed(4, "@web env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}]");
    scene.must("k set env deploy/web A- B- C-; k set env deploy/web B=edited C=c");
    scene.must(UNDO);
    scene.must("k set image deploy/web web=web:9; k set image deploy/web web=web:1");
    scene.run("drift audit -o undo --accept ownership").expect(0, &["nothing to undo"]);
    scene.must(UNDO);
    scene.chart("@web image: 'web:2'");
    scene.run("helm upgrade app chart; k get deploy web -o yaml").expect(0, &["web:2"]).lacks(&["env:"]);
}

#[test]
fn a_command_fails_if_its_target_has_changed() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@web env: [{name: A, value: a}, {name: B}]\n@config c | a: b, c: d");
        for (edit, later) in [
            ("k set image deploy/web web=web:2", "k set image deploy/web web=web:3"),
            ("k set env deploy/web A-", "k set env deploy/web A=later"),
            (r#"k patch cm c -p '{"data": {"a": null}}'"#, r#"k patch cm c -p '{"data": {"a": "later"}}'"#),
            ("k delete cm c", "k create cm c"),
        ] {
            scene.must(&format!("{edit}; drift audit -o undo > stale.sh || true; {later}"));
            let before = scene.must("k get deploy/web cm/c -o yaml");
            scene.run("sh stale.sh").expect(1, &[]);
            assert_eq!(scene.must("k get deploy/web cm/c -o yaml"), before, "{edit}");
            scene.must(&format!("{UNDO}; {AUDIT}"));
        }
    }
}

#[test]
fn secrets_are_neither_printed_nor_overwritten() {
    for helm in [3, 4] {
        let scene = Scene::installed(
            helm,
            "@web env: [{name: A, value: a}, {name: DB_PASSWORD, value: first-Zq81x}]
             @secret s | stringData: {key: second-Zq81x}\n@secret gone | stringData: {key: third-Zq81x}",
        );
        scene.must(
            r#"k set env deploy/web A- DB_PASSWORD=fourth-Zq81x API_TOKEN=fifth-Zq81x; k delete secret gone
               k patch secret s -p '{"stringData": {"key": "sixth-Zq81x", "added": "seventh-Zq81x"}}'"#,
        );
        let encoded = scene.must("for n in second sixth seventh; do printf $n-Zq81x | base64; done");
        let hidden: Vec<_> = encoded.lines().chain(["Zq81x", "(secret"]).collect();
        scene.run(&format!("{UNDO}; cat undo.sh")).expect(0, &["NOT UNDONE: data.key", "may be left"]).lacks(&hidden);
        scene.run(AUDIT).expect(1, &["DB_PASSWORD", "data.key"]).lacks(&["name=A]", "API_TOKEN", "data.added"]);
        scene.must(&format!("sed -n 's/^#   helm/helm/p' undo.sh | uniq | sh; {AUDIT}"));

        scene.must(r#"k delete secret gone; k patch secret s -p '{"stringData": {"key": "other"}}'"#);
        scene.must(&format!("drift audit -o undo --show-secrets > undo.sh || true; sh undo.sh; {AUDIT}"));
    }
}

#[test]
fn ignored_drift_is_left_alone() {
    let scene = Scene::installed(4, "@web - | - | replicas: 1");
    scene.must("k scale deploy/web --replicas=5; k set image deploy/web web=web:2");
    scene.must("drift audit -o undo --ignore Deployment:spec.replicas > undo.sh || true; sh undo.sh");
    scene.run("drift audit").expect(1, &["spec.replicas", "by kubectl", "1 drifted field"]).lacks(&["image"]);
}

#[test]
fn cluster_text_stays_text() {
    let text = r#""\nEOF\n'$(touch ran)' `touch ran` \\ \e[2J \u2028 \U000e0041 😀 ##[error]""#;
    let role = r#"rbac.authorization.k8s.io/v1 | Role | name: "-a'b $(touch ran)\n\e;c", labels: {a: b}"#;
    for helm in [3, 4] {
        let scene = Scene::installed(helm, &format!("@config c | a: {text}\n@config gone | a: {text}\n@object {role}"));
        scene.write("edit.yaml", &format!("data: {{a: null, b: {text}}}"));
        scene.must(
            "k patch cm c --patch-file edit.yaml --field-manager='$(touch ran)'; k delete cm gone
             k label role --all a=c --overwrite; k config rename-context $(k config current-context) \"it's; touch ran\"",
        );
        scene.run(&format!("{UNDO} > log; cat undo.sh")).expect(0, &[]).lacks(&["\u{1b}", "\u{2028}", "##["]);
        scene.must(&format!("test ! -e ran; {AUDIT}"));
    }
}

#[test]
fn commands_go_to_the_cluster_that_was_checked() {
    let scene = Scene::installed(4, "@config c");
    scene.must("k delete cm c; drift audit -o undo --kubeconfig kubeconfig > undo.sh || true");
    scene.write_kubeconfig("other", |config| config["contexts"][0]["context"]["user"] = "nobody".into());
    scene.must(&format!("(cd chart; KUBECONFIG=../other sh ../undo.sh); {AUDIT}"));
}
