//! Shows how a value changes: two short values whole, and of long ones only the parts that differ.

use serde_json::Value;
use similar::{ChangeTag, DiffOp, DiffTag, TextDiff};

use super::line::{Line, Tone};
use super::{Detail, compact};
use crate::manifest::yaml;
use crate::words::counted;

pub const INDENT: usize = 6;
const CONTEXT_LINES: usize = 2;
const MAX_LINES: usize = 40;
const MAX_WIDTH: usize = 200;
const CONTEXT_CHARACTERS: usize = 40;

/// The tone and the lead of an unchanged, an old and a new line.
type Marks = [(Tone, &'static str); 3];

/// `-` and `+` always say what the upgrade removes and adds.
pub fn lines(old: Option<&Value>, new: Option<&Value>, detail: Detail) -> Vec<Line> {
    marked(old, new, detail, [(Tone::Faint, " "), (Tone::Removed, "-"), (Tone::Added, "+")])
}

pub fn drift_lines(stored: Option<&Value>, live: Option<&Value>, detail: Detail) -> Vec<Line> {
    marked(stored, live, detail, [(Tone::Faint, "       "), (Tone::Plain, "stored:"), (Tone::Changed, "live:  ")])
}

fn marked(old: Option<&Value>, new: Option<&Value>, detail: Detail, marks: Marks) -> Vec<Line> {
    let most = if old.and(new).is_some() { MAX_LINES } else { MAX_LINES / 2 };
    let (old, new) = texts(old, new, detail);
    let diff = TextDiff::from_lines(&old, &new);
    let mut lines = Vec::new();
    let (mut shown, mut left_out) = (0, 0);
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        if hunk.first().is_some_and(|op| op.old_range().start > 0) && left_out == 0 {
            lines.push(Line::new(Tone::Faint, INDENT, "  ..."));
        }
        for op in &hunk {
            // Of a long replaced block, the start of both sides tells more than all of the old one.
            let room = most.saturating_sub(shown).div_ceil(if op.tag() == DiffTag::Replace { 2 } else { 1 });
            let skip = if detail == Detail::Full { 0 } else { common_start(&diff, op) };
            let mut counts = [0; 3];
            for change in diff.iter_changes(op) {
                let side = match change.tag() {
                    ChangeTag::Equal => 0,
                    ChangeTag::Delete => 1,
                    ChangeTag::Insert => 2,
                };
                let (tone, sign) = marks[side];
                counts[side] += 1;
                if counts[side] > room && detail != Detail::Full {
                    left_out += usize::from(side > 0);
                    continue;
                }
                let text = change.value().trim_end_matches('\n');
                let text = if detail == Detail::Full { text.to_owned() } else { window(text, skip) };
                lines.push(Line::new(tone, INDENT, format!("{sign} {text}")));
                shown += 1;
            }
        }
    }
    if left_out > 0 {
        lines.push(Line::new(
            Tone::Faint,
            INDENT,
            format!("  and {} (--full shows all)", counted(left_out, "more changed line")),
        ));
    }
    lines
}

/// Both sides as lines of text that differ wherever the values do.
fn texts(old: Option<&Value>, new: Option<&Value>, detail: Detail) -> (String, String) {
    let both = |text: &dyn Fn(&Value) -> String| (old.map(text).unwrap_or_default(), new.map(text).unwrap_or_default());
    let natural = both(&|value| match value {
        Value::String(text) if text.contains('\n') => match text.strip_suffix('\n') {
            Some(_) => text.clone(),
            None => format!("{text}\n"),
        },
        Value::String(text) if text.is_empty() || text.trim() != text => format!("{value}\n"),
        // JSON on one long line, such as a dashboard, is spread out so that its changes can be found.
        Value::String(text) => match serde_json::from_str::<Value>(text) {
            Ok(json) if text.len() > MAX_WIDTH && detail != Detail::Full && old.and(new).is_some() => {
                format!("{json:#}\n")
            }
            _ => format!("{text}\n"),
        },
        _ if detail == Detail::Full && !is_list_of_strings(value) => yaml::write(value),
        _ => compact::lines(value).join("\n") + "\n",
    });
    if natural.0 == natural.1 { both(&|value| format!("{value}\n")) } else { natural }
}

fn is_list_of_strings(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
}

/// Where one line is replaced by another, how many characters they share at the start.
fn common_start(diff: &TextDiff<'_, '_, str>, op: &DiffOp) -> usize {
    let mut pair = diff.iter_changes(op).map(|change| change.value());
    match (op.old_range().len(), op.new_range().len(), pair.next(), pair.next()) {
        (1, 1, Some(old), Some(new)) => old.chars().zip(new.chars()).take_while(|(a, b)| a == b).count(),
        _ => 0,
    }
}

/// The part of a long line that starts a little before the character `from`.
pub fn window(text: &str, from: usize) -> String {
    if text.chars().nth(MAX_WIDTH).is_none() {
        return text.to_owned();
    }
    let start = from.saturating_sub(CONTEXT_CHARACTERS);
    let mut rest = text.chars().skip(start);
    let part: String = rest.by_ref().take(MAX_WIDTH).collect();
    format!("{}{part}{}", if start > 0 { "..." } else { "" }, if rest.next().is_some() { "..." } else { "" })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::report::line::join;

    fn shown(old: Value, new: Value) -> Vec<String> {
        join(&lines(Some(&old), Some(&new), Detail::Normal), false)
            .lines()
            .map(|line| line[INDENT..].to_owned())
            .collect()
    }

    #[test]
    fn values_that_look_alike_are_quoted() {
        assert_eq!(shown(json!(80), json!("80")), ["- 80", "+ \"80\""]);
        assert_eq!(shown(json!("a\nb"), json!("a\nb\n")), [r#"- "a\nb""#, r#"+ "a\nb\n""#]);
    }

    #[test]
    fn a_long_text_shows_only_what_differs() {
        let file = |middle: &str| json!(format!("{}{middle}\n{}", "a\n".repeat(50), "z\n".repeat(50)));
        assert_eq!(shown(file("old"), file("new")), ["  ...", "  a", "  a", "- old", "+ new", "  z", "  z"]);
        let line = |middle: &str| json!(format!("{}{middle}", "a".repeat(5000)));
        assert_eq!(shown(line("old"), line("new"))[1], format!("+ ...{}new", "a".repeat(CONTEXT_CHARACTERS)));
    }
}
