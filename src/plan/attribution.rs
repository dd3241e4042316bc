//! Finds the release or releases that a piped stream belongs to.
//!
//! Candidates come from the live objects' ownership annotations, then from the records of the stream's namespace,
//! then from those of all namespaces. A candidate's record must fit the stream, or its objects are someone else's.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, bail};
use futures_util::future::join_all;

use super::storage::Entry;
use super::{Apis, Past, Planner, Upgrade, seams};
use crate::cluster::Metadata;
use crate::helm::marks::{PLACEHOLDER_NAME, ReleaseId};
use crate::manifest::{Document, ObjectId, Role};

/// What the command line says about the stream.
pub struct Hints<'a> {
    /// From `-n`, else from the context.
    pub namespace: &'a str,
    pub namespace_is_given: bool,
    pub releases: &'a [String],
}

/// Documents that one `helm template` run printed, as far as the stream shows.
struct Part<'a> {
    documents: &'a [Document],
    /// The release that each document's live object names.
    owners: Vec<Option<ReleaseId>>,
    apis: &'a Apis<'a>,
    hints: &'a Hints<'a>,
    /// The namespace that it was most likely rendered for.
    home: &'a str,
}

struct Candidate {
    id: ReleaseId,
    past: Past,
    /// How many of the part's objects it has, and how many it has in all.
    shared: usize,
    size: usize,
}

/// The namespace, the name if it is known, and the record of a release.
type Conclusion = (String, Option<String>, Past);

impl Planner<'_> {
    pub async fn attribute(&self, documents: Vec<Document>, hints: &Hints<'_>) -> Result<Vec<Upgrade>> {
        let plain = |documents| Upgrade {
            by_helm: false,
            ..Upgrade::new(hints.namespace, None, Past::NotInstalled, documents)
        };
        if self.options.field_manager.is_some() {
            return Ok(vec![plain(documents)]);
        }
        let parts = if hints.releases.len() == 1 { vec![documents] } else { seams::split(documents) };
        let documents = || parts.iter().flatten();
        let guesses = async {
            let homes: BTreeSet<_> = parts
                .iter()
                .map(|part| (home_of(part, hints), usual(part.iter().map(|it| it.instance.as_deref()))))
                .collect();
            join_all(homes.into_iter().map(|(home, label)| {
                self.fetch_likely_record(home, hints.releases.first().map(String::as_str).or(label))
            }))
            .await
        };
        let reads = async {
            let apis = self.apis(documents()).await;
            let objects = documents().filter(|document| document.role == Role::Object);
            let addresses = objects.filter_map(|document| apis.address(document, hints.namespace).ok()?);
            self.live.load(self.cluster, addresses, documents().any(|document| document.template.is_some())).await;
            apis
        };
        let (apis, _) = tokio::join!(reads, guesses);
        let conclusions = join_all(parts.iter().map(|documents| self.conclude(documents, &apis, hints))).await;

        let mut upgrades: Vec<(Upgrade, HashSet<ObjectId>)> = Vec::new();
        for (part, conclusions) in parts.into_iter().zip(conclusions) {
            let (releases, choices) = conclusions?;
            let mut shares = vec![Vec::new(); releases.len().max(1)];
            part.into_iter().zip(choices).for_each(|(document, choice)| shares[choice].push(document));
            let mut releases = releases.into_iter();
            for documents in shares {
                add_to(
                    &mut upgrades,
                    match releases.next() {
                        Some((namespace, name, past)) => Upgrade::new(&namespace, name.as_deref(), past, documents),
                        None => plain(documents),
                    },
                )?;
            }
        }
        let mut upgrades: Vec<_> = upgrades.into_iter().map(|(upgrade, _)| upgrade).collect();
        for upgrade in upgrades.iter_mut().filter(|upgrade| upgrade.by_helm && has_placeholder_name(&upgrade.documents))
        {
            let hint = "the input was rendered under Helm's placeholder name; give the release's own: helm template NAME CHART";
            upgrade.warnings.push(hint.into());
        }
        Ok(upgrades)
    }

    /// Saves a round trip where the guess is right.
    async fn fetch_likely_record(&self, namespace: &str, name: Option<&str>) {
        let Ok(releases) = self.storage.usual_releases(namespace).await else { return };
        if let Some(entry) = releases.values().find(|entry| releases.len() == 1 || Some(entry.id.name.as_str()) == name)
        {
            self.storage.past_of(entry).await;
        }
    }

    /// The releases of a part (none where it is not from Helm), and which of them each document goes to.
    async fn conclude(
        &self,
        documents: &[Document],
        apis: &Apis<'_>,
        hints: &Hints<'_>,
    ) -> Result<(Vec<Conclusion>, Vec<usize>)> {
        let mut owners = Vec::new();
        for document in documents {
            let address =
                apis.address(document, hints.namespace).ok().flatten().filter(|_| document.role == Role::Object);
            let live = if let Some(address) = address {
                self.live.get(self.cluster, &address).await.ok().flatten()
            } else {
                None
            };
            owners.push(live.and_then(|live| ReleaseId::owner_of(&Metadata::of(&live))));
        }
        let part = Part { documents, owners, apis, hints, home: home_of(documents, hints) };
        let all_to_first = vec![0; documents.len()];
        if part.chart().is_none() && hints.releases.is_empty() && part.owners.iter().all(Option::is_none) {
            return Ok((Vec::new(), all_to_first));
        }

        let named: BTreeSet<_> = part.owners.iter().flatten().collect();
        let pasts = join_all(named.into_iter().map(async |id| (id.clone(), self.storage.past(id).await))).await;
        let mut candidates: Vec<_> = pasts.iter().filter_map(|(id, past)| part.candidate(id, past)).collect();
        let mut unreadable = None;
        let may_be_elsewhere =
            !hints.namespace_is_given && part.owners.iter().flatten().all(|id| id.namespace != part.home);
        for namespace in [Some(part.home)].into_iter().chain(may_be_elsewhere.then_some(None)) {
            if !candidates.is_empty() {
                break;
            }
            match self.storage.releases(namespace, "").await {
                Ok(mut entries) => {
                    let label = part.label().filter(|label| entries.iter().any(|entry| entry.id.name == *label));
                    entries.retain(|entry| label.is_none_or(|label| entry.id.name == label));
                    let fit = async |entry: &Entry| part.candidate(&entry.id, &self.storage.past_of(entry).await);
                    candidates = join_all(entries.iter().map(fit)).await.into_iter().flatten().collect();
                }
                Err(error) if namespace.is_none() && error.has_code(403) => {}
                Err(error) => unreadable = Some(Past::Unreadable(format!("cannot list the release records: {error}"))),
            }
        }

        let chosen = part.choose(candidates)?;
        if chosen.is_empty() {
            // Objects that an uninstall has kept, or that were marked for adoption, name the release to come.
            let awaited =
                pasts.iter().find(|(id, past)| id.namespace == part.home && matches!(past, Past::NotInstalled));
            let name = hints.releases.first().filter(|_| hints.releases.len() == 1).map(String::as_str);
            let name = name.or(part.label()).or(awaited.map(|(id, _)| id.name.as_str()));
            let first_install =
                (part.home.to_owned(), name.map(str::to_owned), unreadable.unwrap_or(Past::NotInstalled));
            return Ok((vec![first_install], all_to_first));
        }
        let choices = if chosen.len() > 1 { part.share_out(&chosen) } else { all_to_first };
        Ok((
            chosen.into_iter().map(|Candidate { id, past, .. }| (id.namespace, Some(id.name), past)).collect(),
            choices,
        ))
    }
}

impl<'a> Part<'a> {
    fn chart(&self) -> Option<&'a str> {
        self.documents.iter().find_map(Document::chart)
    }

    fn label(&self) -> Option<&'a str> {
        usual(self.documents.iter().map(|document| document.instance.as_deref()))
    }

    fn is_namespaced(&self, document: &Document) -> bool {
        self.apis.address(document, "").is_ok_and(|address| address.is_some_and(|address| address.api.namespaced))
    }

    /// Whether a name or a label shows that the part was rendered for this release.
    fn mentions(&self, name: &str) -> bool {
        self.documents.iter().any(|document| document.instance.as_deref() == Some(name) || document.name.contains(name))
    }

    /// `None` where the part cannot be a render of this release.
    fn candidate(&self, id: &ReleaseId, past: &Past) -> Option<Candidate> {
        let is_named = self.hints.releases.contains(&id.name);
        let is_home = id.namespace == self.home;
        let lacks_namespaces =
            self.documents.iter().any(|document| document.namespace.is_none() && self.is_namespaced(document));
        if !is_named && !self.hints.releases.is_empty() || !is_home && self.hints.namespace_is_given && lacks_namespaces
        {
            return None;
        }
        let owned = self.owners.iter().filter(|owner| owner.as_ref() == Some(id)).count();
        let candidate = |shared, size| Some(Candidate { id: id.clone(), past: past.clone(), shared, size });
        let history = match past {
            Past::NotInstalled => return None,
            Past::Installed(history) => history,
            Past::Unreadable(_) if self.label().map_or(owned > 0, |label| label == id.name) || is_named => {
                return candidate(owned, self.documents.len()).filter(|_| is_home || owned * 2 > self.documents.len());
            }
            Past::Unreadable(_) => return None,
        };

        let key = |document: &Document| document.id_in(Some(document.namespace.as_deref().unwrap_or(&id.namespace)));
        let stored: HashMap<_, _> = history.baseline.objects().map(|document| (key(document), document)).collect();
        let shared: Vec<_> =
            self.documents.iter().filter_map(|document| Some((document, *stored.get(&key(document))?))).collect();
        let is_labelled = |document: &Document| document.instance.as_ref() == Some(&id.name);

        let is_for_another = !self.documents.iter().any(is_labelled)
            && (stored.values().any(|it| is_labelled(it)) && self.label().is_some()
                || has_placeholder_name(self.documents) && id.name != PLACEHOLDER_NAME
                || shared.is_empty()
                    && stored.values().all(|it| it.name.contains(&id.name))
                    && !stored.is_empty()
                    && !self.mentions(&id.name));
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
        candidate(shared.len().max(owned), stored.len()).filter(|_| fits && (is_home || is_rendered_for_there))
    }

    /// One release, or several whose objects the stream tells apart.
    fn choose(&self, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
        let most = candidates.iter().map(|candidate| candidate.shared).max().unwrap_or_default();
        let is_covered = |candidate: &Candidate| candidate.shared > 0 && candidate.shared * 2 >= candidate.size;
        let any_covered = candidates.iter().any(is_covered);
        candidates.retain(|candidate| if any_covered { is_covered(candidate) } else { candidate.shared == most });
        let namespaces: HashSet<_> = candidates.iter().map(|candidate| &candidate.id.namespace).collect();
        let is_told_apart = |Candidate { id, .. }: &Candidate| {
            let is_marked = namespaces.len() == candidates.len()
                || self.hints.releases.contains(&id.name)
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
    fn share_out(&self, releases: &[Candidate]) -> Vec<usize> {
        let known = self.documents.iter().zip(&self.owners).map(|(document, owner)| {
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

fn home_of<'a>(documents: &'a [Document], hints: &Hints<'a>) -> &'a str {
    let named =
        documents.iter().filter(|document| document.role != Role::Crd).map(|document| document.namespace.as_deref());
    usual(named).filter(|_| !hints.namespace_is_given).unwrap_or(hints.namespace)
}

/// The most frequent value.
fn usual<'a>(values: impl Iterator<Item = Option<&'a str>>) -> Option<&'a str> {
    let mut counts = HashMap::<_, usize>::new();
    values.flatten().for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(value, count)| (count, value)).map(|(value, _)| value)
}

fn has_placeholder_name(documents: &[Document]) -> bool {
    documents.iter().any(|document| {
        document.name.contains(PLACEHOLDER_NAME) || document.instance.as_deref() == Some(PLACEHOLDER_NAME)
    })
}

/// Joins the parts of one release. Two parts with one object are two renders that nothing tells apart.
fn add_to(upgrades: &mut Vec<(Upgrade, HashSet<ObjectId>)>, new: Upgrade) -> Result<()> {
    let objects = new.documents.iter().filter(|document| document.role == Role::Object);
    let ids: HashSet<_> = objects.map(|document| document.id_in(document.namespace.as_deref())).collect();
    let chart = |upgrade: &Upgrade| upgrade.documents.first().and_then(Document::chart).map(str::to_owned);
    let is_same = |known: &Upgrade| {
        (known.by_helm, &known.namespace, &known.name) == (new.by_helm, &new.namespace, &new.name)
            && (new.name.is_some() || chart(known) == chart(&new))
    };
    match upgrades.iter_mut().find(|(known, _)| is_same(known)) {
        Some((known, known_ids)) if known.by_helm && !ids.is_disjoint(known_ids) => {
            let place = &new.documents[0].place;
            bail!(
                "{place}: the input holds the same objects a second time; check one release at a time with -n and --release"
            )
        }
        Some((known, known_ids)) => {
            known.documents.extend(new.documents);
            known_ids.extend(ids);
        }
        None => upgrades.push((new, ids)),
    }
    Ok(())
}
