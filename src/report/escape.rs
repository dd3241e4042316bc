//! Finds text that a terminal or a CI runner would act on, or that a reviewer could not see.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::Value;

use crate::manifest::yaml;

/// Group 1 is an invisible character. The branches before it match the places where ordinary text needs one.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        # An emoji with its presentation, skin tone and joined parts; a keycap
        \p{Extended_Pictographic} [\x{FE0E}\x{FE0F}\p{Emoji_Modifier}]?
            (?: \x{200D} \p{Extended_Pictographic} [\x{FE0F}\p{Emoji_Modifier}]? )*
            # The flags of England, Scotland and Wales
            (?: \x{E0067}\x{E0062}
                (?: \x{E0065}\x{E006E}\x{E0067} | \x{E0073}\x{E0063}\x{E0074} | \x{E0077}\x{E006C}\x{E0073} ) \x{E007F} )?
        | [0-9\#*] \x{FE0F} \x{20E3}
        # One joiner in the scripts that are spelled with them; one variant of a Chinese character
        | [[\p{Arabic}\p{Syriac}\p{Bengali}\p{Devanagari}\p{Gujarati}\p{Gurmukhi}\p{Kannada}\p{Malayalam}\p{Oriya}
            \p{Sinhala}\p{Tamil}\p{Telugu}] -- \p{Format}] [\x{200C}\x{200D}]
        | \p{Han} \p{Variation_Selector}
        | ( [[\p{Control}\p{Format}\p{Line_Separator}\p{Paragraph_Separator}\p{Default_Ignorable_Code_Point}
            \p{Noncharacter_Code_Point}\x{2800}] -- [\t\p{Prepended_Concatenation_Mark}]] )";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// `##[` (GitHub, Azure Pipelines), `##vso[` and `##teamcity[` start a command anywhere in a line.
static INLINE_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"##([A-Za-z]*\[)").expect("the pattern is fixed"));

/// Replaces each control, format and default-ignorable character but the tab.
pub fn invisible(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
        return text.into();
    }
    INVISIBLE.replace_all(text, |found: &Captures| match found.get(1) {
        Some(character) => character.as_str().chars().map(&spell).collect(),
        None => found[0].to_owned(),
    })
}

/// Where a command such as `::error::` starts. GitHub's runner trims the line first (`ActionCommand.TryParseV2`).
pub fn leading_command(line: &str) -> Option<usize> {
    let trimmed = line.trim_start();
    let name = trimmed.strip_prefix("::")?.trim_start();
    name.starts_with(char::is_alphabetic).then_some(line.len() - trimmed.len())
}

/// Replaces the second `#` of each command with `hash`.
pub fn inline_commands<'a>(text: Cow<'a, str>, hash: &str) -> Cow<'a, str> {
    if !text.contains("##") {
        return text;
    }
    INLINE_COMMAND.replace_all(&text, format!("#{hash}$1")).into_owned().into()
}

/// JSON that is safe in a log, and still has the same value.
pub fn json(value: &impl Serialize) -> String {
    json_with(value, |c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect())
}

/// YAML that is safe in a log. Block style has no escapes, so a value that needs one is written in flow style.
pub fn yaml(value: &impl Serialize) -> String {
    let text = yaml::write(value);
    if text.split('\n').all(|line| super::printable(line) == line) {
        return text;
    }
    json_with(value, yaml_escape)
}

/// One line of YAML in flow style that is safe in a log. Unless it needs an escape, it is JSON too.
pub fn yaml_line(value: &Value) -> String {
    inline_commands(invisible(&value.to_string(), yaml_escape), "\\u0023").into_owned()
}

fn yaml_escape(character: char) -> String {
    format!("\\U{:08x}", u32::from(character))
}

fn json_with(value: &impl Serialize, spell: impl Fn(char) -> String) -> String {
    let text = serde_json::to_string_pretty(value).expect("a report is JSON");
    let mut escaped = String::with_capacity(text.len() + 1);
    // No line of JSON can start with `::`.
    for line in text.split('\n') {
        escaped.push_str(&inline_commands(invisible(line, &spell), "\\u0023"));
        escaped.push('\n');
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::manifest::yaml;
    use crate::report::printable;

    const ESCAPED: [(&str, &str); 13] = [
        ("::error::x", r"\::error::x"),
        (" \t\u{a0}::stop-commands::x", " \t\u{a0}\\::stop-commands::x"),
        ("a\r::error::x", r"a\r::error::x"),
        ("a\n::error::x", r"a\n::error::x"),
        ("a ###[error]x", r"a ##\#[error]x"),
        ("a ##vso[task.complete] ##teamcity[x]", r"a #\#vso[task.complete] #\#teamcity[x]"),
        ("#\u{fe0f}#[error]", r"#\u{fe0f}#[error]"),
        ("\u{1b}[2J\u{7f}\u{9b}", r"\u{1b}[2J\u{7f}\u{9b}"),
        ("a\u{61c}\u{200c}\u{202e}\u{2028}", r"a\u{61c}\u{200c}\u{202e}\u{2028}"),
        ("a\u{200b}\u{200d}\u{ad}\u{feff}\u{2060}", r"a\u{200b}\u{200d}\u{ad}\u{feff}\u{2060}"),
        ("\u{3164}\u{34f}\u{2800}\u{ffff}", r"\u{3164}\u{34f}\u{2800}\u{ffff}"),
        ("🏴\u{e0041}\u{e007f}", r"🏴\u{e0041}\u{e007f}"),
        ("❤\u{fe0f}\u{fe0f}\u{200d}", "❤\u{fe0f}\\u{fe0f}\\u{200d}"),
    ];

    #[test]
    fn commands_and_invisible_characters_are_escaped() {
        for (text, expected) in ESCAPED {
            assert_eq!(printable(text), expected);
        }
    }

    #[test]
    fn ordinary_text_stays_readable() {
        for text in [
            "größe Привет 日本語\u{3000}한국어 עברית",
            "می\u{200c}خواهم क्\u{200d}ष 葛\u{e0100}",
            "👩🏽\u{200d}💻 ⚠\u{fe0f} 🏳\u{fe0f}\u{200d}🌈 1\u{fe0f}\u{20e3} 🇩🇪",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
            "::1 localhost",
            "## [Section] std::vector",
        ] {
            assert_eq!(printable(text), text);
        }
    }

    #[test]
    fn json_and_yaml_keep_their_value() {
        for (text, _) in ESCAPED {
            let value = json!({text: format!("first\n{text}\n")});
            let (json, yaml) = (super::json(&value), super::yaml(&value));
            assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), value);
            assert_eq!(yaml::load(&yaml).unwrap(), [value]);
            for line in json.lines().chain(yaml.lines()) {
                assert_eq!(printable(line), line);
            }
        }
    }
}
