//! Compares resource quantities by amount, for where the server cannot be asked.

use serde_json::Value;

use super::Step;

pub fn same_amount(a: &Value, b: &Value) -> bool {
    amount(a).zip(amount(b)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-14)
}

pub fn amount(value: &Value) -> Option<f64> {
    let text = Step::text_of(value);
    let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let factor = match suffix.strip_suffix('i') {
        Some(prefix) => 1024f64.powi(["K", "M", "G", "T", "P", "E"].iter().position(|p| *p == prefix)? as i32 + 1),
        None => {
            let prefixes = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
            1000f64.powi(prefixes.iter().position(|p| *p == suffix)? as i32 - 3)
        }
    };
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_amount_are_the_same() {
        for (a, b) in [(json!(1), "1000m"), (json!(0.1), "100m"), (json!("0.5Gi"), "512Mi"), (json!("1e9"), "1G")] {
            assert!(same_amount(&a, &json!(b)), "{a} {b}");
        }
        assert!(!same_amount(&json!("1G"), &json!("1Gi")));
        assert!(!same_amount(&json!("x"), &json!("y")));
    }
}
