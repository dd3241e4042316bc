//! Predicts an upgrade in both forms, runs the real one, and compares.

use std::collections::{BTreeMap, BTreeSet};

use helmdrift::manifest::yaml;
use rayon::prelude::*;
use serde::Deserialize;

use crate::harness::{Sandbox, Scene, verdict};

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
    pub expect: BTreeMap<String, String>,
    /// In the text report.
    pub says: Option<String>,
}

impl Case {
    /// What the real upgrade did, or how the prediction was wrong.
    pub fn judge(&self, helm: u8, expected: Option<&str>) -> Result<&'static str, String> {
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
            .map(|form| (form, scene.run(&format!("{form} -o text=report -o json --show-secrets"))))
            .collect();
        let real = scene.run(&format!("helm upgrade app chart {}", self.flags));
        let after = verdict::objects(&scene, kinds.trim());

        let outcome = if real.status != 0 {
            "fails"
        } else if runs[0].1.status == 1 {
            "changes"
        } else {
            "nothing"
        };
        for (form, run) in &runs {
            if let Some(fault) = verdict::fault(run, &before, &real, &after) {
                return Err(format!("{form}: {fault}"));
            }
            let report = run.json();
            let drift = report["resources"]
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|resource| resource["drift"].as_array().unwrap());
            let drift: BTreeSet<_> = drift
                .map(|it| format!(" {}:{}", it["manager"].as_str().unwrap_or("-"), it["fate"].as_str().unwrap()))
                .collect();
            let found = outcome.to_owned() + &drift.into_iter().collect::<String>();
            if expected.is_some_and(|expected| expected != found) {
                return Err(format!("{form}: found {found:?}\n{}{real}", scene.read("report")));
            }
        }
        match &self.says {
            Some(text) if !scene.read("report").contains(text) => {
                Err(format!("no {text:?} in\n{}", scene.read("report")))
            }
            _ => Ok(outcome),
        }
    }
}

fn judge_all(cases: &str) {
    let cases: BTreeMap<String, Case> = serde_json::from_value(yaml::load(cases).unwrap().remove(0)).unwrap();
    let mut trials = Vec::new();
    for (name, case) in &cases {
        assert!(!case.expect.is_empty(), "{name}");
        for (helms, expected) in &case.expect {
            trials.extend(
                if helms == "both" { vec![3, 4] } else { vec![helms.parse().unwrap()] }
                    .into_iter()
                    .map(|helm| (name, case, helm, expected)),
            );
        }
    }
    let fault = |(name, case, helm, expected): (&String, &Case, u8, &String)| {
        case.judge(helm, Some(expected)).err().map(|fault| format!("== {name} (Helm {helm})\n{fault}"))
    };
    let faults: Vec<_> = trials.into_par_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn changes_of_the_chart() {
    judge_all(include_str!("cases/changes.yaml"));
}

#[test]
fn drift() {
    judge_all(include_str!("cases/drift.yaml"));
}

#[test]
fn failures() {
    judge_all(include_str!("cases/failures.yaml"));
}

#[test]
fn installs_and_adoption() {
    judge_all(include_str!("cases/installs.yaml"));
}

#[test]
fn flags_and_apply_methods() {
    judge_all(include_str!("cases/flags.yaml"));
}

#[test]
fn a_release_too_large_for_its_record() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |bytes: usize| std::iter::repeat_with(|| random.alphanumeric()).take(bytes).collect::<String>();
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@config c");
        for (bytes, status) in [(780_000, 0), (890_000, 3)] {
            scene.write("chart/unused", &noise(bytes));
            scene.run("drift upgrade app chart").expect(status, &[]).lacks(&["may not fit"]);
            scene.run("helm upgrade app chart").expect(status.min(1), &[]);
        }
        scene.must("rm chart/unused");
        let copies: String = (0..12)
            .map(|index| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{index}}}, data: *data}},"))
            .collect();
        scene.chart(&format!("@object v1 | List | annotations: &data {{a: x{} }} | items: [{copies}]", noise(120_000)));
        scene.run("piped -n $NS && exit 9; helm upgrade app chart").expect(0, &["12 to add"]).lacks(&["packs to"]);
        for (bytes, status, text) in
            [(300_000, 1, "may not fit"), (650_000, 3, "the manifest, without the chart, packs to 12")]
        {
            scene.chart(&format!("@config a | a: x{}\n@config b | b: x{}", noise(bytes), noise(bytes)));
            scene.run("piped -n $NS").expect(status, &[text]);
            scene.run("drift upgrade app chart").expect(3, &["the release packs to"]);
            scene.run("helm upgrade app chart").expect(1, &["Too long"]);
        }
    }
}
