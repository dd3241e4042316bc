//! Narrows the differences between stored and live, which include every default, to those that may be drift.

use std::collections::HashSet;

use serde_json::Value;

use crate::diff::{Depth, Difference, FieldSet, Manager, Path, Step, differences, is_blank};
use crate::findings::Method;
use crate::plan::prepare::versions::{Finder, Versions, comparable};
use crate::plan::prepare::{Baseline, ObjectPair};

pub struct Suspect {
    pub path: Path,
    pub stored: Option<Value>,
    pub live: Option<Value>,
    reordered: bool,
    pub origin: Origin,
    pub manager: Option<String>,
    pub time: Option<String>,
    pub is_confirmed: bool,
}

/// Who made a difference, according to `managedFields`.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Manager,
    /// One that is known to write this field.
    Controller,
    /// Helm, which in an audit means a revision that did not finish, or a mutating webhook.
    Helm {
        is_after_record: bool,
    },
    /// It was deleted, or `managedFields` was cleared.
    Unrecorded,
}

impl Suspect {
    pub fn difference(&self) -> Difference<'_> {
        let Suspect { path, stored, live, reordered, .. } = self;
        Difference { path: path.clone(), from: stored.as_ref(), to: live.as_ref(), reordered: *reordered }
    }

    pub fn hint(&self) -> Option<&'static str> {
        match self.origin {
            Origin::Controller => Some("a controller manages this field; leave it out of the chart"),
            Origin::Helm { .. } => Some("an upgrade that failed or was interrupted left this"),
            Origin::Manager | Origin::Unrecorded => None,
        }
    }
}

struct Search<'a> {
    pair: &'a ObjectPair,
    versions: &'a Versions,
    in_stored: Finder<'a>,
    in_attempted: Finder<'a>,
    in_rendered: Finder<'a>,
    in_live: Finder<'a>,
}

pub fn find(pair: &ObjectPair, versions: &Versions) -> Vec<Suspect> {
    let Some(stored) = &versions.stored else { return Vec::new() };
    let attempted = pair.attempted.as_ref().map(|document| comparable(pair, document));
    let [in_stored, in_attempted, in_rendered, in_live] =
        [Some(stored), attempted.as_ref(), versions.rendered.as_ref(), Some(&versions.live)]
            .map(|it| versions.finder(it));
    let search = Search { pair, versions, in_stored, in_attempted, in_rendered, in_live };
    let mut found = Vec::new();
    for mut difference in differences(stored, &versions.live, &versions.shape, Depth::Owned) {
        difference.from.take_if(|value| value.is_null());
        match (difference.from, difference.to) {
            (None, None) => {}
            // The server stores some empty lists, such as a Role's rules, as null.
            (Some(Value::Array(items)), Some(Value::Null)) if items.is_empty() => {}
            (None, Some(_)) => found.extend(search.additions(difference)),
            (Some(value), None) => found.extend(search.deletion(difference, value)),
            (Some(_), Some(_)) => found.extend(search.edit(difference)),
        }
    }
    found
}

impl Search<'_> {
    /// One for each outermost field that a manager has added at or below this path.
    fn additions(&self, difference: Difference) -> Vec<Suspect> {
        let ownership = &self.versions.ownership;
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for manager in ownership.others().chain(ownership.helm().filter(|_| self.audits())) {
            let Some(owned) = manager.fields.at(&difference.path) else { continue };
            for path in outermost_members(owned, &difference.path, self.versions) {
                let added = Difference { to: self.in_live.get(&path), path, from: None, reordered: false };
                let is_ordinary = match manager.is_helm {
                    true => added.is_normalization(&self.versions.shape),
                    false => ownership.helm_lists(&added.path),
                };
                if added.to.is_some()
                    && !is_ordinary
                    && !self.is_routine(&added.path, &manager.name)
                    && seen.insert(added.path.clone())
                {
                    found.push(self.suspect(added, Some(manager)));
                }
            }
        }
        // Once `managedFields` is cleared, the server records no later edit either.
        let is_unrecorded = ownership.helm().next().is_none() && ownership.other_owner(&difference.path).is_none();
        if is_unrecorded && !difference.is_normalization(&self.versions.shape) && !self.is_routine(&difference.path, "")
        {
            found.push(self.suspect(difference, None));
        }
        found
    }

    fn deletion(&self, difference: Difference, stored: &Value) -> Option<Suspect> {
        let path = &difference.path;
        // Helm still owns a zero that the server leaves out, even after what held it was deleted.
        let is_left_out = self.versions.ownership.helm_lists(path) && (is_blank(stored) || !stored.is_object());
        let is_lost_by_patch = self.pair.plan.method != Method::ServerSide && shares_merge_key(path, self.versions);
        (self.helm_had_set(path) && !is_left_out && !is_lost_by_patch).then(|| self.suspect(difference, None))
    }

    fn edit(&self, difference: Difference) -> Option<Suspect> {
        let (ownership, path) = (&self.versions.ownership, &difference.path);
        if let Some(manager) = ownership.other_owner(path).filter(|_| !difference.reordered) {
            return Some(self.suspect(difference, Some(manager)));
        }
        let helm = ownership.helm().find(|manager| manager.fields.touches(path));
        if helm.is_none() || difference.reordered || lost_items(&difference, self.versions) {
            return self.helm_had_set(path).then(|| self.suspect(difference, None));
        }
        (self.audits() && !difference.is_normalization(&self.versions.shape)).then(|| self.suspect(difference, helm))
    }

    fn suspect(&self, Difference { path, from, to, reordered }: Difference, manager: Option<&Manager>) -> Suspect {
        let plan = &self.pair.plan;
        let origin = match manager {
            None => Origin::Unrecorded,
            Some(helm) if helm.is_helm => Origin::Helm {
                is_after_record: plan.baseline != Baseline::Deployed
                    || from.is_none() && helm.applied
                    || plan.recorded.is_some() && helm.time > plan.recorded,
            },
            Some(manager) if self.is_routine(&path, &manager.name) => Origin::Controller,
            Some(_) => Origin::Manager,
        };
        let (manager, time) = (manager.map(|it| it.name.clone()), manager.and_then(|it| it.time.clone()));
        Suspect {
            path,
            stored: from.cloned(),
            live: to.cloned(),
            reordered,
            origin,
            manager,
            time,
            is_confirmed: false,
        }
    }

    fn audits(&self) -> bool {
        // Flux finishes an interrupted upgrade, so a release that it finds in sync has no leftovers of one.
        self.pair.plan.audits() && !self.pair.plan.flags.unlocks
    }

    fn is_routine(&self, path: &Path, manager: &str) -> bool {
        // An operator reports here even if its CRD has no status subresource.
        let is_report = path.starts_with(&["status"])
            && self.in_stored.get(&Path::of(&["status"])).is_none()
            && !manager.starts_with("kubectl");
        is_report || self.pair.plan.settings.rules.is_routine(&self.pair.id.kind, &self.pair.id.name, path, manager)
    }

    /// Where no manager owns a field, the only evidence of an edit is that Helm is known to have set it.
    fn helm_had_set(&self, path: &Path) -> bool {
        let was_applied = match self.pair.plan.baseline {
            Baseline::DeployedThenFailed => self.in_attempted.get(path) == self.in_stored.get(path),
            baseline => matches!(baseline, Baseline::Deployed | Baseline::FailedInstall),
        };
        was_applied
            && !self.versions.shape.lacks_path(path)
            && (!self.pair.changes_version() || self.in_rendered.get(path).is_some())
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures;

    #[test]
    fn a_suspect_is_a_difference_that_helm_does_not_account_for() {
        // Stored, live and its owners; each suspect with its manager.
        let table: [(_, _, &[_], _); 10] = [
            ("replicas: 1", "replicas: 1", &[("helm", "replicas")], ""),
            ("replicas: 1", "replicas: 5", &[("helm", ""), ("kubectl", "replicas")], "spec.replicas kubectl"),
            ("replicas: 1", "replicas: 1, paused: true", &[("helm", "replicas"), ("k9s", "paused")], "spec.paused k9s"),
            ("replicas: 1, paused: true", "replicas: 1", &[("helm", "replicas")], "spec.paused -"),
            // A default, a zero that the server leaves out, and what a known controller adds.
            ("replicas: 1", "replicas: 1, revisionHistoryLimit: 10", &[("helm", "replicas")], ""),
            ("replicas: 1, paused: false", "replicas: 1", &[("helm", "replicas paused")], ""),
            ("paused: true", "paused: true, replicas: 5", &[("helm", "paused"), ("keda", "replicas")], ""),
            // Outside an audit, what Helm wrote is never drift.
            ("replicas: 1", "replicas: 5", &[("helm", "replicas")], ""),
            // Someone has cleared managedFields.
            ("replicas: 1", "replicas: 1, paused: true, revisionHistoryLimit: 10", &[], "spec.paused -"),
            ("replicas: 1", "replicas: 1, revisionHistoryLimit: 3", &[], "spec.revisionHistoryLimit -"),
        ];
        for (stored, live, owners, expected) in table {
            let pair = fixtures::pair(4, stored, stored);
            let versions = Versions::new(&pair, &fixtures::live(4, live, owners)).unwrap();
            let describe = |it: Suspect| format!("{} {}", it.path, it.manager.as_deref().unwrap_or("-"));
            assert_eq!(find(&pair, &versions).into_iter().map(describe).collect::<String>(), expected, "{live}");
        }
    }
}
