//! Judges whether a part of a stream is a render of a release: plain functions on what has been read.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::Stream;
use crate::helm::ReleaseState;
use crate::helm::marks::{PLACEHOLDER_NAME, ReleaseId};
use crate::manifest::{Document, ObjectId, Role};
use crate::snapshot::Apis;

/// Documents that one `helm template` run printed, as far as the stream shows.
pub struct Part<'a> {
    pub documents: &'a [Document],
    /// The release that each document's live object names.
    pub owners: &'a [Option<ReleaseId>],
    /// The releases that other parts of the stream have objects of.
    pub rendered_elsewhere: HashSet<&'a ReleaseId>,
    pub apis: &'a Apis,
    pub stream: &'a Stream,
    /// The namespace that it was most likely rendered for.
    pub home: &'a str,
}

pub struct Candidate {
    pub id: ReleaseId,
    pub state: ReleaseState,
    /// How many of the part's objects it has, and how many it has in all.
    shared: usize,
    size: usize,
    /// The part has its objects under other names: it is a second release, or this one with a name override.
    pub is_doubtful: bool,
}

impl<'a> Part<'a> {
    pub fn chart(&self) -> Option<&'a str> {
        self.documents.iter().find_map(Document::chart)
    }

    pub fn label(&self) -> Option<&'a str> {
        most_frequent(self.documents.iter().map(|document| document.instance.as_deref()))
    }

    fn is_namespaced(&self, document: &Document) -> bool {
        self.apis.served(document, "").is_some_and(|address| address.api.namespaced)
    }

    /// Whether a name or a label shows that the part was rendered for this release.
    fn mentions(&self, name: &str) -> bool {
        self.documents.iter().any(|document| document.instance.as_deref() == Some(name) || document.name.contains(name))
    }

    /// `None` where the part cannot be a render of this release.
    pub fn candidate(&self, id: &ReleaseId, state: &ReleaseState) -> Option<Candidate> {
        let is_named = self.stream.releases.contains(&id.name);
        let is_home = id.namespace == self.home;
        let lacks_namespaces =
            self.documents.iter().any(|document| document.namespace.is_none() && self.is_namespaced(document));
        if !is_named && !self.stream.releases.is_empty()
            || !is_home && self.stream.namespace_is_given && lacks_namespaces
        {
            return None;
        }
        let owned = self.owners.iter().filter(|owner| owner.as_ref() == Some(id)).count();
        let candidate = |shared, size, is_doubtful| {
            Some(Candidate { id: id.clone(), state: state.clone(), shared, size, is_doubtful })
        };
        let history = match state {
            ReleaseState::NotInstalled | ReleaseState::NotFound(_) => return None,
            ReleaseState::Installed(history) => history,
            ReleaseState::Unreadable(_) if self.label().map_or(owned > 0, |label| label == id.name) || is_named => {
                return candidate(owned, self.documents.len(), false)
                    .filter(|_| is_home || owned * 2 > self.documents.len());
            }
            ReleaseState::Unreadable(_) => return None,
        };

        let key = |document: &Document| document.id_in(Some(document.namespace.as_deref().unwrap_or(&id.namespace)));
        let stored: HashMap<_, _> = history.baseline.objects().map(|document| (key(document), document)).collect();
        let shared: Vec<_> =
            self.documents.iter().filter_map(|document| Some((document, *stored.get(&key(document))?))).collect();
        let is_labelled = |document: &Document| document.instance.as_ref() == Some(&id.name);

        // Two releases in one namespace cannot have the same objects, whatever their labels say.
        let objects = self.documents.iter().filter(|document| document.role == Role::Object).count();
        let is_unproven = !is_named && shared.len() * 2 <= objects && !self.documents.iter().any(is_labelled);
        let is_renamed = is_unproven
            && self.label().is_none()
            && !shared.iter().any(|(document, _)| self.is_namespaced(document))
            && is_under_another_name(self.documents, &stored, &id.name);
        let is_for_another = is_unproven
            && (self.label().is_some() && stored.values().any(|it| is_labelled(it))
                || has_placeholder_name(self.documents) && id.name != PLACEHOLDER_NAME
                || is_renamed && self.rendered_elsewhere.contains(id));
        let path = |document: &Document| {
            document.template.as_deref().and_then(|path| Some(path.split_once('/')?.1.to_owned()))
        };
        let is_renamed_chart = !shared.is_empty()
            && (self.documents.iter().any(is_labelled)
                || shared.len() * 2 > stored.len() && shared.iter().all(|(new, old)| path(new) == path(old)));
        let is_same_chart = self
            .chart()
            .map_or(owned > 0, |chart| chart == history.baseline.chart.name || chart == history.last.chart.name);
        // Two installs of a chart in two namespaces have the same cluster-scoped objects, so those prove nothing.
        let is_in_its_namespace = |document: &Document| {
            self.is_namespaced(document) && key(document).namespace.as_ref() == Some(&id.namespace)
        };
        let is_rendered_for_there = shared.iter().any(|(document, _)| is_in_its_namespace(document))
            || owned > 0
                && shared.len() * 2 > stored.len()
                && !self.documents.iter().any(|it| self.is_namespaced(it) && !stored.contains_key(&key(it)));
        let fits = is_named || !is_for_another && (is_same_chart || is_renamed_chart);
        candidate(shared.len().max(owned), stored.len(), is_renamed)
            .filter(|_| fits && (is_home || is_rendered_for_there))
    }

    /// One release, or several whose objects the stream tells apart.
    pub fn choose(&self, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
        if candidates.iter().any(|candidate| !candidate.is_doubtful) {
            candidates.retain(|candidate| !candidate.is_doubtful);
        } else if let Some(Candidate { id, .. }) = candidates.first() {
            let place = &self.documents[0].place;
            bail!(
                "the input from {place} is either the release {} with its objects renamed, or a new one: name it with --release",
                id.name
            );
        }
        let most = candidates.iter().map(|candidate| candidate.shared).max().unwrap_or_default();
        let is_covered = |candidate: &Candidate| candidate.shared > 0 && candidate.shared * 2 >= candidate.size;
        let any_covered = candidates.iter().any(is_covered);
        candidates.retain(|candidate| if any_covered { is_covered(candidate) } else { candidate.shared == most });
        let namespaces: HashSet<_> = candidates.iter().map(|candidate| &candidate.id.namespace).collect();
        let is_told_apart = |Candidate { id, .. }: &Candidate| {
            let is_marked = namespaces.len() == candidates.len()
                || self.stream.releases.contains(&id.name)
                || self.mentions(&id.name);
            is_marked && self.owners.iter().any(|owner| owner.as_ref() == Some(id))
        };
        if candidates.len() > 1 && !candidates.iter().all(is_told_apart) {
            let names: Vec<_> = candidates
                .iter()
                .take(2)
                .map(|Candidate { id, .. }| format!("{} in {}", id.name, id.namespace))
                .collect();
            let flag = if namespaces.len() > 1 {
                "name the namespace with -n"
            } else {
                "name it with --release, once for each if there are several"
            };
            bail!(
                "the input from {} fits {} releases, such as {}: {flag}",
                self.documents[0].place,
                candidates.len(),
                names.join(" and ")
            );
        }
        Ok(candidates)
    }

    /// A document that is new goes by its label or its name, or else with its neighbour.
    pub fn share_out(&self, releases: &[Candidate]) -> Vec<usize> {
        let known = self.documents.iter().zip(self.owners).map(|(document, owner)| {
            let find = |test: &dyn Fn(&ReleaseId) -> bool| {
                releases
                    .iter()
                    .enumerate()
                    .filter(|(_, release)| test(&release.id))
                    .max_by_key(|(_, release)| release.id.name.len())
            };
            let is_near =
                |id: &ReleaseId| document.namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace);
            let found = find(&|id| owner.as_ref() == Some(id))
                .or_else(|| find(&|id| is_near(id) && document.instance.as_ref() == Some(&id.name)))
                .or_else(|| find(&|id| is_near(id) && document.name.contains(&id.name)));
            found.map(|(index, _)| index)
        });
        let known: Vec<_> = known.collect();
        let mut neighbour = known.iter().flatten().next().copied().unwrap_or_default();
        known
            .into_iter()
            .map(|known| {
                neighbour = known.unwrap_or(neighbour);
                neighbour
            })
            .collect()
    }
}

/// Whether some objects are stored ones with the release's name replaced, and none is a stored one with that name.
fn is_under_another_name(documents: &[Document], stored: &HashMap<ObjectId, &Document>, release: &str) -> bool {
    const SAMPLE: usize = 20;
    let named: Vec<_> = stored.values().filter_map(|old| Some((old, old.name.split_once(release)?))).collect();
    let names: HashSet<_> = named.iter().map(|(old, _)| (&old.kind, &old.name)).collect();
    let is_renamed = |new: &Document| {
        named.iter().any(|(old, (before, after))| {
            (&old.kind, &old.template) == (&new.kind, &new.template)
                && new.name.starts_with(before)
                && new.name.ends_with(after)
        })
    };
    !documents.iter().any(|new| names.contains(&(&new.kind, &new.name)))
        && documents.iter().take(SAMPLE).any(is_renamed)
}

pub fn most_frequent<'a>(values: impl Iterator<Item = Option<&'a str>>) -> Option<&'a str> {
    let mut counts = HashMap::<_, usize>::new();
    values.flatten().for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(value, count)| (count, value)).map(|(value, _)| value)
}

pub fn has_placeholder_name(documents: &[Document]) -> bool {
    documents.iter().any(|document| {
        document.name.contains(PLACEHOLDER_NAME) || document.instance.as_deref() == Some(PLACEHOLDER_NAME)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::{History, Record};
    use crate::manifest;

    /// Each word is `KIND/NAME`, or `KIND/NAME/INSTANCE` with the label `app.kubernetes.io/instance`.
    fn manifest(chart: &str, objects: &str) -> String {
        let document = |object: &str| {
            let parts: Vec<_> = object.split('/').collect();
            let label = parts.get(2).map(|name| format!("app.kubernetes.io/instance: {name}")).unwrap_or_default();
            let metadata = format!("{{name: {}, labels: {{{label}}}}}", parts[1]);
            format!(
                "---\n# Source: {chart}/templates/a.yaml\n{{apiVersion: v1, kind: {}, metadata: {metadata}}}\n",
                parts[0]
            )
        };
        objects.split(' ').map(document).collect()
    }

    /// The releases that a render of the chart `shop` for the namespace `prod` belongs to.
    fn chosen(objects: &str, installed: &[(&str, &str, &str)]) -> Result<String> {
        let documents = manifest::parse(&manifest("shop", objects), "test").unwrap();
        let part = Part {
            documents: &documents,
            owners: &vec![None; documents.len()],
            rendered_elsewhere: HashSet::new(),
            apis: &Apis::serving(documents.iter()),
            stream: &Stream::default(),
            home: "prod",
        };
        let candidates = installed.iter().filter_map(|(id, chart, objects)| {
            let (namespace, name) = id.split_once('/').unwrap();
            let history = History::of_one(Record::for_test(chart, true, &manifest(chart, objects)));
            part.candidate(
                &ReleaseId { namespace: namespace.into(), name: name.into() },
                &ReleaseState::Installed(history),
            )
        });
        Ok(part.choose(candidates.collect())?.into_iter().map(|candidate| candidate.id.name).collect())
    }

    #[test]
    fn a_stream_belongs_to_the_release_whose_record_it_fits() {
        let a = ("prod/a", "shop", "Service/a-web/a");
        let table: [(_, &[_], _); 6] = [
            ("Service/a-web/a", &[a, ("prod/b", "shop", "Service/b-web/b")], "a"),
            ("Service/c-web/c", &[a], ""),
            ("Service/web", &[("prod/a", "other", "Service/db")], ""),
            // The chart was renamed.
            ("Service/web", &[("prod/a", "other", "Service/web")], "a"),
            // In another namespace, only namespaced objects are evidence.
            ("Service/web", &[("staging/a", "shop", "Service/web")], "a"),
            ("ClusterRole/web Service/new", &[("staging/a", "shop", "ClusterRole/web Service/web")], ""),
        ];
        for (objects, installed, expected) in table {
            assert_eq!(chosen(objects, installed).unwrap(), expected, "{objects}");
        }
    }

    #[test]
    fn where_two_readings_remain_the_error_names_the_flag() {
        let twins = [("east/a", "shop", "Service/web"), ("west/a", "shop", "Service/web")];
        assert!(chosen("Service/web", &twins).unwrap_err().to_string().ends_with("name the namespace with -n"));
        let renamed = chosen("Service/new-web", &[("prod/old", "shop", "Service/old-web")]);
        assert!(renamed.unwrap_err().to_string().ends_with("name it with --release"));
    }
}
