//! What is said of each object, with a change that several share said once.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::fields::{Times, is_undone};
use super::line::{Line, Tone};
use super::{Detail, content, crd_schema};
use crate::findings::{Cause, Change, Question, Rejection, Release, Resource, RiskKind, Verdict};
use crate::words::{counted, listed};

const FEWEST_TO_FOLD: usize = 3;
const MAX_NAMES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Fails,
    Unknown,
    Destroys,
    Undoes,
    Risky,
    Restarts,
    Changes,
    Removes,
    Adds,
    Repeated,
    Remark,
}

/// An object, or several that share a change.
pub struct Entry {
    pub weight: Weight,
    pub sign: char,
    pub title: String,
    /// Our own words, never the cluster's.
    pub tags: Vec<String>,
    pub lines: Vec<Line>,
    /// How many of the lines are reasons and warnings, which come before the fields.
    pub remarks: usize,
}

pub struct Writer<'a> {
    pub namespace: &'a str,
    pub question: Question,
    pub detail: Detail,
    pub times: Times,
}

impl Writer<'_> {
    pub fn title(&self, resource: &Resource) -> String {
        resource.title_in(self.namespace)
    }

    fn titles(&self, resources: &[&Resource]) -> String {
        let most = if self.detail == Detail::Full { usize::MAX } else { MAX_NAMES };
        listed(resources.iter().map(|resource| self.title(resource)), most)
    }

    pub fn release_entry(&self, release: &Release) -> Option<Entry> {
        let mut lines: Vec<_> = release.rejections.iter().flat_map(rejection).collect();
        let (weight, sign, tag) = match release.status.name() {
            _ if !lines.is_empty() => (Weight::Fails, '!', "would fail"),
            Some(status) if self.question == Question::Audit && release.status.is_unsettled() => {
                lines.extend(message(&format!("its last revision is {status}, so it may be applied only in part")));
                (Weight::Undoes, '*', "not deployed")
            }
            _ => (Weight::Unknown, '?', "not checked in full"),
        };
        lines.extend(release.error.iter().flat_map(|error| message(error)));
        (!lines.is_empty()).then(|| Entry {
            weight,
            sign,
            title: "The release".into(),
            tags: vec![tag.into()],
            remarks: lines.len(),
            lines,
        })
    }

    pub fn entries(&self, resources: &[Resource]) -> Vec<Entry> {
        let folds = self.question != Question::Audit && self.detail == Detail::Normal;
        let (folded, mut entries) = self.fold(if folds { resources } else { &[] });
        entries.extend(resources.iter().filter_map(|resource| self.entry(resource, &folded)));
        entries.sort_by_key(|entry| entry.weight);
        entries
    }

    /// Takes out the changes that several objects share, one entry for each set of such objects.
    fn fold<'r>(&self, resources: &'r [Resource]) -> (HashSet<&'r Change>, Vec<Entry>) {
        let mut holders = HashMap::<&Change, Vec<usize>>::new();
        for (index, resource) in resources.iter().enumerate().filter(|(_, it)| it.verdict.is_change()) {
            resource
                .changes
                .iter()
                .filter(|change| change.cause != Cause::Drift && !is_summed_up(resource, change))
                .for_each(|change| holders.entry(change).or_default().push(index));
        }
        let mut groups = BTreeMap::<Vec<usize>, Vec<&Change>>::new();
        for (change, holders) in holders.into_iter().filter(|(_, holders)| holders.len() >= FEWEST_TO_FOLD) {
            groups.entry(holders).or_default().push(change);
        }
        let folded = groups.values().flatten().copied().collect();
        let entry = |(holders, mut changes): (Vec<usize>, Vec<&Change>)| {
            changes.sort_by_cached_key(|change| (change.cause == Cause::Server, change.field.to_string()));
            let holders: Vec<_> = holders.into_iter().map(|index| &resources[index]).collect();
            let in_template = changes.iter().any(|change| change.field.starts_with(&["spec", "template"]));
            let restarts = holders.iter().filter(|resource| in_template && resource.restarts()).count();
            let mut lines = self.fields(changes.iter().map(|change| self.change(change, &[])));
            lines.push(Line::new(Tone::Faint, 4, format!("in {}", self.titles(&holders))));
            let tags = (restarts > 0).then(|| format!("restarts the pods of {restarts}")).into_iter().collect();
            Entry {
                weight: Weight::Repeated,
                sign: '~',
                title: counted(holders.len(), "object"),
                tags,
                lines,
                remarks: 0,
            }
        };
        (folded, groups.into_iter().map(entry).collect())
    }

    /// `None` for an object about which there is nothing to say.
    pub fn entry(&self, resource: &Resource, folded: &HashSet<&Change>) -> Option<Entry> {
        let (verdict, is_audit) = (&resource.verdict, self.question == Question::Audit);
        let mut lines: Vec<_> = match verdict {
            Verdict::Reject(why) => rejection(why).collect(),
            Verdict::Unknown(why) => message(why).collect(),
            _ if is_audit => return None,
            _ => Vec::new(),
        };
        lines.extend(resource.note.iter().flat_map(|note| message(note)));
        lines.extend(resource.destroys.iter().map(|data| Line::new(Tone::Plain, 4, format!("deletes {data}"))));
        lines
            .extend(resource.warnings.iter().map(|warning| Line::new(Tone::Changed, 4, format!("warning: {warning}"))));

        let remarks = lines.len();

        if !is_audit {
            lines.extend(self.changes(resource, folded));
            lines.extend(content::lines(resource, self.detail));
        }

        let (weight, sign, tag) = match verdict {
            Verdict::Reject(_) if is_audit => (Weight::Fails, '!', Some("an upgrade would fail")),
            Verdict::Reject(_) => (Weight::Fails, '!', Some("would fail")),
            Verdict::Unknown(_) => (Weight::Unknown, '?', Some("could not be checked")),
            Verdict::Remove if resource.destroys.is_some() => (Weight::Destroys, '-', Some("destroys data")),
            Verdict::Remove => (Weight::Removes, '-', None),
            Verdict::Add if resource.is_missing() => (Weight::Undoes, '+', Some("drift: deleted from the cluster")),
            Verdict::Add => (Weight::Adds, '+', None),
            Verdict::Keep => (Weight::Remark, '=', Some("leaves the release, stays in the cluster")),
            Verdict::Change { adopts: true, .. } => (Weight::Changes, '~', Some("adopted into the release")),
            Verdict::Change { .. } | Verdict::Unchanged if lines.is_empty() => return None,
            Verdict::Change { .. } if resource.drift.iter().any(is_undone) => {
                (Weight::Undoes, '~', Some("undoes an edit"))
            }
            Verdict::Change { .. } if resource.restarts() => (Weight::Restarts, '~', None),
            Verdict::Change { .. } => (Weight::Changes, '~', None),
            Verdict::Unchanged => (Weight::Remark, '=', Some("unchanged")),
        };
        let restarts = resource.restarts().then_some("restarts its pods");
        let unverified = resource.unverified.as_ref().map(|_| "not verified");
        let mut tags: Vec<_> = [tag, restarts, unverified].into_iter().flatten().map(str::to_owned).collect();
        // "destroys data" says so already.
        let kinds: BTreeSet<_> =
            resource.risks.iter().map(|risk| risk.kind).filter(|it| *it != RiskKind::Destroy).collect();
        tags.extend(kinds.iter().map(|kind| format!("{} risk", kind.name())));
        let weight = if kinds.is_empty() || !verdict.writes() { weight } else { weight.min(Weight::Risky) };
        let events =
            if resource.events.is_empty() { String::new() } else { format!(" (hook: {})", resource.events.join(", ")) };
        Some(Entry { weight, sign, title: self.title(resource) + &events, tags, lines, remarks })
    }

    pub fn drift_entry(&self, resource: &Resource) -> Option<Entry> {
        let is_audit = self.question == Question::Audit;
        let shown: Vec<_> = resource.drift.iter().filter(|drift| is_audit || !is_undone(drift)).collect();
        let lines = self.fields(shown.iter().map(|drift| self.drift(drift)));
        let tags = vec![if resource.is_missing() { "missing".into() } else { counted(shown.len(), "drifted field") }];
        let weight = if is_audit { Weight::Undoes } else { Weight::Remark };
        (!shown.is_empty()).then(|| Entry { weight, sign: '*', title: self.title(resource), tags, lines, remarks: 0 })
    }

    /// Each reason once, however many objects it holds for.
    pub fn unverified_notes<'r>(&self, resources: impl Iterator<Item = &'r Resource>) -> Vec<String> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for resource in resources {
            if let Some(reason) = &resource.unverified {
                by_reason.entry(reason.to_string()).or_default().push(resource);
            }
        }
        by_reason
            .into_iter()
            .map(|(note, resources)| format!("not verified: {note} ({})", self.titles(&resources)))
            .collect()
    }
}

/// Such a change is shown as a part of its own object's summary.
fn is_summed_up(resource: &Resource, change: &Change) -> bool {
    crd_schema::covers(resource, change) || resource.kind.ends_with("Role") && change.field.starts_with(&["rules"])
}

fn message(text: &str) -> impl Iterator<Item = Line> {
    const MAX_CHARACTERS: usize = 1000;
    text.lines().map(|line| match line.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => Line::new(Tone::Plain, 4, format!("{}...", &line[..end])),
        None => Line::new(Tone::Plain, 4, line),
    })
}

fn rejection(rejection: &Rejection) -> impl Iterator<Item = Line> {
    message(&rejection.message).chain(rejection.hint.as_deref().map(Line::hint))
}
