//! Finds the differences between stored and live that Helm did not make.
//!
//! `managedFields` gives suspects. The server then tells a hand edit from a default or a respelling: what comes
//! back the same when it is undone in a dry run is not drift.

use std::collections::HashSet;

use serde_json::Value;

use super::outcome::Probe;
use super::release::Standing;
use super::request;
use super::subject::Subject;
use super::versions::{Versions, comparable};
use crate::cluster::Write;
use crate::diff::{Depth, Difference, FieldSet, Manager, Path, Step, differences, graft, is_blank};
use crate::findings::Method;

pub struct Suspect<'a> {
    /// From stored to live.
    pub difference: Difference<'a>,
    pub manager: Option<&'a Manager>,
    /// A controller that is known to write this field.
    pub is_routine: bool,
}

impl Suspect<'_> {
    /// The judgement where the server cannot be asked.
    fn is_likely(&self, versions: &Versions) -> bool {
        let Difference { path, from, to, .. } = &self.difference;
        let has_evidence = match from {
            _ if self.manager.is_some() => true,
            Some(zero @ (Value::Bool(_) | Value::Number(_) | Value::String(_))) if is_blank(zero) && to.is_none() => {
                keeps_zero(path, zero, versions)
            }
            value => !value.is_none_or(is_blank),
        };
        has_evidence && !self.difference.is_respelling(&versions.shape)
    }
}

pub fn suspects<'a>(subject: &Subject, versions: &'a Versions) -> Vec<Suspect<'a>> {
    let Some(stored) = &versions.stored else { return Vec::new() };
    let (ownership, procedure) = (&versions.ownership, &subject.procedure);
    let is_routine = |path: &Path, manager: &Manager| {
        procedure.rules.is_routine(&subject.id.kind, &subject.id.name, path, &manager.name)
    };
    let attempted = subject.attempted.as_ref().map(|document| comparable(subject, document));
    let [in_stored, in_attempted, in_rendered] =
        [Some(stored), attempted.as_ref(), versions.rendered.as_ref()].map(|version| versions.finder(version));
    let in_live = versions.finder(Some(&versions.live));
    let changes_version =
        subject.stored.as_ref().is_some_and(|stored| stored.api_version != subject.document().api_version);
    // Without an owner, the only evidence is that Helm is known to have set the field.
    let helm_had_set = |path: &Path| {
        let was_applied = match procedure.standing {
            Standing::Overtaken => in_attempted.get(path) == in_stored.get(path),
            standing => matches!(standing, Standing::Deployed | Standing::FirstIncomplete),
        };
        was_applied && !versions.shape.lacks_path(path) && (!changes_version || in_rendered.get(path).is_some())
    };

    let mut found = Vec::new();
    for mut difference in differences(stored, &versions.live, &versions.shape, Depth::Owned) {
        difference.from.take_if(|value| value.is_null());
        let path = &difference.path;
        let manager = match (difference.from, difference.to) {
            (None, None) => continue,
            (None, Some(_)) => {
                let mut seen = HashSet::new();
                for manager in ownership.others() {
                    let added = manager
                        .fields
                        .at(path)
                        .map(|owned| outermost_members(owned, path, versions))
                        .unwrap_or_default();
                    for path in
                        added.into_iter().filter(|path| !ownership.helm_lists(path) && !is_routine(path, manager))
                    {
                        let to = in_live.get(&path);
                        if to.is_some() && seen.insert(path.clone()) {
                            let difference = Difference { path, from: None, to, reordered: false };
                            found.push(Suspect { difference, manager: Some(manager), is_routine: false });
                        }
                    }
                }
                continue;
            }
            (Some(_), None) if !helm_had_set(path) => continue,
            // Helm still owns a zero that the server leaves out, even after what held it was deleted.
            (Some(value), None) if ownership.helm_lists(path) && (is_blank(value) || !value.is_object()) => continue,
            (Some(_), None) if procedure.method != Method::ServerSide && shares_merge_key(path, versions) => continue,
            (Some(_), None) => None,
            _ if difference.reordered && !helm_had_set(path) => continue,
            _ if difference.reordered => None,
            _ => match ownership.other_owner(path) {
                None if ownership.helm_owns(path) && !lost_items(&difference, versions) || !helm_had_set(path) => {
                    continue;
                }
                manager => manager,
            },
        };
        found.push(Suspect {
            is_routine: manager.is_some_and(|manager| is_routine(path, manager)),
            difference,
            manager,
        });
    }
    found
}

/// Whether the server would have kept a zero at `path`, so that its absence means that it was deleted.
fn keeps_zero(path: &Path, zero: &Value, versions: &Versions) -> bool {
    /// Nearly every other flag of a built-in kind is a pointer, whose `false` is stored.
    const PLAIN_FLAGS: &str = "hostNetwork hostPID hostIPC stdin stdinOnce tty readOnly paused publishNotReadyAddresses \
        globalDefault preserveUnknownFields unschedulable sslEnabled chapAuthDiscovery chapAuthSession";
    let Some((last, parent)) = path.0.split_last() else { return false };
    let parent = versions.shape.at(&Path(parent.to_vec()));
    let was_applied = versions.ownership.0.iter().any(|manager| manager.is_helm() && manager.applied);
    was_applied
        || !parent.is_built_in()
        || zero.is_boolean() && PLAIN_FLAGS.split(' ').all(|flag| last.field() != Some(flag))
}

/// Whether a custom resource's list, whose items could not be paired, has become shorter.
fn lost_items(difference: &Difference, versions: &Versions) -> bool {
    let length = |side: Option<&Value>| side.and_then(Value::as_array).map(Vec::len);
    !versions.shape.is_built_in()
        && versions.shape.at(&difference.path).is_keyed()
        && length(difference.to) < length(difference.from)
}

/// An added container is one edit, but each added annotation is one of its own.
fn outermost_members(owned: &FieldSet, path: &Path, versions: &Versions) -> Vec<Path> {
    let opens = versions.shape.at(path).map || path.0.last().and_then(Step::field) == Some("metadata");
    if owned.is_member() && !(opens && owned.has_children()) {
        return vec![path.clone()];
    }
    let mut members: Vec<_> = owned
        .children()
        .flat_map(|(step, below)| outermost_members(below, &path.join(step.clone()), versions))
        .collect();
    members.sort_by_cached_key(Path::to_string);
    members
}

/// Whether a missing item may be one that Helm's own patch lost, such as the UDP twin of a TCP port.
fn shares_merge_key(path: &Path, versions: &Versions) -> bool {
    let Some((Step::Key(key), list)) = path.0.split_last() else { return false };
    let list = Path(list.to_vec());
    let Some(merge_key) = versions.shape.at(&list).merge_key.as_ref().filter(|_| key.len() > 1) else { return false };
    let value = key.iter().find(|(name, _)| name == merge_key).map(|(_, value)| value);
    let items = versions.finder(versions.stored.as_ref()).get(&list).and_then(Value::as_array);
    items.into_iter().flatten().filter(|item| item.get(merge_key) == value).count() > 1
}

/// Keeps the suspects that differ from what the server makes of the stored value, or asks for the probe that tells.
pub fn confirm<'a>(
    subject: &Subject,
    versions: &'a Versions,
    suspects: Vec<Suspect<'a>>,
    restored: Option<&Value>,
    probe: Probe,
) -> Result<Result<Vec<Suspect<'a>>, Write>, String> {
    let probed = if let Probe::Answered(answer) = &probe { Some(versions.answer(subject, answer)?) } else { None };
    let [in_rendered, in_restored, in_probed] =
        [versions.rendered.as_ref(), restored, probed.as_ref()].map(|version| versions.finder(version));
    let mut confirmed = Vec::new();
    let mut open = FieldSet::default();
    for suspect in suspects {
        let Difference { path, from, to, .. } = &suspect.difference;
        // The upgrade's own dry run is such a probe wherever the chart is as before, except that a strategic
        // patch leaves a key that someone has added to an atomic map.
        let is_probed = restored.is_some() && from.is_some() && in_rendered.get(path) == *from;
        let is_drift = match &probe {
            _ if is_probed && in_restored.get(path) != *to => true,
            _ if is_probed && suspect.manager.is_none() => false,
            Probe::Answered(_) => in_probed.get(path) != *to,
            Probe::Refused => suspect.is_likely(versions),
            Probe::NotSent => {
                open.insert(path);
                continue;
            }
        };
        confirmed.extend(is_drift.then_some(suspect));
    }
    let Some(stored) = versions.stored.as_ref().filter(|_| open.has_children()) else { return Ok(Ok(confirmed)) };
    let mut undone = versions.live.clone();
    graft(&mut undone, stored, &open, &versions.shape);
    Ok(Err(request::json_patch_to(&versions.live, &undone)))
}
