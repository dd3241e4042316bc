//! What is said of each object, with a change that several share said once.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;

use super::line::{Line, Tone, counted};
use super::{Detail, values};
use crate::diff::{Path, Step};
use crate::findings::{Cause, Change, Drift, Fate, Question, Rejection, Release, Resource, Verdict};

const FEWEST_TO_FOLD: usize = 3;
const MAX_FIELDS: usize = 30;
const MAX_NAMES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Fails,
    Unknown,
    Destroys,
    Undoes,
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
}

impl Writer<'_> {
    pub fn title(&self, resource: &Resource) -> String {
        match resource.namespace.as_deref().filter(|namespace| *namespace != self.namespace) {
            Some(namespace) => format!("{} {namespace}/{}", resource.kind, resource.name),
            None => format!("{} {}", resource.kind, resource.name),
        }
    }

    fn titles(&self, resources: &[&Resource]) -> String {
        let shown = if self.detail == Detail::Full { resources.len() } else { MAX_NAMES };
        let titles: Vec<_> = resources.iter().take(shown).map(|resource| self.title(resource)).collect();
        let rest = resources.len() - titles.len();
        titles.join(", ") + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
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
        let folds = self.question == Question::Upgrade && self.detail == Detail::Normal;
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
                .filter(|change| change.cause != Cause::Drift)
                .for_each(|change| holders.entry(change).or_default().push(index));
        }
        let mut groups = BTreeMap::<Vec<usize>, Vec<&Change>>::new();
        for (change, holders) in holders.into_iter().filter(|(_, holders)| holders.len() >= FEWEST_TO_FOLD) {
            groups.entry(holders).or_default().push(change);
        }
        let folded = groups.values().flatten().copied().collect();
        let entry = |(holders, mut changes): (Vec<usize>, Vec<&Change>)| {
            changes.sort_by_cached_key(|change| change.field.to_string());
            let holders: Vec<_> = holders.into_iter().map(|index| &resources[index]).collect();
            let in_template = changes.iter().any(|change| change.field.starts_with(&["spec", "template"]));
            let restarts = holders.iter().filter(|resource| in_template && resource.restarts()).count();
            let mut lines = self.fields(changes.iter().map(|change| self.change(change, &[])), changes.len());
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

        let undone: Vec<_> = resource.drift.iter().filter(|drift| is_undone(drift)).collect();
        let drift = DriftIndex::of(&undone);
        let changes: Vec<_> = resource
            .changes
            .iter()
            .filter(|_| !is_audit)
            .filter(|change| !verdict.is_change() || !folded.contains(change) || !drift.at(&change.field).is_empty())
            .collect();
        lines.extend(
            self.fields(changes.iter().map(|change| self.change(change, drift.at(&change.field))), changes.len()),
        );
        if self.detail == Detail::Full && matches!(verdict, Verdict::Add | Verdict::Remove) {
            let [before, after] =
                [&resource.bodies.before, &resource.bodies.after].map(|body| body.as_ref().map(|body| body.value()));
            lines.extend(values::lines(before.as_ref(), after.as_ref(), self.detail));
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
            Verdict::Change { .. } if !undone.is_empty() => (Weight::Undoes, '~', Some("undoes an edit")),
            Verdict::Change { .. } if resource.restarts() => (Weight::Restarts, '~', None),
            Verdict::Change { .. } => (Weight::Changes, '~', None),
            Verdict::Unchanged => (Weight::Remark, '=', Some("unchanged")),
        };
        let restarts = resource.restarts().then_some("restarts its pods");
        let unverified = resource.unverified.as_ref().map(|_| "not verified");
        let tags = [tag, restarts, unverified].into_iter().flatten().map(str::to_owned).collect();
        let events =
            if resource.events.is_empty() { String::new() } else { format!(" (hook: {})", resource.events.join(", ")) };
        Some(Entry { weight, sign, title: self.title(resource) + &events, tags, lines, remarks })
    }

    pub fn drift_entry(&self, resource: &Resource) -> Option<Entry> {
        let is_audit = self.question == Question::Audit;
        let shown: Vec<_> = resource.drift.iter().filter(|drift| is_audit || !is_undone(drift)).collect();
        let field = |drift: &&Drift| {
            let fate = match drift.fate {
                Fate::Adopted => "; the chart now adopts it",
                _ if !is_audit => "",
                Fate::Kept => "; an upgrade leaves it",
                Fate::Reverted => "; an upgrade undoes it",
                Fate::Conflict => "; an upgrade fails on it",
            };
            let name = if drift.field.0.is_empty() { "the whole object".into() } else { drift.field.to_string() };
            let mut lines = vec![Line::new(Tone::Plain, 4, name).aside(origin(drift) + fate)];
            lines.extend(values::lines(drift.stored.as_ref(), drift.live.as_ref(), self.detail));
            lines.extend(drift.hint.as_deref().map(hint));
            lines
        };
        let lines = self.fields(shown.iter().map(field), shown.len());
        let tags = vec![if resource.is_missing() { "missing".into() } else { counted(shown.len(), "drifted field") }];
        let weight = if is_audit { Weight::Undoes } else { Weight::Remark };
        (!shown.is_empty()).then(|| Entry { weight, sign: '*', title: self.title(resource), tags, lines, remarks: 0 })
    }

    fn fields(&self, fields: impl Iterator<Item = Vec<Line>>, count: usize) -> Vec<Line> {
        let shown = match self.detail {
            Detail::Summary | Detail::Normal => MAX_FIELDS,
            Detail::Full => count,
        };
        let rest = (count > shown).then(|| {
            Line::new(Tone::Faint, 4, format!("and {} (--full shows all)", counted(count - shown, "more field")))
        });
        fields.take(shown).flatten().chain(rest).collect()
    }

    fn change(&self, change: &Change, drift: &[&Drift]) -> Vec<Line> {
        let mut asides = Vec::new();
        asides.extend(change.reordered.then(|| "new order".to_owned()));
        asides.extend(change.volatile.then(|| "differs on every render".to_owned()));
        asides.extend((change.cause == Cause::Server).then(|| "set by the server".to_owned()));
        let lead = if change.cause == Cause::Drift { "drift" } else { "also overwrites drift" };
        asides.extend(drift.first().map(|drift| format!("{lead}: {}", origin(drift))));
        let mut lines = vec![Line::new(Tone::Plain, 4, change.field.to_string()).aside(asides.join("; "))];
        lines.extend(values::lines(change.live.as_ref(), change.predicted.as_ref(), self.detail));
        lines.extend(drift.first().and_then(|drift| drift.hint.as_deref()).map(hint));
        lines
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

/// Finds the drift at, above or below a changed field.
struct DriftIndex<'a> {
    exact: HashMap<&'a [Step], Vec<&'a Drift>>,
    below: HashMap<&'a [Step], Vec<&'a Drift>>,
}

impl<'a> DriftIndex<'a> {
    fn of(drift: &[&'a Drift]) -> Self {
        let mut index = DriftIndex { exact: HashMap::new(), below: HashMap::new() };
        for drift in drift {
            let steps = &drift.field.0[..];
            index.exact.entry(steps).or_default().push(drift);
            (1..steps.len()).for_each(|end| index.below.entry(&steps[..end]).or_default().push(drift));
        }
        index
    }

    fn at(&self, field: &'a Path) -> &[&'a Drift] {
        let above = (1..=field.0.len()).rev().find_map(|end| self.exact.get(&field.0[..end]));
        above.or(self.below.get(&field.0[..])).map_or(&[], Vec::as_slice)
    }
}

fn is_undone(drift: &Drift) -> bool {
    matches!(drift.fate, Fate::Reverted | Fate::Conflict)
}

fn message(text: &str) -> impl Iterator<Item = Line> {
    const MAX_CHARACTERS: usize = 1000;
    text.lines().map(|line| match line.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => Line::new(Tone::Plain, 4, format!("{}...", &line[..end])),
        None => Line::new(Tone::Plain, 4, line),
    })
}

fn rejection(rejection: &Rejection) -> impl Iterator<Item = Line> {
    message(&rejection.message).chain(rejection.hint.as_deref().map(hint))
}

fn hint(text: &str) -> Line {
    Line::new(Tone::Faint, 4, format!("hint: {text}"))
}

/// `managedFields` names a tool and its last write, and nothing for a deletion.
fn origin(drift: &Drift) -> String {
    let verb = match (&drift.stored, &drift.live) {
        (_, None) => "deleted",
        (None, _) => "added",
        _ => "set",
    };
    let Some(manager) = &drift.manager else { return format!("{verb} in the cluster") };
    let time = drift.time.as_deref().and_then(|time| time.parse::<Timestamp>().ok());
    let age = time.map(|time| match usize::try_from(Timestamp::now().as_second() - time.as_second()).unwrap_or(0) {
        ..60 => " just now".to_owned(),
        seconds @ ..3600 => format!(" {} ago", counted(seconds / 60, "minute")),
        seconds @ ..172_800 => format!(" {} ago", counted(seconds / 3600, "hour")),
        seconds => format!(" {} ago", counted(seconds / 86_400, "day")),
    });
    format!("{verb} by {manager}{}", age.unwrap_or_default())
}
