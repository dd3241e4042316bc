//! Explains an object that exists, by comparing its stored, rendered, live and predicted versions.

use std::sync::Arc;

use serde_json::Value;

use super::estimate::{self, Estimate};
use super::suspects::{self, Suspect};
use super::{causes, drift, held, marks, rejection, undo, warnings};
use crate::cluster::{Metadata, Write};
use crate::diff::{Depth, differences, graft};
use crate::findings::{Bodies, Drift, Fate, Resource, Unverified, Verdict};
use crate::manifest::Json;
use crate::plan::predict::{Outcome, Prediction};
use crate::plan::prepare::ObjectPair;
use crate::plan::prepare::versions::Versions;

pub struct Comparison {
    pair: Arc<ObjectPair>,
    outcome: Outcome,
    /// Of the live object, with Helm's marks.
    metadata: Metadata,
    versions: Versions,
    /// The object after the upgrade. `None` where the server did not say.
    answer: Option<Value>,
    suspects: Vec<Suspect>,
}

impl Comparison {
    pub(super) fn new(pair: Arc<ObjectPair>, live: Json, outcome: Outcome) -> Result<Comparison, String> {
        let versions = Versions::new(&pair, &live)?;
        let answer = match &outcome.prediction {
            Prediction::Accepted(answer) => Some(versions.answer(&pair, &answer.object)?),
            Prediction::Refused(_) | Prediction::Unverified(_) => None,
            Prediction::NothingSent | Prediction::Rejected(_) | Prediction::Removal(_) => Some(versions.live.clone()),
        };
        let mut suspects = suspects::find(&pair, &versions);
        if let Some(restored) = answer.as_ref().filter(|_| outcome.request.restores && !outcome.is_racing) {
            drift::judge_by_upgrade(&mut suspects, &versions, restored);
        }
        Ok(Comparison { pair, outcome, metadata: Metadata::of(&live), versions, answer, suspects })
    }

    pub(super) fn probe(&self) -> Option<Write> {
        match self.outcome.prediction {
            Prediction::Unverified(_) => None,
            _ => drift::probe(&self.suspects, &self.versions),
        }
    }

    /// `probed` is the server's answer to the probe, if it gave one.
    pub fn finish(mut self, probed: Option<&Json>) -> Result<Resource, String> {
        let probed = probed.map(|answer| self.versions.answer(&self.pair, answer)).transpose()?;
        drift::judge_by_probe(&mut self.suspects, &self.versions, probed.as_ref());
        let Estimate { object: predicted, conflicts, warnings: estimate_warnings, rejection: estimated } =
            self.predicted();
        let Comparison { pair, outcome, versions, suspects, .. } = &self;

        let found = differences(&versions.live, &predicted, &versions.shape, Depth::Finest);
        let (conflicted, conflict) = rejection::conflicts(&conflicts, versions, &predicted);
        let (verdict, note) = self.verdict(!found.is_empty(), &predicted);
        let is_removed = verdict == Verdict::Remove;
        let (changes, mut drift) = causes::explain(versions, &found, suspects, &conflicted, is_removed);
        let is_terminating = versions.live["metadata"].get("deletionTimestamp").is_some();
        if is_terminating && pair.should_exist() {
            drift.push(Drift::of_object(Fate::Kept));
        }
        let (mark_drift, mark_warnings) = marks::changed(pair, versions, &self.metadata, outcome);
        drift.extend(mark_drift);
        let rejection = match &outcome.prediction {
            Prediction::Rejected(rejection) => Some(rejection.clone()),
            Prediction::Refused(status) => conflict.or(Some(rejection::of_update(pair, status, &changes, &mut drift))),
            _ => conflict.or(estimated),
        };

        let mut resource = Resource { changes, drift, note, ..super::resource(pair, outcome, rejection, verdict) };
        resource.shape = versions.shape.clone();
        undo::prepare(&mut resource, pair, outcome.live.as_ref(), held::find(pair, versions));
        resource.warnings.extend(estimate_warnings);
        if matches!(outcome.prediction, Prediction::Accepted(_)) || outcome.prediction.is_withheld() {
            resource.warnings.extend(warnings::of_result(pair, versions, &predicted));
        }
        if is_terminating {
            resource.warnings.push("it is being deleted, and waits for its finalizers".into());
        }
        resource.warnings.extend(mark_warnings);
        if outcome.is_racing {
            resource.unverified = Some(Unverified::ConcurrentWrites);
        }
        if resource.verdict == Verdict::Unchanged {
            resource.unchanged = outcome.live.clone();
        } else {
            let after = (!matches!(outcome.prediction, Prediction::Removal(_))).then(|| Json::new(&predicted));
            resource.bodies = Bodies { before: Some(Json::new(&versions.live)), after };
        }
        Ok(super::with_record_change(pair, resource))
    }

    /// The server's answer, or else a local estimate.
    fn predicted(&mut self) -> Estimate {
        let Comparison { pair, outcome, versions, suspects, .. } = self;
        let mut predicted = match self.answer.take() {
            Some(object) => Estimate::without_findings(object),
            None => {
                let drifted = suspects.iter().map(|suspect| &suspect.path).collect();
                let estimate = estimate::of_update(pair, versions, outcome, &drifted);
                match outcome.prediction {
                    // The server has said what is wrong.
                    Prediction::Refused(_) => Estimate::without_findings(estimate.object),
                    _ => estimate,
                }
            }
        };
        predicted.conflicts.extend(outcome.conflicts.iter().cloned());
        if outcome.is_racing {
            leave_out_other_writers(versions, &mut predicted.object);
        }
        predicted
    }

    /// What happens unless the request is rejected, and a note on that.
    fn verdict(&self, has_changes: bool, predicted: &Value) -> (Verdict, Option<String>) {
        let Comparison { pair, outcome, .. } = self;
        match &outcome.prediction {
            Prediction::Removal(removal) => removal.verdict(pair),
            _ => {
                let is_foreign = pair.stored.is_none() && pair.marks().is_some_and(|marks| !marks.owns(&self.metadata));
                let adopts = is_foreign && outcome.request.write.is_some();
                let change = Verdict::Change { adopts, rolls_out: rolls_out(predicted) };
                (if has_changes || adopts { change } else { Verdict::Unchanged }, None)
            }
        }
    }
}

fn leave_out_other_writers(versions: &Versions, predicted: &mut Value) {
    let [in_stored, in_rendered] = [&versions.stored, &versions.rendered].map(|it| versions.finder(it.as_ref()));
    let changes = differences(&versions.live, predicted, &versions.shape, Depth::Owned);
    let paths = changes.iter().map(|change| &change.path);
    let foreign = paths.filter(|path| in_stored.get(path).or(in_rendered.get(path)).is_none()).collect();
    graft(predicted, &versions.live, &foreign, &versions.shape);
}

/// Whether a change of its pod template replaces its pods.
fn rolls_out(object: &Value) -> bool {
    let spec = &object["spec"];
    let is_workload = object["apiVersion"] == "apps/v1"
        && matches!(object["kind"].as_str(), Some("Deployment" | "StatefulSet" | "DaemonSet"));
    is_workload && spec["updateStrategy"]["type"] != "OnDelete" && spec["paused"] != true && spec["replicas"] != 0
}
