//! Finds the differences between stored and live that Helm did not make.
//!
//! `managedFields` gives suspects. The server then tells a hand edit from a default or a normalized value: what comes
//! back the same when it is undone in a dry run is not drift.

use std::collections::HashSet;

use serde_json::Value;

use crate::cluster::Write;
use crate::diff::{Depth, Difference, FieldSet, Manager, Path, Step, differences, graft, is_blank};
use crate::findings::Method;
use crate::plan::predict::request;
use crate::plan::prepare::versions::{Versions, comparable};
use crate::plan::prepare::{Baseline, ObjectPair};

/// A difference from stored to live that may be drift.
pub struct Suspect {
    pub path: Path,
    stored: Option<Value>,
    live: Option<Value>,
    reordered: bool,
    pub manager: Option<String>,
    pub time: Option<String>,
    /// The manager is a controller that is known to write this field.
    pub is_routine: bool,
    is_confirmed: bool,
}

impl Suspect {
    fn new(
        Difference { path, from, to, reordered }: Difference,
        manager: Option<&Manager>,
        is_routine: bool,
    ) -> Suspect {
        let (manager, time) = (manager.map(|it| it.name.clone()), manager.and_then(|it| it.time.clone()));
        let (stored, live) = (from.cloned(), to.cloned());
        Suspect { path, stored, live, reordered, manager, time, is_routine, is_confirmed: false }
    }

    pub fn difference(&self) -> Difference<'_> {
        let Suspect { path, stored, live, reordered, .. } = self;
        Difference { path: path.clone(), from: stored.as_ref(), to: live.as_ref(), reordered: *reordered }
    }

    /// The judgement where the server cannot be asked.
    fn is_likely(&self, versions: &Versions) -> bool {
        let difference = self.difference();
        let Difference { path, from, to, .. } = &difference;
        let has_evidence = match from {
            _ if self.manager.is_some() => true,
            Some(zero @ (Value::Bool(_) | Value::Number(_) | Value::String(_))) if is_blank(zero) && to.is_none() => {
                keeps_zero(path, zero, versions)
            }
            value => !value.is_none_or(is_blank),
        };
        has_evidence && !difference.is_respelling(&versions.shape)
    }
}

pub fn suspects(pair: &ObjectPair, versions: &Versions) -> Vec<Suspect> {
    let Some(stored) = &versions.stored else { return Vec::new() };
    let (ownership, plan) = (&versions.ownership, &pair.plan);
    let is_routine = |path: &Path, manager: &Manager| {
        plan.settings.rules.is_routine(&pair.id.kind, &pair.id.name, path, &manager.name)
    };
    let attempted = pair.attempted.as_ref().map(|document| comparable(pair, document));
    let [in_stored, in_attempted, in_rendered] =
        [Some(stored), attempted.as_ref(), versions.rendered.as_ref()].map(|version| versions.finder(version));
    let in_live = versions.finder(Some(&versions.live));
    let changes_version = pair.stored.as_ref().is_some_and(|stored| stored.api_version != pair.document().api_version);
    // Without an owner, the only evidence is that Helm is known to have set the field.
    let helm_had_set = |path: &Path| {
        let was_applied = match plan.baseline {
            Baseline::DeployedThenFailed => in_attempted.get(path) == in_stored.get(path),
            baseline => matches!(baseline, Baseline::Deployed | Baseline::FailedInstall),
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
                            found.push(Suspect::new(difference, Some(manager), false));
                        }
                    }
                }
                continue;
            }
            (Some(_), None) if !helm_had_set(path) => continue,
            // Helm still owns a zero that the server leaves out, even after what held it was deleted.
            (Some(value), None) if ownership.helm_lists(path) && (is_blank(value) || !value.is_object()) => continue,
            (Some(_), None) if plan.method != Method::ServerSide && shares_merge_key(path, versions) => continue,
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
        let is_routine = manager.is_some_and(|manager| is_routine(path, manager));
        found.push(Suspect::new(difference, manager, is_routine));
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

/// The upgrade's own dry run undoes each edit of a field that the chart leaves as it was, and so saves a probe.
pub fn judge_by_upgrade(suspects: &mut Vec<Suspect>, versions: &Versions, predicted: &Value) {
    let [in_rendered, in_predicted] = [versions.rendered.as_ref(), Some(predicted)].map(|it| versions.finder(it));
    suspects.retain_mut(|suspect| {
        if suspect.stored.is_none() || in_rendered.get(&suspect.path) != suspect.stored.as_ref() {
            return true;
        }
        suspect.is_confirmed = in_predicted.get(&suspect.path) != suspect.live.as_ref();
        // A strategic patch leaves a key that someone has added to an atomic map, so that still needs the probe.
        suspect.is_confirmed || suspect.manager.is_some()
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
        None => suspect.is_likely(versions),
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures;

    #[test]
    fn a_suspect_is_a_difference_that_helm_does_not_own() {
        // Stored, live and its owners; each suspect with its manager.
        let table: [(_, _, &[_], _); 7] = [
            ("replicas: 1", "replicas: 1", &[("helm", "replicas")], ""),
            ("replicas: 1", "replicas: 5", &[("helm", ""), ("kubectl", "replicas")], "spec.replicas kubectl"),
            ("replicas: 1", "replicas: 1, paused: true", &[("helm", "replicas"), ("k9s", "paused")], "spec.paused k9s"),
            ("replicas: 1, paused: true", "replicas: 1", &[("helm", "replicas")], "spec.paused -"),
            // A default, a zero that the server leaves out, and what a known controller adds.
            ("replicas: 1", "replicas: 1, revisionHistoryLimit: 10", &[("helm", "replicas")], ""),
            ("replicas: 1, paused: false", "replicas: 1", &[("helm", "replicas paused")], ""),
            ("paused: true", "paused: true, replicas: 5", &[("helm", "paused"), ("keda", "replicas")], ""),
        ];
        for (stored, live, owners, expected) in table {
            let pair = fixtures::pair(4, stored, stored);
            let versions = Versions::new(&pair, &fixtures::live(4, live, owners)).unwrap();
            let describe = |it: Suspect| format!("{} {}", it.path, it.manager.as_deref().unwrap_or("-"));
            assert_eq!(suspects(&pair, &versions).into_iter().map(describe).collect::<String>(), expected, "{live}");
        }
    }
}
