//! The plan for a `helm upgrade` line: Helm renders, while the live objects are read.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use futures_util::future::join_all;

use super::{Past, Planner, Upgrade, arrivals, refusals};
use crate::diff::{Locator, Step, bookkeeping};
use crate::findings::{Cause, Change, Findings, Obstacle, Resource};
use crate::helm::marks::ReleaseId;
use crate::helm::{Capabilities, Helm, Major, MemoryDriver, Render, Rendered};
use crate::manifest::{Document, Role};
use crate::task::beside;

const HELM_4_FLAGS: [&str; 4] = ["server-side", "force-conflicts", "force-replace", "rollback-on-failure"];

impl Planner<'_> {
    pub async fn plan_chart(&self, helm: &Helm, render: &Render, id: &ReleaseId) -> Result<Findings> {
        let past = self.past(id).await;
        // Helm passes over a record that it cannot read, so it gets to try for itself.
        let memory_driver = if let Past::Unreadable(_) = past { None } else { MemoryDriver::of(id, past.history())? };
        let meanwhile = async {
            if let Some(baseline) = past.baseline() {
                let objects = Vec::from_iter(baseline.objects());
                tokio::join!(self.read_ahead(&objects, &id.namespace, true), self.read_crds(baseline.objects()));
            }
        };
        let rendered = beside(render.dry_run(helm, memory_driver.as_ref()), meanwhile).await?;
        let mut upgrade = Upgrade::new(&id.namespace, Some(&id.name), past, Vec::new());
        let major = if let Some(rendered) = &rendered { rendered.helm } else { self.helm_on_path().await };
        upgrade.helm = Some(major);
        upgrade.record = rendered.as_ref().map(|rendered| rendered.json.clone());
        let versions = rendered
            .as_ref()
            .filter(|rendered| rendered.may_vary)
            .map(|Rendered { record, .. }| [record.chart.version.clone(), record.chart.app_version.clone()]);
        self.fill_in_documents(&mut upgrade, helm, render, rendered).await?;
        upgrade.refuse_faulty_lists(!render.flags.is_on("disable-openapi-validation"));
        upgrade.rejections.extend(refusals::of_labels(&render.flags));

        if matches!(upgrade.past, Past::NotInstalled) {
            if !render.flags.is_on("install") {
                upgrade.rejections.push(Obstacle::new("the release does not exist").hint("--install installs it"));
            }
            upgrade.lacks_namespace = self.lacks_namespace(&id.namespace).await;
            upgrade.rejections.extend(self.namespace_obstacle(&upgrade));
        }
        let unknown_flags =
            HELM_4_FLAGS.iter().filter(|flag| major == Major::Three && render.flags.values_of(flag).next().is_some());
        upgrade.rejections.extend(unknown_flags.map(|flag| Obstacle::new(format!("Helm 3 has no flag --{flag}"))));

        // The second render starts with the first change that asks for one, while the others are still checked.
        let versions = versions.filter(|_| render.is_repeatable() && upgrade.past.history().is_some());
        let (ask, mut asked) = tokio::sync::mpsc::channel(1);
        let watch = move |resource: &Resource| {
            if versions.iter().any(|versions| resource.changes.iter().any(|change| might_be_random(change, versions))) {
                let _ = ask.try_send(());
            }
        };
        let again = async {
            asked.recv().await?;
            render.dry_run(helm, memory_driver.as_ref()).await.ok()?
        };
        let (mut findings, again) = tokio::join!(self.plan_watched(std::slice::from_ref(&upgrade), watch), again);
        if let Some(again) = again {
            mark_volatile(&mut findings, &upgrade, &again.record.documents);
        }
        Ok(findings)
    }

    /// An install stores its record before it applies any object, so the chart cannot bring its own namespace.
    fn namespace_obstacle(&self, upgrade: &Upgrade) -> Option<Obstacle> {
        let namespace = &upgrade.namespace;
        if !upgrade.lacks_namespace {
            return None;
        }
        if !self.options.create_namespace {
            return Some(
                Obstacle::new(format!("the namespace {namespace} does not exist")).hint("--create-namespace makes it"),
            );
        }
        let is_in_chart = upgrade
            .documents
            .iter()
            .any(|it| it.role == Role::Object && it.kind == "Namespace" && it.name == *namespace);
        let creates = upgrade.helm == Some(Major::Three) || self.options.server_side == Some(false);
        (is_in_chart && creates)
            .then(|| Obstacle::new(format!("both --create-namespace and the chart create the namespace {namespace}")))
    }

    pub async fn past(&self, id: &ReleaseId) -> Past {
        self.storage.past(id).await
    }

    /// Helm's dry run is the render, except where it stops early or would miss what `crds/` brings.
    async fn fill_in_documents(
        &self,
        upgrade: &mut Upgrade,
        helm: &Helm,
        render: &Render,
        rendered: Option<Rendered>,
    ) -> Result<()> {
        let baseline = upgrade.past.baseline();
        let installs = matches!(upgrade.past, Past::NotInstalled);
        let skips_crds = render.flags.is_on("skip-crds");
        let subcharts_may_have_changed = |Rendered { record, .. }: &Rendered| {
            record.chart.dependencies.is_some()
                && baseline.is_some_and(|baseline| baseline.chart.version != record.chart.version)
        };
        let needs_crds = !skips_crds
            && render.is_repeatable()
            && (installs || rendered.as_ref().is_some_and(subcharts_may_have_changed));
        if !needs_crds && let Some(Rendered { record, crds, .. }) = rendered {
            upgrade.documents = record.documents.into_iter().chain(crds.into_iter().filter(|_| !skips_crds)).collect();
            return Ok(());
        }
        anyhow::ensure!(
            render.is_repeatable(),
            "helm must render twice here, and a pipe gives its values only once; use -f - or a file"
        );

        let (kube_version, api_versions) = tokio::join!(self.cluster.version(), self.cluster.capabilities());
        let lookup = upgrade.helm == Some(Major::Three) && !matches!(upgrade.past, Past::Unreadable(_));
        let mut capabilities = Capabilities {
            kube_version: Some(kube_version?),
            api_versions: api_versions?,
            is_upgrade: !installs,
            lookup,
        };
        let mut offline = match render.template(helm, &capabilities, baseline).await {
            Ok(documents) => documents,
            // A chart that insists on `lookup` fails offline, and then only its subcharts' CRDs are missing.
            Err(error) => rendered.as_ref().map(|rendered| rendered.crds.clone()).ok_or(error)?,
        };
        offline.retain(|document| document.role != Role::Crd || !skips_crds);

        // An install creates the CRDs first, so its templates see them in `.Capabilities`.
        let crds = offline.iter().filter(|document| installs && document.role == Role::Crd);
        let is_new = async |(api_version, kind): (String, String)| {
            matches!(self.cluster.api(&api_version, &kind).await, Ok(None))
                .then(|| [format!("{api_version}/{kind}"), api_version])
        };
        let new_apis: Vec<_> =
            join_all(crds.flat_map(arrivals::defined_by).map(is_new)).await.into_iter().flatten().flatten().collect();
        let mut depends_on_crds = false;
        if !new_apis.is_empty() {
            capabilities.api_versions.extend(new_apis);
            if let Ok(with_crds) = render.template(helm, &capabilities, baseline).await {
                let ids = |documents: &[Document]| {
                    documents.iter().map(|it| it.id_in(it.namespace.as_deref())).collect::<BTreeSet<_>>()
                };
                depends_on_crds = ids(&with_crds) != ids(&offline);
                offline = with_crds;
            }
        }
        if depends_on_crds && upgrade.helm == Some(Major::Four) && render.flags.values_of("wait").next().is_none() {
            let race = "the templates look for the chart's own CRDs, which Helm 4 may render too early to see; --wait settles that";
            upgrade.warnings.push(race.into());
        }
        if let Some(Rendered { record, .. }) = rendered.filter(|_| !depends_on_crds) {
            offline.retain(|document| document.role == Role::Crd);
            offline.extend(record.documents);
        } else if !lookup {
            upgrade
                .warnings
                .push("Helm's own dry run cannot render this, so `lookup` found nothing in the render shown".into());
        }
        upgrade.documents = offline;
        Ok(())
    }
}

/// A second render takes time, and a new image or chart version is no reason for one.
fn might_be_random(change: &Change, versions: &[String; 2]) -> bool {
    let names_a_version = |text: &str| versions.iter().any(|version| !version.is_empty() && text.contains(version));
    change.cause == Cause::Chart
        && change.field.0.last().and_then(Step::field) != Some("image")
        && change.live.is_some()
        && change.predicted.as_ref().is_some_and(|value| {
            !value.is_boolean() && !value.as_str().is_some_and(|text| text.len() <= 63 && names_a_version(text))
        })
}

fn mark_volatile(findings: &mut Findings, upgrade: &Upgrade, again: &[Document]) {
    let key = |kind: &str, name: &str, namespace: &Option<String>| {
        format!("{kind}/{}/{name}", namespace.as_ref().unwrap_or(&upgrade.namespace))
    };
    let differing = upgrade
        .documents
        .iter()
        .filter(|document| document.role != Role::Crd)
        .zip(again.iter().filter(|document| !document.is_faulty_list()));
    let differing = differing.filter(|(first, second)| first.json != second.json && first.name == second.name);
    let differing: HashMap<_, _> =
        differing.map(|pair| (key(&pair.0.kind, &pair.0.name, &pair.0.namespace), pair)).collect();
    for resource in findings.resources.iter_mut().chain(&mut findings.hooks) {
        let Some(&(first, second)) = differing.get(&key(&resource.kind, &resource.name, &resource.namespace)) else {
            continue;
        };
        let objects = [first, second].map(|document| {
            let mut object = document.json.value();
            if resource.events.is_empty() {
                bookkeeping::fold_string_data(&mut object);
            }
            object
        });
        let [first, second] = [&objects[0], &objects[1]].map(|object| Locator::new(object, &resource.shape));
        for change in &mut resource.changes {
            change.volatile = !change.reordered && first.get(&change.field) != second.get(&change.field);
        }
    }
}
