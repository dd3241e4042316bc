//! The names by which kubectl knows a kind.

pub struct BuiltIn {
    pub api_version: &'static str,
    pub kind: &'static str,
    short_names: Vec<&'static str>,
}

pub fn built_in() -> impl Iterator<Item = BuiltIn> {
    include_str!("kinds.txt").lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let mut words = line.split(' ');
        Some(BuiltIn { api_version: words.next()?, kind: words.next()?, short_names: words.collect() })
    })
}

/// Only in lower case, so that a rule for a custom kind `Quota` says nothing of a ResourceQuota.
pub fn of_short_name(name: &str) -> Option<&'static str> {
    built_in().find(|it| it.short_names.contains(&name)).map(|it| it.kind)
}

/// Both are in lower case.
pub fn is_plural_of(word: &str, kind: &str) -> bool {
    match kind.strip_suffix('y') {
        Some(stem) if word.strip_prefix(stem) == Some("ies") => true,
        _ => word.strip_prefix(kind) == Some(if kind.ends_with(['s', 'x']) { "es" } else { "s" }),
    }
}
