//! The CRD of a custom resource, for the checks that `explain` makes where the server could not be asked.

use super::{Context, Prediction};
use crate::cluster::Api;
use crate::diff::Shape;
use crate::findings::Unverified;
use crate::manifest::Json;
use crate::plan::prepare::ObjectPair;

impl Prediction {
    /// Whether the server would not try the request, although no other step of the upgrade bears on the answer.
    pub fn is_withheld(&self) -> bool {
        matches!(
            self,
            Prediction::Unverified(
                Unverified::Forbidden(_) | Unverified::Escalation | Unverified::DryRunUnsupported(_)
            )
        )
    }
}

/// `None` also where the account may not read it, or where the upgrade replaces it.
pub async fn crd_for_estimate(context: Context<'_>, pair: &ObjectPair, prediction: &Prediction) -> Option<Json> {
    if !prediction.is_withheld()
        || Shape::is_built_in_group(&pair.id.group)
        || context.dependencies.changes_crd_of(pair)
    {
        return None;
    }
    let name = format!("{}.{}", pair.address.clone().ok()??.api.plural, pair.id.group);
    let crds = Api::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false);
    context.snapshot.live.get(&crds.address("", &name)).await.ok()?
}
