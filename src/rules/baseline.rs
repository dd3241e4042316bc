//! Takes out the findings that an earlier JSON report already had. It compares masked values, as the report has no others.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::{Value, json};

use super::ignore;
use crate::diff::FieldSet;
use crate::findings::{Change, Drift, Findings, Question, Release, Resource, Risk, Verdict};
use crate::manifest::json::{items, text};
use crate::manifest::{decode, read_limited};

/// The findings of the earlier report that this run has not met yet, and how often each was there.
pub struct Baseline(HashMap<Finding, usize>);

#[derive(Debug, Default)]
pub struct Comparison {
    pub known: usize,
    /// Findings that only the earlier report has.
    pub gone: usize,
    /// The objects and releases that had those.
    pub gone_from: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Subject {
    /// The context and the environment, as JSON.
    cluster: String,
    /// Such as `Deployment shop/web` or `release shop/app`.
    title: String,
}

#[derive(PartialEq, Eq, Hash)]
struct Finding {
    subject: Subject,
    aspect: Aspect,
    content: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Aspect {
    Action,
    Change,
    Drift,
    Risk,
    Rejection,
}

impl Subject {
    fn new(cluster: &Value, kind: &str, namespace: Option<&str>, name: &str) -> Subject {
        let prefix = namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default();
        Subject { cluster: cluster.to_string(), title: format!("{kind} {prefix}{name}") }
    }

    /// Of an entry of the JSON report, in the cluster of `placed`.
    fn stored(placed: &Value, kind: &str, named: &Value, name_key: &str) -> Subject {
        let cluster = json!([placed["context"], placed["environment"]]);
        Subject::new(&cluster, kind, named["namespace"].as_str(), text(&named[name_key]))
    }

    fn finding(&self, aspect: Aspect, content: Value) -> Finding {
        // A mask's number depends on what else the report holds.
        static MASK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\((secret|withheld) \d+\)").unwrap());
        Finding { subject: self.clone(), aspect, content: MASK.replace_all(&content.to_string(), "($1)").into() }
    }

    /// A value that differs on every render is left out.
    fn change(&self, field: &str, values: Value, is_volatile: bool) -> Finding {
        self.finding(Aspect::Change, json!([field, (!is_volatile).then_some(values)]))
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Baseline> {
        let read = || Baseline::of(&serde_json::from_str(&decode(&read_limited(File::open(path)?)?)?)?);
        read().with_context(|| format!("cannot use {} as a baseline", path.display()))
    }

    fn of(report: &Value) -> Result<Baseline> {
        ensure!(report["version"] == 1 && report["resources"].is_array(), "it is not a report of -o json, version 1");
        ensure!(report["baseline"].is_null(), "it was made with --baseline, and so lacks the known findings");
        let mut findings = Vec::new();
        for release in items(&report["releases"]).iter().filter(|release| release["uninstall"] == true) {
            let subject = Subject::stored(release, "release", release, "name");
            findings.push(subject.finding(Aspect::Action, json!(["uninstall", null])));
        }
        for risk in items(&report["risks"]) {
            let subject = match risk.get("object") {
                Some(object) => Subject::stored(risk, text(&object["kind"]), object, "name"),
                None => Subject::stored(risk, "release", risk, "release"),
            };
            findings.push(subject.finding(Aspect::Risk, json!([risk["kind"], risk["message"]])));
        }
        for object in items(&report["resources"]).iter().chain(items(&report["hooks"])) {
            let subject = Subject::stored(object, text(&object["kind"]), object, "name");
            let changes = items(&object["changes"]);
            match text(&object["action"]) {
                "unchanged" | "unknown" => {}
                "change" if !changes.is_empty() => {}
                "reject" => findings.push(subject.finding(Aspect::Rejection, object["rejection"].clone())),
                action => findings.push(subject.finding(Aspect::Action, json!([action, object["predicted"]]))),
            }
            findings.extend(changes.iter().map(|it| {
                subject.change(text(&it["field"]), json!([it["live"], it["predicted"]]), it["volatile"] == true)
            }));
            let drift = |it: &Value| subject.finding(Aspect::Drift, json!([it["field"], it["stored"], it["live"]]));
            findings.extend(items(&object["drift"]).iter().map(drift));
        }
        let mut counts = HashMap::new();
        findings.into_iter().for_each(|finding| *counts.entry(finding).or_default() += 1);
        Ok(Baseline(counts))
    }

    pub fn apply(self, findings: &mut Findings) -> Comparison {
        let mut matcher = Matcher { unmet: self.0, is_audit: findings.question == Question::Audit, known: 0 };
        let covers_several = findings.covers_several();
        for cluster in &mut findings.clusters {
            let place = json!([cluster.context.as_ref().filter(|_| covers_several), cluster.environment]);
            cluster.releases.iter_mut().for_each(|release| matcher.take_from_release(&place, release));
        }
        let gone = matcher.unmet.iter().filter(|(finding, count)| **count > 0 && matcher.counts(finding));
        Comparison {
            known: matcher.known,
            gone: gone.clone().map(|(_, count)| count).sum(),
            gone_from: gone.map(|(finding, _)| finding.subject.title.clone()).collect(),
        }
    }
}

struct Matcher {
    unmet: HashMap<Finding, usize>,
    is_audit: bool,
    known: usize,
}

impl Matcher {
    /// In an audit, all else follows from the drift.
    fn counts(&self, finding: &Finding) -> bool {
        !self.is_audit || matches!(finding.aspect, Aspect::Drift | Aspect::Risk)
    }

    fn meets(&mut self, finding: Finding) -> bool {
        let Some(count) = self.unmet.get_mut(&finding).filter(|count| **count > 0) else { return false };
        *count -= 1;
        self.known += usize::from(self.counts(&finding));
        true
    }

    /// Reports of earlier releases do not say what an added object holds.
    fn meets_action(&mut self, subject: &Subject, action: &str, content: Option<Value>) -> bool {
        [content, None].into_iter().any(|content| self.meets(subject.finding(Aspect::Action, json!([action, content]))))
    }

    fn take_risks(&mut self, subject: &Subject, risks: &mut Vec<Risk>) {
        risks.retain(|risk| !self.meets(subject.finding(Aspect::Risk, json!([risk.kind.name(), risk.message]))));
    }

    fn take_from_release(&mut self, cluster: &Value, release: &mut Release) {
        let name = release.name.as_deref().unwrap_or_default();
        let subject = Subject::new(cluster, "release", Some(&release.namespace), name);
        self.take_risks(&subject, &mut release.risks);
        release.uninstalls = release.uninstalls && !self.meets_action(&subject, "uninstall", None);
        for resources in [&mut release.objects, &mut release.hooks] {
            resources.retain_mut(|resource| self.take_from_resource(cluster, resource));
        }
    }

    /// Returns whether the resource stays in the report.
    fn take_from_resource(&mut self, cluster: &Value, resource: &mut Resource) -> bool {
        let subject = Subject::new(cluster, &resource.kind, resource.namespace.as_deref(), &resource.name);
        self.take_risks(&subject, &mut resource.risks);
        let drift = |it: &Drift| subject.finding(Aspect::Drift, json!([it.field.to_string(), it.stored, it.live]));
        resource.drift.retain(|it| !self.meets(drift(it)));
        let change = |it: &Change| subject.change(&it.field.to_string(), json!([it.live, it.predicted]), it.volatile);
        let known: Vec<_> = resource.changes.extract_if(.., |it| self.meets(change(it))).collect();

        let is_known = match &resource.verdict {
            Verdict::Unchanged | Verdict::Unknown(_) => false,
            Verdict::Add => self.meets_action(&subject, "add", resource.added()),
            Verdict::Remove => self.meets_action(&subject, "remove", None),
            Verdict::Keep => self.meets_action(&subject, "keep", None),
            Verdict::Change { .. } => {
                resource.changes.is_empty() && (!known.is_empty() || self.meets_action(&subject, "change", None))
            }
            // A deploy that would fail is never green.
            Verdict::Reject(it) => self.meets(subject.finding(Aspect::Rejection, json!(it.message))) && self.is_audit,
        };
        if is_known && resource.drift.is_empty() && resource.risks.is_empty() {
            (resource.verdict, resource.patch, resource.bodies) = Default::default();
            // An audit counts the objects that it checked. A plan would count these as unchanged.
            return self.is_audit;
        }
        if !is_known && !known.is_empty() {
            ignore::undo(resource, &known.iter().map(|change| &change.field).collect::<FieldSet>());
        }
        true
    }
}
