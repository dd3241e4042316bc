//! Stands in for kustomize-controller and source-controller, so that helm-controller can do its work.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::registry::{Registry, digest};
use crate::harness::{Run, Scene};

const FAILURES: [&str; 3] = ["InstallFailed", "UpgradeFailed", "ValuesError"];
const REQUEST: &str = "reconcile.fluxcd.io/requestedAt";

/// Applies the folder `input`, and waits for helm-controller. The status is 1 if the release fails.
pub fn deploy(scene: &Scene, registry: &Registry) -> Run {
    scene.must("cat input/other.yaml input/repository.yaml <(echo ---) input/release.yaml | k apply --server-side --field-manager=kustomize-controller --force-conflicts -f -");
    let (start, mut request) = (Instant::now(), None);
    loop {
        let list = scene.run("k get helmreleases,helmcharts,ocirepositories -o json").json();
        let (release, sources) = list["items"].as_array().unwrap().split_first().unwrap();
        let built = sources.iter().filter(|source| build(scene, registry, source)).count();
        let conditions = release["status"]["conditions"].as_array().into_iter().flatten();
        let ready = conditions.into_iter().find(|it| it["type"] == "Ready").unwrap_or(&Value::Null);
        let has_failed = FAILURES.iter().any(|reason| ready["reason"] == *reason);
        let has_ended = (has_failed || ready["status"] == "True")
            && ready["observedGeneration"] == release["metadata"]["generation"];
        if built > 0 || request.is_none() {
            let token = request.insert(format!("at-{}", fastrand::u64(..)));
            scene.must(&format!("k annotate helmrelease app --overwrite {REQUEST}={token}"));
        } else if release["status"]["lastHandledReconcileAt"].as_str() == request.as_deref()
            && (has_ended || release["spec"]["suspend"] == true)
        {
            scene.must(&format!("k annotate helmrelease app {REQUEST}-"));
            return Run { status: has_failed.into(), stdout: ready.to_string(), stderr: String::new() };
        }
        assert!(start.elapsed() < Duration::from_secs(180), "helm-controller does not finish: {}", release["status"]);
        std::thread::sleep(Duration::from_millis(500));
    }
}

/// Gives a HelmChart or an OCIRepository its artifact. False if it has that already.
fn build(scene: &Scene, registry: &Registry, source: &Value) -> bool {
    let served = |name: String| std::fs::read(scene.folder.join("served").join(name)).ok();
    let archive = |version: &str| served(format!("chart-{version}.tgz"));
    let exact = source["spec"]["version"].as_str().or(source["spec"]["ref"]["tag"].as_str()).unwrap_or_default();
    // Any range stands for the newest.
    let version = [exact, "1.1.0", "1.0.0"].into_iter().find(|version| archive(version).is_some()).unwrap();
    let revision = match source["kind"].as_str() {
        Some("HelmChart") => version.to_owned(),
        _ => format!("{version}@{}", digest(&served(format!("v2/chart/manifests/{version}")).unwrap())),
    };
    let (generation, status) = (&source["metadata"]["generation"], &source["status"]);
    if status["observedGeneration"] == *generation && status["artifact"]["revision"] == revision {
        return false;
    }
    let (path, time) = (format!("chart-{version}.tgz"), "2026-01-01T00:00:00Z");
    let status = json!({"status": {
        "observedGeneration": generation,
        "conditions": [{"type": "Ready", "status": "True", "reason": "Succeeded", "message": "", "lastTransitionTime": time}],
        "artifact": {
            "url": format!("http://{}/{path}", registry.host), "path": path, "revision": revision,
            "digest": digest(&archive(version).unwrap()), "lastUpdateTime": time,
        },
    }});
    let (kind, name) = (&source["kind"], &source["metadata"]["name"]);
    scene.must(&format!("k patch {kind} {name} --subresource=status --type=merge -p '{status}'"));
    true
}
