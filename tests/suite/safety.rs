//! Nothing is ever written.

use crate::harness::Scene;

#[test]
fn the_audit_log_shows_no_request_that_could_write() {
    let scene = Scene::new(4);
    scene.chart(
        "@web args: [a]\n@config gone\n@config deleted\n@config hook | - | annotations: {helm.sh/hook: pre-upgrade}",
    );
    scene.must("helm3 install app chart; helm3 upgrade app chart; k delete cm deleted; k set env deploy/web A=1");
    scene.chart("@web\n@config deleted\n@config hook | - | annotations: {helm.sh/hook: pre-upgrade}");
    for (command, status) in [
        ("piped", 1),
        ("piped --force-replace", 1),
        ("drift audit", 1),
        ("drift rollback app 1", 1),
        ("drift uninstall app", 1),
        ("drift upgrade app chart --server-side=true --force-conflicts", 1),
        ("drift upgrade other chart --install --create-namespace -n $NS-new --rollback-on-failure", 1),
        ("drift helm-diff rollback app 1 --detailed-exitcode", 2),
    ] {
        scene.run(&format!("{command} --as $NS --as-group system:masters")).expect(status, &[]).lacks(&["error"]);
    }
    let events = scene.audit_events();
    let writes: Vec<_> = events.iter().filter(|event| event["verb"] != "get" && event["verb"] != "list").collect();
    for verb in ["create", "update", "patch", "delete"] {
        assert!(writes.iter().any(|event| event["verb"] == verb), "no {verb} was tried");
    }
    assert!(
        events.iter().any(|event| event["userAgent"].as_str().unwrap().starts_with("Helm/")),
        "Helm ran as someone else"
    );
    writes.iter().for_each(|event| assert!(event["requestURI"].as_str().unwrap().contains("?dryRun=All"), "{event}"));
}

#[test]
fn no_spelling_of_flags_deploys() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@config c | a: old");
        scene.chart("@config c | a: new");
        for (arguments, status) in [
            ("app chart --dry-run=none", 1),
            ("app chart --dry-run=false --dry-run", 1),
            ("--dry-run=none -- app chart", 1),
            ("app chart --description --dry-run=none", 1),
            ("app chart --set-string --dry-run=none", 1),
            ("app chart --version '1.0.0 --dry-run=none'", 1),
            ("app chart --description", 2),
            ("app chart --dry-run none", 2),
            ("app chart -- --dry-run=none", 2),
            ("-- --dry-run=none chart", 2),
            ("-- app --dry-run=none", 2),
            ("app chart --dry_run=none", 2),
            ("app chart --new-flag-of-a-later-helm", 2),
        ] {
            scene.run(&format!("drift upgrade {arguments}")).expect(status, &[]);
            scene.run(&format!("drift helm-diff upgrade {arguments}"));
        }
        assert_eq!(
            scene.must("k get cm c -o jsonpath={.data.a}; k get secrets -o name"),
            "oldsecret/sh.helm.release.v1.app.v1\n"
        );
    }
}
