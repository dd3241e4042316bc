//! The data that is lost when an object is deleted or a StatefulSet is scaled in.

use serde_json::Value;

use super::{Effects, owned};
use crate::cluster::{Address, Api, Error, Metadata};
use crate::findings::{Resource, Verdict};
use crate::manifest::{CrdSpec, Json};
use crate::plan::predict::{self, Context};
use crate::plan::prepare::ObjectPair;

/// A longer list of objects is cut.
const MOST_NAMED: usize = 5;

pub async fn check(context: Context<'_>, pair: &ObjectPair, resource: &Resource) -> Result<Effects, Error> {
    let destroys = match resource.verdict {
        // Where a hook of its name deletes it, the hook says so.
        Verdict::Remove if pair.hook.is_none() && context.dependencies.twin_of(pair).is_none() => {
            match predict::live(context, pair).await? {
                Some(live) => lost_with(context, pair, &live).await?,
                None => Vec::new(),
            }
        }
        Verdict::Change { .. } if is_stateful_set(pair) => lost_by_scaling_in(context, pair, resource).await?,
        _ => Vec::new(),
    };
    Ok(Effects { destroys, ..Effects::default() })
}

fn is_stateful_set(pair: &ObjectPair) -> bool {
    (pair.id.group.as_str(), pair.id.kind.as_str()) == ("apps", "StatefulSet")
}

/// All that goes when `live` is deleted.
pub async fn lost_with(context: Context<'_>, pair: &ObjectPair, live: &Json) -> Result<Vec<String>, Error> {
    let own = match (pair.id.group.as_str(), pair.id.kind.as_str()) {
        ("", "PersistentVolumeClaim") => Some(match fate_of_volume(context, live).await? {
            Some(fate) => format!("the claim to its data ({fate})"),
            None => "the data on the volume".to_owned(),
        }),
        ("", "PersistentVolume") if is_retained(live) => {
            Some("the volume from the cluster (its storage is retained, and must be attached again by hand)".to_owned())
        }
        ("", "PersistentVolume") => Some("the data on the volume".to_owned()),
        ("", "Namespace") => return Ok(vec!["everything in the namespace".to_owned()]),
        _ if pair.document().is_crd() => resources_of(context, live).await,
        _ => None,
    };
    let mut lost = Vec::from_iter(own);
    if pair.plan.flags.orphans_dependents {
        return Ok(lost);
    }
    match owned::dependents(context, pair, &Metadata::of(live).uid).await {
        Ok(dependents) => lost.extend(describe(context, &dependents).await?),
        Err(Error::Refused(_)) if retention(&live.parse().unwrap_or_default(), "whenDeleted") == "Delete" => {
            lost.push("its claims, which this account may not list".into());
        }
        Err(Error::Refused(_)) => {}
        Err(error) => return Err(error),
    }
    Ok(lost)
}

fn retention<'a>(stateful_set: &'a Value, when: &str) -> &'a Value {
    &stateful_set["spec"]["persistentVolumeClaimRetentionPolicy"][when]
}

async fn lost_by_scaling_in(
    context: Context<'_>,
    pair: &ObjectPair,
    resource: &Resource,
) -> Result<Vec<String>, Error> {
    let [before, after] =
        [&resource.bodies.before, &resource.bodies.after].map(|it| it.as_ref().map(Json::value).unwrap_or_default());
    let ordinals = |set: &Value| {
        let start = set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        start..start + set["spec"]["replicas"].as_u64().unwrap_or(1)
    };
    let (old, new) = (ordinals(&before), ordinals(&after));
    if retention(&after, "whenScaled") != "Delete" || old.is_empty() || new.start <= old.start && old.end <= new.end {
        return Ok(Vec::new());
    }
    let templates = before["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
    let prefixes: Vec<_> =
        templates.filter_map(|it| Some(format!("{}-{}-", it["metadata"]["name"].as_str()?, pair.id.name))).collect();
    let goes = |claim: &&Metadata| {
        let mut ordinals = prefixes.iter().filter_map(|prefix| claim.name.strip_prefix(prefix)?.parse::<u64>().ok());
        ordinals.any(|ordinal| old.contains(&ordinal) && !new.contains(&ordinal))
    };
    match context.snapshot.lists.metadata(&Api::claims(), pair.id.namespace.as_deref()).await {
        Ok(claims) => {
            let going = claims.iter().filter(goes).map(|claim| Api::claims().address(&claim.namespace, &claim.name));
            describe(context, &going.collect::<Vec<_>>()).await
        }
        Err(Error::Refused(_)) if prefixes.is_empty() => Ok(Vec::new()),
        Err(Error::Refused(_)) => Ok(vec!["the claims of the removed replicas".into()]),
        Err(error) => Err(error),
    }
}

async fn describe(context: Context<'_>, objects: &[Address]) -> Result<Vec<String>, Error> {
    let mut phrases = Vec::new();
    for address in objects.iter().take(MOST_NAMED) {
        let Address { api, name, .. } = address;
        let is_claim = api.kind == "PersistentVolumeClaim";
        let claim = if is_claim { context.snapshot.live.get(address).await.ok().flatten() } else { None };
        phrases.push(match claim {
            Some(claim) => match fate_of_volume(context, &claim).await? {
                Some(fate) => format!("the claim {name} ({fate})"),
                None => format!("the claim {name} with its data"),
            },
            None => format!("the {} {name}, which it owns", api.kind),
        });
    }
    if objects.len() > MOST_NAMED {
        phrases.push(format!("{} more", objects.len() - MOST_NAMED));
    }
    Ok(phrases)
}

/// `None` where the volume goes with the claim, or there is none yet.
async fn fate_of_volume(context: Context<'_>, claim: &Json) -> Result<Option<String>, Error> {
    let claim = claim.parse().unwrap_or_default();
    let Some(name) = claim["spec"]["volumeName"].as_str().filter(|name| !name.is_empty()) else { return Ok(None) };
    let address = Api::new("v1", "PersistentVolume", "persistentvolumes", false).address("", name);
    match context.snapshot.live.get(&address).await {
        Ok(volume) => Ok(volume.filter(is_retained).map(|_| format!("the volume {name} is retained"))),
        Err(Error::Refused(_)) => Ok(Some(format!("this account may not read whether the volume {name} is retained"))),
        Err(error) => Err(error),
    }
}

fn is_retained(volume: &Json) -> bool {
    volume.parse().is_ok_and(|volume| volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain")
}

async fn resources_of(context: Context<'_>, crd: &Json) -> Option<String> {
    let api = Api::serving(&CrdSpec::of(crd)?)?;
    match context.snapshot.cluster.count(&api, None).await {
        Ok(0) => None,
        Ok(count) => Some(super::crd::resources(count, &api.kind)),
        Err(_) => Some(format!("every {} resource", api.kind)),
    }
}
