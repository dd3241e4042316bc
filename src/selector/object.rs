//! `[RELEASE@]KIND[/[NAMESPACE/]NAME][:PATH]`: which objects, and which of their fields, a rule is about.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use super::kinds;
use super::pattern::{Pattern, Word};

#[derive(Clone, Debug)]
pub struct Selector {
    /// As the user wrote it.
    pub(super) text: String,
    pub is_from_flag: bool,
    /// In lower case.
    kind: Word,
    /// The kind for which `kind` is kubectl's short name.
    long_kind: Option<&'static str>,
    pub(super) namespace: Word,
    pub(super) release: Word,
    /// One, except that the name of a role may itself hold colons, which gives one reading for each.
    readings: Vec<(Word, Pattern)>,
}

impl Selector {
    pub fn everything() -> Selector {
        Selector {
            text: "*".into(),
            is_from_flag: false,
            kind: Word::Any,
            long_kind: None,
            namespace: Word::Any,
            release: Word::Any,
            readings: vec![(Word::Any, Pattern::default())],
        }
    }

    /// Whether it names a namespace or a release.
    pub(super) fn is_scoped(&self) -> bool {
        !matches!((&self.namespace, &self.release), (Word::Any, Word::Any))
    }

    /// For a cluster-scoped object, `namespace` is that of its release.
    pub fn applies_in(&self, namespace: &str, release: Option<&str>) -> bool {
        self.namespace.matches(namespace) && self.release.matches(release.unwrap_or_default())
    }

    /// `None` where the kind has a wildcard.
    pub(super) fn exact_kind(&self) -> Option<&str> {
        if let Word::Exact(kind) = &self.kind { Some(kind) } else { None }
    }

    pub(super) fn matches_kind(&self, kind: &str) -> bool {
        let lower = kind.to_lowercase();
        self.kind.matches(&lower)
            || self.long_kind == Some(kind)
            || self.exact_kind().is_some_and(|word| kinds::is_plural_of(word, &lower))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Pattern> {
        self.readings.iter().map(|(_, pattern)| pattern)
    }

    /// In any namespace and release: see [`Selector::applies_in`].
    pub fn patterns<'a>(&'a self, kind: &str, name: &'a str) -> impl Iterator<Item = &'a Pattern> + use<'a> {
        let readings = if self.matches_kind(kind) { &self.readings[..] } else { &[] };
        readings.iter().filter(move |(word, _)| word.matches(name)).map(|(_, pattern)| pattern)
    }
}

impl FromStr for Selector {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Selector> {
        let (kind, rest) = text.split_at(text.find(['/', ':']).unwrap_or(text.len()));
        let (release, kind) = kind.split_once('@').unwrap_or(("*", kind));
        let (long_kind, kind) = (kinds::of_short_name(kind), kind.to_lowercase());
        // No name of an object has a slash.
        let second_slash = rest.split(':').next().and_then(|name| name.get(1..)?.find('/'));
        let (namespace, rest) = second_slash.map_or(("*", rest), |at| (&rest[1..=at], &rest[at + 1..]));
        ensure!(!release.is_empty(), "a release is missing before the @");
        ensure!(
            !kind.is_empty() && kind.chars().all(|c| c.is_ascii_alphanumeric() || "*?-".contains(c)),
            "a rule is KIND[/NAME][:PATH], as in Deployment/web:spec.replicas or *:metadata.labels"
        );
        let reading = |end: usize| -> Result<(Word, Pattern)> {
            let name = if end == 0 { "*" } else { &rest[1..end] };
            ensure!(!name.is_empty(), "a name is missing after the /");
            let pattern =
                rest.get(end + 1..).map(|path| path.parse().context("the path cannot be read")).transpose()?;
            Ok((Word::new(name)?, pattern.unwrap_or_default()))
        };
        let mut ends = rest.match_indices(':').map(|(at, _)| at).chain([rest.len()]);
        let mut readings = vec![reading(ends.next().unwrap_or_default())?];
        if kind.contains("role") && rest.starts_with('/') {
            readings.extend(ends.take(16).filter_map(|end| reading(end).ok()));
        }
        let [kind, namespace, release] = [Word::new(&kind)?, Word::new(namespace)?, Word::new(release)?];
        Ok(Selector { text: text.into(), is_from_flag: false, kind, long_kind, namespace, release, readings })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::Path;

    #[test]
    fn a_rule_names_kinds_as_kubectl_does_and_may_have_a_scope() {
        let matches = |rule: &str| {
            let selector: Selector = rule.parse().unwrap();
            selector.applies_in("prod", Some("shop")) && selector.patterns("NetworkPolicy", "web").next().is_some()
        };
        for rule in
            ["netpol/web", "networkpolicies", "netpol/prod/web:spec", "shop@*", "sh*@netpol/p*/*", "*/web:a[b/c]"]
        {
            assert!(matches(rule), "{rule}");
        }
        for rule in ["Netpol", "deploy", "netpol/dev/web", "netpol/prod/db", "blog@*", "netpol/prod"] {
            assert!(!matches(rule), "{rule}");
        }
    }

    #[test]
    fn a_role_name_may_hold_colons() {
        let covers = |rule: &str, path: &[&str]| {
            let selector: Selector = rule.parse().unwrap();
            selector.patterns("ClusterRole", "system:app").any(|pattern| pattern.covers(&Path::of(path)))
        };
        assert!(covers("clusterrole/system:app", &[]));
        assert!(covers("ClusterRole/system:app:rules", &["rules"]));
        assert!(covers("*:rules", &["rules"]));
        assert!(!covers("ClusterRole/system:app:rules", &["metadata"]));
        assert!(!covers("Role", &["rules"]));
    }
}
