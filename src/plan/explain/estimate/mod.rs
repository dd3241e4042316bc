//! A prediction without the server, for an account that may not send dry runs. It knows nothing of admission and
//! little of defaults and validation, so it is never marked as verified, and it fails an upgrade only where it is sure.

mod custom;
mod fields;
mod immutable;
mod merge;

use std::collections::BTreeSet;

use serde_json::Value;

use self::fields::Schema;
use super::rejection;
use crate::cluster::{FieldConflict, Verb, Write};
use crate::diff::{FieldSet, Locator, Shape};
use crate::findings::{Method, Rejection};
use crate::manifest::Json;
use crate::patch::apply;
use crate::plan::predict::Outcome;
use crate::plan::prepare::ObjectPair;
use crate::plan::prepare::versions::Versions;

#[derive(Default)]
pub struct Estimate {
    pub object: Value,
    pub conflicts: Vec<FieldConflict>,
    pub warnings: Vec<String>,
    pub rejection: Option<Rejection>,
}

impl Estimate {
    pub fn without_findings(object: Value) -> Estimate {
        Estimate { object, ..Estimate::default() }
    }
}

/// For an object that exists.
pub fn of_update(pair: &ObjectPair, versions: &Versions, outcome: &Outcome, drifted: &FieldSet) -> Estimate {
    let Versions { live, shape, .. } = versions;
    let Some(write) = &outcome.request.write else {
        // A hook deletes it first, so nothing in the live object stands in the way.
        let rendered = versions.rendered.as_ref().unwrap_or(live);
        return Estimate::without_findings(merge::estimate(pair, versions, Verb::Create, rendered, drifted).object);
    };
    let decoded = decoded(write, versions);
    let mut estimate = merge::estimate(pair, versions, write.verb, &decoded, drifted);
    if !outcome.prediction.is_withheld() {
        return estimate;
    }
    let custom = custom_schema(pair, outcome);
    let frozen = match &custom {
        Some(schema) => {
            custom::prune_and_default(&mut estimate.object, schema);
            custom::immutable_changes(live, &estimate.object, schema)
        }
        None => immutable::changes(pair.document(), outcome.live.as_ref(), versions, &estimate.object),
    };
    let schema = Schema::of_object(shape, custom.as_ref());
    estimate.rejection = listing(fields::faults(&decoded, schema, write, &Locator::new(live, shape)))
        .or_else(|| (!frozen.is_empty()).then(|| rejection::immutable(pair.document(), frozen)))
        .or_else(|| leftover_rolling_update(&estimate.object));
    if write.strict {
        // These are about unknown fields, which the rejection names.
        estimate.warnings.clear();
    }
    estimate
}

/// Why the server would refuse an object that does not exist yet.
pub fn rejection_of_new(pair: &ObjectPair, outcome: &Outcome) -> Option<Rejection> {
    let write = outcome.request.write.as_ref().filter(|_| outcome.prediction.is_withheld())?;
    rejection_of_body(pair, write, custom_schema(pair, outcome).as_ref())
}

/// The same for a hook, which Helm creates anew.
pub fn rejection_of_hook(pair: &ObjectPair) -> Option<Rejection> {
    let server_side = pair.plan.method == Method::ServerSide;
    let verb = if server_side { Verb::Apply { force: false } } else { Verb::Create };
    let body = Json::new(&pair.placed(pair.document()));
    rejection_of_body(pair, &Write { verb, body, strict: server_side }, None)
}

fn rejection_of_body(pair: &ObjectPair, write: &Write, custom: Option<&Value>) -> Option<Rejection> {
    let shape = Shape::of_kind(&pair.document().api_version, &pair.document().kind);
    let (object, no_live) = (write.body.value(), Locator::new(&Value::Null, &shape));
    listing(fields::faults(&object, Schema::of_object(&shape, custom), write, &no_live))
        .or_else(|| leftover_rolling_update(&object))
}

/// The object that the server decodes: the body, or the live object with the patch applied.
fn decoded(write: &Write, Versions { live, shape, .. }: &Versions) -> Value {
    let mut object = live.clone();
    match write.verb {
        Verb::StrategicPatch => apply::strategic(&mut object, &write.body.value(), shape),
        Verb::MergePatch => json_patch::merge(&mut object, &write.body.value()),
        _ => return write.body.value(),
    }
    object
}

fn custom_schema(pair: &ObjectPair, outcome: &Outcome) -> Option<Value> {
    custom::schema(outcome.crd.as_ref()?, pair.document().api_version.rsplit('/').next()?)
}

fn listing(faults: BTreeSet<String>) -> Option<Rejection> {
    (!faults.is_empty()).then(|| Rejection::new(Vec::from_iter(faults).join("\n")))
}

/// The one default that regularly stops an apply: nobody owns it, so it stays when the strategy changes.
fn leftover_rolling_update(object: &Value) -> Option<Rejection> {
    let strategy = &object["spec"]["strategy"];
    let is_deployment = object["apiVersion"] == "apps/v1" && object["kind"] == "Deployment";
    (is_deployment && strategy["type"] == "Recreate" && strategy["rollingUpdate"].is_object()).then(|| {
        Rejection::new("spec.strategy.rollingUpdate may not be set when the strategy is Recreate")
            .hint(rejection::ROLLING_UPDATE_HINT)
    })
}
