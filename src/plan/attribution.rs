//! Finds the release or releases that a piped stream belongs to.
//!
//! Candidates come from the live objects' ownership annotations, then from the records of the stream's namespace,
//! then from those of all namespaces. A candidate's record must fit the stream, or its objects are someone else's.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, bail};
use futures_util::future::{OptionFuture, join_all};
use serde_json::Value;

use super::candidates::{Candidate, Part, has_placeholder_name, usual};
use super::storage::Entry;
use super::{Apis, Past, Planner, Upgrade, seams};
use crate::cluster::{Address, Metadata, Reason};
use crate::diff::{Depth, Difference, Shape, differences};
use crate::findings::Findings;
use crate::helm::Record;
use crate::helm::marks::ReleaseId;
use crate::manifest::{Document, Json, ObjectId, Role};
use crate::task::beside;

/// What the command line says about the stream.
pub struct Hints<'a> {
    /// From `-n`, else from the context.
    pub namespace: &'a str,
    pub namespace_is_given: bool,
    pub releases: &'a [String],
}

/// The namespace, the name if it is known, and the record of a release.
type Conclusion = (String, Option<String>, Past);

impl Planner<'_> {
    pub async fn plan_stream(&self, documents: Vec<Document>, hints: &Hints<'_>) -> Result<Findings> {
        let crds: Vec<_> = documents.iter().filter(|document| document.is_crd()).cloned().collect();
        let plan = async { Ok(self.plan(&self.attribute(documents, hints).await?).await) };
        beside(plan, self.read_crds(crds.iter())).await
    }

    async fn attribute(&self, documents: Vec<Document>, hints: &Hints<'_>) -> Result<Vec<Upgrade>> {
        let plain = |documents| Upgrade {
            by_helm: false,
            ..Upgrade::new(hints.namespace, None, Past::NotInstalled, documents)
        };
        if self.options.field_manager.is_some() {
            return Ok(vec![plain(documents)]);
        }
        let parts = if hints.releases.len() == 1 { vec![documents] } else { seams::split(documents) };
        let documents = Vec::from_iter(parts.iter().flatten());
        let guesses = async {
            let homes: BTreeSet<_> = parts
                .iter()
                .map(|part| (home_of(part, hints), usual(part.iter().map(|it| it.instance.as_deref()))))
                .collect();
            join_all(homes.into_iter().map(|(home, label)| {
                self.storage.read_ahead(home, hints.releases.first().map(String::as_str).or(label))
            }))
            .await
        };
        let by_helm = documents.iter().any(|document| document.template.is_some());
        let (apis, _) = tokio::join!(self.read_ahead(&documents, hints.namespace, by_helm), guesses);
        let owners = join_all(parts.iter().map(|documents| self.owners(documents, &apis, hints.namespace))).await;
        let owner_sets: Vec<HashSet<_>> = owners.iter().map(|owners| owners.iter().flatten().collect()).collect();
        let all_owners: HashSet<_> = owner_sets.iter().flatten().copied().collect();
        let conclusions = parts.iter().zip(&owners).zip(&owner_sets).map(|((documents, owners), own)| {
            let (rendered_elsewhere, home) = (&all_owners - own, home_of(documents, hints));
            self.conclude(Part { documents, owners, rendered_elsewhere, apis: &apis, hints, home })
        });
        let conclusions = join_all(conclusions).await;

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
        upgrades.iter_mut().for_each(|upgrade| upgrade.refuse_faulty_lists(true));
        for upgrade in upgrades.iter_mut().filter(|upgrade| upgrade.by_helm) {
            restore_trimmed_end(upgrade);
            if has_placeholder_name(&upgrade.documents) && !has_placeholder_name(upgrade.stored()) {
                let hint = "the input was rendered under Helm's placeholder name; give the release's own: helm template NAME CHART";
                upgrade.warnings.push(hint.into());
            }
        }
        Ok(upgrades)
    }

    /// The release that each document's live object names.
    async fn owners(&self, documents: &[Document], apis: &Apis<'_>, namespace: &str) -> Vec<Option<ReleaseId>> {
        let owner = async |document: &Document| match apis.address(document, namespace) {
            Ok(Some(address)) if document.role == Role::Object => self.owner(&address).await,
            _ => None,
        };
        let mut owners = Vec::new();
        for document in documents {
            owners.push(if document.is_crd() { None } else { owner(document).await });
        }
        // CRDs are slow to come, and the record of the other objects' release usually has them.
        let likely = owners.iter().flatten().next().filter(|_| documents.iter().any(Document::is_crd)).cloned();
        let past = OptionFuture::from(likely.as_ref().map(|id| self.storage.past(id))).await;
        let stored = past.iter().filter_map(Past::baseline).flat_map(Record::objects);
        let stored: HashSet<_> = stored.filter(|it| it.is_crd()).map(|crd| &crd.name).collect();
        for (crd, its_owner) in documents.iter().zip(&mut owners).filter(|(document, _)| document.is_crd()) {
            *its_owner =
                if crd.role == Role::Object && stored.contains(&crd.name) { likely.clone() } else { owner(crd).await };
        }
        owners
    }

    async fn owner(&self, address: &Address) -> Option<ReleaseId> {
        let owner_of = |live: Json| ReleaseId::owner_of(&Metadata::of(&live));
        // A cached object is believed only about a release that is on record.
        if let Some(owner) = self.live.cached(address).and_then(owner_of)
            && self.storage.past(&owner).await.history().is_some()
        {
            return Some(owner);
        }
        self.live.get(self.cluster, address).await.ok()?.and_then(owner_of)
    }

    /// The releases of a part (none where it is not from Helm), and which of them each document goes to.
    async fn conclude(&self, part: Part<'_>) -> Result<(Vec<Conclusion>, Vec<usize>)> {
        let Part { documents, hints, .. } = part;
        let all_to_first = vec![0; documents.len()];
        if part.chart().is_none() && hints.releases.is_empty() && part.owners.iter().all(Option::is_none) {
            return Ok((Vec::new(), all_to_first));
        }

        let named: BTreeSet<_> = part.owners.iter().flatten().collect();
        let pasts = join_all(named.into_iter().map(async |id| (id.clone(), self.storage.past(id).await))).await;
        let mut candidates: Vec<_> = pasts.iter().filter_map(|(id, past)| part.candidate(id, past)).collect();
        let mut unreadable = None;
        // Objects that an uninstall has kept, or that were marked for adoption, name the release to come.
        let awaited = pasts.iter().find(|(id, past)| id.namespace == part.home && matches!(past, Past::NotInstalled));
        let may_be_elsewhere = !hints.namespace_is_given && awaited.is_none();
        for namespace in [Some(part.home)].into_iter().chain(may_be_elsewhere.then_some(None)) {
            if candidates.iter().any(|candidate| !candidate.is_doubtful) {
                break;
            }
            match self.storage.releases(namespace, "").await {
                Ok(mut entries) => {
                    let label = part.label().filter(|label| entries.iter().any(|entry| entry.id.name == *label));
                    entries.retain(|entry| label.is_none_or(|label| entry.id.name == label));
                    let fit = async |entry: &Entry| part.candidate(&entry.id, &self.storage.past_of(entry).await);
                    candidates.extend(join_all(entries.iter().map(fit)).await.into_iter().flatten());
                }
                Err(error) if namespace.is_none() && error.is(Reason::Forbidden) => {}
                Err(error) => unreadable = Some(Past::Unreadable(format!("cannot list the release records: {error}"))),
            }
        }

        let chosen = part.choose(candidates)?;
        if chosen.is_empty() {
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

fn home_of<'a>(documents: &'a [Document], hints: &Hints<'a>) -> &'a str {
    let named =
        documents.iter().filter(|document| document.role != Role::Crd).map(|document| document.namespace.as_deref());
    usual(named).filter(|_| !hints.namespace_is_given).unwrap_or(hints.namespace)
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

/// `helm template` trims the end of the manifest, and so the last block of text, which Helm 4's upgrade does not.
fn restore_trimmed_end(upgrade: &mut Upgrade) {
    let last = upgrade.documents.iter_mut().rfind(|document| document.role == Role::Object);
    let Some((last, stored)) = last.zip(upgrade.past.baseline().and_then(|record| record.objects().last())) else {
        return;
    };
    if last.name != stored.name || last.json == stored.json {
        return;
    }
    let [old, new] = [stored, &*last].map(|document| document.json.value());
    if let [Difference { from: Some(Value::String(old)), to: Some(Value::String(new)), .. }] =
        &differences(&old, &new, &Shape::default(), Depth::Finest)[..]
        && *new == format!("{}\n", old.trim_end())
        && old.len() > new.len()
    {
        last.json = stored.json.clone();
    }
}
