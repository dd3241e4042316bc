//! Finds the release or releases that a piped stream belongs to.
//!
//! Candidates come from the live objects' ownership annotations, then from the records of the stream's namespace,
//! then from those of all namespaces. A candidate's record must fit the stream, or its objects are someone else's.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, bail};
use futures_util::future::{OptionFuture, join_all};

use super::candidates::{Candidate, Part, most_frequent};
use super::{Stream, split};
use crate::cluster::{Metadata, Reason};
use crate::helm::marks::ReleaseId;
use crate::helm::{Record, ReleaseState};
use crate::manifest::{Document, Json, ObjectId, Role};
use crate::snapshot::{Apis, ReleaseEntry, Snapshot};

/// The documents of one release.
pub struct Share {
    /// `None` for documents that are not from Helm.
    pub owner: Option<Owner>,
    pub documents: Vec<Document>,
}

pub struct Owner {
    pub namespace: String,
    /// `None` for a first install whose name the input does not give.
    pub name: Option<String>,
    pub state: ReleaseState,
}

pub async fn attribute(
    snapshot: &Snapshot<'_>,
    namespace: &str,
    stream: &Stream,
    documents: Vec<Document>,
) -> Result<Vec<Share>> {
    let parts = if stream.releases.len() == 1 { vec![documents] } else { split::split(documents) };
    let apis = read_ahead(snapshot, namespace, stream, &parts).await;
    let owners = join_all(parts.iter().map(|part| live_owners(snapshot, &apis, part, namespace))).await;
    let owner_sets: Vec<HashSet<_>> = owners.iter().map(|owners| owners.iter().flatten().collect()).collect();
    let all_owners: HashSet<_> = owner_sets.iter().flatten().copied().collect();
    let shares = parts.iter().zip(&owners).zip(&owner_sets).map(|((documents, owners), own)| {
        let (rendered_elsewhere, home) = (&all_owners - own, home_of(documents, namespace, stream));
        shares_of(snapshot, Part { documents, owners, rendered_elsewhere, apis: &apis, stream, home })
    });
    let mut joined = Vec::new();
    for shares in join_all(shares).await {
        shares?.into_iter().try_for_each(|share| join(&mut joined, share))?;
    }
    Ok(joined.into_iter().map(|(share, _)| share).collect())
}

/// Reads the live objects, and the records of the most likely releases, in the same round trips.
async fn read_ahead(snapshot: &Snapshot<'_>, namespace: &str, stream: &Stream, parts: &[Vec<Document>]) -> Apis {
    let guess = |part| (home_of(part, namespace, stream), most_frequent(part.iter().map(|it| it.instance.as_deref())));
    let guesses: BTreeSet<_> = parts.iter().map(Vec::as_slice).map(guess).collect();
    let named = stream.releases.first().map(String::as_str);
    let records = guesses.into_iter().map(|(home, label)| snapshot.records.read_ahead(home, named.or(label)));
    let documents = Vec::from_iter(parts.iter().flatten());
    let by_helm = documents.iter().any(|document| document.template.is_some());
    tokio::join!(snapshot.read_ahead(&documents, namespace, by_helm), join_all(records)).0
}

/// The namespace that the documents were most likely rendered for.
fn home_of<'a>(documents: &'a [Document], namespace: &'a str, stream: &Stream) -> &'a str {
    let named = documents.iter().filter(|it| it.role != Role::Crd).map(|it| it.namespace.as_deref());
    most_frequent(named).filter(|_| !stream.namespace_is_given).unwrap_or(namespace)
}

/// The release that each document's live object names.
async fn live_owners(
    snapshot: &Snapshot<'_>,
    apis: &Apis,
    documents: &[Document],
    namespace: &str,
) -> Vec<Option<ReleaseId>> {
    let owner_of = |live: Json| ReleaseId::owner_of(&Metadata::of(&live));
    let owner = async |document: &Document| {
        let address = apis.served(document, namespace).filter(|_| document.role == Role::Object)?;
        // An object from the watch cache is believed only about a release that is on record.
        if let Some(owner) = snapshot.live.cached(&address).and_then(owner_of)
            && snapshot.records.state(&owner).await.history().is_some()
        {
            return Some(owner);
        }
        snapshot.live.get(&address).await.ok()?.and_then(owner_of)
    };
    let mut owners = Vec::new();
    for document in documents {
        owners.push(if document.is_crd() { None } else { owner(document).await });
    }
    // CRDs are slow to read, and the record of the other objects' release usually has them.
    let likely = owners.iter().flatten().next().filter(|_| documents.iter().any(Document::is_crd)).cloned();
    let state = OptionFuture::from(likely.as_ref().map(|id| snapshot.records.state(id))).await;
    let stored = state.iter().filter_map(ReleaseState::baseline).flat_map(Record::objects);
    let stored: HashSet<_> = stored.filter(|it| it.is_crd()).map(|crd| &crd.name).collect();
    for (crd, its_owner) in documents.iter().zip(&mut owners).filter(|(document, _)| document.is_crd()) {
        let is_stored = crd.role == Role::Object && stored.contains(&crd.name);
        *its_owner = if is_stored { likely.clone() } else { owner(crd).await };
    }
    owners
}

/// Divides a part among its releases. Most parts have one.
async fn shares_of(snapshot: &Snapshot<'_>, part: Part<'_>) -> Result<Vec<Share>> {
    let Part { documents, stream, .. } = part;
    let all_for = |owner| Ok(vec![Share { owner, documents: documents.to_vec() }]);
    if part.chart().is_none() && stream.releases.is_empty() && part.owners.iter().all(Option::is_none) {
        return all_for(None);
    }

    let named: BTreeSet<_> = part.owners.iter().flatten().collect();
    let states = join_all(named.into_iter().map(async |id| (id, snapshot.records.state(id).await))).await;
    let mut candidates: Vec<_> = states.iter().filter_map(|(id, state)| part.candidate(id, state)).collect();
    // Objects that an uninstall has kept, or that were marked for adoption, name the release to come.
    let awaited = states.iter().find(|(id, it)| id.namespace == part.home && matches!(it, ReleaseState::NotInstalled));
    let mut namespaces = vec![Some(part.home)];
    if !stream.namespace_is_given && awaited.is_none() {
        namespaces.push(None);
    }
    let mut state = ReleaseState::NotInstalled;
    for namespace in namespaces {
        if candidates.iter().any(|candidate| !candidate.is_doubtful) {
            break;
        }
        match snapshot.records.releases(namespace, "").await {
            Ok(entries) => candidates.extend(candidates_among(snapshot, &part, entries).await),
            Err(error) if namespace.is_none() && error.is(Reason::Forbidden) => {}
            Err(error) => state = ReleaseState::Unreadable(format!("cannot list the release records: {error}")),
        }
    }

    let chosen = part.choose(candidates)?;
    if chosen.is_empty() {
        let name = stream.releases.first().filter(|_| stream.releases.len() == 1).map(String::as_str);
        let name = name.or(part.label()).or(awaited.map(|(id, _)| id.name.as_str())).map(str::to_owned);
        return all_for(Some(Owner { namespace: part.home.to_owned(), name, state }));
    }
    let choices = if chosen.len() > 1 { part.share_out(&chosen) } else { vec![0; documents.len()] };
    let share = |Candidate { id, state, .. }| Share {
        owner: Some(Owner { namespace: id.namespace, name: Some(id.name), state }),
        documents: Vec::new(),
    };
    let mut shares: Vec<_> = chosen.into_iter().map(share).collect();
    documents.iter().zip(choices).for_each(|(document, choice)| shares[choice].documents.push(document.clone()));
    Ok(shares)
}

/// Where the part's label names one of the releases, only that one's record is read.
async fn candidates_among(snapshot: &Snapshot<'_>, part: &Part<'_>, mut entries: Vec<ReleaseEntry>) -> Vec<Candidate> {
    if let Some(label) = part.label().filter(|label| entries.iter().any(|entry| entry.id.name == *label)) {
        entries.retain(|entry| entry.id.name == label);
    }
    let fit = async |entry: &ReleaseEntry| part.candidate(&entry.id, &snapshot.records.state_of(entry).await);
    join_all(entries.iter().map(fit)).await.into_iter().flatten().collect()
}

/// Joins the shares of one release. Two shares with the same object are two renders that nothing tells apart.
fn join(shares: &mut Vec<(Share, HashSet<ObjectId>)>, new: Share) -> Result<()> {
    let ids: HashSet<_> = new.documents.iter().filter(|it| it.role == Role::Object).map(Document::id).collect();
    match shares.iter_mut().find(|(known, _)| known.identity() == new.identity()) {
        Some((known, known_ids)) if known.owner.is_some() && !ids.is_disjoint(known_ids) => {
            let place = &new.documents[0].place;
            bail!(
                "{place}: the input holds the same objects a second time; check one release at a time with -n and --release"
            )
        }
        Some((known, known_ids)) => {
            known.documents.extend(new.documents);
            known_ids.extend(ids);
        }
        None => shares.push((new, ids)),
    }
    Ok(())
}

impl Share {
    /// The namespace and the name of its release, or the chart where it has no name.
    fn identity(&self) -> Option<(&str, Option<&str>, Option<&str>)> {
        let Owner { namespace, name, .. } = self.owner.as_ref()?;
        let chart = self.documents.first().and_then(Document::chart).filter(|_| name.is_none());
        Some((namespace, name.as_deref(), chart))
    }
}
