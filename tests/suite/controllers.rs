//! What controllers and webhooks do is no drift.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::harness::front::{Front, Reply};
use crate::harness::{Sandbox, Scene};

const WORKLOADS: &str = "
@web
@db
@service web | type: LoadBalancer, ports: [{port: 80}], selector: {app: web}
@object autoscaling/v2 | HorizontalPodAutoscaler | name: web | spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 3}
@object v1 | PersistentVolume | name: $NS | spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}
@claim data | 1Gi
@object batch/v1 | Job | name: once | spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]} } }
@object v1 | ServiceAccount | name: robot
@secret token | type: kubernetes.io/service-account-token | annotations: {kubernetes.io/service-account.name: robot}
@object rbac.authorization.k8s.io/v1 | ClusterRole | name: $NS | aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]}
";

#[test]
fn real_controllers_leave_no_drift() {
    let sandbox = Sandbox::start(&["--controllers"]);
    let scenes = [3, 4].map(|helm| {
        let scene = Scene::within(sandbox.clone(), helm);
        scene.chart(WORKLOADS);
        scene.must("helm install app chart");
        scene
    });
    for scene in scenes {
        scene.must(
            "settled() { k wait --timeout=120s --for=\"jsonpath=$1\" $2; }
             settled '{.spec.replicas}=2' deploy/web; settled '{.status.phase}=Bound' pvc/data
             settled '{.data.token}' secret/token; settled '{.rules[0].verbs[0]}' clusterrole/$NS",
        );
        scene.run("piped --fail-on change,drift,reject").expect(0, &["no changes. 10 unchanged. Checked 1 release.\n"]);
        scene.run("drift audit").expect(0, &["no drift"]);
    }
}

#[test]
fn a_mutating_webhooks_edits_are_the_servers() {
    for helm in [3, 4] {
        let scene = Scene::new(helm);
        let webhook = Front::start(&scene, |request| {
            let review: Value = serde_json::from_slice(request.body()).unwrap();
            let image =
                review["request"]["object"]["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap();
            let image = format!("mirror.example.com/{}", image.rsplit('/').next().unwrap());
            let patch = json!([
                {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image},
                {"op": "add", "path": "/spec/template/metadata/annotations", "value": {"mirrored": image}},
                {"op": "add", "path": "/spec/template/spec/nodeName", "value": null},
            ]);
            Reply::admission(
                &review,
                json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())}),
            )
        });
        webhook.register(&scene, "Mutating", "deployments", "k create deployment probe --image=a --dry-run=server");
        scene.chart("@web - | nodeName: removed-by-the-webhook");
        scene.must("helm install app chart; k get deploy web -o yaml | grep mirror.example.com/web:1");
        scene.run("piped --fail-on change,drift").expect(0, &["no changes. 1 unchanged. Checked 1 release.\n"]);
        scene.chart("@web image: 'web:2' | nodeName: removed-by-the-webhook");
        let changes = scene.run("piped -o json").json()["resources"][0]["changes"].take();
        let causes: Vec<_> = changes
            .as_array()
            .unwrap()
            .iter()
            .map(|change| (change["predicted"].as_str().unwrap(), change["cause"].as_str().unwrap()))
            .collect();
        assert_eq!(causes, [("mirror.example.com/web:2", "server"), ("mirror.example.com/web:2", "chart")]);
    }
}
