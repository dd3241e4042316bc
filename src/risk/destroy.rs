//! Data is deleted.

use super::object::Object;
use crate::findings::{Risk, RiskKind};

pub fn risks(object: Object) -> Vec<Risk> {
    let Some(data) = &object.destroys else { return Vec::new() };
    let predicate = if object.is_hook() {
        format!("is a hook that Helm deletes, and with it {data}")
    } else if object.is_removed() {
        format!("is removed, which deletes {data}")
    } else {
        format!("deletes {data}")
    };
    vec![object.risk(RiskKind::Destroy, &[], predicate)]
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{messages, resources};
    use crate::findings::{Question, RiskKind};

    #[test]
    fn what_the_engine_says_is_lost_is_a_risk() {
        for (after, data, expected) in [
            ("", Some("its data"), "Claim a is removed, which deletes its data"),
            ("Claim a size: 1", Some("its data"), "Claim a deletes its data"),
            ("", None, ""),
        ] {
            let mut objects = resources("Claim a", after);
            objects[0].destroys = data.map(str::to_owned);
            assert_eq!(messages(RiskKind::Destroy, Question::Upgrade, objects), expected);
        }
    }
}
