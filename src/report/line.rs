//! One line of a report for people. Text from a chart or a cluster is made harmless here.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};

/// The column at which a line's aside starts.
const ASIDE_COLUMN: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Heading,
    Faint,
    Added,
    Removed,
    Changed,
    Alarm,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Tone::Plain => Style::new(),
            Tone::Heading => Style::new().bold(),
            Tone::Faint => Style::new().dimmed(),
            Tone::Added => AnsiColor::Green.on_default(),
            Tone::Removed => AnsiColor::Red.on_default(),
            Tone::Changed => AnsiColor::Yellow.on_default(),
            Tone::Alarm => AnsiColor::Red.on_default().bold(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Line {
    pub tone: Tone,
    pub indent: usize,
    text: String,
    aside: String,
}

impl Line {
    pub fn new(tone: Tone, indent: usize, text: impl AsRef<str>) -> Line {
        Line { tone, indent, text: printable(text.as_ref()).into_owned(), aside: String::new() }
    }

    pub fn aside(self, aside: impl AsRef<str>) -> Line {
        Line { aside: printable(aside.as_ref()).into_owned(), ..self }
    }

    pub fn write(&self, out: &mut String, color: bool) {
        let styled = |style: Style| if color && !self.text.is_empty() { style } else { Style::new() };
        let (style, aside) = (styled(self.tone.style()), styled(AnsiColor::Cyan.on_default()));
        let _ = write!(out, "{:1$}{style}{2}{style:#}", "", self.indent, self.text);
        if !self.aside.is_empty() {
            let gap = ASIDE_COLUMN.saturating_sub(self.indent + self.text.chars().count()).max(3);
            let _ = write!(out, "{:gap$}{aside}{}{aside:#}", "", self.aside);
        }
        out.push('\n');
    }
}

pub fn join<'a>(lines: impl IntoIterator<Item = &'a Line>, color: bool) -> String {
    let mut out = String::new();
    lines.into_iter().for_each(|line| line.write(&mut out, color));
    out
}

/// Control characters, those that reorder or break a line, and those that XML forbids.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() && c != '\t'
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// The text on one line, with what a terminal would act on spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape_if(text, is_unsafe, |c| c.escape_default().to_string())
}

pub fn escape_if(text: &str, test: impl Fn(char) -> bool, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&test) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    text.chars().for_each(|c| if test(c) { escaped.push_str(&escape(c)) } else { escaped.push(c) });
    escaped.into()
}

/// `1 object`, `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
