//! Upgrades from piped manifests, which say neither which release they are for nor which Helm will run.

mod attribution;
mod candidates;
mod helm_version;
mod split;

use anyhow::Result;
use serde_json::Value;

pub use helm_version::note_on_installed_helm;

use super::installed;
use crate::diff::{Depth, Difference, Shape, differences, graft};
use crate::helm::{Behavior, ReleaseState};
use crate::manifest::{Document, Json, Role};
use crate::plan::{Applier, ApplyFlags, Coverage, Upgrade};
use crate::snapshot::Snapshot;
use attribution::{Owner, Share};
use candidates::has_placeholder_name;

/// What the command line says about the manifests.
#[derive(Default)]
pub struct Stream {
    /// By `-n`, and not by the context.
    pub namespace_is_given: bool,
    pub releases: Vec<String>,
    pub is_partial: bool,
    /// Says that the input is not from Helm.
    pub field_manager: Option<String>,
    pub flags: ApplyFlags,
}

/// `namespace` is from `-n`, else from the context.
pub async fn upgrades(
    snapshot: &Snapshot<'_>,
    namespace: &str,
    stream: &Stream,
    documents: Vec<Document>,
) -> Result<Vec<Upgrade>> {
    let mut shares = match stream.field_manager {
        Some(_) => vec![Share { owner: None, documents }],
        None => attribution::attribute(snapshot, namespace, stream, documents).await?,
    };
    account_for_named_releases(namespace, &stream.releases, &mut shares);
    let mut upgrades = Vec::new();
    for share in shares {
        let mut upgrade = upgrade_of(namespace, stream, share).await;
        if !stream.namespace_is_given {
            installed::warn_of_other_namespaces(snapshot, &mut upgrade).await;
        }
        upgrades.push(upgrade);
    }
    Ok(upgrades)
}

/// Each `--release` that got no documents names a first install, or else is reported as missing from the input.
fn account_for_named_releases(namespace: &str, names: &[String], shares: &mut Vec<Share>) {
    for name in names {
        let mut owners: Vec<_> = shares.iter_mut().filter_map(|share| share.owner.as_mut()).collect();
        if owners.iter().any(|owner| owner.name.as_ref() == Some(name)) {
            continue;
        }
        owners.retain(|owner| owner.name.is_none());
        if let [unnamed] = &mut owners[..] {
            unnamed.name = Some(name.clone());
            continue;
        }
        let state = ReleaseState::NotFound("--release names it, but the input has none of its objects");
        let owner = Owner { namespace: namespace.to_owned(), name: Some(name.clone()), state };
        shares.push(Share { owner: Some(owner), documents: Vec::new() });
    }
}

async fn upgrade_of(namespace: &str, stream: &Stream, Share { owner, mut documents }: Share) -> Upgrade {
    let mut upgrade = match owner {
        Some(Owner { namespace, name, state }) => {
            let version = helm_version::choose(&stream.flags, &state, &documents).await;
            if version.has(Behavior::KeepsTrailingSpace) {
                restore_trimmed_end(&mut documents, &state);
            }
            Upgrade::new(&namespace, Applier::helm(name.as_deref(), version), state, documents)
        }
        None => {
            let field_manager = stream.field_manager.as_deref().unwrap_or("kubectl").to_owned();
            Upgrade::new(namespace, Applier::Kubectl { field_manager }, ReleaseState::NotInstalled, documents)
        }
    };
    upgrade.coverage = if stream.is_partial { Coverage::Partial } else { Coverage::HelmTemplate };
    upgrade.flags = stream.flags.clone();
    upgrade.keep_names_of_tests();
    if upgrade.applier.is_helm() && has_placeholder_name(&upgrade.rendered) && !has_placeholder_name(upgrade.stored()) {
        let hint =
            "the input was rendered under Helm's placeholder name; give the release's own: helm template NAME CHART";
        upgrade.warnings.push(hint.into());
    }
    let names_default = |documents: &[Document]| documents.iter().any(|it| it.namespace.as_deref() == Some("default"));
    if upgrade.applier.is_helm()
        && upgrade.namespace != "default"
        && names_default(&upgrade.rendered)
        && !names_default(upgrade.stored())
    {
        let namespace = &upgrade.namespace;
        let hint = format!("the input has objects for the namespace default; did `helm template` get -n {namespace}?");
        upgrade.warnings.push(hint);
    }
    upgrade
}

/// `helm template` trims the end of the manifest, and so the last block of text, which the upgrade does not.
fn restore_trimmed_end(documents: &mut [Document], state: &ReleaseState) {
    let last = documents.iter_mut().rfind(|document| document.role == Role::Object);
    let Some((last, stored)) = last.zip(state.baseline().and_then(|record| record.objects().last())) else { return };
    if last.name != stored.name || last.json == stored.json {
        return;
    }
    let ([old, mut new], shape) = ([stored, &*last].map(|document| document.json.value()), Shape::default());
    let is_trimmed = |Difference { from, to, .. }: &Difference| match (from, to) {
        (Some(Value::String(old)), Some(Value::String(new))) => {
            *new == format!("{}\n", old.trim_end()) && old.len() > new.len()
        }
        _ => false,
    };
    let Some(Difference { path, .. }) = differences(&old, &new, &shape, Depth::Finest).into_iter().rfind(is_trimmed)
    else {
        return;
    };
    graft(&mut new, &old, &[&path].into_iter().collect(), &shape);
    last.json = Json::new(&new);
}
