//! The objects with data that the garbage collector deletes after their owner.

use futures_util::future::try_join_all;

use crate::cluster::{Address, Api, Error, Metadata};
use crate::plan::predict::Context;
use crate::plan::prepare::ObjectPair;

/// An operator's resource may own a StatefulSet, which owns the claims.
const LONGEST_CHAIN: usize = 4;

/// Claims, Secrets and ConfigMaps that `uid` owns, directly or not. Fails if the claims cannot be listed.
pub async fn dependents(context: Context<'_>, pair: &ObjectPair, uid: &str) -> Result<Vec<Address>, Error> {
    // A cluster-scoped object can own objects anywhere, but only those of operators are known to.
    let namespace = pair.id.namespace.as_deref();
    if namespace.is_none() && !pair.is_custom_resource() {
        return Ok(Vec::new());
    }
    let of_kind = async |api| {
        let mut found = Vec::new();
        for object in context.snapshot.lists.metadata(&api, namespace).await?.iter() {
            if goes_with(context, object, uid, LONGEST_CHAIN).await? {
                found.push(api.address(&object.namespace, &object.name));
            }
        }
        Ok(found)
    };
    let if_allowed = async |api| match of_kind(api).await {
        Err(Error::Refused(_)) => Ok(Vec::new()),
        found => found,
    };
    // What a workload or a Job owns besides claims is scratch, such as a leader's lock.
    let is_workload = matches!(pair.id.group.as_str(), "apps" | "batch");
    let others = if is_workload { Vec::new() } else { vec![Api::secrets(), Api::config_maps()] };
    let (claims, others) = tokio::try_join!(of_kind(Api::claims()), try_join_all(others.into_iter().map(if_allowed)))?;
    Ok(claims.into_iter().chain(others.into_iter().flatten()).collect())
}

/// An object is collected only when all its owners are gone. A pod's own claims are scratch space.
async fn goes_with(context: Context<'_>, object: &Metadata, uid: &str, depth: usize) -> Result<bool, Error> {
    for owner in object.owner_references.iter().filter(|owner| owner.uid != uid) {
        if depth == 0 || owner.kind == "Pod" {
            return Ok(false);
        }
        let Some(api) = context.snapshot.discovery.api(&owner.api_version, &owner.kind).await? else {
            return Ok(false);
        };
        let parent = match context.snapshot.live.get(&api.address(&object.namespace, &owner.name)).await {
            Ok(Some(parent)) => Metadata::of(&parent),
            Ok(None) | Err(Error::Refused(_)) => return Ok(false),
            Err(error) => return Err(error),
        };
        if !Box::pin(goes_with(context, &parent, uid, depth - 1)).await? {
            return Ok(false);
        }
    }
    Ok(!object.owner_references.is_empty())
}
