//! Predicts each history in `cases.yaml`, has the real helm-controller run it, and compares field by field.
//!
//! The controller is built from source, so these run only with the newest versions, or with `--ignored`.

#[expect(dead_code, reason = "the other tests use the rest of it")]
#[path = "../harness/mod.rs"]
mod harness;
mod source_controller;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::{Arc, LazyLock};

use harness::registry::Registry;
use harness::{Sandbox, Scene, verdict};
use helmdrift::manifest::yaml;
use libtest_mimic::{Arguments, Trial};
use serde::Deserialize;
use serde_json::{Value, json};

const KINDS: &str = "configmaps,secrets,services,deployments,pvc,crds,helmreleases,helmrepositories,ocirepositories";

static SANDBOX: LazyLock<Arc<Sandbox>> = LazyLock::new(|| Sandbox::start(&["--flux"]));

/// `$OTHER` is a second namespace, and `$HOST` serves the charts.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    setup: String,
    /// `None` for a first install.
    before: Option<Stage>,
    edit: String,
    after: Stage,
    /// Further kinds to compare.
    kinds: String,
    /// What the controller does: `fails`, `upgrades` or `waits`. Then each drift, as `MANAGER:FATE`.
    expect: String,
    /// In the text report.
    says: String,
}

/// What `after` leaves out stays as it is.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Stage {
    /// Published as 1.0.0 before, and as 1.1.0 after. In the shorthand of `Scene::expand`, as the next two.
    chart: Option<String>,
    crds: Option<String>,
    /// The input's other objects.
    with: Option<String>,
    /// A merge patch for the HelmRelease's `spec`.
    spec: Option<Value>,
}

fn main() -> ExitCode {
    let cases = yaml::load(include_str!("cases.yaml")).unwrap().remove(0);
    let is_newest = std::env::var("HELMDRIFT_VERSIONS").is_ok_and(|set| set == "newest");
    let trial = |(name, case): (String, Value)| {
        let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
        Trial::test(name, move || Ok(judge(&case)?)).with_ignored_flag(!is_newest)
    };
    let trials = BTreeMap::deserialize(cases).unwrap().into_iter().map(trial).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn judge(case: &Value) -> Result<(), String> {
    let [scene, other] = [(); 2].map(|()| Scene::within(SANDBOX.clone(), 4));
    let registry = Registry::start(&scene, false);
    let case = case.to_string().replace("$OTHER", &other.namespace).replace("$HOST", &registry.host);
    let case: Case = serde_json::from_str(&case).unwrap();
    let source = json!({"kind": "HelmRepository", "name": "charts"});
    // No pod runs here.
    let mut spec = json!({
        "interval": "1h", "install": {"disableWait": true}, "upgrade": {"disableWait": true},
        "uninstall": {"disableWait": true}, "chart": {"spec": {"chart": "chart", "version": "1.x", "sourceRef": source}},
    });
    scene.write("input/other.yaml", "");
    let repository = "@object source.toolkit.fluxcd.io/v1 | HelmRepository | name: charts | spec: {url: 'http://HOST'}";
    scene.write("input/repository.yaml", &Scene::expand(&repository.replace("HOST", &registry.host)));

    scene.must(&case.setup);
    if let Some(before) = &case.before {
        before.write(&scene, "1.0.0", &mut spec);
        let first = source_controller::deploy(&scene, &registry);
        assert_eq!(first.status, 0, "{first}");
    }
    case.after.write(&scene, "1.1.0", &mut spec);
    scene.must(&case.edit);

    let kinds = format!("{KINDS} {}", case.kinds);
    // Like a HelmChart, this is the controller's own and no part of the release.
    let from_template = format!("OCIRepository/{}-app", scene.namespace);
    let objects = || {
        let all = [&other, &scene].into_iter().flat_map(|it| verdict::objects(it, kinds.trim()));
        all.filter(|(key, _)| *key != from_template).collect()
    };
    let records = || {
        scene.must(&format!(
            "for n in $NS {}; do k get secrets -n $n -l owner=helm -o jsonpath={{..uid}}; done",
            other.namespace
        ))
    };
    let (before, records_before) = (objects(), records());
    let run = scene.run("drift -f input -o text=report -o json --show-secrets");
    let real = source_controller::deploy(&scene, &registry);
    let report = scene.read("report");
    if let Some(fault) = verdict::fault(&run, &before, &real, &objects()) {
        return Err(format!("{fault}\n{report}"));
    }
    let outcome = match real.status {
        0 if records() == records_before => "waits",
        0 => "upgrades",
        _ => "fails",
    };
    let found = outcome.to_owned() + &verdict::drift(&run);
    if found != case.expect || !report.contains(&case.says) {
        return Err(format!("found {found:?}\n{report}{real}"));
    }
    Ok(())
}

impl Stage {
    fn write(&self, scene: &Scene, version: &str, spec: &mut Value) {
        self.chart.iter().for_each(|manifest| scene.chart(manifest));
        self.crds.iter().for_each(|crds| scene.write("chart/crds/all.yaml", &Scene::expand(crds)));
        if self.chart.is_some() || self.crds.is_some() {
            Registry::publish(scene, version);
        }
        self.with.iter().for_each(|objects| scene.write("input/other.yaml", &Scene::expand(objects)));
        self.spec.iter().for_each(|patch| json_patch::merge(spec, patch));
        let release = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "app"}, "spec": spec});
        scene.write("input/release.yaml", &release.to_string());
    }
}
