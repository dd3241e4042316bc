//! The type of an unquoted scalar: `resolve` in go-yaml v2 (YAML 1.1), followed by a trip through Go's JSON.

use serde_json::{Number, Value};

/// `None` for an infinity or a NaN, which JSON cannot hold.
pub fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Value::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Value::Bool(false),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

fn number(text: &str) -> Option<Number> {
    match text.as_bytes()[0] {
        b'.' if underscores_separate_digits(text) => float(&text.replace('_', "")),
        b'0'..=b'9' | b'+' | b'-' => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
        _ => None,
    }
}

fn underscores_separate_digits(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // go-yaml tries the rest of a `0b` number once more on its own, which lets a sign in there.
    if digits.starts_with(['+', '-']) {
        return text.strip_prefix("0b").and_then(|rest| i64::from_str_radix(rest, 2).ok()).map(Number::from);
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    match text.as_bytes()[0] {
        b'-' => 0i64.checked_sub_unsigned(magnitude).map(Number::from),
        b'+' => i64::try_from(magnitude).ok().map(Number::from),
        _ => Some(magnitude.into()),
    }
}

fn float(text: &str) -> Option<Number> {
    text.parse().ok().and_then(from_float)
}

/// Go writes a whole float without a fraction, so it is read back as an integer.
fn from_float(float: f64) -> Option<Number> {
    let whole = (float.fract() == 0.0 && float.abs() < 1e19).then(|| float.to_string().parse::<i64>().ok());
    whole.flatten().map(Number::from).or_else(|| Number::from_f64(float))
}

/// A float as a map's key: `strconv.FormatFloat(key, 'g', -1, 32)`.
pub fn float_key(key: f64) -> String {
    let scientific = format!("{:e}", key as f32);
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent @ (..-4 | 6..))) => format!("{digits}e{exponent:+03}"),
        _ => (key as f32).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_follow_yaml_1_1() {
        let table = json!({
            "on": true, "No": false, "yEs": "yEs", "~": null, "0440": 288, "0o17": 15, "0x1F": 31, "-0b11": -3,
            "089": 89, "1__0": 10, "1_000.5": 1000.5, "1.0": 1, "1e3": 1000, ".5": 0.5, "123e456": "123e456",
            "1:30": "1:30", "2024-01-02": "2024-01-02", "-": "-", "+inf": "+inf", "0x": "0x", "1.2.3": "1.2.3",
            "9007199254740993": 9007199254740993u64, "-9223372036854775808": i64::MIN,
        });
        for (text, expected) in table.as_object().unwrap() {
            assert_eq!(resolve(text).as_ref(), Some(expected), "{text}");
        }
        assert_eq!(resolve("-.inf"), None);
    }
}
