//! The first screen: what fails, the risks, and what a reviewer looks for next. Text and Markdown both print it.
//!
//! Each block has a limit, so that it stays short for any number of releases.

use std::collections::HashMap;

use serde_json::Value;

use super::fields::drifted_field;
use super::line::Tone;
use super::outline::{self, Section};
use super::{Detail, Summary, compact, images, verdict};
use crate::findings::{Change, Question, Release, Resource, Risk, RiskKind, Verdict};
use crate::rules::Report;
use crate::words::{counted, listed};

/// The lines that a reader sees without scrolling.
pub const SCREEN: usize = 25;
const MAX_RISKS: usize = 12;
const MAX_ROWS: usize = 8;
const MAX_NAMES: usize = 20;
const MAX_CHARACTERS: usize = 200;

pub struct Block {
    pub title: &'static str,
    pub tone: Tone,
    pub rows: Vec<Row>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Row {
    /// Our own word, never the cluster's.
    pub label: &'static str,
    pub text: String,
    pub aside: String,
    pub hint: Option<String>,
}

impl Row {
    pub fn new(text: impl Into<String>) -> Row {
        Row { text: text.into(), ..Row::default() }
    }

    pub fn of_risk(risk: &Risk) -> Row {
        Row { label: risk.kind.name(), hint: risk.hint.clone(), ..Row::new(&risk.message) }
    }
}

pub fn blocks(report: &Report, sections: &[Section], detail: Detail) -> Vec<Block> {
    let is_audit = report.question == Question::Audit;
    let limited = |rest: &str, of: &dyn Fn(&Release) -> Vec<Row>| {
        let mut rows = of_each(sections, of);
        if rows.len() > MAX_ROWS + 1 && detail != Detail::Full {
            let count = rows.drain(MAX_ROWS..).count();
            rows.push(Row::new(format!("and {count} more{rest}")));
        }
        rows
    };
    let mut unknown: Vec<_> = report.errors().flat_map(|error| Vec::from_iter(error.lines().map(Row::new))).collect();
    unknown.extend(limited(", below", &unchecked));
    let (risks, more_risks) = first_and_rest(risks(sections));
    // In a short report, the drift itself is on the first screen.
    let is_long = sections.len()
        + sections.iter().flat_map(Section::all_entries).map(|it| it.lines.len()).sum::<usize>()
        > SCREEN;
    let blocks = [
        ("Could not be checked", Tone::Alarm, unknown),
        ("Would fail", Tone::Alarm, if is_audit { Vec::new() } else { limited(", below", &failures) }),
        ("Risks", Tone::Changed, risks),
        ("Images", Tone::Plain, if is_audit { Vec::new() } else { limited(", below", &images::rows) }),
        ("Drift", Tone::Plain, if is_long { limited(", below", &drift) } else { Vec::new() }),
        ("Values", Tone::Plain, limited(" (--full shows all)", &|release| values(release, detail))),
        (
            "Releases",
            Tone::Plain,
            if is_audit || sections.len() == 1 { Vec::new() } else { releases(sections, detail) },
        ),
        ("More risks", Tone::Changed, more_risks),
    ];
    blocks
        .into_iter()
        .filter(|(.., rows)| !rows.is_empty())
        .map(|(title, tone, rows)| Block { title, tone, rows })
        .collect()
}

/// Where there are several releases, each row starts with its own.
fn of_each(sections: &[Section], of: &dyn Fn(&Release) -> Vec<Row>) -> Vec<Row> {
    let with_label = |(label, row): (String, Row)| match sections {
        [only] if only.clusters.is_empty() => row,
        _ => Row { text: format!("{label}: {}", row.text), ..row },
    };
    labelled(sections, of).into_iter().map(with_label).collect()
}

/// A row that a release has in several clusters is given once, and its label names them all.
fn labelled(sections: &[Section], of: &dyn Fn(&Release) -> Vec<Row>) -> Vec<(String, Row)> {
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for section in sections {
        for row in of(section.release) {
            let place = *places.entry((&section.name, row.clone())).or_insert(rows.len());
            if place == rows.len() {
                rows.push((&section.name, Vec::new(), row));
            }
            if !rows[place].1.ends_with(&section.clusters) {
                rows[place].1.extend_from_slice(&section.clusters);
            }
        }
    }
    rows.into_iter().map(|(name, clusters, row)| (outline::label(name, &clusters), row)).collect()
}

/// The worst first.
pub fn risks(sections: &[Section]) -> Vec<Row> {
    let of_kind = |kind: RiskKind| {
        of_each(sections, &|release| {
            let all = release.risks.iter().chain(release.resources().flat_map(|resource| &resource.risks));
            all.filter(|risk| risk.kind == kind).map(Row::of_risk).collect()
        })
    };
    RiskKind::ALL.into_iter().flat_map(of_kind).collect()
}

/// Many risks of one kind must not push another kind off the screen.
fn first_and_rest(risks: Vec<Row>) -> (Vec<Row>, Vec<Row>) {
    let counts: Vec<_> = risks.chunk_by(|a, b| a.label == b.label).map(<[Row]>::len).collect();
    let fits = |each: &usize| counts.iter().map(|count| *count.min(&(each + 1))).sum::<usize>() <= MAX_RISKS;
    let each = (1..=MAX_RISKS).rev().find(fits).unwrap_or(1);
    let (mut risks, mut first, mut rest) = (risks.into_iter(), Vec::new(), Vec::new());
    for &count in &counts {
        let shown = if count > each + 1 { each } else { count };
        first.extend(risks.by_ref().take(shown));
        rest.extend(risks.by_ref().take(count - shown));
        if let Some(Row { label, .. }) = rest.last().filter(|_| shown < count) {
            first.push(Row { label, ..Row::new(format!("and {} more, below", count - shown)) });
        }
    }
    (first, rest)
}

fn failures(release: &Release) -> Vec<Row> {
    let of_release = release.rejections.iter().map(|rejection| Row::new(start_of(&rejection.message)));
    let of_object = |object: &Resource| match &object.verdict {
        Verdict::Reject(rejection) => Some(about(release, object, &rejection.message)),
        _ => None,
    };
    of_release.chain(release.resources().filter_map(of_object)).collect()
}

fn unchecked(release: &Release) -> Vec<Row> {
    let of_object = |object: &Resource| match &object.verdict {
        Verdict::Unknown(why) => Some(about(release, object, why)),
        _ => None,
    };
    release
        .error
        .iter()
        .map(|error| Row::new(start_of(error)))
        .chain(release.resources().filter_map(of_object))
        .collect()
}

fn drift(release: &Release) -> Vec<Row> {
    let fields = |object: &Resource| {
        if object.is_missing() { "missing".into() } else { listed(object.drift.iter().map(drifted_field), 2) }
    };
    release.objects.iter().filter(|it| !it.drift.is_empty()).map(|it| about(release, it, &fields(it))).collect()
}

fn about(release: &Release, object: &Resource, text: &str) -> Row {
    Row::new(format!("{}: {}", object.title_in(&release.namespace), start_of(text)))
}

fn start_of(text: &str) -> String {
    let start: String = text.lines().next().unwrap_or_default().chars().take(MAX_CHARACTERS).collect();
    if start.len() < text.trim_end().len() { start + " ..." } else { start }
}

fn values(release: &Release, detail: Detail) -> Vec<Row> {
    let text = |value: &Option<Value>| match value {
        None => "(not set)".to_owned(),
        Some(value) if detail == Detail::Full => compact::one_line(value).unwrap_or_else(|| value.to_string()),
        Some(value) => compact::one_line(value).unwrap_or_else(|| start_of(&value.to_string())),
    };
    let row = |Change { field, live, predicted, .. }: &Change| {
        Row::new(format!("{field}: {} -> {}", text(live), text(predicted)))
    };
    release.value_changes.iter().map(row).collect()
}

/// One line for each release that changes, and one for all the others.
fn releases(sections: &[Section], detail: Detail) -> Vec<Row> {
    let state = |release: &Release| {
        let (summary, chart) = (Summary::of_releases(&[release]), outline::chart_change(release));
        let change = if release.is_removed() { Some("uninstalled".into()) } else { chart };
        if !summary.has_changes() && summary.reject + summary.unknown + summary.keep == 0 && change.is_none() {
            return vec![Row::default()];
        }
        let aside = if summary.unknown > 0 { "Not checked in full.".into() } else { verdict::actions(&summary) };
        vec![Row { aside, ..Row::new(change.map(|change| format!(", {change}")).unwrap_or_default()) }]
    };
    let (mut rows, mut unchanged) = (Vec::new(), Vec::new());
    for (label, row) in labelled(sections, &state) {
        if row == Row::default() {
            unchanged.push(label);
        } else {
            rows.push(Row { text: label + &row.text, ..row });
        }
    }
    if !unchanged.is_empty() {
        let names = listed(&unchanged, if detail == Detail::Full { usize::MAX } else { MAX_NAMES });
        rows.push(Row::new(format!("{}: {names}", counted(unchanged.len(), "unchanged release"))));
    }
    rows
}
