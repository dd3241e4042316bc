//! Finds the object at which the upgrade as a whole exceeds a ResourceQuota. Each dry run is counted on its own.

use serde_json::Value;

use super::Effects;
use crate::cluster::{Api, Error};
use crate::diff::Step;
use crate::diff::quantity::amount;
use crate::findings::{Rejection, Unverified};
use crate::plan::predict::Context;
use crate::plan::prepare::ObjectPair;

pub async fn check(context: Context<'_>, pair: &ObjectPair) -> Result<Effects, Error> {
    let mut effects = Effects::default();
    let demand = context.dependencies.demands.up_to(pair).filter(|_| !pair.plan.audits());
    let (Some(demand), Some(namespace), Some(moment)) = (demand, pair.id.namespace.as_deref(), &pair.step) else {
        return Ok(effects);
    };
    let api = Api::new("v1", "ResourceQuota", "resourcequotas", true);
    let quotas = match context.snapshot.lists.objects(&api, Some(namespace)).await {
        Err(Error::Refused(_)) => return Ok(effects),
        quotas => quotas?,
    };
    for quota in quotas.iter().filter_map(|quota| quota.parse().ok()) {
        let name = quota["metadata"]["name"].as_str().unwrap_or_default();
        let changed = context.dependencies.named("ResourceQuota", Some(namespace), name).find(|it| it.precedes(moment));
        let rendered = changed.and_then(|it| it.rendered.as_ref()).map(|rendered| rendered.json.value());
        for (resource, added) in demand {
            let (limit, used) = (&quota["status"]["hard"][resource], &quota["status"]["used"][resource]);
            let exceeds = |limit: &Value| amount(limit).is_some_and(|it| amount(used).unwrap_or_default() + added > it);
            // A new limit holds only once a controller has copied it into the quota's status.
            match (exceeds(limit), exceeds(rendered.as_ref().map_or(limit, |it| &it["spec"]["hard"][resource]))) {
                (false, false) => {}
                (true, true) => {
                    let [limit, used] = [limit, used].map(Step::text_of);
                    effects.rejection = Some(Rejection::new(format!(
                        "together with what Helm creates before it, it exceeds the quota {name}: \
                         {resource} is limited to {limit}, and {used} is in use"
                    )));
                }
                _ => {
                    let (kind, name) = (api.kind.clone(), name.to_owned());
                    effects.unverified = Some(Unverified::AdmissionChanges { kind, name });
                }
            }
        }
    }
    Ok(effects)
}
