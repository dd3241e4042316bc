//! Which values the text of a chart's templates mentions.
//!
//! A render shows only what is read with today's settings. A mention shows what might be read with others, such as a
//! setting of a feature that is off. It can clear a value, but only a render can prove that one is unread.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::tree::Key;

/// A comment, or an action with its content captured.
static ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\{\{-? ?/\*.*?\*/ ?-?\}\}|\{\{(.*?)\}\}").expect("the pattern is fixed"));
/// `.a.b`, `(.a).b` or `"a.b"`.
static CHAIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:\)*\.\w+)+|"[\w./-]+""#).expect("the pattern is fixed"));

#[derive(Default)]
pub struct Mentions {
    /// Keys that are spelled out, as in `.Values.image.tag`.
    pub keys: BTreeSet<Key>,
    /// The charts that pass on all their values, as in `index .Values "a"`.
    whole_charts: HashSet<Key>,
    /// Names that are looked up in some other map, as in `$port.tls.enabled`, each with the names that precede it.
    names: HashMap<String, HashSet<Option<String>>>,
}

impl Mentions {
    /// `scope` is where the values of the template's chart are.
    pub fn add(&mut self, scope: &[String], template: &str) {
        let actions = ACTION.captures_iter(template).filter_map(|action| action.get(1));
        for chain in actions.flat_map(|action| CHAIN.find_iter(action.as_str())).map(|chain| chain.as_str()) {
            let names: Key = chain.split(['.', ')', '"']).filter(|it| !it.is_empty()).map(String::from).collect();
            match names.iter().position(|name| name == "Values") {
                Some(at) if at + 1 == names.len() => drop(self.whole_charts.insert(scope.to_vec())),
                Some(at) => drop(self.keys.insert([scope, &names[at + 1..]].concat())),
                None => self.add_names(&names),
            }
            // In `(merge .Values.a .Values.b).c`, the name is looked up in either map.
            if let Some((_, rest)) = chain.split_once(").") {
                self.add_names(&Vec::from_iter(rest.split('.').map(|name| name.trim_end_matches(')').to_owned())));
            }
        }
    }

    fn add_names(&mut self, names: &[String]) {
        for (at, name) in names.iter().enumerate() {
            self.names.entry(name.clone()).or_default().insert(names[..at].last().cloned());
        }
    }

    /// Whether this key, or one below it, is spelled out.
    pub fn reach(&self, key: &[String]) -> bool {
        self.keys.range(key.to_vec()..).next().is_some_and(|next| next.starts_with(key))
    }

    /// Whether a map that holds the key is used as a whole, as by `with`, `range` or `toYaml`.
    pub fn pass_on(&self, key: &[String]) -> bool {
        (0..key.len()).any(|length| {
            let map = &key[..length];
            self.keys.contains(map) || self.whole_charts.contains(map) && self.names.contains_key(&key[length])
        })
    }

    /// For each look-up of this name, the name of the map, if the template gives it.
    pub fn maps_asked_for(&self, name: &str) -> impl Iterator<Item = Option<&str>> {
        self.names.get(name).into_iter().flatten().map(Option::as_deref)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_keys_only_in_actions() {
        let mut mentions = Mentions::default();
        let template =
            "# .Values.text\n{{- /* {{ .Values.comment }} */}}{{ $.Values.a.b | default ((.Values.c).d).e }}";
        mentions.add(&["db".into()], template);
        assert_eq!(Vec::from_iter(mentions.keys.iter().map(|key| key.join("."))), ["db.a.b", "db.c.d.e"]);
    }
}
