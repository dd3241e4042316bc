//! The chart that runs `watch`.

use crate::harness::{Sandbox, Scene};
use crate::watch::Watch;

const CHART: &str = "$PROJECT/charts/helmdrift --set image.repository=example.com/helmdrift";

/// The cluster has no nodes, so the pod's command runs here, with the pod's account and rules.
fn watches_with(scene: &Scene, values: &str) {
    scene.must(&format!(
        r#"k label namespace $NS pod-security.kubernetes.io/warn=restricted
           helm template w {CHART} {values} -n $NS --kube-version $KUBERNETES_VERSION | k create -f - --dry-run=server --warnings-as-errors
           helm install w {CHART} {values} --set 'config.ignore[0]=ConfigMap/ignored'
           k get cm w -o jsonpath='{{.data.helmdrift\.yaml}}' > helmdrift.yaml
           k config set-credentials pod --token $(k create token w); cp kubeconfig pod
           k --kubeconfig pod config set-context --current --user pod
           until k --kubeconfig pod auth can-i watch secrets; do sleep 0.05; done"#
    ));
    let flags = scene.must("k get deploy w -o jsonpath='{.spec.template.spec.containers[0].args[1:]}'");
    let flags = flags.replace("/etc/helmdrift/", "").replace("--listen=0.0.0.0:9090", "");
    let watch = Watch::start(scene, &format!("{flags} --kubeconfig pod"));
    watch.counts("w", 0, 0);
    scene.must("k label cm ignored by=hand; k scale deploy web --replicas 3; k label deploy web by=hand");
    watch.counts("app", 1, 0);
    assert!(!scene.read("events").contains("ignored"));
    assert!(!scene.read("remarks").contains("warning"), "{}", scene.read("remarks"));
    scene.run("k --kubeconfig pod label cm w by=pod").expect(1, &["forbidden"]);
}

#[test]
fn its_account_can_watch_all_namespaces() {
    let scene = Scene::within(Sandbox::start(&[]), 4);
    scene.chart("@web\n@config ignored");
    scene.must("helm install app chart");
    watches_with(&scene, "");
}

#[test]
fn its_account_can_be_kept_to_one_namespace() {
    let scene = Scene::installed(3, "@web\n@config ignored");
    watches_with(&scene, "--set allNamespaces=false");
    scene.run("k --kubeconfig pod get secrets -A").expect(1, &["forbidden"]);
}

#[test]
fn it_has_alerts_and_grants_no_wildcard() {
    let scene = Scene::new(4);
    let template =
        |values: &str| scene.run(&format!("helm template w {CHART} {values} --kube-version $KUBERNETES_VERSION"));
    let image = format!("helmdrift:{}", env!("CARGO_PKG_VERSION"));
    template("--set monitoring.enabled=true").expect(0, &["PodMonitor", "alert: HelmReleaseDrifted", &image]);
    template("--set 'rbac.resources.core={*}'").expect(1, &["must name each resource"]);
}
