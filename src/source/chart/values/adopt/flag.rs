//! Spells a value as a flag of Helm (`strvals.Parse`), and that as a word of a shell.

use serde_json::Value;

use crate::helm::flags::Given;

/// The flag and its argument. `None` for what one line cannot hold.
pub fn arguments(key: &[String], value: &Value, given: &Given) -> Option<[String; 2]> {
    let key = Vec::from_iter(key.iter().map(|name| escape(name, r"\.,=["))).join(".");
    // Helm applies `--set-string` after `--set`, in whichever order they stand.
    let is_given_as_string = given.values_of("set-string").any(|it| it.contains(&format!("{key}=")));
    let (flag, text) = match value {
        Value::String(text) if is_typed_by_set(text) || is_given_as_string => ("--set-string", escape(text, r"\,{")),
        Value::String(text) => ("--set", escape(text, r"\,{")),
        _ if value.is_boolean() || value.is_i64() => ("--set", value.to_string()),
        _ => ("--set-json", value.to_string()),
    };
    let assignment = format!("{key}={text}");
    (!assignment.contains(char::is_control)).then(|| [flag.into(), assignment])
}

pub fn for_shell(word: &str) -> String {
    let is_plain = word.chars().all(|it| it.is_ascii_alphanumeric() || "-_.=/:@+".contains(it));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn is_typed_by_set(text: &str) -> bool {
    ["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word)) || text.parse::<i64>().is_ok()
}

fn escape(text: &str, special: &str) -> String {
    text.chars().map(|it| if special.contains(it) { format!("\\{it}") } else { it.to_string() }).collect()
}
