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
    templates: Vec<Template>,
}

#[derive(Default)]
struct Template {
    keys: HashSet<Key>,
    /// Its chart's scope, if it uses all values at once, as in `index .Values "a"`.
    whole_chart: Option<Key>,
    /// Names that it looks up in some other map, as in `$port.tls.enabled`, each with the names that precede it.
    names: HashMap<String, HashSet<Option<String>>>,
}

/// A template looks a key's name up, but does not spell out in which map.
pub struct LookUp<'a> {
    /// The name of that map, if there is one.
    pub map: Option<&'a str>,
    /// The same template uses a map that holds the key.
    pub is_near: bool,
}

impl Mentions {
    /// `scope` is where the values of the template's chart are.
    pub fn add(&mut self, scope: &[String], text: &str) {
        let mut template = Template::default();
        let actions = ACTION.captures_iter(text).filter_map(|action| action.get(1));
        for chain in actions.flat_map(|action| CHAIN.find_iter(action.as_str())).map(|chain| chain.as_str()) {
            let names = names_in(chain);
            match names.iter().position(|name| name == "Values") {
                Some(at) if at + 1 == names.len() => template.whole_chart = Some(scope.to_vec()),
                Some(at) => drop(template.keys.insert([scope, &names[at + 1..]].concat())),
                None => template.add_names(&names),
            }
            // In `(merge .Values.a .Values.b).c`, the name is looked up in either map.
            if let Some((_, rest)) = chain.split_once(").") {
                template.add_names(&names_in(rest));
            }
        }
        self.keys.extend(template.keys.iter().cloned());
        self.templates.push(template);
    }

    /// Whether this key, or one below it, is spelled out.
    pub fn reach(&self, key: &[String]) -> bool {
        self.keys.range(key.to_vec()..).next().is_some_and(|next| next.starts_with(key))
    }

    /// Whether a map that holds the key is used as a whole, as by `with`, `range` or `toYaml`.
    pub fn pass_on(&self, key: &[String]) -> bool {
        let is_looked_up = |name: &String| self.templates.iter().any(|it| it.names.contains_key(name));
        self.templates.iter().any(|template| template.passes_on(key, is_looked_up))
    }

    pub fn look_ups<'a>(&'a self, key: &'a [String]) -> impl Iterator<Item = LookUp<'a>> {
        self.templates.iter().flat_map(move |template| {
            let maps = key.last().and_then(|name| template.names.get(name)).into_iter().flatten();
            maps.map(move |map| LookUp {
                map: map.as_deref(),
                is_near: template.passes_on(key, |name| template.names.contains_key(name)),
            })
        })
    }
}

impl Template {
    fn add_names(&mut self, names: &[String]) {
        for (at, name) in names.iter().enumerate() {
            self.names.entry(name.clone()).or_default().insert(names[..at].last().cloned());
        }
    }

    fn passes_on(&self, key: &[String], is_looked_up: impl Fn(&String) -> bool) -> bool {
        (0..key.len()).any(|length| {
            let map = &key[..length];
            self.keys.contains(map) || self.whole_chart.as_deref() == Some(map) && is_looked_up(&key[length])
        })
    }
}

fn names_in(chain: &str) -> Key {
    chain.split(['.', ')', '"']).filter(|name| !name.is_empty()).map(String::from).collect()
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
