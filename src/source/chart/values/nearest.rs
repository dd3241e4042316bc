//! Finds the key that the user probably meant.

use std::collections::BTreeSet;

use super::tree::Key;

/// The key beside `key` whose name differs only by a slip of the finger.
pub fn misspelled<'a>(key: &[String], known: &'a BTreeSet<Key>) -> Option<&'a Key> {
    let name = plain(key.last()?);
    // Short names are often that close by chance: `cpu` and `gpu`, `http` and `https`.
    let most_slips = [6, 10].into_iter().filter(|&length| name.len() >= length).count();
    let slips = siblings(key, known).map(|(other, key)| (strsim::osa_distance(&name, &other), key));
    slips.filter(|(slips, _)| *slips <= most_slips).min().map(|(_, key)| key)
}

/// What to suggest for `key`, of which the chart does not know the part `unknown`.
pub fn to<'a>(key: &[String], unknown: &[String], known: &'a BTreeSet<Key>) -> Option<&'a Key> {
    let in_other_section = || known.iter().find(|other| key.len() > 2 && other[1..] == key[1..]);
    close_to(key, unknown, known).or_else(in_other_section)
}

pub fn close_to<'a>(key: &[String], unknown: &[String], known: &'a BTreeSet<Key>) -> Option<&'a Key> {
    let with_rest = |sibling: &Key| known.get(&[sibling, &key[unknown.len()..]].concat());
    let misspelled = misspelled(unknown, known).map(|sibling| with_rest(sibling).unwrap_or(sibling));
    misspelled.or_else(|| moved(key, known)).or_else(|| with_rest(similar(unknown, known)?))
}

/// The same name at another depth.
fn moved<'a>(key: &[String], known: &'a BTreeSet<Key>) -> Option<&'a Key> {
    let is_within = |short: &[String], long: &[String]| {
        let mut rest = long.iter();
        short.iter().all(|name| rest.any(|other| other == name))
    };
    let is_related = |other: &&Key| {
        // Nearly every section has a switch, so that name alone says nothing.
        let is_telling = key.len().min(other.len()) > 1 || key.last().is_some_and(|name| name != "enabled");
        other.last() == key.last() && is_telling && (is_within(key, other) || is_within(other, key))
    };
    let distance = |other: &&Key| (other.first() != key.first(), other.len().abs_diff(key.len()));
    known.iter().filter(is_related).min_by_key(distance)
}

/// Such as `replicaCount` for `replicas`.
fn similar<'a>(key: &[String], known: &'a BTreeSet<Key>) -> Option<&'a Key> {
    let name = plain(key.last()?);
    let scores = siblings(key, known).map(|(other, key)| (strsim::jaro_winkler(&name, &other), key));
    scores.filter(|(score, _)| *score >= 0.88).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, key)| key)
}

fn siblings<'a>(key: &[String], known: &'a BTreeSet<Key>) -> impl Iterator<Item = (String, &'a Key)> {
    let parent = &key[..key.len().saturating_sub(1)];
    let beside = known.iter().filter(move |other| other.len() == key.len() && other.starts_with(parent));
    beside.filter_map(|other| Some((plain(other.last()?), other)))
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_the_key_that_was_meant() {
        let key = |text: &str| Key::from_iter(text.split('.').map(String::from));
        let known = "enabled replicaCount image image.tag image.pullPolicy service service.spec service.spec.type \
            strategy strategy.type";
        let known = known.split(' ').map(key).collect();
        for (given, unknown, expected) in [
            ("servcie.spec.type", "servcie", Some("service.spec.type")),
            ("service.type", "service.type", Some("service.spec.type")),
            ("image.pull_policy", "image.pull_policy", Some("image.pullPolicy")),
            ("replicas", "replicas", Some("replicaCount")),
            ("tag", "tag", Some("image.tag")),
            ("metrics.enabled", "metrics", None),
            ("colour", "colour", None),
        ] {
            assert_eq!(to(&key(given), &key(unknown), &known), expected.map(key).as_ref(), "{given}");
        }
    }
}
