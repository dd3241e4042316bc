//! Finds values in text whose name says that they are credentials, whatever the syntax: YAML, JSON, INI, XML,
//! properties, a command line, a query or a connection string.

use std::ops::Range;

use super::forms::{runs, span_of};
use super::looks;
use super::names::Named;

#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    /// A value of an object, which may be a file or a script.
    Data,
    /// The same within a Secret, where a name such as `key` is more likely to mean a credential.
    SecretData,
    /// Sentences, in which `password: ` is more often followed by a complaint than by a password.
    Message,
}

/// A value may hold an assignment, as in `--from-literal=key=password=x`. Looking into longer ones is quadratic.
const LONGEST_NESTING: usize = 256;
const QUOTES: [char; 2] = ['"', '\''];
const BLANKS: [char; 2] = [' ', '\t'];

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

pub fn find(text: &str, kind: Text) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    // What the last `name: DB_PASSWORD` said, for the `value:` that follows it.
    let mut pair = Named::Unknown;
    let mut resume = 0;
    for run in runs(text, is_in_name) {
        if run.start < resume {
            continue;
        }
        let (before, name, after) = (&text[..run.start], &text[run.clone()], &text[run.end..]);
        let Some((separator, rest)) = separator(before, after) else { continue };
        if separator == ' ' && !may_precede_a_credential(name) {
            continue;
        }
        let named = match name {
            "name" | "Name" | "key" => {
                pair =
                    rest.trim_start_matches(['"', '\'', '\\']).split(|c| !is_in_name(c)).next().map_or(pair, Named::of);
                Named::of(name)
            }
            "value" | "Value" => std::mem::replace(&mut pair, Named::Unknown),
            "Bearer" | "Basic" if separator == ' ' => Named::Probably,
            "BY" if before.ends_with("IDENTIFIED ") => Named::Credential,
            "-u" | "--user" => {
                resume = span_of(token(rest), text).end;
                let password = token(rest.trim_start_matches(QUOTES)).split_once(':').map(|(_, password)| password);
                let password = password.filter(|it| it.parse::<u32>().is_err() && Named::Credential.hides(it));
                spans.extend(password.map(|password| span_of(password, text)));
                continue;
            }
            // `checksum/secret: ...`
            _ if before.ends_with("checksum/") => continue,
            _ => Named::of(name),
        };
        let named = if named == Named::Possibly && kind == Text::SecretData { Named::Probably } else { named };
        if named > Named::Unknown {
            let assignment =
                Assignment { before, name, separator, is_tight: after.len() == rest.len() + 1, rest, kind };
            if let Some(value) = assignment.value().filter(|value| named.hides(value)) {
                resume = span_of(value, text).end;
                spans.push(span_of(value, text));
            } else if token(rest).len() > LONGEST_NESTING {
                resume = span_of(token(rest), text).end;
            }
        }
    }
    spans
}

/// A quick test, as every word of a sentence is followed by a space.
fn may_precede_a_credential(name: &str) -> bool {
    let ends_with = |end: &str| name.len() >= end.len() && name[name.len() - end.len()..].eq_ignore_ascii_case(end);
    name.starts_with('-')
        || ["Bearer", "Basic", "BY"].contains(&name)
        || ["password", "passwd", "pass", "pw", "masterauth", "token"].into_iter().any(ends_with)
}

/// What joins a name to its value (`=`, `:`, `>` in XML, or a space), and the text from the value on.
fn separator<'a>(before: &str, after: &'a str) -> Option<(char, &'a str)> {
    if before.ends_with('<') {
        return Some(('>', after.strip_prefix('>')?));
    }
    let closed = after.trim_start_matches(['"', '\'', '\\', ']']);
    let sign = closed.trim_start_matches(BLANKS);
    let (separator, rest) = match sign.chars().next()? {
        _ if sign.starts_with("://") || sign.starts_with("== ") || sign.starts_with("::") => return None,
        // The user of a URL, an image's tag, a part of an ARN, and `${PASSWORD:?message}`.
        ':' if before.ends_with(['/', ':']) && after.starts_with(':') && !after.starts_with(": ") => return None,
        ':' if before.ends_with("${") => return None,
        _ if sign.starts_with("=>") || sign.starts_with(":=") => ('=', &sign[2..]),
        separator @ ('=' | ':') => (separator, &sign[1..]),
        // `["--password", "x"]`
        ',' if closed.len() < after.len() && sign[1..].trim_start().starts_with(QUOTES) => (' ', &sign[1..]),
        _ if sign.len() < closed.len() => (' ', sign),
        _ => return None,
    };
    // In `PASSWORD= ./run`, the value is empty.
    let is_empty = separator == '=' && closed.starts_with("= ");
    (!is_empty).then(|| (separator, rest.trim_start_matches(BLANKS)))
}

struct Assignment<'a> {
    before: &'a str,
    name: &'a str,
    separator: char,
    /// No space stands around the separator.
    is_tight: bool,
    rest: &'a str,
    kind: Text,
}

impl<'a> Assignment<'a> {
    fn value(&self) -> Option<&'a str> {
        let Assignment { before, name, separator, is_tight, rest, kind } = *self;
        let margin = before.trim_end_matches([' ', '\t', '-', '#', '"', '\'']);
        let starts_line = kind != Text::Message && (margin.is_empty() || margin.ends_with('\n'));
        let is_flag = name.starts_with('-');
        if separator == '>' {
            return rest.split_once('<').filter(|(_, tag)| tag.starts_with('/')).map(|(value, _)| value.trim());
        }
        if let Some(value) = quoted(rest) {
            // In `token "abc" not found`, it is a name.
            let is_sentence = separator == ' ' && kind == Text::Message && !is_flag && looks::is_name(value);
            return (!is_sentence).then_some(value);
        }
        if rest.starts_with(['{', '[']) || looks::is_reference_or_switch(token(rest)) {
            return None;
        }
        let is_shell = separator == '=' && !name.contains(char::is_lowercase);
        if starts_line && separator != ' ' && !is_flag && !is_shell {
            let line = rest.lines().next()?.split(" #").next()?.trim_end();
            if ["|", "|-", "|+", ">", ">-", ">+"].contains(&line) {
                let column = before.rsplit('\n').next()?.len();
                return Some(block(rest.split_once('\n')?.1, column));
            }
            // The quote closes one that stands before the name, as in `- "password=x"`.
            return Some(up_to_next_assignment(if before.ends_with(QUOTES) { token(line) } else { line }));
        }
        let value = token(rest);
        let is_alone = || rest[value.len()..].trim_start_matches(BLANKS).chars().next().is_none_or(char::is_control);
        let is_value = match separator {
            '=' => true,
            // Go prints `map[password:abc user:app]`.
            ':' => !looks::is_name(value) || kind == Text::Message && is_tight,
            _ if value.starts_with('-') => false,
            _ if is_flag && kind != Text::Message || starts_line && is_alone() => true,
            _ => value.len() >= 6 && value.contains(|c: char| c.is_ascii_digit()) || looks::is_random(value),
        };
        is_value.then_some(value)
    }
}

/// The text between quotes, which are themselves escaped where JSON stands within JSON.
fn quoted(text: &str) -> Option<&str> {
    let opening = ["\"", "'", "\\\""].into_iter().find(|quote| text.starts_with(quote))?;
    let inner = &text[opening.len()..];
    let mut characters = inner.char_indices();
    while let Some((at, character)) = characters.next() {
        if opening == "'" && inner[at..].starts_with("''") || opening == "\"" && character == '\\' {
            characters.next();
        } else if inner[at..].starts_with(opening) {
            return Some(&inner[..at]);
        }
    }
    None
}

/// An unquoted value within a line.
fn token(text: &str) -> &str {
    let ends_at = |&(at, character): &(usize, char)| {
        let rest = &text[at..];
        character.is_whitespace()
            || rest.starts_with("\\n")
            || rest.starts_with("\\\"")
            || QUOTES.contains(&character) && !rest[1..].starts_with(char::is_alphanumeric)
            || is_next_assignment(rest)
    };
    let end = text.char_indices().find(ends_at).map_or(text.len(), |(at, _)| at);
    let token = &text[..end];
    if token.starts_with('(') { token } else { token.trim_end_matches([',', ';', ':', ')', ']', '}']) }
}

fn up_to_next_assignment(text: &str) -> &str {
    &text[..text.char_indices().find(|&(at, _)| is_next_assignment(&text[at..])).map_or(text.len(), |(at, _)| at)]
}

/// `;Host=db`, `&ssl=true`.
fn is_next_assignment(text: &str) -> bool {
    text.strip_prefix([';', '&', ',', ' ']).is_some_and(|rest| {
        let after_name = rest.trim_start_matches(is_in_name);
        after_name.len() < rest.len() && after_name.starts_with('=')
    })
}

/// The lines of a YAML block scalar whose key stands in this column.
fn block(text: &str, column: usize) -> &str {
    let is_inside = |line: &&str| line.trim().is_empty() || line.len() - line.trim_start().len() > column;
    text[..text.split_inclusive('\n').take_while(is_inside).map(str::len).sum()].trim()
}
