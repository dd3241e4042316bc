//! Decides which suspects are drift. What the server gives back the same, after it was undone in a dry run, is a
//! default, a normalized value or a webhook's doing, and not drift.

use serde_json::Value;

use super::suspects::{Origin, Suspect};
use crate::cluster::Write;
use crate::diff::{FieldSet, Path, graft, is_blank};
use crate::plan::predict::request;
use crate::plan::prepare::versions::Versions;

/// The upgrade's own dry run undoes each edit of a field that the chart leaves as it was, and so saves a probe.
pub fn judge_by_upgrade(suspects: &mut Vec<Suspect>, versions: &Versions, predicted: &Value) {
    let [in_rendered, in_predicted] = [versions.rendered.as_ref(), Some(predicted)].map(|it| versions.finder(it));
    suspects.retain_mut(|suspect| {
        if suspect.stored.is_none() || in_rendered.get(&suspect.path) != suspect.stored.as_ref() {
            return true;
        }
        suspect.is_confirmed = in_predicted.get(&suspect.path) != suspect.live.as_ref();
        // A strategic patch leaves a key that someone has added to an atomic map, so that still needs the probe.
        suspect.is_confirmed || matches!(suspect.origin, Origin::Manager | Origin::Controller)
    });
}

/// A request that undoes the suspects that are not confirmed yet. `None` if there are none.
pub fn probe(suspects: &[Suspect], versions: &Versions) -> Option<Write> {
    let open: FieldSet = suspects.iter().filter(|it| !it.is_confirmed).map(|it| &it.path).collect();
    let stored = versions.stored.as_ref().filter(|_| open.has_children())?;
    let mut undone = versions.live.clone();
    graft(&mut undone, stored, &open, &versions.shape);
    Some(request::json_patch_to(&versions.live, &undone))
}

/// Keeps the suspects that are drift. `probed` is `None` where the server could not be asked.
pub fn judge_by_probe(suspects: &mut Vec<Suspect>, versions: &Versions, probed: Option<&Value>) {
    let in_probed = versions.finder(probed);
    suspects.retain(|suspect| match probed {
        _ if suspect.is_confirmed => true,
        Some(_) => in_probed.get(&suspect.path) != suspect.live.as_ref(),
        None => is_likely(suspect, versions),
    });
}

fn is_likely(suspect: &Suspect, versions: &Versions) -> bool {
    let has_evidence = match (suspect.origin, &suspect.stored, &suspect.live) {
        (Origin::Helm { is_after_record }, ..) => is_after_record,
        (Origin::Manager | Origin::Controller, ..) | (Origin::Unrecorded, None, _) => true,
        (_, Some(zero @ (Value::Bool(_) | Value::Number(_) | Value::String(_))), None) if is_blank(zero) => {
            keeps_zero(&suspect.path, zero, versions)
        }
        (_, Some(stored), _) => !is_blank(stored),
    };
    let difference = suspect.difference();
    has_evidence && (difference.to.is_none() || !difference.is_normalization(&versions.shape))
}

/// Whether the server would have kept a zero at `path`, so that its absence means that it was deleted.
fn keeps_zero(path: &Path, zero: &Value, versions: &Versions) -> bool {
    /// Nearly every other flag of a built-in kind is a pointer, whose `false` is stored.
    const PLAIN_FLAGS: &str = "hostNetwork hostPID hostIPC stdin stdinOnce tty readOnly paused publishNotReadyAddresses \
        globalDefault preserveUnknownFields unschedulable sslEnabled chapAuthDiscovery chapAuthSession";
    let Some((last, parent)) = path.0.split_last() else { return false };
    let parent = versions.shape.at(&Path(parent.to_vec()));
    let was_applied = versions.ownership.helm().any(|manager| manager.applied);
    was_applied
        || !parent.is_built_in()
        || zero.is_boolean() && PLAIN_FLAGS.split(' ').all(|flag| last.field() != Some(flag))
}
