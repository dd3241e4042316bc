//! `helmfile`, compared with the real `helmfile apply`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::{Sandbox, Scene};

const APPLY: &str =
    "$PROJECT/scripts/install-helm-plugin $(type -P kubectl-helmdrift) >&2; helmfile apply -q --skip-deps";

/// Each is `ACTION NAME`, for the objects that change.
fn actions(report: &Value) -> BTreeSet<String> {
    let resources = report["resources"].as_array().unwrap().iter().filter(|it| it["action"] != "unchanged");
    resources.map(|it| format!("{} {}", it["action"].as_str().unwrap(), it["name"].as_str().unwrap())).collect()
}

/// What `script` does to the ConfigMaps of the scene's namespaces, in the same form.
fn real_actions(scene: &Scene, script: &str) -> BTreeSet<String> {
    let columns = "NS:.metadata.namespace,NAME:.metadata.name,VERSION:.metadata.resourceVersion";
    let list = format!("k get cm -A --no-headers -o custom-columns={columns} | awk \"/^$NS/ {{print \\$2, \\$3}}\"");
    let [before, after] = [list.clone(), format!("{{ {script}; }} >&2; {list}")].map(|script| scene.must(&script));
    let name = |line: &str| line.split(' ').next().unwrap().to_owned();
    let differing =
        |a: &str, b: &str| BTreeSet::from_iter(a.lines().filter(|it| !b.lines().any(|b| b == *it)).map(name));
    let (old, new) = (differing(&before, &after), differing(&after, &before));
    let actions = [("add", &new - &old), ("remove", &old - &new), ("change", &old & &new)];
    actions.iter().flat_map(|(action, names)| names.iter().map(move |name| format!("{action} {name}"))).collect()
}

#[test]
fn the_plan_is_what_helmfile_apply_does() {
    let scene = Scene::new(4);
    scene.chart("@config '{{ .Release.Name }}' | v: '{{ .Values.v }}'");
    scene.chart_named("crds", "@crd");
    scene.chart_named(
        "user",
        "@config user\n{{ if .Capabilities.APIVersions.Has \"$NS.example.com/v1\" }}\n@config has-crd\n{{ end }}",
    );
    scene.write("deploy/v.yaml.gotmpl", "v: '{{ .Values.v }}'");
    let helmfile = |is_later: bool| {
        let mut text = format!(
            "values: [{{v: 1}}]\nreleases:\n\
             - {{name: same, chart: ../chart}}\n\
             - {{name: edited, chart: ../chart, forceConflicts: true}}\n\
             - {{name: changed, chart: ../chart, values: [v.yaml.gotmpl]}}\n\
             - {{name: goes, chart: ../chart, installed: {}}}\n\
             - {{name: never, chart: ../chart, installed: false}}\n",
            !is_later
        );
        if is_later {
            text += "- {name: user, namespace: $NS-new, chart: ../user, needs: [$NS/crds]}\n\
                     - {name: crds, namespace: $NS, chart: ../crds}\n";
        }
        scene.write("deploy/helmfile.yaml", &text);
    };
    let flags = "-f deploy/helmfile.yaml --state-values-set v=2";
    helmfile(false);
    scene.must("cd deploy; helmfile sync -q --skip-deps; drift helmfile --skip-deps");
    // Helm 4 refuses this flag on these releases, but helmfile skips them.
    scene.must("cd deploy; drift helmfile --skip-deps -l name=same --sync-args --force-replace");
    scene.must("k patch cm edited -p '{\"data\": {\"v\": \"x\"}}'");
    helmfile(true);

    let report = scene.run(&format!("drift helmfile --skip-deps {flags} -o json")).expect(1, &[]).json();
    let order = Vec::from_iter(report["releases"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()));
    assert_eq!((order[0], order[5]), ("goes", "user"), "{order:?}");
    let mut predicted = actions(&report);
    assert!(predicted.remove(&format!("add widgets.{}.example.com", scene.namespace)), "{predicted:?}");
    assert_eq!(predicted.len(), 5, "{predicted:?}");
    assert_eq!(predicted, real_actions(&scene, &format!("{APPLY} {flags}")));
}

#[test]
fn nothing_in_a_helmfile_deploys() {
    let scene = Scene::new(3);
    scene.chart("@config c");
    let helmfile = |event: &str| {
        let text = format!(
            "helmDefaults: {{args: [--dry-run=none], diffArgs: [--dry-run=none], syncArgs: [--dry-run=none], takeOwnership: true}}\n\
             releases:\n- name: app\n  chart: ./chart\n  hooks:\n\
             \x20 - {{events: [prepare], command: sh, args: [-c, 'kubectl get cm > read; echo ok >> read']}}\n\
             \x20 - {{events: [{event}], command: kubectl, args: [create, configmap, by-hook]}}\n"
        );
        scene.write("helmfile.yaml", &text);
    };
    let check = "drift helmfile --skip-deps --as $NS --as-group system:masters";
    helmfile("preapply, presync, postsync");
    scene.run(check).expect(1, &["the helmfile has hooks for it (preapply, presync, postsync)"]);
    assert_eq!(scene.read("read"), "ok\n");
    helmfile("prepare");
    scene.run(check).expect(2, &["the cluster is read-only"]);

    assert_eq!(scene.must("k get cm,secrets -o name"), "");
    let events = scene.audit_events();
    assert!(
        events.iter().any(|event| event["userAgent"].as_str().unwrap().starts_with("kubectl/")),
        "no hook has read"
    );
    for event in events.iter().filter(|event| event["verb"] != "get" && event["verb"] != "list") {
        assert!(event["requestURI"].as_str().unwrap().contains("?dryRun=All"), "{event}");
    }
}

#[test]
fn a_broken_release_hides_no_other_and_no_secret_is_shown() {
    let scene = Scene::new(4);
    scene.chart("@config c | a: b");
    scene.chart_named("broken", "{{ fail (print \"bad \" .Values.password) }}");
    let values = "values: [{password: hunter2-Xk29}]";
    let patches = "strategicMergePatches: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: patched}}]";
    let releases = format!(
        "releases:\n- {{name: good, chart: ./chart, {patches}}}\n- {{name: fails, chart: ./broken, {values}}}\n\
         - {{name: unpatched, chart: ./broken, {values}, {patches}}}\n"
    );
    scene.write("helmfile.yaml", &releases);
    scene.write(
        "kustomize",
        "#!/bin/sh\n[ \"$1\" = version ] && exec echo v5.0.0\nshift; exec kubectl kustomize \"$@\"",
    );
    let run = scene.run("chmod +x kustomize; drift helmfile --skip-deps -k $PWD/kustomize --full");
    run.expect(2, &["a: patched", "fails in", "unpatched", "bad (hidden)"]).lacks(&["hunter2"]);
    scene.run("drift helmfile --skip-deps -l name=fails").expect(3, &["bad (hidden)"]);
    scene.run("drift helmfile --skip-deps -l name=none").expect(2, &["no releases found"]);
}

#[test]
fn each_environment_and_context_has_its_own_cluster() {
    let scene = Scene::installed(4, "@config c | v: 'x{{ .Values.v }}'");
    let other = Sandbox::start(&[]);
    scene.write_kubeconfig("kubeconfig", |config| {
        let mut add = |list: &str, entry: Value| config[list].as_array_mut().unwrap().push(entry);
        for (name, server) in [("far", other.server()), ("down", "https://127.0.0.1:1")] {
            let mut cluster = other.kubeconfig["clusters"][0]["cluster"].clone();
            cluster["server"] = server.into();
            add("clusters", serde_json::json!({"name": name, "cluster": cluster}));
            add("contexts", serde_json::json!({"name": name, "context": {"cluster": name, "user": "admin"}}));
        }
    });
    let by_context = |script: &str, status| {
        let report = scene.run(&format!("{script} -o json")).expect(status, &[]).json();
        let resources = report["resources"].as_array().unwrap().iter();
        Vec::from_iter(resources.map(|it| format!("{} {}", it["context"], it["action"]).replace('"', "")))
    };
    let expected = ["sandbox change", "far add"];
    scene.write(
        "helmfile.yaml",
        "environments: {near: {}, far: {kubeContext: far}}\n---\n\
         releases: [{name: app, namespace: $NS, chart: ./chart, values: [{v: 2}]}]",
    );
    assert_eq!(by_context("drift helmfile --skip-deps -e near -e far", 1), expected);
    let upgrade = "drift upgrade app chart -n $NS --install --create-namespace --set v=2";
    assert_eq!(by_context(&format!("{upgrade} --context sandbox --context far"), 1), expected);
    assert_eq!(by_context(&format!("{upgrade} --all-contexts"), 2), expected);
}

#[test]
fn decrypted_values_are_masked_and_cleanup_hooks_run_last() {
    let scene = Scene::new(4);
    scene.chart("@config c | host: '{{ .Values.host }}'");
    scene.must("helm install app chart --set host=old-Qm47xZ,pin=11");
    scene.write("plugins/secrets/plugin.yaml", "{name: secrets, version: 4.6.0, command: $HELM_PLUGIN_DIR/decrypt}");
    scene.write("plain.yaml", "{host: new-Zx81kQ, pin: 42}");
    scene.write("secrets.yaml", "encrypted");
    let hooks = "[{events: [prepare], command: touch, args: [made]}, {events: [cleanup], command: rm, args: [made]}]";
    let release = format!("{{name: app, chart: ./chart, secrets: [secrets.yaml], hooks: {hooks}}}");
    scene.write("helmfile.yaml", &format!("releases: [{release}]"));
    scene.write("plugins/secrets/decrypt", "#!/bin/sh\ncat plain.yaml");
    scene.must("chmod +x plugins/secrets/decrypt");

    let run = scene.run("drift helmfile --skip-deps").expect(1, &["data.host", "pin: (secret"]);
    run.lacks(&["Qm47xZ", "Zx81kQ", "-> 42"]);
    assert!(!scene.folder.join("made").exists());
    scene.run("drift helmfile --skip-deps --show-secrets").expect(1, &["new-Zx81kQ"]);
}
