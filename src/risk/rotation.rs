//! A generated password or certificate changes.

use super::object::Object;
use crate::diff::{Path, Step};
use crate::findings::{Change, Risk, RiskKind};
use crate::words::listed;

/// Outside a Secret, only its name tells a credential from a value that is meant to change, such as a build time.
const CREDENTIALS: [&str; 9] = ["password", "passwd", "secret", "token", "apikey", "_key", ".key", ".crt", "cabundle"];

pub fn risks(object: Object) -> Vec<Risk> {
    let is_secret = object.group_kind() == ("", "Secret");
    let rotates = |Change { field, live, predicted, volatile, .. }: &&Change| {
        *volatile
            && live.is_some()
            && predicted.is_some()
            // A checksum annotation follows a Secret, and is none.
            && field.0.iter().all(|step| step.field() != Some("metadata"))
            && (is_secret || CREDENTIALS.iter().any(|word| name(field).to_lowercase().contains(word)))
    };
    let fields: Vec<_> = object.changes.iter().filter(rotates).map(|change| &change.field).collect();
    let Some(&first) = fields.first() else { return Vec::new() };
    let mut names: Vec<_> = fields.iter().map(|field| name(field)).collect();
    names.dedup();
    let predicate = format!("gets a new {}, which the chart generates on every upgrade", listed(names, 4));
    let risk = object.risk(RiskKind::Rotation, &[], predicate);
    vec![if fields.len() == 1 { risk.at(first.clone()) } else { risk }]
}

/// The last field, or for `env[name=X].value` the variable.
fn name(field: &Path) -> String {
    match &field.0[..] {
        [.., Step::Key(key), Step::Field(last)] if last == "value" && key.len() == 1 => Step::text_of(&key[0].1),
        steps => steps.iter().rev().find_map(Step::field).unwrap_or_default().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{check, deployment};
    use crate::findings::RiskKind;

    #[test]
    fn only_a_generated_credential_that_existed_rotates() {
        let env = |name: &str, value: u8| {
            deployment("web", "", "", &format!("env: [{{name: {name}, value: random-{value}}}]"))
        };
        let checksum = |value: u8| format!("Pod a metadata: {{annotations: {{checksum/secret: random-{value}}}}}");
        check(
            RiskKind::Rotation,
            &[
                (
                    "Secret s data: {a: x, b: x, given: x}",
                    "Secret s data: {a: random-1, b: random-2, given: y}",
                    "Secret s gets a new a and b, which the chart generates on every upgrade",
                ),
                (
                    &env("DB_PASSWORD", 1),
                    &env("DB_PASSWORD", 2),
                    "Deployment web gets a new DB_PASSWORD, which the chart generates on every upgrade",
                ),
                ("Secret s data: {a: x}", "Secret s data: {a: y}", ""),
                ("Secret s data: {}", "Secret s data: {a: random-1}", ""),
                ("", "Secret s data: {a: random-1}", ""),
                (&env("BUILT_AT", 1), &env("BUILT_AT", 2), ""),
                (&checksum(1), &checksum(2), ""),
            ],
        );
    }
}
