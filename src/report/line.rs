//! One line of a report for people. Text from a chart or a cluster is escaped here.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::escape;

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

    pub fn hint(text: &str) -> Line {
        Line::new(Tone::Faint, 4, format!("hint: {text}"))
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

/// The text on one line. Invisible characters are spelled out, and a backslash breaks up each CI command.
pub fn printable(text: &str) -> Cow<'_, str> {
    let mut text = escape::invisible(text, |c| c.escape_default().to_string());
    if let Some(at) = escape::leading_command(&text) {
        text.to_mut().insert(at, '\\');
    }
    escape::inline_commands(text, "\\#")
}

pub fn escape_if(text: &str, test: impl Fn(char) -> bool, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&test) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    text.chars().for_each(|c| if test(c) { escaped.push_str(&escape(c)) } else { escaped.push(c) });
    escaped.into()
}
