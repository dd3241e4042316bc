//! Hooks: how they differ from the stored ones, and whether Helm could create those that run (`execHook`).

use super::arrivals::Arrivals;
use super::subject::Subject;
use super::{Planner, offline, rejection};
use crate::cluster::{Error, Verb, Write};
use crate::findings::{Method, Obstacle, Resource};
use crate::manifest::Json;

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
        let operation = if procedure.rolls_back {
            "-rollback"
        } else if procedure.installs() {
            "-install"
        } else {
            "-upgrade"
        };
        let runs = !procedure.options.no_hooks && resource.events.iter().any(|event| event.ends_with(operation));
        let Some(hook) = subject.rendered.as_ref().filter(|hook| runs && !hook.has_generated_name) else {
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
        let is_deleted_first =
            !hook.is_crd() && policies.is_none_or(|policies| policies.to_lowercase().contains("before-hook-creation"));
        let server_side = procedure.method == Method::ServerSide;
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
                    && ["already", "exceeded quota"].iter().any(|text| refusal.message.contains(text)) => {}
            Err(Error::Refused(refusal)) if refusal.reason == "AlreadyExists" => {
                let obstacle = Obstacle::new("it exists from an earlier run, and Helm does not delete it first");
                resource
                    .reject(obstacle.hint("delete it, or add before-hook-creation to its helm.sh/hook-delete-policy"));
            }
            Err(Error::Refused(refusal)) => resource.reject(rejection::explain(&refusal, &[])),
            Err(fault) => return Err(fault),
        }
        Ok(resource)
    }
}
