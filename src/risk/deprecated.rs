//! An API or a field is deprecated. The server says so in its warnings.

use super::object::Object;
use crate::findings::{Risk, RiskKind};

/// The words of `WarningMessage` in k8s.io/apiserver's `deprecation`, and of each built-in kind's `warnings.go`.
const WORDS: [&str; 5] = ["deprecated", "unavailable in", "no longer supported", "non-functional", "will be removed"];

pub fn risks(object: Object) -> Vec<Risk> {
    let is_deprecation = |warning: &&String| WORDS.iter().any(|word| warning.to_lowercase().contains(word));
    let risk = |warning| Risk::new(RiskKind::Deprecated, format!("{object}: {warning}"));
    object.warnings.iter().filter(is_deprecation).map(risk).collect()
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{messages, resources};
    use crate::findings::{Question, RiskKind};

    #[test]
    fn an_upgrade_names_what_it_writes_and_an_audit_everything() {
        const OLD: &str = "v1 Endpoints is deprecated in v1.33+";
        for (question, before, warning, is_risk) in [
            (Question::Upgrade, "", OLD, true),
            (Question::Upgrade, "Endpoints a subsets: []", OLD, true),
            (Question::Upgrade, "", "annotations[seccomp]: non-functional in v1.27+", true),
            (Question::Upgrade, "Endpoints a", OLD, false),
            (Question::Upgrade, "", "would violate PodSecurity", false),
            (Question::Audit, "Endpoints a", OLD, true),
        ] {
            let mut objects = resources(before, "Endpoints a");
            objects[0].warnings.push(warning.into());
            let expected = if is_risk { format!("Endpoints a: {warning}") } else { String::new() };
            assert_eq!(messages(RiskKind::Deprecated, question, objects), expected);
        }
    }
}
