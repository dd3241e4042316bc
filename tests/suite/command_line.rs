//! Flags, help, completion, and the `helm` child process.

use std::collections::BTreeSet;

use crate::harness::Scene;
use crate::harness::front::{Front, Reply};
use crate::snapshot;

fn flags_in(text: &str) -> BTreeSet<String> {
    let pattern = regex::Regex::new(r"(?m)(?:^ +(?:-\w, )?|`(?:-\w, )?)--([a-z][a-z-]*)").unwrap();
    pattern.captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn known_flags(mut command: clap::Command) -> BTreeSet<String> {
    command.build();
    let own = command
        .get_arguments()
        .flat_map(|arg| arg.get_long().into_iter().chain(arg.get_all_aliases().unwrap_or_default()));
    own.map(str::to_owned).collect()
}

#[test]
fn every_flag_of_both_helms_is_known() {
    let scene = Scene::new(4);
    let mut command = helmdrift::cli::command();
    command.build();
    for verb in ["upgrade", "rollback", "uninstall"] {
        let known = known_flags(command.find_subcommand(verb).unwrap().clone());
        for helm in ["helm3", "helm4"] {
            let flags = flags_in(scene.must(&format!("{helm} {verb} --help")).split_once("\nFlags:").unwrap().1);
            assert!(flags.len() > 20);
            assert_eq!(Vec::from_iter(flags.difference(&known)), [""; 0], "{helm} {verb}");
        }
    }
}

#[test]
fn help_and_version_are_flags_and_commands() {
    let scene = Scene::new(4);
    snapshot!(scene, "help", scene.run("kubectl helmdrift --help"));
    assert_eq!(scene.must("drift help"), scene.must("drift --help"));
    assert_eq!(scene.must("drift help audit"), scene.must("drift audit --help"));
    scene.run("drift help rbac; drift help watch").expect(0, &["--read-only", "--listen"]).lacks(&["--fail-on"]);
    for version in ["version", "--version"] {
        assert_eq!(scene.must(&format!("drift {version}")), concat!("helmdrift ", env!("CARGO_PKG_VERSION"), "\n"));
    }
}

#[test]
fn the_log_has_requests_and_processes_and_no_secret() {
    let scene = Scene::installed(4, "@secret s | stringData: {a: 'x{{ .Values.a }}'}");
    let upgrade = "drift upgrade app chart --set a=hunter2hunter2 --token admin-token";
    let quiet = scene.run(upgrade);
    let logged = [
        "connected to https://127.0.0.1",
        "helm upgrade: started",
        "helm upgrade: exit status: 0 in ",
        "dryRun=All",
        ": 200 in ",
    ];
    let run = scene.run(&format!("{upgrade} -v")).expect(1, &logged).lacks(&["hunter2", "admin-token"]);
    assert_eq!((quiet.stdout, quiet.stderr.as_str()), (run.stdout, ""));
}

#[test]
fn templates_see_only_served_apis_where_helm_template_renders() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@config c");
        scene.chart(
            "@config c | gone: x{{ .Capabilities.APIVersions.Has \"extensions/v1beta1\" }}, \
             served: x{{ .Capabilities.APIVersions.Has \"apps/v1/Deployment\" }}\n@widget",
        );
        let run = scene.run("mkdir a:b; TMPDIR=$PWD/a:b drift upgrade app chart");
        run.expect(3, &["rendered by `helm template`", "data.gone\n      + xfalse", "data.served\n      + xtrue"]);
    }
}

#[test]
fn a_test_pod_with_a_random_name_is_no_change() {
    let test = "@config test-{{ lower (randAlpha 5) }} | a: one | annotations: {helm.sh/hook: test}";
    let scene = Scene::installed(4, &format!("@config c\n{test}"));
    scene.run("piped; drift upgrade app chart").expect(0, &[]);
    scene.chart(&format!("@config c\n{}", test.replace("one", "two")));
    scene.run("piped").expect(1, &["hooks differ"]);
}

#[test]
fn recreating_pods_is_downtime() {
    let upgrade = "drift upgrade app chart --recreate-pods --fail-on downtime,reject";
    Scene::installed(3, "@web").run(upgrade).expect(1, &["deletes all pods of the release at once"]);
    Scene::installed(4, "@web").run(upgrade).expect(3, &["Helm 4 has no flag --recreate-pods"]);
}

#[test]
fn values_come_from_stdin_pipes_and_archives() {
    let scene = Scene::installed(4, "@config c | v: x{{ .Values.v }}");
    for command in [
        "echo 'v: 1' | drift upgrade app chart -f -",
        "drift upgrade app chart -if <(echo 'v: 1')",
        "helm package chart; drift -n $NS upgrade app chart-1.0.0.tgz --set v=1 -o table",
    ] {
        scene.run(command).expect(1, &["+ x1"]);
    }
    scene.write("wrapper", "#!/bin/sh\n[ \"$1\" = upgrade ] && exec helm \"$@\"");
    scene.run("chmod +x wrapper; HELM_BIN=./wrapper drift upgrade app chart --set v=1").expect(1, &["+ x1"]);
    scene.run("drift upgrade app chart --server-side false --set v=1").expect(1, &["client-side apply"]);
}

#[test]
fn helms_own_trouble_is_passed_on() {
    let scene = Scene::installed(4, "@config c");
    scene.run("drift upgrade app ./absent").expect(2, &["helm failed:", "./absent"]);
    scene.run("PATH=$(dirname $(type -P kubectl-helmdrift)) drift upgrade app chart").expect(2, &["cannot find helm"]);
    scene.write("old", "#!/bin/sh\necho 'Error: unknown flag: --take-ownership' >&2; exit 1");
    scene.run("chmod +x old; HELM_BIN=./old drift upgrade app chart").expect(2, &["needs Helm 3.17 or later"]);
    scene
        .run("HELM_BIN=$HELM3_BIN/helm drift upgrade app chart --force-conflicts")
        .expect(3, &["Helm 3 has no flag --force-conflicts"]);
}

#[test]
fn an_interrupt_stops_helm_too() {
    let scene = Scene::new(4);
    scene.write("slow", "#!/bin/sh\necho $$ > helm.pid; exec sleep 600");
    for (signal, status) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let script = format!(
            "set -m; chmod +x slow; rm -f helm.pid; TMPDIR=$PWD HELM_BIN=./slow kubectl-helmdrift upgrade app chart &
             until [ -s helm.pid ]; do sleep 0.05; done; kill -{signal} $!; wait $! || status=$?
             for _ in $(seq 200); do ps -o stat= -p $(cat helm.pid) | grep -qv Z || exit $status; sleep 0.05; done"
        );
        scene.run(&script).expect(status, &[]);
        assert_eq!(scene.must("find . -name '.tmp*'"), "");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scene = Scene::new(4);
    scene.chart("@config c | a: {{ repeat 200000 \"x\" }}");
    let run = scene.run("piped -n $NS -o diff | head -c 1");
    assert_eq!((run.status, run.stderr.as_str()), (1, ""));
}

#[test]
fn kubectl_completes_through_the_helper() {
    let scene = Scene::installed(4, "@config c");
    let complete = |words: &str| {
        scene.must(&format!("PATH=$PROJECT/scripts:$PATH kubectl __complete helmdrift {words}")).replace('\n', " ")
    };
    assert_eq!(complete("''"), "upgrade rollback uninstall helmfile audit watch rbac version help :4 ");
    assert_eq!(complete("help r"), "rollback rbac :4 ");
    assert_eq!(complete("watch ''"), ":4 ");
    assert_eq!(complete("watch --li"), "--listen :4 ");
    assert_eq!(complete("helmfile --accept ex"), "exposure :4 ");
    assert_eq!(complete("--fail"), "--fail-on :4 ");
    assert_eq!(complete("-o j"), "json junit :4 ");
    assert_eq!(complete("--context ''"), "sandbox :4 ");
    assert_eq!(complete("audit -n kube-s"), "kube-system :4 ");
    assert_eq!(complete("upgrade -n $NS ''"), "app :4 ");
    assert_eq!(complete("audit -n default ''"), ":4 ");
    assert_eq!(complete("upgrade app ''"), ":0 ");
    assert_eq!(complete("rollback -n $NS app ''"), "1 :4 ");
    assert_eq!(complete("-f ''"), ":0 ");
}

#[test]
fn helm_renders_the_same_with_and_without_the_stand_in_history() {
    let values = serde_json::json!({
        "<<": {"y": "no", "null": "~", "": "0x1F", "2027-01-02": "1e3", "k".repeat(2000): " a  b\t\n"},
        "text": "é\u{85}\u{7f}\u{2028}\u{feff}\u{fffe}😀 \\u0041 \"'# ?: <&>",
        "numbers": [1, -0.5, 1e21, 1e-7, 9007199254740993u64, 123456789012345678901234.0, null, [], {}],
    });
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        scene.write("values.json", &values.to_string());
        scene.write("chart/values.yaml", "default: old");
        scene.chart("@config c | revision: r{{ .Release.Revision }}, values: {{ b64enc (printf \"%#v\" .Values) }}");
        scene.must(r#"helm install app chart --set-json "all=$(cat values.json)"; helm upgrade app chart; mkdir a:b"#);
        let front = Front::start(&scene, |_| Reply::Forward);
        for (folder, reads_storage) in [("$PWD", false), ("$PWD/a:b", true)] {
            let upgrade = format!("TMPDIR={folder} drift upgrade app chart --kubeconfig front");
            for (default, flags, changes) in
                [("old", "-f /dev/null", false), ("new", "--reuse-values", false), ("new", "", true)]
            {
                scene.write("chart/values.yaml", &format!("default: {default}"));
                let run = scene.run(&format!("{upgrade} {flags}")).expect(1, &["- r2\n      + r3"]);
                assert_eq!(run.stdout.contains("data.values"), changes, "{flags}\n{run}");
            }
            let log = std::mem::take(&mut *front.log.lock().unwrap());
            assert_eq!(log.iter().any(|(request, _)| request.contains("name%3Dapp")), reads_storage);
        }
        assert_eq!(scene.must("find . -name '.tmp*'"), "");
    }
}
