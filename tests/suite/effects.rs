//! What follows Helm's requests: lost data, pods that do not start, and resources that no longer fit their CRD.

use crate::harness::{Run, Scene};

/// The messages of the risks of one kind.
fn risks(run: Run, kind: &str) -> String {
    let report = run.json();
    let of_kind = report["risks"].as_array().unwrap().iter().filter(|risk| risk["kind"] == kind);
    of_kind.map(|risk| format!("{}\n", risk["message"].as_str().unwrap())).collect()
}

#[track_caller]
fn assert_risk(scene: &Scene, kind: &str, texts: &[&str]) {
    let found = risks(scene.run("drift upgrade app chart -o json"), kind);
    assert!(
        found.is_empty() == texts.is_empty() && texts.iter().all(|text| found.contains(text)),
        "{texts:?}: {found}"
    );
}

/// No controller runs here to create the account `default`.
fn with_pods(manifest: &str) -> Scene {
    let scene = Scene::installed(4, manifest);
    scene.must("k create serviceaccount default");
    scene
}

fn create(scene: &Scene, manifest: &str) {
    scene.write("other.yaml", &Scene::expand(manifest));
    scene.must("k create -f other.yaml");
}

fn job_hook(event: &str, container: &str, pod: &str) -> String {
    format!(
        "@object batch/v1 | Job | name: migrate, annotations: {{helm.sh/hook: {event}}} | \
         spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: m, image: m, {container} }}], {pod} }} }} }}"
    )
}

#[test]
fn a_hook_deletes_the_object_of_its_name() {
    let hook = "annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}";
    let scene = Scene::installed(4, &format!("@claim disk | 1Gi | {hook}\n@config settings | a: b | {hook}"));
    scene.must(r#"k patch cm settings -p '{"data": {"a": "mine"}}'"#);
    assert_risk(&scene, "destroy", &["disk"]);
    scene.run("piped --fail-on destroy").expect(1, &["undoes the edit of data.a by kubectl-patch"]);
    scene.run("drift upgrade app chart --no-hooks --fail-on destroy").expect(0, &[]);
}

#[test]
fn what_a_removed_object_owns_goes_with_it() {
    let scene = Scene::installed(4, "@config owner\n@config stays");
    let owned_by = |names: &[&str]| {
        let reference = |name: &&str| {
            let uid = scene.must(&format!("k get cm {name} -o jsonpath={{.metadata.uid}}"));
            format!("{{apiVersion: v1, kind: ConfigMap, name: {name}, uid: '{uid}'}}")
        };
        format!("ownerReferences: [{}]", names.iter().map(reference).collect::<Vec<_>>().join(", "))
    };
    create(&scene, &format!("@config between | - | {}", owned_by(&["owner"])));
    create(
        &scene,
        &format!(
            "@claim far | 1Gi | {}\n@claim shared | 1Gi | {}",
            owned_by(&["between"]),
            owned_by(&["owner", "stays"])
        ),
    );
    scene.chart("@config stays");
    assert_risk(&scene, "destroy", &["the claim far with its data", "ConfigMap between"]);
    scene.run("piped").lacks(&["shared"]);
}

#[test]
fn scaling_in_deletes_claims_only_under_that_policy() {
    let set = |replicas: u8, policy: &str| {
        let claim =
            "{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}} }}";
        format!(
            "@db - | - | replicas: {replicas}, persistentVolumeClaimRetentionPolicy: {{whenScaled: {policy}}}, volumeClaimTemplates: [{claim}]"
        )
    };
    let scene = Scene::installed(4, &set(2, "Delete"));
    create(&scene, "@claim d-db-0 | 1Gi\n@claim d-db-1 | 1Gi");
    scene.chart(&set(1, "Delete"));
    scene.run("piped --fail-on destroy").expect(1, &["the claim d-db-1"]).lacks(&["d-db-0"]);
    scene.chart(&set(1, "Retain"));
    assert_risk(&scene, "destroy", &[]);
}

#[test]
fn a_removal_says_that_the_volume_is_retained_and_whose_the_object_is() {
    let scene = Scene::installed(4, "@claim disk | 1Gi\n@config c");
    let volume = "capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /a}, persistentVolumeReclaimPolicy: Retain";
    create(&scene, &format!("@object v1 | PersistentVolume | name: $NS | spec: {{{volume}}}"));
    scene.must(r#"k patch pvc disk -p "{\"spec\": {\"volumeName\": \"$NS\"}}"; k annotate --overwrite pvc disk meta.helm.sh/release-name=other"#);
    scene.chart("@config c");
    scene.run("drift upgrade app chart").expect(1, &["is retained", "now belongs to the release other"]);
}

#[test]
fn a_refused_pod_is_a_risk_and_fails_where_helm_waits() {
    let scene = with_pods("@web");
    scene.must("k label namespace $NS pod-security.kubernetes.io/enforce=baseline");
    scene.chart("@web image: 'web:2'");
    assert_risk(&scene, "rollout", &[]);
    // The account arrives with the upgrade, and must not hide the refusal.
    scene.chart("@object v1 | ServiceAccount | name: new\n@web - | hostPID: true, serviceAccountName: new");
    assert_risk(&scene, "rollout", &["New pods of Deployment web will be refused: violates PodSecurity"]);
    scene.run("drift upgrade app chart --wait").expect(3, &["Helm waits for its pods"]);
    scene.chart(&format!("@web\n{}", job_hook("pre-upgrade", "", "priorityClassName: absent")));
    scene.run("piped").expect(3, &["Job migrate", "no PriorityClass with name absent"]);
    scene.chart("@object scheduling.k8s.io/v1 | PriorityClass | name: $NS | value: 1\n@web - | priorityClassName: $NS");
    assert_risk(&scene, "rollout", &[]);
}

#[test]
fn quota_that_old_pods_free_first_is_no_risk() {
    let web = |memory: &str, spec: &str| {
        format!("@web image: 'web:{memory}', resources: {{limits: {{memory: {memory}}} }} | - | {spec}")
    };
    let scene = with_pods(&web("2Gi", "strategy: {type: Recreate}"));
    scene.must(
        r#"k create quota q --hard=limits.memory=3Gi
           k patch quota q --subresource=status --type=merge -p '{"status": {"hard": {"limits.memory": "3Gi"}, "used": {"limits.memory": "2Gi"}}}'
           while k run p --image=p --dry-run=server; do sleep 0.1; done"#,
    );
    for (memory, spec, texts) in [
        ("3Gi", "strategy: {type: Recreate}", &[][..]),
        ("4Gi", "strategy: {type: Recreate}", &["exceeded quota"]),
        ("2048Mi", "strategy: {type: RollingUpdate}", &["exceeded quota"]),
    ] {
        scene.chart(&web(memory, spec));
        assert_risk(&scene, "rollout", texts);
    }
}

#[test]
fn a_pod_needs_what_it_refers_to() {
    let web = "@web env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: a}} }]";
    let (secret, renamed_key) = ("@secret s | data: {a: YQ==}", "@secret s | data: {b: YQ==}");
    let scene = with_pods(&format!("{secret}\n{web}"));
    let new_image = web.replace("@web", "@web image: 'web:2',");
    let maker = job_hook("pre-upgrade", "", "serviceAccountName: maker");
    scene.must("k create serviceaccount maker");
    for (manifest, texts) in [
        (format!("{secret}\n{new_image}"), &[][..]),
        (
            format!("{renamed_key}\n{new_image}"),
            &["New pods of Deployment web cannot start without the key a of the Secret s"],
        ),
        (web.to_owned(), &["Once they restart, the pods of Deployment web cannot start without the Secret s"]),
        (new_image.replace("key: a", "key: a, optional: true"), &[]),
        (format!("{secret}\n{maker}\n{}", web.replace("name: s", "name: made")), &[]),
    ] {
        scene.chart(&manifest);
        assert_risk(&scene, "rollout", texts);
    }
    scene.run("piped").expect(1, &["the Job migrate may create it"]);
    let operator = "@db args: [--cert-secret=certs] | serviceAccountName: maker";
    let role = "@object rbac.authorization.k8s.io/v1 | Role | name: r | rules: [{apiGroups: [''], resources: [secrets], verbs: [create]}]";
    let needy = format!("{secret}\n{}\n{operator}", web.replace("name: s", "name: certs"));
    scene.chart(&needy);
    assert_risk(&scene, "rollout", &["cannot start without the Secret certs"]);
    scene.chart(&format!("{needy}\n{role}"));
    scene.run("piped --fail-on rollout").expect(0, &["the StatefulSet db may create it"]);
    // A pre-hook runs before the objects are applied.
    scene.chart(&format!("@secret late\n{}", job_hook("pre-upgrade", "envFrom: [{secretRef: {name: late}}]", "")));
    scene.run("piped").expect(3, &["without the Secret late"]);
}

#[test]
fn a_hook_job_is_named_where_it_might_prevent_a_failure() {
    let scene = with_pods("@db - | - | podManagementPolicy: Parallel");
    scene.chart(&format!("@db\n{}", job_hook("pre-upgrade", "", "")));
    scene.run("piped").expect(3, &["the hook Job migrate runs first"]);
}

#[test]
fn crds_that_an_upgrade_does_not_apply_are_one_risk() {
    let scene = Scene::installed(4, "@config c");
    scene
        .write("chart/crds/a.yaml", &format!("---\n# Source: other/templates/a.yaml\n{}", &Scene::expand("@crd")[4..]));
    scene
        .run("drift upgrade app chart")
        .expect(0, &["1 CRD in crds/ is missing", "helm show crds chart |"])
        .lacks(&["to add"]);
    scene.must("k create -f chart/crds");
    assert_risk(&scene, "crd", &[]);
}

#[test]
fn a_field_that_a_crd_drops_is_counted() {
    let scene = Scene::installed(4, "@crd properties: {a: {type: integer}, b: {type: integer} }");
    scene.must("k wait --for condition=established crd/widgets.$NS.example.com");
    create(&scene, "@widget a: 1");
    scene.chart("@crd properties: {a: {type: integer} }");
    assert_risk(&scene, "crd", &[]);
    scene.chart("@crd properties: {b: {type: integer} }, required: [b]");
    assert_risk(&scene, "crd", &["drops spec.a from v1, which is set in 1 Widget resource", "requires spec.b in v1"]);
}
