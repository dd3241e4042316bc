//! Predicts an upgrade in both forms and with a read-only account, runs the real one, and compares.

use std::collections::BTreeMap;
use std::sync::Once;

use serde::Deserialize;

use super::sandbox::numbers;
use super::{Run, Sandbox, Scene, verdict};

const USUAL_KINDS: &str = "configmaps,secrets,services,deployments,statefulsets,pvc";

/// A history: install `before`, edit by hand, upgrade to `after`. Manifests are in the shorthand of `Scene::expand`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub setup: String,
    /// `None` for a first install.
    pub before: Option<String>,
    /// Unchanged if absent.
    pub after: Option<String>,
    pub crds: Option<String>,
    pub install: String,
    pub install_with: Option<u8>,
    pub edit: String,
    pub flags: String,
    /// Further kinds to compare.
    pub kinds: String,
    pub no_namespace: bool,
    /// `helm template` cannot render it.
    pub no_pipe: bool,
    /// For each Helm to run it with: `fails`, `changes` or `nothing`, so that no case passes by testing nothing,
    /// and then each drift as `MANAGER:FATE`.
    pub expect: ByHelm,
    /// Where the upgrade fails: a part of Helm's error, and a part of the text report.
    pub error: ByHelm,
    pub reason: ByHelm,
    /// Why a read-only account gets another exit status or other objects.
    pub estimate_misses: ByHelm,
    /// In the text report.
    pub says: Option<String>,
}

/// One text for every Helm, or a map. A key is `3`, `4` or `both`, or an exception such as `3.17..3.18`.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum ByHelm {
    Same(String),
    Each(BTreeMap<String, String>),
}

impl Default for ByHelm {
    fn default() -> ByHelm {
        ByHelm::Each(BTreeMap::new())
    }
}

impl ByHelm {
    /// Without the exceptions.
    pub fn for_major(&self, helm: u8) -> Option<&str> {
        match self {
            ByHelm::Same(text) => Some(text),
            ByHelm::Each(texts) => texts.get(&helm.to_string()).or(texts.get("both")).map(String::as_str),
        }
    }

    fn for_scene(&self, scene: &Scene) -> Option<&str> {
        let version = scene.sandbox.version(&format!("HELM{}", scene.helm));
        let covers =
            |key: &str| key.split_once("..").is_some_and(|(from, to)| (numbers(from)..numbers(to)).contains(&version));
        match self {
            ByHelm::Each(texts) if let Some((_, text)) = texts.iter().find(|(key, _)| covers(key)) => Some(text),
            _ => self.for_major(scene.helm),
        }
    }
}

/// Makes the user `reader`, who may read every kind, also those that a history adds later.
fn add_reader(scene: &Scene) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        scene.must(
            "k create clusterrole reader --verb=get,list --resource='*.*'
             k create clusterrolebinding reader --clusterrole=reader --user=reader
             until k auth can-i list secrets --as reader; do sleep 0.05; done",
        );
    });
}

impl Case {
    /// Helm and the report must fail for the reason that the case is about.
    fn check_reasons(&self, scene: &Scene, real: &Run, report: &str) -> Result<(), String> {
        let has = |text: &str, stated: &ByHelm| stated.for_scene(scene).is_some_and(|it| text.contains(it));
        if real.status == 0 || has(&real.stderr, &self.error) && has(report, &self.reason) {
            return Ok(());
        }
        Err(format!("`error` and `reason` must quote these:\n{real}\n{report}"))
    }

    fn check_estimate(&self, scene: &Scene, exact: &Run, estimate: &Run) -> Result<(), String> {
        match (verdict::agrees(exact, estimate), self.estimate_misses.for_scene(scene)) {
            (false, None) => {
                Err(format!("a read-only account gets:\n{}", scene.run("cat estimate").stdout + &estimate.stderr))
            }
            (true, Some(_)) => Err("a read-only account gets this right, so remove `estimate_misses`".into()),
            _ => Ok(()),
        }
    }

    /// What the real upgrade did, or how the prediction was wrong.
    pub fn judge(&self, helm: u8) -> Result<&'static str, String> {
        let scene =
            if self.no_namespace { Scene::without_namespace(Sandbox::shared(), helm) } else { Scene::new(helm) };
        if let Some(crds) = &self.crds {
            scene.write("chart/crds/all.yaml", &Scene::expand(crds));
        }
        scene.write("crd.yaml", &Scene::expand("@crd"));
        scene.chart(self.before.as_deref().unwrap_or_default());
        // Without `--wait`, Helm 4 may look for a kind before its CRD is served.
        let wait = if self.crds.is_some() { "--wait" } else { "" };
        let install = self
            .before
            .as_ref()
            .map(|_| format!("helm{} install app chart {wait} {}", self.install_with.unwrap_or(helm), self.install));
        scene.must(&format!("{}\n{}\n{}", self.setup, install.unwrap_or_default(), self.edit));
        self.after.iter().for_each(|after| scene.chart(after));

        let kinds = format!("{USUAL_KINDS} {}", self.kinds);
        let before = verdict::objects(&scene, kinds.trim());
        let upgrade = format!("drift upgrade app chart {}", self.flags);
        let pipe_flags: Vec<_> = self
            .flags
            .split(' ')
            .filter(|flag| ["--force", "--server-side", "--take"].iter().any(|name| flag.starts_with(name)))
            .collect();
        let pipe = format!("helm template app chart --include-crds | drift -f - -n $NS {}", pipe_flags.join(" "));
        let forms = [Some(&upgrade), (!self.no_pipe).then_some(&pipe)];
        let runs: Vec<_> = forms
            .iter()
            .flatten()
            .map(|form| {
                (
                    form,
                    scene.run(&format!("{form} -o text=report -o json --show-secrets")),
                    scene.run("cat report").stdout,
                )
            })
            .collect();
        add_reader(&scene);
        let estimate = scene.run(&format!("{upgrade} --as reader -o text=estimate -o json"));
        let real = scene.run(&format!("helm upgrade app chart {}", self.flags));
        let after = verdict::objects(&scene, kinds.trim());

        let outcome = if real.status != 0 {
            "fails"
        } else if runs[0].1.status == 1 {
            "changes"
        } else {
            "nothing"
        };
        for (form, run, text) in &runs {
            if let Some(fault) = verdict::fault(run, &before, &real, &after) {
                return Err(format!("{form}: {fault}"));
            }
            self.check_reasons(&scene, &real, text)?;
            let found = outcome.to_owned() + &verdict::drift(run);
            if self.expect.for_scene(&scene).is_some_and(|expected| expected != found) {
                return Err(format!("{form}: found {found:?}\n{}{real}", scene.read("report")));
            }
        }
        self.check_estimate(&scene, &runs[0].1, &estimate)?;
        match &self.says {
            Some(text) if !scene.read("report").contains(text) => {
                Err(format!("no {text:?} in\n{}", scene.read("report")))
            }
            _ => Ok(outcome),
        }
    }
}
