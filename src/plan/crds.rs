//! The files of `crds/` in an upgrade. Helm applies them only on a first install, so the cluster's CRDs fall behind.

use std::sync::Arc;

use futures_util::future::join_all;

use super::predict::{self, Context};
use super::prepare::ObjectPair;
use super::prepare::versions::Versions;
use super::{CrdPolicy, Upgrade};
use crate::diff::{Depth, Difference, differences, is_blank};
use crate::findings::{Resource, Risk, RiskKind, Verdict};
use crate::manifest::{Json, Role};
use crate::task::compute;
use crate::words::listed;

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct UnappliedCrds {
    /// One for all that the cluster lacks or has otherwise.
    pub risk: Option<Risk>,
    /// Those that could not be read.
    pub unchecked: Vec<Resource>,
}

pub fn is_unapplied(pair: &ObjectPair) -> bool {
    pair.document().role == Role::Crd && !pair.plan.applies_crd(pair.document())
}

pub async fn check(
    context: Context<'_>,
    upgrade: &Upgrade,
    pairs: impl Iterator<Item = &Arc<ObjectPair>>,
) -> UnappliedCrds {
    let compare = async |pair: &Arc<ObjectPair>| {
        let (live, shared) = (predict::live(context, pair).await, pair.clone());
        (pair.clone(), compute(move || live.map(|live| live.map(|live| differs(&shared, &live)))).await)
    };
    let (mut found, mut missing, mut outdated) = (UnappliedCrds::default(), Vec::new(), Vec::new());
    for (pair, differs) in join_all(pairs.map(compare)).await {
        match differs {
            Ok(None) => missing.push(pair.id.name.clone()),
            Ok(Some(true)) => outdated.push(pair.id.name.clone()),
            Ok(Some(false)) => {}
            Err(error) => found.unchecked.push(pair.resource(Verdict::Unknown(error.to_string()))),
        }
    }
    let state = match (missing.len(), outdated.len()) {
        (0, 0) => return found,
        (_, 0) => "missing from the cluster",
        (0, _) => "out of date in the cluster",
        _ => "missing or out of date in the cluster",
    };
    let names = [missing, outdated].concat();
    let count =
        if names.len() == 1 { "1 CRD in crds/ is".into() } else { format!("{} CRDs in crds/ are", names.len()) };
    let named = listed(&names, MOST_NAMED);
    if upgrade.flags.crds == CrdPolicy::Create {
        let message = format!("{count} {state}, and Flux only creates those that are missing: {named}");
        found.risk = Some(Risk::new(RiskKind::Crd, message).hint("set `crds: CreateReplace` in the HelmRelease"));
        return found;
    }
    let risk = Risk::new(RiskKind::Crd, format!("{count} {state}, and an upgrade never applies crds/: {named}"));
    let chart = upgrade.chart_arguments.as_deref().unwrap_or("CHART");
    found.risk =
        Some(risk.hint(format!("helm show crds {chart} | kubectl apply --server-side --force-conflicts -f -")));
    found
}

/// Outside the schema, what only the live one has is a default or an injected CA bundle.
pub fn differs(pair: &ObjectPair, live: &Json) -> bool {
    let Ok(Versions { live, rendered: Some(rendered), shape, .. }) = Versions::new(pair, live) else { return true };
    let is_in_schema = |it: &Difference| it.path.0.iter().any(|step| step.field() == Some("openAPIV3Schema"));
    differences(&live, &rendered, &shape, Depth::Finest)
        .iter()
        .filter(|it| it.path.starts_with(&["spec"]))
        .any(|it| it.to.is_some_and(|value| !is_blank(value)) || it.to.is_none() && is_in_schema(it))
}
