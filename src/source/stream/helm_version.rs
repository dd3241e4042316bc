//! Which Helm will deploy a piped stream. The installed one is asked only where the answer depends on it.

use std::collections::{HashMap, HashSet};

use crate::findings::{Fate, Method, Release};
use crate::helm::marks::has_null_label_or_annotation;
use crate::helm::{Behavior, Record, ReleaseState, Version};
use crate::manifest::{Document, Role};
use crate::plan::ApplyFlags;

pub async fn choose(flags: &ApplyFlags, state: &ReleaseState, rendered: &[Document]) -> Version {
    let is_helm_4 = flags.server_side == Some(true)
        || flags.force_conflicts
        || state.history().is_some_and(|history| history.last.is_by_helm_4());
    let installed = match state.baseline() {
        Some(baseline) if !matters(flags, baseline, rendered) => return Version::of_major(is_helm_4, None),
        _ => Version::installed().await,
    };
    if is_helm_4 { Version::of_major(true, installed) } else { installed.unwrap_or(Version::NEWEST_4) }
}

/// Whether some row of `Behavior` could apply to this upgrade.
fn matters(flags: &ApplyFlags, baseline: &Record, rendered: &[Document]) -> bool {
    let by_id: HashMap<_, _> = rendered.iter().map(|document| (document.id(), document)).collect();
    let successors = || baseline.objects().map(|stored| (stored, by_id.get(&stored.id())));
    let changes_version = successors().any(|(old, new)| new.is_some_and(|new| new.api_version != old.api_version));
    let is_patched_by_version = |document: &Document| {
        Version::OLDEST.has_type_of(document) != Version::NEWEST_4.has_type_of(document)
            || has_large_integer(document)
            || has_null_label_or_annotation(document)
    };
    let matters_client_side = || {
        flags.force_replace
            || flags.take_ownership
            || successors().any(|(_, new)| new.is_none())
            || rendered.iter().any(is_patched_by_version)
    };
    let adds_objects = || {
        let stored: HashSet<_> = baseline.objects().map(Document::id).collect();
        rendered.iter().any(|document| document.role == Role::Object && !stored.contains(&document.id()))
    };
    let is_server_side = flags.server_side.unwrap_or(baseline.is_server_side());
    changes_version
        || by_id.len() < rendered.len()
        || if is_server_side { adds_objects() } else { matters_client_side() }
}

/// In a custom resource.
fn has_large_integer(document: &Document) -> bool {
    const DIGITS_OF_2_TO_THE_53: usize = 16;
    let mut tokens = document.json.bytes().split(|byte| b":,[]{}-".contains(byte));
    document.api_version.contains('.')
        && !document.is_crd()
        && tokens.any(|token| token.len() >= DIGITS_OF_2_TO_THE_53 && token.iter().all(u8::is_ascii_digit))
}

/// A conflict was predicted because the record says that Helm 4 will run, and Helm 3 would know nothing of it.
pub async fn note_on_installed_helm(flags: &ApplyFlags, releases: &[Release]) -> Option<String> {
    let has_conflict = |release: &Release| {
        let mut drift = release.objects.iter().flat_map(|object| &object.drift);
        release.is_helm && release.method == Some(Method::ServerSide) && drift.any(|drift| drift.fate == Fate::Conflict)
    };
    if flags.server_side.is_some() || !releases.iter().any(has_conflict) {
        return None;
    }
    let note = "Helm 4 wrote this release, but the helm on PATH is Helm 3; --server-side=false predicts for that";
    (!Version::installed().await?.has(Behavior::ServerSideApply)).then(|| note.into())
}
