//! The output formats of helm-diff, which other programs parse.

use base64::prelude::*;
use clap::ValueEnum;
use rayon::prelude::*;
use regex::Regex;
use serde_json::{Value, json};
use similar::TextDiff;

use super::line::{Line, Tone, join};
use super::unified::{as_yaml, diff_line};
use super::{Detail, Summary, View, escape, text};
use crate::diff::{Locator, Path, Step, bookkeeping};
use crate::findings::{Change, Release, Resource, Verdict};
use crate::manifest::{Json, group_of};
use crate::rules::Report;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Diff,
    Simple,
    #[value(alias = "template")]
    Json,
    Structured,
    Dyff,
}

#[derive(Debug)]
pub struct Style {
    pub format: Format,
    /// Lines around a change; `None` for all.
    pub context: Option<usize>,
    pub suppressed_kinds: Vec<String>,
    pub suppressed_lines: Vec<Regex>,
    /// The largest share of changed lines at which a removed and an added object are shown as one.
    pub find_renames: f32,
    pub strips_carriage_returns: bool,
    pub decodes_secrets: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Add,
    Remove,
    Modify,
    Ownership,
    Suppressed,
}

impl Kind {
    /// Its name, and what `diff` and `simple` say of it.
    fn words(self) -> (&'static str, &'static str, &'static str, Tone) {
        const SUPPRESSED: &str = "has changed, but diff is empty after suppression.";
        match self {
            Kind::Add => ("ADD", "has been added:", "to be added.", Tone::Added),
            Kind::Remove => ("REMOVE", "has been removed:", "to be removed.", Tone::Removed),
            Kind::Modify => ("MODIFY", "has changed:", "to be changed.", Tone::Changed),
            Kind::Ownership => ("OWNERSHIP", "changed ownership:", "to change ownership.", Tone::Changed),
            Kind::Suppressed => ("MODIFY_SUPPRESSED", SUPPRESSED, SUPPRESSED, Tone::Changed),
        }
    }
}

struct Entry<'a> {
    resource: &'a Resource,
    namespace: &'a str,
    kind: Kind,
    before: String,
    after: String,
}

/// Whether a caller should upgrade. A predicted failure counts, as the caller may know a flag that gets past it.
pub fn has_changes(summary: &Summary) -> bool {
    summary.has_changes() || summary.keep + summary.reject > 0
}

/// A release that fails as a whole has no object to show it by, and a blank output would read as "unchanged".
fn as_resource(release: &Release) -> Option<Resource> {
    Some(Resource {
        api_version: "helm.sh/v1".into(),
        kind: "Release".into(),
        name: release.name.clone().unwrap_or_default(),
        verdict: Verdict::Reject(release.rejections.first()?.clone()),
        ..Resource::default()
    })
}

pub fn write(report: &Report, style: &Style, color: bool) -> String {
    let failing: Vec<_> = report.releases().map(as_resource).collect();
    let mut entries = Vec::new();
    for (release, failing) in report.releases().zip(&failing) {
        let resources = release.objects.par_iter().chain(&release.hooks).chain(failing);
        entries.par_extend(resources.filter_map(|resource| entry(release, resource, style)));
    }
    entries.sort_by_cached_key(Entry::key);
    pair_renames(&mut entries, style.find_renames);
    let bodies: Vec<_> = entries.par_iter_mut().map(|entry| entry.body(style)).collect();
    match style.format {
        Format::Diff => {
            let block = |(entry, body): (&Entry, Vec<Line>)| {
                [entry.line(entry.kind.words().1)].into_iter().chain(body).collect::<Vec<_>>()
            };
            join(&entries.iter().zip(bodies).flat_map(block).collect::<Vec<_>>(), color)
        }
        Format::Simple => {
            let [add, change, destroy, ownership] = [Kind::Add, Kind::Modify, Kind::Remove, Kind::Ownership]
                .map(|kind| entries.iter().filter(|it| it.kind == kind).count());
            join(&entries.iter().map(|entry| entry.line(entry.kind.words().2)).collect::<Vec<_>>(), color)
                + &format!(
                    "Plan: {add} to add, {change} to change, {destroy} to destroy, {ownership} to change ownership.\n"
                )
        }
        Format::Json => escape::json(&entries.iter().map(Entry::brief).collect::<Value>()),
        Format::Structured => escape::json(&entries.iter().map(|entry| entry.structured(style)).collect::<Value>()),
        Format::Dyff if entries.is_empty() => String::new(),
        Format::Dyff => text::write(report, View { detail: Detail::Normal, color, fail_on: &[] }),
    }
}

fn entry<'a>(release: &'a Release, resource: &'a Resource, style: &Style) -> Option<Entry<'a>> {
    let text = |body: &Option<Json>| {
        let mut object = body.as_ref()?.value();
        let decodes = style.decodes_secrets && bookkeeping::is_secret(&object);
        let data = object.get_mut("data").and_then(Value::as_object_mut).filter(|_| decodes);
        for value in data.into_iter().flat_map(|data| data.values_mut()) {
            if let Some(bytes) = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()) {
                *value = String::from_utf8_lossy(&bytes).into();
            }
        }
        let source = resource.template.as_ref().map(|path| format!("# Source: {path}\n")).unwrap_or_default();
        let text = source + &as_yaml(Some(&Json::new(&object)));
        Some(if style.strips_carriage_returns { text.replace("\\r\\n", "\\n") } else { text })
    };
    let kind = match resource.verdict {
        Verdict::Unchanged | Verdict::Unknown(_) => return None,
        Verdict::Remove | Verdict::Keep => Kind::Remove,
        Verdict::Add => Kind::Add,
        Verdict::Reject(_) if resource.bodies.before.is_none() && resource.bodies.after.is_some() => Kind::Add,
        Verdict::Change { adopts: true, .. } => Kind::Ownership,
        Verdict::Change { .. } | Verdict::Reject(_) => Kind::Modify,
    };
    let namespace = resource.namespace.as_ref().unwrap_or(&release.namespace);
    let [before, after] = [&resource.bodies.before, &resource.bodies.after].map(|body| text(body).unwrap_or_default());
    Some(Entry { resource, namespace, kind, before, after })
}

fn pair_renames(entries: &mut Vec<Entry>, most_changed: f32) {
    let mut index = 0;
    while index < entries.len() && most_changed > 0.0 {
        let removed = &entries[index];
        let added = entries.iter().enumerate().filter(|(_, it)| {
            (removed.kind, it.kind) == (Kind::Remove, Kind::Add) && it.resource.kind == removed.resource.kind
        });
        let changed = added.map(|(at, added)| (at, 1.0 - TextDiff::from_lines(&removed.before, &added.after).ratio()));
        match changed.filter(|(_, share)| *share < most_changed).min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((at, _)) => {
                (entries[index].kind, entries[index].after) = (Kind::Modify, std::mem::take(&mut entries[at].after));
                entries.remove(at);
            }
            None => index += 1,
        }
    }
}

impl Entry<'_> {
    fn api(&self) -> &str {
        Some(group_of(&self.resource.api_version))
            .filter(|group| !group.is_empty())
            .unwrap_or(&self.resource.api_version)
    }

    fn key(&self) -> String {
        format!("{}, {}, {} ({})", self.namespace, self.resource.name, self.resource.kind, self.api())
    }

    fn line(&self, words: &str) -> Line {
        Line::new(self.kind.words().3, 0, format!("{} {words}", self.key()))
    }

    /// Also turns the entry into a suppressed one where no changed line is left.
    fn body(&mut self, style: &Style) -> Vec<Line> {
        if style.suppressed_kinds.contains(&self.resource.kind) {
            return vec![Line::new(
                Tone::Changed,
                0,
                format!("+ Changes suppressed on sensitive content of type {}", self.resource.kind),
            )];
        }
        let is_shown =
            |line: &&str| !style.suppressed_lines.iter().any(|pattern| pattern.is_match(line.trim_end_matches('\n')));
        let [before, after] =
            [&self.before, &self.after].map(|text| text.split_inclusive('\n').filter(is_shown).collect::<String>());
        if self.kind == Kind::Modify && before == after && self.before != self.after {
            self.kind = Kind::Suppressed;
        }
        let diff = TextDiff::from_lines(&before, &after);
        let (mut lines, mut end) = (Vec::new(), 0);
        let gap = || Line::new(Tone::Plain, 0, "...");
        for hunk in diff.grouped_ops(style.context.unwrap_or(usize::MAX / 4)) {
            if hunk.first().is_some_and(|op| op.old_range().start > end) {
                lines.push(gap());
            }
            lines.extend(
                hunk.iter()
                    .flat_map(|op| diff.iter_changes(op))
                    .map(|change| diff_line(change.tag(), " ", change.value())),
            );
            end = hunk.last().map_or(end, |op| op.old_range().end);
        }
        if !lines.is_empty() && end < before.lines().count() {
            lines.push(gap());
        }
        lines
    }

    fn brief(&self) -> Value {
        let Resource { kind, name, .. } = self.resource;
        json!({"api": self.api(), "kind": kind, "namespace": self.namespace, "name": name, "change": self.kind.words().0})
    }

    fn structured(&self, style: &Style) -> Value {
        let Resource { api_version, kind, name, changes, .. } = self.resource;
        let mut entry = json!({
            "apiVersion": api_version, "kind": kind, "namespace": self.namespace, "name": name, "changeType": self.kind.words().0,
            "resourceStatus": {"oldExists": !self.before.is_empty(), "newExists": !self.after.is_empty()},
        });
        if style.suppressed_kinds.contains(kind) {
            entry["changesSuppressed"] = true.into();
        } else if !changes.is_empty() {
            let bodies = [&self.resource.bodies.after, &self.resource.bodies.before]
                .map(|body| body.as_ref().map(Json::value).unwrap_or_default());
            let locators = [&bodies[0], &bodies[1]].map(|body| Locator::new(body, &self.resource.shape));
            entry["changes"] = changes.iter().map(|change| structured_change(change, &locators)).collect();
        }
        entry
    }
}

/// helm-diff names a list item by its index, and joins keys with dots whatever they hold.
fn structured_change(change: &Change, bodies: &[Locator; 2]) -> Value {
    let steps = &change.field.0;
    let token = |end: usize| match &steps[end] {
        Step::Field(name) => (false, name.clone()),
        _ => (
            true,
            bodies.iter().find_map(|body| body.position(&Path(steps[..=end].to_vec()))).unwrap_or_default().to_string(),
        ),
    };
    let mut tokens: Vec<_> = (0..steps.len()).map(token).collect();
    let field = tokens.pop().unwrap_or_default().1;
    let path: String = tokens
        .iter()
        .map(|(is_index, text)| if *is_index { format!("[{text}]") } else { format!(".{text}") })
        .collect();
    let verb = match (&change.live, &change.predicted) {
        (None, _) => "add",
        (_, None) => "remove",
        _ => "replace",
    };
    let path = path.strip_prefix('.').map(Value::from);
    let parts = [
        ("path", path),
        ("field", Some(field.into())),
        ("change", Some(verb.into())),
        ("oldValue", change.live.clone()),
        ("newValue", change.predicted.clone()),
    ];
    parts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
