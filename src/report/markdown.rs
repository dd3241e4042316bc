//! `-o markdown`: a comment for a pull request. All text from outside stands in code spans and fences.

use super::entry::Entry;
use super::fields::Times;
use super::line::{Line, join, printable};
use super::outline::{self, Section};
use super::overview::{self, Row};
use super::{Detail, View, shared, text, values, verdict};
use crate::findings::Question;
use crate::rules::Report;
use crate::words::counted;

/// GitHub's limit is in characters, and is kept here in bytes.
const MAX_BYTES: usize = 65_536;
const RESERVED_FOR_THE_LAST_LINE: usize = 300;
const MAX_ROWS: usize = 50;
const MAX_SPAN: usize = 600;
/// By this a job finds the comment that it should update.
const MARKER: &str = "<!-- helmdrift -->";

pub fn write(report: &Report, view: View) -> String {
    let mut sections = outline::sections(report, view.detail, Times::Absolute);
    let is_audit = report.question == Question::Audit;
    let mut page = Page(format!("{MARKER}\n### {}\n\n", verdict::headline(report)));
    if let ([section], false) = (&sections[..], is_audit) {
        // Two spaces end a line.
        page.0 += &format!("{}  \n", span(&section.heading));
    }
    page.0 += &format!("{}\n", verdict::counts(report));
    let mut lines_left_out = 0;
    for block in overview::blocks(report, &sections, view.detail) {
        lines_left_out += page.add_all(&format!("\n**{}**\n", block.title), block.rows.iter().map(item), MAX_BYTES / 3);
    }
    let audit_row =
        |section| format!("| {} |\n", Vec::from_iter(text::audit_row(section).iter().map(|it| cell(it))).join(" | "));
    let releases_left_out =
        if is_audit { page.add_table(&text::audit_columns(&sections), sections.iter().map(audit_row)) } else { 0 };

    let shared = shared::take(report, &mut sections, view.detail);
    let sections = Vec::from_iter(shared.iter().chain(&sections));
    let mut entries: Vec<(&Section, &Entry)> = Vec::new();
    for section in &sections {
        entries.extend(section.all_entries().map(|entry| (*section, entry)));
    }
    entries.sort_by_key(|(_, entry)| entry.weight);
    let row = |(section, entry): &(&Section, &Entry)| {
        let release = release_of(section).as_deref().map(cell).unwrap_or_default();
        format!("| {} | {} | {release} | {} |\n", verb(entry), cell(&entry.title), entry.tags.join(", "))
    };
    let rows_left_out = page.add_table(&["Action", "Object", "Release", "Effect"], entries.iter().map(row));
    let note_of = |section: &Section, note: &String| match sections.len() {
        1 => note.clone(),
        _ => format!("{}: {note}", section.label()),
    };
    let notes = sections.iter().flat_map(|it| it.notes.iter().map(|note| note_of(it, note))).chain(report.notes());
    let notes_left_out = page.add_all("\n", notes.map(|note| format!("- Note: {}\n", span(&note))), MAX_BYTES * 2 / 3);
    let detailed = entries
        .iter()
        .filter(|(_, entry)| !entry.lines.is_empty() && (view.detail != Detail::Summary || entry.remarks > 0));
    let details_left_out =
        page.add_all("", detailed.map(|(section, entry)| details(section, entry, view.detail)), MAX_BYTES);

    let cuts = [
        (lines_left_out, "line"),
        (releases_left_out, "release"),
        (rows_left_out, "table row"),
        (notes_left_out, "note"),
        (details_left_out, "detail block"),
    ];
    let cuts: Vec<_> =
        cuts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| counted(count, what)).collect();
    if !cuts.is_empty() {
        page.0 += &format!(
            "\n_Cut to fit a comment, the least important first: {}. `-o text` has all of it._\n",
            cuts.join(", ")
        );
    }
    page.0
}

struct Page(String);

impl Page {
    /// Adds parts until the page would pass `limit`, and returns how many it left out.
    fn add_all(&mut self, mut lead: &str, mut parts: impl Iterator<Item = String>, limit: usize) -> usize {
        for part in parts.by_ref() {
            if self.0.len() + lead.len() + part.len() + RESERVED_FOR_THE_LAST_LINE > limit {
                return 1 + parts.count();
            }
            self.0.extend([std::mem::take(&mut lead), &part]);
        }
        0
    }

    fn add_table(&mut self, columns: &[&str], mut rows: impl Iterator<Item = String>) -> usize {
        let head = format!("\n| {} |\n|{}\n", columns.join(" | "), "---|".repeat(columns.len()));
        self.add_all(&head, rows.by_ref().take(MAX_ROWS), MAX_BYTES / 2) + rows.count()
    }
}

/// Its name, and its clusters where the report has several.
fn release_of(section: &Section) -> Option<String> {
    if section.clusters.is_empty() { section.release.name.clone() } else { Some(section.label()) }
}

fn item(row: &Row) -> String {
    let mut item = if row.label.is_empty() { "- ".to_owned() } else { format!("- **{}** ", row.label) };
    item += &span(&row.text);
    if !row.aside.is_empty() {
        item += &format!(" {}", span(&row.aside));
    }
    if let Some(hint) = &row.hint {
        item += &format!("<br>Hint: {}", span(hint));
    }
    item + "\n"
}

fn verb(entry: &Entry) -> &'static str {
    match entry.sign {
        '!' => "**fails**",
        '?' => "**unknown**",
        '+' => "add",
        '-' => "remove",
        '~' => "change",
        '*' => "drift",
        _ => "stays",
    }
}

fn details(section: &Section, entry: &Entry, detail: Detail) -> String {
    // A diff block colours a line by its first character.
    let outdented = |mut line: Line| {
        line.indent = if line.indent == values::INDENT { 0 } else { 2 };
        line
    };
    let mut body = join(&text::entry_lines(entry, detail).skip(1).map(outdented).collect::<Vec<_>>(), false);
    if body.len() > MAX_BYTES / 4 {
        body.truncate(body.floor_char_boundary(MAX_BYTES / 4));
        body += "\n  ... cut here to fit a comment\n";
    }
    let fence = backticks_around(&body, 3);
    let release =
        release_of(section).as_ref().map(|name| format!(" in <code>{}</code>", html(name))).unwrap_or_default();
    let open = if matches!(entry.sign, '!' | '?') { " open" } else { "" };
    let label = if entry.sign == '*' { "Drift: " } else { "" };
    format!(
        "\n<details{open}><summary>{label}<code>{}</code>{release}</summary>\n\n{fence}diff\n{body}{fence}\n\n</details>\n",
        html(&entry.title)
    )
}

fn backticks_around(text: &str, fewest: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(fewest))
}

fn span(text: &str) -> String {
    let text = printable(text);
    let text = &text[..text.floor_char_boundary(MAX_SPAN)];
    let ticks = backticks_around(text, 1);
    let pad = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A bar ends a cell even within a code span, and renderers disagree on its escape.
fn cell(text: &str) -> String {
    span(&text.replace('|', "\u{a6}"))
}

fn html(text: &str) -> String {
    let is_special = |c: char| c.is_ascii_punctuation() && !"-./(),".contains(c);
    super::line::escape_if(&printable(text), is_special, |c| format!("&#{};", u32::from(c))).into_owned()
}
