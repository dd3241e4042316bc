//! The requests for one object, from its live version to its entry in the report.

use std::sync::Arc;

use futures_util::future::OptionFuture;

use super::arrivals::Arrivals;
use super::assess::{self, Assessment};
use super::outcome::{Outcome, Prediction, Probe};
use super::subject::Subject;
use super::{Planner, migration, oddities, request};
use crate::cluster::{Address, Answer, Api, Error, Metadata, Reason, Status, Verb, Write};
use crate::diff::Manager;
use crate::findings::{Action, Obstacle, Resource};
use crate::helm::Major;
use crate::manifest::{Json, Role};
use crate::task::compute;

/// How often an object is read again when someone wrote to it between the read and the dry run.
const MAX_REREADS: usize = 3;

impl Planner<'_> {
    /// `None` for what is not worth an entry.
    pub(super) async fn check(&self, subject: Arc<Subject>, arrivals: &Arrivals) -> Option<Resource> {
        let document = subject.document();
        let checked = match &subject.address {
            _ if !document.events().is_empty() => self.check_hook(&subject, arrivals).await,
            Err(error) => Err(error.clone()),
            _ if !subject.stored_is_served => Ok(assess::unserved_in_record(&subject)),
            Ok(None) => Ok(assess::unserved(&subject, arrivals.of_kind(&subject))),
            Ok(Some(address)) if document.role == Role::Crd && !subject.procedure.installs() => {
                let live = self.live.get(self.cluster, address).await.ok()?;
                return compute(move || oddities::unapplied_crd(&subject, live.as_ref())).await;
            }
            Ok(Some(address)) => self.check_object(&subject, address, arrivals).await,
        };
        Some(checked.unwrap_or_else(|error| {
            let mut resource = subject.resource();
            resource.give_up(error);
            resource
        }))
    }

    async fn check_object(
        &self,
        subject: &Arc<Subject>,
        address: &Address,
        arrivals: &Arrivals,
    ) -> Result<Resource, Error> {
        let (live, outcome) = self.predict_from_current(subject, address, arrivals).await?;
        let mut probe = if outcome.excuse.is_some() { Probe::Refused } else { Probe::NotSent };
        let mut resource = loop {
            let inputs = (subject.clone(), live.clone(), outcome.clone());
            match compute(move || assess::assess(&inputs.0, inputs.1.as_ref(), inputs.2, probe))
                .await
                .map_err(Error::NoAnswer)?
            {
                Assessment::Done(resource) => break *resource,
                Assessment::NeedsProbe(write) => {
                    match self.cluster.dry_run(address, &subject.procedure.manager, &write).await {
                        Ok(answer) => probe = Probe::Answered(answer.object),
                        Err(Error::Refused(_)) => probe = Probe::Refused,
                        Err(fault) => return Err(fault),
                    }
                }
            }
        };
        arrivals.allocations.amend(subject, &mut resource);
        if let (Action::Remove, Some(live)) = (resource.action, &live) {
            self.check_removal(subject, address, live, &mut resource).await?;
        }
        Ok(resource)
    }

    /// The live object, and an outcome that is of that very version unless someone keeps writing.
    async fn predict_from_current(
        &self,
        subject: &Arc<Subject>,
        address: &Address,
        arrivals: &Arrivals,
    ) -> Result<(Option<Json>, Outcome), Error> {
        let cached = self.live.cached(address);
        if cached.is_some() && subject.rendered.is_some() {
            let outcome = self.predict(subject, address, &cached, arrivals).await?;
            if matches!(outcome.prediction, Prediction::Server(_)) && !is_out_of_date(&outcome, cached.as_ref()) {
                return Ok((cached, outcome));
            }
        }
        let read =
            OptionFuture::from((!subject.document().has_generated_name).then(|| self.live.get(self.cluster, address)));
        let early =
            OptionFuture::from(request::ignores_live(subject).then(|| self.predict(subject, address, &None, arrivals)));
        let (live, mut early) = tokio::join!(read, early);
        let mut live = live.transpose()?.flatten();
        let mut outcome = Outcome::default();
        for rereads in (0..=MAX_REREADS).take_while(|_| subject.rendered.is_some()) {
            outcome = match early.take() {
                Some(outcome) => outcome?,
                None => self.predict(subject, address, &live, arrivals).await?,
            };
            outcome.is_racing = is_out_of_date(&outcome, live.as_ref());
            if !outcome.is_racing || rereads == MAX_REREADS {
                break;
            }
            let earlier = std::mem::replace(&mut live, self.cluster.read(address).await?);
            // Nobody wrote, so the refusal is the request's own doing, such as a `resourceVersion` in the chart.
            if outcome.refusal.is_some()
                && earlier.is_some()
                && version_of(earlier.as_ref()) == version_of(live.as_ref())
            {
                outcome.is_racing = false;
                break;
            }
        }
        if outcome.is_racing && outcome.refusal.is_some() {
            return Err(Error::NoAnswer("someone kept changing it while it was checked".into()));
        }
        Ok((live, outcome))
    }

    async fn predict(
        &self,
        subject: &Arc<Subject>,
        address: &Address,
        live: &Option<Json>,
        arrivals: &Arrivals,
    ) -> Result<Outcome, Error> {
        let inputs = (subject.clone(), live.clone());
        let request = match compute(move || request::build(&inputs.0, inputs.0.document(), inputs.1.as_ref())).await {
            Ok(request) => request,
            Err(obstacle) => return Ok(Outcome { obstacle: Some(obstacle), ..Outcome::default() }),
        };
        let mut outcome = Outcome { request, ..Outcome::default() };
        let Some(write) = outcome.request.write.clone() else { return Ok(outcome) };
        let send = async |write: &Write| self.cluster.dry_run(address, &subject.procedure.manager, write).await;

        let mut answer = send(&write).await;
        outcome.conflicts =
            answer.as_ref().err().and_then(Error::status).map(Status::field_conflicts).unwrap_or_default();
        if !outcome.conflicts.is_empty() {
            // Only to see what the upgrade does once the conflict is settled.
            answer = send(&Write { verb: Verb::Apply { force: true }, ..write }).await;
        }
        if let Some(live) = live.clone().filter(|_| subject.procedure.migrates && subject.marks().is_some()) {
            outcome.conflicts.retain(|conflict| conflict.manager != Manager::HELM);
            // An invalid merge may be valid once the fields that Helm gives up are gone.
            if answer.as_ref().err().is_none_or(|error| error.is(Reason::Invalid)) {
                let (subject, merged) = (subject.clone(), answer.as_ref().ok().map(|answer| answer.object.clone()));
                if let Some(write) = compute(move || migration::write(&subject, &live, merged.as_ref())).await {
                    answer = send(&write).await;
                }
            }
        }

        outcome.excuse = arrivals.excuse(subject, &answer);
        outcome.prediction = Prediction::Local;
        match answer {
            Err(fault @ Error::NoAnswer(_)) => return Err(fault),
            _ if outcome.excuse.is_some() => {}
            Err(Error::Refused(refusal)) => outcome.refusal = Some(refusal),
            Ok(Answer { object, warnings }) => {
                outcome.prediction = Prediction::Server(object);
                outcome.request.warnings.extend(warnings);
                outcome.request.doubt = outcome.request.doubt.take().or_else(|| arrivals.doubt(subject));
            }
        }
        Ok(outcome)
    }

    async fn check_removal(
        &self,
        subject: &Subject,
        address: &Address,
        live: &Json,
        resource: &mut Resource,
    ) -> Result<(), Error> {
        let (deletion, destroys) = tokio::join!(self.cluster.dry_run_delete(address), self.data_in(subject, live));
        match deletion {
            Err(Error::Refused(refusal))
                if !matches!(refusal.reason, Reason::Forbidden | Reason::NotFound | Reason::DryRunUnsupported) =>
            {
                let helm = if let Some(helm) = subject.procedure.helm { helm } else { self.helm_on_path().await };
                if helm == Major::Three {
                    resource.action = Action::Keep;
                    resource.note =
                        Some(format!("it cannot be deleted, which Helm 3 passes over: {}", refusal.message));
                } else {
                    resource.reject(Obstacle::new(format!("it cannot be deleted: {}", refusal.message)));
                }
            }
            Err(fault @ Error::NoAnswer(_)) => return Err(fault),
            deletion => {
                let lacks_right = deletion.is_err_and(|error| error.is(Reason::Forbidden));
                resource.note =
                    lacks_right.then(|| "this account may not delete it, so the one that deploys must".into());
                resource.destroys = destroys;
            }
        }
        Ok(())
    }

    /// What is lost with an object.
    async fn data_in(&self, subject: &Subject, live: &Json) -> Option<String> {
        match (subject.id.group.as_str(), subject.id.kind.as_str()) {
            ("", "PersistentVolumeClaim" | "PersistentVolume") => Some("the data on the volume".into()),
            ("", "Namespace") => Some("everything in the namespace".into()),
            _ if subject.document().is_crd() => {
                let spec = live.parse().ok()?["spec"].take();
                let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
                let version = spec["versions"]
                    .as_array()?
                    .iter()
                    .find(|version| version["served"] == true)
                    .unwrap_or(&spec["versions"][0]);
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                let api = Api {
                    api_version,
                    kind: text(&spec["names"]["kind"]),
                    plural: text(&spec["names"]["plural"]),
                    namespaced: false,
                };
                match self.cluster.count(&api, None).await {
                    Ok(0) => None,
                    Ok(count) => Some(format!("{count} {} resource{}", api.kind, if count == 1 { "" } else { "s" })),
                    Err(_) => Some(format!("every {} resource", api.kind)),
                }
            }
            _ => None,
        }
    }
}

fn version_of(object: Option<&Json>) -> String {
    object.map(Metadata::of).unwrap_or_default().resource_version
}

/// A dry run's answer has the `resourceVersion` of the object that it started from.
fn is_out_of_date(outcome: &Outcome, live: Option<&Json>) -> bool {
    match (&outcome.prediction, &outcome.refusal) {
        (Prediction::Server(answer), _) => version_of(Some(answer)) != version_of(live),
        (_, Some(refusal)) => {
            matches!(refusal.reason, Reason::VersionConflict | Reason::AlreadyExists)
                || refusal.reason == Reason::NotFound && live.is_some()
        }
        _ => false,
    }
}
