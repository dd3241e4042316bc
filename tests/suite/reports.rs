//! Every format, as a user sees it.

use crate::harness::Scene;
use crate::snapshot;

const BEFORE: &str = r#"
@web - | - | replicas: 3
@db - | - | podManagementPolicy: Parallel
@service metrics | ports: [{port: 9090}]
@secret login | stringData: {user: someone, password: first-password}
@config settings | app.conf: "a=1\nb=2\nc=3\nd=4\ne=5\nf=6\ng=7\n"
@config same
@config archive | - | annotations: {helm.sh/resource-policy: keep}
@claim cache | 1Gi
@config migrate | step: '1' | annotations: {helm.sh/hook: pre-upgrade}
"#;

const AFTER: &str = r#"
@web image: 'web:2' | - | replicas: 3
@db
@service metrics | ports: [{port: 9090}]
@secret login | stringData: {user: someone, password: second-password}
@config settings | app.conf: "a=1\nb=2\nc=3\nd=4\ne=five\nf=6\ng=7\n"
@config same
@config new | a: b
@config migrate | step: '2' | annotations: {helm.sh/hook: pre-upgrade}
"#;

#[test]
fn an_upgrade_with_one_of_everything() {
    let scene = Scene::installed(3, BEFORE);
    scene
        .must(r#"k patch deploy web -p '{"spec":{"replicas":5}}'; k set env deploy/web DEBUG=1; k delete svc metrics"#);
    snapshot!(scene, "audit", scene.run("drift audit"));
    snapshot!(scene, "audit_markdown", scene.run("drift audit -o markdown"));
    scene.chart(AFTER);
    for format in ["text", "json", "markdown", "junit"] {
        snapshot!(scene, format, scene.run(&format!("piped -o {format}")));
    }
    // The numbers of lines depend on the defaults of the server's version.
    snapshot!(scene, "diff", scene.run("piped -o diff | sed -E 's/^@@ -[1-9][0-9]+,(.*) [+][0-9]+,/@@ -N,\\1 +N,/'"));
    snapshot!(scene, "summary", scene.run("piped --summary"));
    snapshot!(scene, "full", scene.run("piped --full"));
    snapshot!(scene, "color", scene.run(r"piped --summary --color always | sed 's/\x1b/^/g'"));
    assert_eq!(
        scene.run("drift upgrade app chart").stdout,
        scene.run("piped").stdout.replace(" Checked 1 release.", "")
    );

    let several = scene.run("piped -o json=r.json -o markdown=r.md");
    assert_eq!(several.stdout, scene.run("piped").stdout);
    assert_eq!(scene.read("r.json"), scene.run("piped -o json").stdout);
    assert!(scene.read("r.md").starts_with("<!-- helmdrift -->"));
    for (fail_on, status) in [("reject", 3), ("change", 1), ("drift", 1), ("destroy", 1)] {
        scene.run(&format!("piped --fail-on {fail_on}")).expect(status, &[]);
    }
}

#[test]
fn only_the_findings_asked_for_set_the_status() {
    let scene = Scene::installed(4, "@config c");
    scene.must("k annotate cm c note=mine");
    snapshot!(scene, "kept_drift", scene.run("piped"));
    scene.run("piped --fail-on drift").expect(1, &[]);
    scene.chart("@config c | a: b");
    scene.run("piped --fail-on destroy,reject").expect(0, &["1 to change"]);
}

fn fleet(count: usize, version: u8, value: &str) -> String {
    let object = |index| {
        format!(
            "@config c{index:03} | a: {} | labels: {{version: v{version}}}\n",
            if index == 7 { value } else { "same" }
        )
    };
    (0..count).map(object).collect()
}

#[test]
fn a_repeated_change_is_shown_once() {
    let scene = Scene::installed(4, &fleet(30, 1, "old"));
    scene.chart(&fleet(30, 2, "new"));
    snapshot!(scene, "folded", scene.run("piped"));
    assert_eq!(scene.run("piped --full").stdout.matches("+ v2").count(), 30);
}

#[test]
fn markdown_fits_a_comment_and_cuts_the_least_important() {
    let files = |text: &str| {
        (0..80)
            .map(|index| {
                format!("@config c{index} | f: \"{}\"\n", format!("{text} {index} {}\\n", "x".repeat(60)).repeat(30))
            })
            .collect::<String>()
    };
    let scene = Scene::installed(4, &(files("old") + "@claim zz | 1Gi"));
    scene.chart(&files("new"));
    let comment = scene
        .run("piped -o markdown")
        .expect(1, &["destroys data", "deletes the data", "_Cut to fit a comment"])
        .stdout;
    assert!((50_000..=65_536).contains(&comment.len()), "{}", comment.len());
    assert_eq!(comment.matches("<details").count(), comment.matches("</details>").count());
}

#[test]
fn hostile_text_stays_text() {
    let role = |note: &str| {
        format!(
            "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: \"a`|<b>@team?x#y\", annotations: {{note: \"{note}\"}}}}}}"
        )
    };
    let scene = Scene::installed(3, &role("plain"));
    scene.chart(&role(r"```\n</details><script>@team\e[31m\x9b\u202e]]>\0"));
    for format in ["text", "diff", "json", "markdown", "junit"] {
        let run = scene.run(&format!("piped -o {format}")).expect(1, &[]).lacks(&["\x1b", "\u{9b}", "\u{202e}", "\0"]);
        if format == "markdown" {
            snapshot!(scene, "hostile_markdown", run);
        }
    }
    scene.must("piped -o junit=r.xml || python3 -c 'import xml.dom.minidom as d; d.parse(\"r.xml\")'");
}

#[test]
fn a_removed_crd_counts_the_resources_that_go_with_it() {
    let scene = Scene::installed(4, "@crd\n@config c");
    scene.write("w.yaml", &Scene::expand("@widget a: 1"));
    scene.must("k wait --for condition=established crd/widgets.$NS.example.com; k create -f w.yaml; sed 's/name: w/name: x/' w.yaml | k create -f -");
    scene.chart("@config c");
    scene.run("piped --fail-on destroy").expect(1, &["destroys data", "deletes 2 Widget resources"]);
}

#[test]
fn a_value_that_differs_on_every_render_is_labelled() {
    let scene =
        Scene::installed(4, "@secret s | stringData: {random: x{{ randAlphaNum 20 }}, given: x{{ .Values.given }} }");
    snapshot!(scene, "volatile", scene.run("drift upgrade app chart --set given=other"));
}

#[test]
fn the_servers_warnings_stand_with_their_object() {
    let scene = Scene::new(4);
    scene.must("k label namespace $NS pod-security.kubernetes.io/warn=baseline");
    scene.chart("@web - | hostPID: true");
    scene
        .run("piped -n $NS")
        .expect(1, &["privilege risk\n    warning: would violate PodSecurity \"baseline:latest\""]);
}

#[test]
fn a_crd_is_summed_up_by_its_fields() {
    let scene = Scene::installed(4, "@crd properties: {old: {type: string}, size: {type: string, description: a}}");
    scene.chart("@crd properties: {new: {type: string, description: b}, size: {type: integer, description: b}}");
    let summary = "    spec.versions[0].schema\n      - spec.old\n      ~ spec.size (type)\n      + spec.new\n";
    scene.run("piped").expect(1, &[summary]).lacks(&["description"]);
}

#[test]
fn many_releases_share_the_first_screen() {
    let scene = Scene::new(4);
    scene.chart(
        "@config {{ .Release.Name }} | - | labels: {helm.sh/chart: 'chart-{{ .Chart.Version }}', release: {{ .Release.Name }} }
         {{ range until (int .Values.open) }}
         @service {{ $.Release.Name }}{{ . }} | type: NodePort, ports: [{port: 80}] | labels: {release: {{ $.Release.Name }} }
         {{ end }}",
    );
    scene.must("for r in a b c; do helm install $r chart; helm template $r chart > $r.yaml; done");
    scene.must("sed -i s/1.0.0/1.1.0/ chart/Chart.yaml; helm template b chart --set open=14 > b.yaml");
    snapshot!(scene, "many_releases", scene.run("drift -f a.yaml -f b.yaml -f c.yaml --summary"));
}
