//! Faults between helmdrift and the real server.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::Scene;
use crate::harness::front::{Front, Reply};

fn changed_release(helm: u8) -> Scene {
    let chart = |value: &str| {
        (0..12).map(|index| format!("@config c{index} | a: {value}{index}\n")).collect::<String>() + "@web\n"
    };
    let scene = Scene::installed(helm, &(chart("old") + "@config gone"));
    scene.must("k set env deploy/web A=1");
    scene.chart(&chart("new"));
    scene
}

#[test]
fn with_one_request_in_five_failing_the_report_is_the_clean_one() {
    for helm in [3, 4] {
        let scene = changed_release(helm);
        let clean = scene.run("piped -o json").expect(1, &[]).to_string();
        for protocol in ["h2", "http/1.1"] {
            let rng = Mutex::new(fastrand::Rng::with_seed(helm.into()));
            let _front = Front::with(&scene, &[protocol], scene.sandbox.folder.join("certs/apiserver"), move |_| {
                match rng.lock().unwrap().u8(..40) {
                    0 => Reply::Status(429),
                    1 => Reply::Status(500),
                    2 => Reply::Status(503),
                    3 => Reply::ResetStream,
                    4 => Reply::DropConnection,
                    5 => Reply::GoAway,
                    6 => Reply::CutBody,
                    7 => Reply::Stall,
                    _ => Reply::Forward,
                }
            });
            assert_eq!(scene.run("piped -o json --kubeconfig front --request-timeout 2s").to_string(), clean);
        }
    }
}

#[test]
fn a_lasting_fault_names_what_was_not_checked() {
    let scene = changed_release(4);
    let faults: [fn() -> Reply; 4] = [|| Reply::Status(500), || Reply::Status(429), || Reply::Stall, || Reply::CutBody];
    for fault in faults {
        let _front =
            Front::start(
                &scene,
                move |request| if request.uri().path().ends_with("/web") { fault() } else { Reply::Forward },
            );
        let run = scene.run("piped --kubeconfig front --request-timeout 500ms");
        let run = run.expect(2, &["? Deployment web", "- ConfigMap gone", "Could not check everything."]);
        let run = run.lacks(&["would fail", "? ConfigMap"]);
        assert_eq!(run.stdout.matches("~ ConfigMap").count(), 12, "{run}");
    }
    let front = Front::start(&scene, |_| Reply::Status(503));
    scene.run("piped --kubeconfig front --request-timeout 200ms").expect(2, &["injected fault"]).lacks(&["no changes"]);
    drop(front);
}

#[test]
fn a_stalled_lookup_ends_the_run_and_a_slow_helm_does_not() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, r#"@config c | a: '{{ len (lookup "v1" "Secret" "$NS" "stalls") }}'"#);
        let _front =
            Front::start(
                &scene,
                |request| {
                    if request.uri().path().ends_with("/stalls") { Reply::Stall } else { Reply::Forward }
                },
            );
        scene
            .run("mkdir tmp; TMPDIR=tmp drift upgrade app chart --kubeconfig front --request-timeout 300ms")
            .expect(2, &["helm could not read the cluster", "no answer"]);
        assert_eq!(scene.must("ls -A tmp"), "");
        scene.write("slow", "#!/bin/sh\nsleep 3; exec helm \"$@\"");
        scene.run("chmod +x slow; HELM_BIN=./slow drift upgrade app chart --request-timeout 300ms").expect(0, &[]);
    }
}

#[test]
fn a_lookup_is_retried() {
    let scene = Scene::installed(4, r#"@config c | b: '{{ len (lookup "v1" "Secret" "$NS" "flaky") }}'"#);
    let count = AtomicUsize::new(0);
    let _front = Front::start(&scene, move |request| {
        let fails = request.uri().path().ends_with("/flaky") && count.fetch_add(1, Ordering::Relaxed) < 2;
        if fails { Reply::Status(503) } else { Reply::Forward }
    });
    scene.run("drift upgrade app chart --kubeconfig front").expect(0, &["no changes"]);
}

#[test]
fn a_lookup_of_an_api_that_is_not_served_fails_as_it_does_in_helm() {
    let scene = Scene::installed(4, "@config c");
    scene.chart(r#"@config c | a: '{{ len (lookup "absent.example.com/v1" "Absent" "$NS" "a") }}'"#);
    scene.run("helm upgrade app chart").expect(1, &["error calling lookup"]);
    let run = scene.run("drift upgrade app chart").lacks(&["could not read the cluster"]);
    assert!(run.status >= 2 && run.to_string().contains("error calling lookup"), "{run}");
}

#[test]
fn requests_share_one_connection() {
    let scene = changed_release(4);
    let front = Front::start(&scene, |_| Reply::Forward);
    scene.run("piped --kubeconfig front").expect(1, &[]);
    let log = front.log.lock().unwrap();
    assert_eq!(log.iter().map(|(_, connection)| *connection).collect::<BTreeSet<_>>(), [0].into());
    assert_eq!(
        log.iter().filter(|(request, _)| request.starts_with("PATCH") && request.contains("configmaps")).count(),
        12
    );
}

#[test]
fn an_empty_patch_costs_no_request() {
    let scene = Scene::installed(3, "@config c | a: b\n@web");
    let front = Front::start(&scene, |_| Reply::Forward);
    scene.run("piped --kubeconfig front").expect(0, &[]);
    assert!(front.log.lock().unwrap().iter().all(|(request, _)| !request.starts_with("PATCH")));
}

#[test]
fn another_writers_edit_is_not_our_change() {
    for (edits, expected) in
        [(1, "1 unchanged. 1 drifted, 1 still drifted afterwards."), (usize::MAX, "someone kept writing")]
    {
        let scene = Scene::installed(4, "@config c | a: b");
        let editor = Mutex::new(scene.command("k annotate --overwrite cm c tick=$RANDOM$$"));
        let count = AtomicUsize::new(0);
        let _front = Front::start(&scene, move |request| {
            if request.method() == "PATCH" && count.fetch_add(1, Ordering::Relaxed) < edits {
                assert!(editor.lock().unwrap().output().unwrap().status.success());
            }
            Reply::Forward
        });
        scene.run("piped --kubeconfig front").expect(0, &["no changes", expected]);
    }
}

#[test]
fn a_webhook_that_is_down_leaves_its_object_unchecked() {
    let scene = Scene::installed(4, "@config c\n@web");
    let webhook = Front::start(&scene, |_| Reply::DropConnection);
    webhook.register(&scene, "Validating", "deployments", "k annotate deploy web a=b --dry-run=server");
    drop(webhook);
    scene.chart("@config c | a: b\n@web image: 'web:2'");
    scene
        .run("piped --request-timeout 500ms")
        .expect(2, &["? Deployment web", "failed calling webhook", "~ ConfigMap c"])
        .lacks(&["would fail"]);
}

/// Only a `v1beta1` webhook could declare side effects, so the server's refusal is scripted.
#[test]
fn a_webhook_that_refuses_dry_runs_is_no_failure() {
    let scene = Scene::installed(4, "@config c");
    let refusal = r#"admission webhook "audit.example.com" does not support dry run"#;
    let _front =
        Front::start(
            &scene,
            move |request| if request.method() == "PATCH" { Reply::Refusal(400, refusal) } else { Reply::Forward },
        );
    scene.chart("@config c | a: b");
    scene.run("piped --kubeconfig front").expect(1, &["data.a", "not verified: admission webhook"]);
}

#[test]
fn under_a_tight_fairness_limit_it_backs_off() {
    let chart: String = (0..150).map(|index| format!("@config c{index}\n")).collect();
    let scene = Scene::installed(4, &chart);
    scene.write(
        "limit.yaml",
        &Scene::expand(
            "@object flowcontrol.apiserver.k8s.io/v1 | PriorityLevelConfiguration | name: $NS | spec: {type: Limited, limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject} } }
             @object flowcontrol.apiserver.k8s.io/v1 | FlowSchema | name: $NS | spec: {matchingPrecedence: 50, priorityLevelConfiguration: {name: $NS}, rules: [{subjects: [{kind: User, user: {name: $NS} }], resourceRules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*']}]}]}",
        ),
    );
    scene.must("k create -f limit.yaml; k wait --for condition=Dangling=False flowschema/$NS");
    scene.grant("get,list,patch", "configmaps,secrets");
    let front = Front::start(&scene, |_| Reply::Forward);
    scene.run("piped --kubeconfig front --as $NS").expect(0, &["150 unchanged. Checked 1 release.\n"]);
    let patches = front.log.lock().unwrap().iter().filter(|(request, _)| request.starts_with("PATCH")).count();
    assert!((151..450).contains(&patches), "{patches} dry runs for 150 objects");
}

#[test]
fn in_a_crowded_namespace_a_lagging_cache_changes_no_report() {
    let chart = |value: &str| (0..8).map(|index| format!("@config c{index} | a: {value}\n")).collect::<String>();
    let others = |kind: &str| (0..500).map(|index| format!("@{kind} other{index}\n")).collect::<String>();
    for helm in [3, 4] {
        let scene = Scene::installed(helm, &chart("old"));
        scene.write("others.yaml", &Scene::expand(&(others("secret") + &others("config"))));
        scene.must("helm upgrade app chart; k create -f others.yaml");
        scene.chart(&chart("{{ .Values.a }}"));
        scene.write("chart/values.yaml", "a: new");
        let [records, objects] = ["secrets -l owner=helm", "configmaps -l app.kubernetes.io/managed-by"]
            .map(|list| scene.run(&format!("k get {list} -o json --show-managed-fields")).json());
        let front = Front::start(&scene, move |request| match request.uri().query() {
            Some(query) if query.ends_with("resourceVersion=0") => {
                Reply::Json(if query.contains("owner") { &records } else { &objects }.clone())
            }
            _ => Reply::Forward,
        });
        scene.run("piped --kubeconfig front").expect(1, &["8 to change"]);
        let is_scan = |request: &str| request.contains("labelSelector") && !request.ends_with("resourceVersion=0");
        let scans = front.log.lock().unwrap().iter().filter(|(request, _)| is_scan(request)).count();
        // Client-side, an unchanged object gets no dry run that would confirm it.
        assert_eq!(scans, usize::from(helm == 3));

        let failure = "helm upgrade app chart --history-max 2 --set-json a=[] || true";
        for edit in [
            "k annotate cm c0 a=b; k delete cm c1",
            failure,
            &format!("{failure}; ! k get secret sh.helm.release.v1.app.v3"),
            "helm uninstall app",
        ] {
            scene.must(edit);
            for form in ["piped -n $NS -o json", "drift upgrade app chart --install -o json", "drift audit app -o json"]
            {
                let through_front = scene.run(&format!("{form} --kubeconfig front")).to_string();
                assert_eq!(
                    through_front,
                    scene
                        .run(form)
                        .expect(if form.contains("audit") && edit.contains("uninstall") { 2 } else { 1 }, &[])
                        .to_string(),
                    "{edit}"
                );
            }
        }
    }
}
