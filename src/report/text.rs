//! `-o text`: the report for a terminal.

use super::entry::{Entry, Weight};
use super::fields::Times;
use super::line::{Line, Tone, join};
use super::outline::{self, Section};
use super::overview::{self, Block, Row, SCREEN};
use super::{Detail, Summary, View, shared, verdict};
use crate::findings::{Fate, Question, ReleaseStatus};
use crate::helm::RevisionStatus;
use crate::rules::Report;

/// Wide enough for the name of any kind of risk.
const LABEL_WIDTH: usize = 12;

pub fn write(report: &Report, view: View) -> String {
    let mut sections = outline::sections(report, view.detail, Times::Relative);
    let is_audit = report.question == Question::Audit;
    let heading = |section: &Section| Line::new(Tone::Heading, 0, &section.heading);
    // The heading of a lone release is that of the whole report.
    let lone = sections.first().filter(|_| sections.len() == 1 && !is_audit);
    let mut blocks = vec![lone.map(heading).into_iter().chain([verdict_line(report)]).collect::<Vec<_>>()];
    blocks.extend(overview::blocks(report, &sections, view.detail).iter().map(block_lines));
    if is_audit && !sections.is_empty() {
        blocks.push(table(&sections));
    }
    let is_lone = lone.is_some();
    let shared = shared::take(report, &mut sections, view.detail);
    for section in shared.iter().chain(&sections).filter(|section| section.has_details()) {
        if !is_lone {
            blocks.push(vec![heading(section)]);
        }
        let drift_heading = (!is_audit).then(|| drift_heading(section, report.question));
        for (heading, entries) in
            [(None, &section.entries), (drift_heading.as_deref(), &section.drift), (Some("Hooks"), &section.hooks)]
        {
            let heading = heading.filter(|_| !entries.is_empty()).map(|heading| Line::new(Tone::Heading, 0, heading));
            blocks.push(
                heading.into_iter().chain(entries.iter().flat_map(|entry| entry_lines(entry, view.detail))).collect(),
            );
        }
        blocks.push(section.notes.iter().map(|note| note_line(note)).collect());
    }
    blocks.push(report.notes().map(|note| note_line(&note)).collect());
    let stays = |fate| matches!(fate, Fate::Kept | Fate::Conflict) || is_audit;
    if report.objects().flat_map(|object| &object.drift).any(|drift| stays(drift.fate)) {
        blocks.push(vec![Line::new(Tone::Faint, 0, "To undo the drift, run the script that -o undo prints.")]);
    }
    blocks.retain(|block| !block.is_empty());
    // A terminal shows the end of a long report.
    if blocks.iter().map(|block| block.len() + 1).sum::<usize>() > SCREEN {
        blocks.push(vec![verdict_line(report)]);
    }
    blocks.iter().map(|block| join(block, view.color)).collect::<Vec<_>>().join("\n")
}

fn block_lines(block: &Block) -> Vec<Line> {
    let rows = block.rows.iter().flat_map(|row| row_lines(row, block.tone));
    [Line::new(Tone::Heading, 0, block.title)].into_iter().chain(rows).collect()
}

pub fn row_lines(row: &Row, tone: Tone) -> Vec<Line> {
    let width = if row.label.is_empty() { 0 } else { LABEL_WIDTH };
    let mut lines = vec![Line::new(tone, 2, format!("{:width$}{}", row.label, row.text)).aside(&row.aside)];
    lines.extend(row.hint.iter().map(|hint| Line::new(Tone::Faint, 2 + width, hint)));
    lines
}

/// Risks, failures, warnings, notes and drift that stays: all that is not a difference between two bodies.
pub fn remarks(report: &Report) -> String {
    let sections = outline::sections(report, Detail::Normal, Times::Relative);
    let mut lines: Vec<_> = overview::risks(&sections).iter().flat_map(|row| row_lines(row, Tone::Plain)).collect();
    if !lines.is_empty() {
        lines.insert(0, Line::new(Tone::Heading, 0, "Risks"));
    }
    let has_several = sections.len() > 1;
    for section in sections {
        let start = lines.len();
        for entry in section.entries.iter().chain(&section.hooks) {
            let remarks = &entry.lines[..entry.remarks];
            if !remarks.is_empty() || entry.weight == Weight::Remark {
                lines.extend([title_line(entry)].into_iter().chain(remarks.iter().cloned()));
            }
        }
        if !section.drift.is_empty() {
            lines.push(Line::new(Tone::Heading, 0, drift_heading(&section, report.question)));
            lines.extend(section.drift.iter().flat_map(|entry| entry_lines(entry, Detail::Normal)));
        }
        lines.extend(section.notes.iter().map(|note| note_line(note)));
        if has_several && lines.len() > start {
            lines.insert(start, Line::new(Tone::Heading, 0, &section.heading));
        }
    }
    for error in report.errors() {
        lines.extend(error.lines().map(|line| Line::new(Tone::Alarm, 0, line)));
    }
    lines.extend(report.notes().map(|note| note_line(&note)));
    let summary = Summary::of(report);
    if summary.reject + summary.unknown > 0 {
        lines.push(verdict_line(report));
    }
    join(&lines, false)
}

pub fn entry_lines(entry: &Entry, detail: Detail) -> impl Iterator<Item = Line> {
    // Even a summary says why something fails.
    let shown = if detail == Detail::Summary { entry.remarks } else { entry.lines.len() };
    [title_line(entry)].into_iter().chain(entry.lines.iter().take(shown).cloned())
}

fn drift_heading(section: &Section, question: Question) -> String {
    let has = |fate| section.release.objects.iter().flat_map(|object| &object.drift).any(|drift| drift.fate == fate);
    let fate = match (has(Fate::Kept), has(Fate::Adopted)) {
        (true, true) => "adopts or leaves in place",
        (false, true) => "adopts",
        _ => "leaves in place",
    };
    format!("Drift that this {} {fate}", question.noun())
}

fn title_line(entry: &Entry) -> Line {
    let tone = match entry.sign {
        '!' | '?' => Tone::Alarm,
        '+' => Tone::Added,
        '-' => Tone::Removed,
        '~' | '*' => Tone::Changed,
        _ => Tone::Plain,
    };
    Line::new(tone, 0, format!("{} {}", entry.sign, entry.title)).aside(entry.tags.join(", "))
}

fn note_line(note: &str) -> Line {
    Line::new(Tone::Changed, 0, format!("Note: {note}"))
}

fn verdict_line(report: &Report) -> Line {
    let summary = Summary::of(report);
    let is_alarming = summary.unknown > 0 || report.question != Question::Audit && summary.reject > 0;
    let text = format!("{} {}", verdict::headline(report), verdict::counts(report));
    Line::new(if is_alarming { Tone::Alarm } else { Tone::Heading }, 0, text.trim_end())
}

const AUDIT_COLUMNS: [&str; 7] = ["NAMESPACE", "RELEASE", "REVISION", "STATUS", "OBJECTS", "DRIFTED", "MISSING"];

pub fn audit_columns(sections: &[Section]) -> Vec<&'static str> {
    let mut columns = AUDIT_COLUMNS.to_vec();
    if sections.iter().any(|section| !section.clusters.is_empty()) {
        columns.insert(0, "CONTEXT");
    }
    columns
}

pub fn audit_row(Section { release, clusters, .. }: &Section) -> Vec<String> {
    let resources = &release.objects;
    let is_known = release.error.is_none() && resources.iter().all(|resource| !resource.verdict.is_unknown());
    let count = |count: usize| if is_known || count > 0 { count.to_string() } else { "?".into() };
    let missing = resources.iter().filter(|resource| resource.is_missing()).count();
    let cells = [
        release.namespace.clone(),
        release.name.clone().unwrap_or_default(),
        release.status.revision().map_or("?".into(), |revision| revision.to_string()),
        release.status.name().unwrap_or_default(),
        count(resources.len()),
        count(resources.iter().filter(|resource| !resource.drift.is_empty()).count()),
        count(missing),
    ];
    clusters.iter().cloned().chain(cells).collect()
}

fn table(sections: &[Section]) -> Vec<Line> {
    let tone = |section: &Section| match section.release.status {
        ReleaseStatus::Installed { last: RevisionStatus::Deployed, .. } if section.drift.is_empty() => Tone::Plain,
        ReleaseStatus::Installed { last: RevisionStatus::Deployed, .. } => Tone::Changed,
        _ => Tone::Alarm,
    };
    let rows: Vec<_> = [(Tone::Heading, audit_columns(sections).into_iter().map(String::from).collect())]
        .into_iter()
        .chain(sections.iter().map(|it| (tone(it), audit_row(it))))
        .collect();
    let width = |column: usize| rows.iter().map(|(_, row)| row[column].len() + 3).max().unwrap_or(0);
    let widths = Vec::from_iter((0..rows[0].1.len()).map(width));
    let line = |(tone, row): &(Tone, Vec<String>)| {
        Line::new(
            *tone,
            0,
            row.iter()
                .zip(widths.iter().copied())
                .map(|(cell, width)| format!("{cell:width$}"))
                .collect::<Vec<_>>()
                .concat()
                .trim_end(),
        )
    };
    rows.iter().map(line).collect()
}
