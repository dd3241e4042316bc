//! YAML in few lines: whatever fits on one line is written in flow style.

use serde_json::Value;

use crate::manifest::yaml;

const WIDTH: usize = 140;

/// The items of an outermost list have no dash where each is one line, as a diff has signs of its own.
pub fn lines(value: &Value) -> Vec<String> {
    let item = |item: &Value| match item {
        Value::String(text) if !text.is_empty() && text.trim() == text && !text.contains('\n') => Some(text.clone()),
        _ => one_line(item),
    };
    let plain = value.as_array().filter(|it| !it.is_empty()).and_then(|items| items.iter().map(item).collect());
    plain.unwrap_or_else(|| block(value))
}

fn block(value: &Value) -> Vec<String> {
    match value {
        Value::Object(map) if !map.is_empty() => map.iter().flat_map(|(name, value)| field(name, value)).collect(),
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(item).collect(),
        Value::String(text) if text.contains('\n') => {
            ["|".to_owned()].into_iter().chain(indented(text.lines())).collect()
        }
        _ => vec![scalar(value)],
    }
}

pub fn field(name: &str, value: &Value) -> Vec<String> {
    let name = scalar(&name.into());
    let mut lines = one_line(value).map_or_else(|| block(value), |line| vec![line]);
    if (value.is_object() || value.is_array()) && one_line(value).is_none() {
        return [format!("{name}:")].into_iter().chain(indented(lines)).collect();
    }
    lines[0] = format!("{name}: {}", lines[0]);
    lines
}

fn item(value: &Value) -> Vec<String> {
    let mut lines: Vec<_> = indented(one_line(value).map_or_else(|| block(value), |line| vec![line])).collect();
    lines[0].replace_range(..1, "-");
    lines
}

fn indented(lines: impl IntoIterator<Item = impl AsRef<str>>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {}", line.as_ref()))
}

/// `None` where the value is too long for one line.
pub fn one_line(value: &Value) -> Option<String> {
    let mut line = String::new();
    flow(value, &mut line).map(|()| line)
}

fn flow(value: &Value, line: &mut String) -> Option<()> {
    let separator = |index| if index > 0 { ", " } else { "" };
    match value {
        Value::Object(map) => {
            line.push('{');
            for (index, (name, value)) in map.iter().enumerate() {
                *line += separator(index);
                flow(&name.as_str().into(), line)?;
                *line += ": ";
                flow(value, line)?;
            }
            line.push('}');
        }
        Value::Array(items) => {
            line.push('[');
            for (index, item) in items.iter().enumerate() {
                *line += separator(index);
                flow(item, line)?;
            }
            line.push(']');
        }
        Value::String(text) if text.len() > WIDTH || text.contains('\n') => return None,
        Value::String(text) if !line.is_empty() && text.contains([',', '[', ']', '{', '}']) => {
            *line += &value.to_string()
        }
        _ => *line += &scalar(value),
    }
    (line.len() <= WIDTH).then_some(())
}

/// With quotes where YAML needs them.
fn scalar(value: &Value) -> String {
    let text = yaml::write(value);
    if text.trim_end().contains('\n') { value.to_string() } else { text.trim_end().to_owned() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_fits_takes_one_line() {
        assert_eq!(lines(&json!(["--a", "--b=1,2", ""])), ["--a", "--b=1,2", "\"\""]);
        assert_eq!(
            lines(&json!({"a": {"b": ["1", "x,y"]}, "c": "d\ne\n"})),
            [r#"a: {b: ["1", "x,y"]}"#, "c: |", "  d", "  e"]
        );
        let long = "x".repeat(WIDTH);
        assert_eq!(
            lines(&json!({"a": [{"b": long, "c": 1}, 2]})),
            ["a:", &format!("  - b: {long}"), "    c: 1", "  - 2"]
        );
    }
}
