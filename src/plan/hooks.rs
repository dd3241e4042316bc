//! Hooks: how they differ from the stored ones, and whether Helm could create those that run (`execHook`).

use super::arrivals::Arrivals;
use super::subject::Subject;
use super::{Planner, offline, rejection};
use crate::cluster::{Error, Reason, Verb, Write};
use crate::findings::{Method, Obstacle, Resource};
use crate::manifest::Json;

const DELETE_FIRST: &str = "add before-hook-creation to its helm.sh/hook-delete-policy";

impl Planner<'_> {
    pub(super) async fn check_hook(&self, subject: &Subject, arrivals: &Arrivals) -> Result<Resource, Error> {
        let procedure = &subject.procedure;
        let mut resource = subject.resource();
        offline::set_difference(
            &mut resource,
            subject.stored.as_ref(),
            subject.rendered.as_ref(),
            procedure.options.keeps_bodies,
        );
        let runs = resource.events.iter().filter(|event| event.ends_with(procedure.operation())).count();
        let Some(hook) = subject.rendered.as_ref().filter(|_| runs > 0 && !procedure.options.no_hooks) else {
            return Ok(resource);
        };
        let Some(address) = subject.address.clone()? else {
            match arrivals.of_kind(subject) {
                Ok(note) => resource.doubt(note),
                Err(obstacle) => resource.reject(obstacle),
            }
            return Ok(resource);
        };

        let object = subject.placed(hook);
        let policies = object["metadata"]["annotations"]["helm.sh/hook-delete-policy"].as_str();
        let deletes =
            |policy| !hook.is_crd() && policies.unwrap_or("before-hook-creation").to_lowercase().contains(policy);
        let is_deleted_first = deletes("before-hook-creation");
        let server_side = procedure.method == Method::ServerSide;
        if hook.has_generated_name && (is_deleted_first || server_side) {
            resource.reject(Obstacle::new(
                "it has only metadata.generateName, and Helm needs a name to delete or apply it",
            ));
            return Ok(resource);
        }
        if runs > 1 && !(server_side || is_deleted_first || deletes("hook-succeeded") || hook.has_generated_name) {
            resource.reject(Obstacle::new("it runs twice, and Helm does not delete it in between").hint(DELETE_FIRST));
            return Ok(resource);
        }
        // A create is validated in full before the server finds that the name is taken.
        let verb = if server_side && !is_deleted_first { Verb::Apply { force: false } } else { Verb::Create };
        let write = Write { verb, body: Json::new(&object), strict: server_side };
        let answer = self.cluster.dry_run(&address, &procedure.manager, &write).await;
        if let Some(excuse) = arrivals.excuse(subject, &answer) {
            resource.doubt(excuse);
            return Ok(resource);
        }
        match answer {
            Ok(answer) => resource.warnings = answer.warnings,
            // What the old hook holds, such as a quota or a node port, is free once it is deleted.
            Err(Error::Refused(refusal))
                if is_deleted_first
                    && matches!(refusal.reason, Reason::NodePortAllocated | Reason::OverLimit)
                    && !refusal.message.contains(" usage per ") =>
            {
                resource.doubt(format!("unless its last run holds what it lacks: {}", refusal.message));
            }
            Err(Error::Refused(refusal)) if is_deleted_first && refusal.reason == Reason::AlreadyExists => {}
            Err(Error::Refused(refusal)) if refusal.reason == Reason::AlreadyExists => {
                let obstacle = Obstacle::new("it exists from an earlier run, and Helm does not delete it first");
                resource.reject(obstacle.hint(DELETE_FIRST));
            }
            Err(Error::Refused(refusal)) => resource.reject(rejection::explain(&refusal, &[])),
            Err(fault) => return Err(fault),
        }
        Ok(resource)
    }
}
