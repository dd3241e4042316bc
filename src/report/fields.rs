//! The lines for an object's changed and drifted fields.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::entry::Writer;
use super::line::{Line, Tone};
use super::{Detail, compact, content, crd_schema, values};
use crate::diff::{Path, Step};
use crate::findings::{Cause, Change, Drift, Fate, Question, Resource};
use crate::words::counted;

const MAX_FIELDS: usize = 30;
const FEWEST_SIBLINGS: usize = 5;

/// How the time of an edit is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Times {
    Relative,
    /// For a report that is read later.
    Absolute,
    /// For an edit that several clusters have.
    Omitted,
}

impl Writer<'_> {
    /// Without those in `folded`, which are shown once for several objects.
    pub fn changes(&self, resource: &Resource, folded: &HashSet<&Change>) -> Vec<Line> {
        let undone: Vec<_> = resource.drift.iter().filter(|drift| is_undone(drift)).collect();
        let drift = DriftIndex::of(&undone);
        let is_plain = |change: &Change| drift.at(&change.field).is_empty();
        let is_folded = |change: &Change| resource.verdict.is_change() && folded.contains(change) && is_plain(change);
        let mut changes: Vec<_> = resource.changes.iter().filter(|change| !is_folded(change)).collect();

        let mut summaries = Vec::new();
        if self.detail != Detail::Full {
            let schemas: Vec<_> = changes.extract_if(.., |change| crd_schema::covers(resource, change)).collect();
            summaries = crd_schema::lines(&schemas);
            let in_rules = || resource.changes.iter().filter(|change| change.field.starts_with(&["rules"]));
            if in_rules().next().is_some()
                && in_rules().all(is_plain)
                && let Some(permissions) = content::permissions(resource)
            {
                changes.retain(|change| !change.field.starts_with(&["rules"]));
                summaries = permissions;
            }
            summaries.extend(self.siblings(&mut changes, is_plain));
        }
        changes.sort_by_key(|change| change.cause == Cause::Server);
        summaries.extend(self.fields(changes.iter().map(|change| self.change(change, drift.at(&change.field)))));
        summaries
    }

    /// Takes out the many short keys or items that one map or list gains and loses, and gives each one line.
    fn siblings(&self, changes: &mut Vec<&Change>, is_plain: impl Fn(&Change) -> bool) -> Vec<Line> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, change) in changes.iter().enumerate().filter(|(_, change)| is_plain(change)) {
            if let Some((parent, line)) = as_sibling(change) {
                groups.entry(parent.to_string()).or_default().push((index, line));
            }
        }
        groups.retain(|_, group| group.len() >= FEWEST_SIBLINGS);
        let grouped: HashSet<_> = groups.values().flatten().map(|(index, _)| *index).collect();
        *changes =
            changes.iter().enumerate().filter(|(index, _)| !grouped.contains(index)).map(|(_, it)| *it).collect();
        let lines = |(parent, group): (String, Vec<(usize, Line)>)| {
            [vec![Line::new(Tone::Plain, 4, parent)], self.fields(group.into_iter().map(|(_, line)| vec![line]))]
                .concat()
        };
        self.fields(groups.into_iter().map(lines))
    }

    pub fn fields(&self, fields: impl ExactSizeIterator<Item = Vec<Line>>) -> Vec<Line> {
        let count = fields.len();
        let shown = if self.detail == Detail::Full { count } else { MAX_FIELDS };
        let mut lines: Vec<_> = fields.take(shown).flatten().collect();
        if count > shown {
            let rest = counted(count - shown, "more field");
            lines.push(Line::new(Tone::Faint, 4, format!("and {rest} (--full shows all)")));
        }
        lines
    }

    pub fn change(&self, change: &Change, drift: &[&Drift]) -> Vec<Line> {
        let remarks = [
            (change.reordered, "new order"),
            (change.volatile, "differs on every render"),
            (change.cause == Cause::Server, "set by the server"),
        ];
        let mut asides: Vec<_> = remarks.iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_string()).collect();
        let lead = if change.cause == Cause::Drift { "drift" } else { "also overwrites drift" };
        asides.extend(drift.first().map(|drift| format!("{lead}: {}", self.origin(drift))));
        let mut lines = vec![Line::new(Tone::Plain, 4, change.field.to_string()).aside(asides.join("; "))];
        let [live, predicted] = [&change.live, &change.predicted].map(|value| without_key(&change.field, value));
        lines.extend(values::lines(live.as_ref(), predicted.as_ref(), self.detail));
        lines.extend(drift.iter().take(1).flat_map(|drift| hints(drift)));
        lines
    }

    pub fn drift(&self, drift: &Drift) -> Vec<Line> {
        let fate = match drift.fate {
            Fate::Adopted => "; the chart now adopts it",
            _ if self.question != Question::Audit => "",
            Fate::Kept => "; an upgrade leaves it",
            Fate::Reverted => "; an upgrade undoes it",
            Fate::Conflict => "; an upgrade fails on it",
        };
        let mut lines = vec![Line::new(Tone::Plain, 4, drifted_field(drift)).aside(self.origin(drift) + fate)];
        let [stored, live] = [&drift.stored, &drift.live].map(|value| without_key(&drift.field, value));
        lines.extend(values::drift_lines(stored.as_ref(), live.as_ref(), self.detail));
        lines.extend(hints(drift));
        lines
    }

    /// `managedFields` names a tool and its last write, and nothing for a deletion.
    fn origin(&self, drift: &Drift) -> String {
        let verb = match (&drift.stored, &drift.live) {
            (_, None) => "deleted",
            (None, _) => "added",
            _ => "set",
        };
        let Some(manager) = &drift.manager else { return format!("{verb} in the cluster") };
        match (drift.time.as_deref().and_then(|time| time.parse::<Timestamp>().ok()), self.times) {
            (None, _) | (_, Times::Omitted) => format!("{verb} by {manager}"),
            (Some(time), Times::Absolute) => format!("{verb} by {manager} at {time}"),
            (Some(time), Times::Relative) => format!("{verb} by {manager} {}", age(time)),
        }
    }
}

/// The parent of a field that the chart adds or removes, and the field as one line below it.
fn as_sibling(change: &Change) -> Option<(Path, Line)> {
    let (tone, sign, value) = match (&change.live, &change.predicted) {
        _ if change.cause != Cause::Chart || change.volatile => return None,
        (None, value) => (Tone::Added, '+', value),
        (value, None) => (Tone::Removed, '-', value),
        _ => return None,
    };
    let (last, parent) = change.field.0.split_last().filter(|(_, parent)| !parent.is_empty())?;
    let name = last.field().map_or_else(|| Path(vec![last.clone()]).to_string(), str::to_owned);
    let value = compact::one_line(&without_key(&change.field, value)?)?;
    Some((Path(parent.into()), Line::new(tone, values::INDENT, format!("{sign} {name}: {value}"))))
}

pub fn drifted_field(drift: &Drift) -> String {
    if drift.field.0.is_empty() { "the whole object".into() } else { drift.field.to_string() }
}

pub fn is_undone(drift: &Drift) -> bool {
    matches!(drift.fate, Fate::Reverted | Fate::Conflict)
}

fn age(time: Timestamp) -> String {
    match usize::try_from(Timestamp::now().as_second() - time.as_second()).unwrap_or(0) {
        ..60 => "just now".to_owned(),
        seconds @ ..3600 => format!("{} ago", counted(seconds / 60, "minute")),
        seconds @ ..172_800 => format!("{} ago", counted(seconds / 3600, "hour")),
        seconds => format!("{} ago", counted(seconds / 86_400, "day")),
    }
}

/// A list item without the fields that its path spells out already, unless it has no others.
fn without_key(path: &Path, value: &Option<Value>) -> Option<Value> {
    let mut value = value.clone()?;
    if let (Some(Step::Key(key)), Value::Object(item)) = (path.0.last(), &mut value)
        && item.len() > key.len()
    {
        item.retain(|field, _| key.iter().all(|(name, _)| name != field));
    }
    Some(value)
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

fn hints(drift: &Drift) -> impl Iterator<Item = Line> {
    let adopt = drift.adopt.iter().map(|flag| Line::hint(&format!("to keep the edit, add {flag}")));
    drift.hint.iter().map(|text| Line::hint(text)).chain(adopt)
}
