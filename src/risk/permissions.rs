//! A role's rules as a set of verbs on resources, so that two spellings of the same rules are equal.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use crate::manifest::json::{items, strings};
use crate::words::listed;

/// A rule is the product of its lists, so a short one can stand for billions.
const MOST: usize = 100_000;
const VERB_ORDER: [&str; 8] = ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];
/// A way to more power, or to credentials. These are named first.
const SENSITIVE: [&str; 9] = [
    "*",
    "secrets",
    "pods/exec",
    "nodes/proxy",
    "serviceaccounts/token",
    "clusterrolebindings",
    "clusterroles",
    "rolebindings",
    "roles",
];

/// A word after its place in the order in which they are named.
type Ranked<T> = (usize, T);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Permission<'a> {
    /// `None` where `resource` is a URL.
    group: Option<&'a str>,
    resource: &'a str,
    /// `None` for every object.
    name: Option<&'a str>,
    verb: &'a str,
}

#[derive(Default)]
pub struct Permissions<'a> {
    all: HashSet<Permission<'a>>,
    is_cut: bool,
}

impl<'a> Permissions<'a> {
    /// Each of `lists` is the `rules` of one role.
    pub fn of(lists: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut all = lists.into_iter().flat_map(items).flat_map(expand);
        Permissions { all: all.by_ref().take(MOST).collect(), is_cut: all.next().is_some() }
    }

    /// What these allow and `other` does not, in phrases such as `get and list on pods`. The most sensitive is first.
    pub fn beyond(&self, other: &Permissions, most_resources: usize) -> Vec<String> {
        if self.is_cut {
            return vec![format!("more than {MOST} permissions")];
        }
        let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
        for permission in self.all.iter().filter(|permission| !other.allows(**permission)) {
            let sensitivity = rank(&SENSITIVE, permission.resource);
            let verb = (rank(&VERB_ORDER, permission.verb), permission.verb);
            verbs.entry((sensitivity, permission.target())).or_default().insert(verb);
        }
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        for (target, verbs) in verbs {
            targets.entry(verbs).or_default().push(target);
        }
        let mut groups: Vec<_> = targets.into_iter().collect();
        let only_reads = |verbs: &BTreeSet<Ranked<&str>>| verbs.iter().all(|(rank, _)| *rank < 3);
        groups.sort_by_key(|(verbs, targets)| (targets[0].0, only_reads(verbs)));
        let phrase = |(verbs, targets): (BTreeSet<Ranked<&str>>, Vec<Ranked<String>>)| {
            let is_every_verb = verbs.iter().any(|(_, verb)| *verb == "*");
            let verbs = if is_every_verb { "every verb (*)".into() } else { listed(verbs.iter().map(|it| it.1), 10) };
            format!("{verbs} on {}", listed(targets.into_iter().map(|it| it.1), most_resources))
        };
        groups.into_iter().map(phrase).collect()
    }

    /// As `RuleAllows` in Kubernetes' RBAC authorizer.
    fn allows(&self, wanted: Permission) -> bool {
        let mut resources = vec![wanted.resource.to_owned(), "*".to_owned()];
        if wanted.group.is_none() {
            resources.extend(
                wanted.resource.char_indices().map(|(end, c)| format!("{}{c}*", &wanted.resource[..end])).take(256),
            );
        } else if let Some((_, subresource)) = wanted.resource.split_once('/') {
            resources.push(format!("*/{subresource}"));
        }
        resources.iter().any(|resource| {
            [wanted.group, wanted.group.and(Some("*"))].into_iter().any(|group| {
                [wanted.name, None].into_iter().any(|name| {
                    [wanted.verb, "*"]
                        .into_iter()
                        .any(|verb| self.all.contains(&Permission { group, resource, name, verb }))
                })
            })
        })
    }
}

impl Permission<'_> {
    /// As `kubectl describe role` names it: `deployments.apps`.
    fn target(&self) -> String {
        let resource = match (self.group, self.resource) {
            (None, url) => format!("the URL {url}"),
            (Some("*"), "*") => "every resource (*)".to_owned(),
            (Some(""), "*") => "every core resource (*)".to_owned(),
            (Some(""), resource) => resource.to_owned(),
            (Some(group), resource) => match resource.split_once('/') {
                Some((resource, subresource)) => format!("{resource}.{group}/{subresource}"),
                None => format!("{resource}.{group}"),
            },
        };
        self.name.map_or(resource.clone(), |name| format!("{resource} named {name}"))
    }
}

fn rank(order: &[&str], word: &str) -> usize {
    order.iter().position(|it| *it == word).unwrap_or(order.len())
}

fn expand(rule: &Value) -> impl Iterator<Item = Permission<'_>> {
    let names = || {
        let every = items(&rule["resourceNames"]).is_empty().then_some(None);
        strings(&rule["resourceNames"]).map(Some).chain(every)
    };
    strings(&rule["verbs"]).flat_map(move |verb| {
        let on_urls = strings(&rule["nonResourceURLs"]).map(move |resource| Permission {
            group: None,
            resource,
            name: None,
            verb,
        });
        let in_group = move |group| {
            strings(&rule["resources"])
                .flat_map(move |resource| names().map(move |name| Permission { group, resource, name, verb }))
        };
        // Without resources, the walk through the groups would find nothing, once for each verb.
        let groups = strings(&rule["apiGroups"]).take(if rule["resources"][0].is_string() { usize::MAX } else { 0 });
        groups.map(Some).flat_map(in_group).chain(on_urls)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::yaml;

    #[test]
    fn only_what_was_not_allowed_is_gained() {
        let rule = |group: &str, resources: &str, verbs: &str| {
            format!("{{apiGroups: ['{group}'], resources: [{resources}], verbs: [{verbs}]}}")
        };
        let named = "{apiGroups: [''], resources: [secrets], resourceNames: [a], verbs: [get]}".to_owned();
        let url = |url: &str| format!("{{nonResourceURLs: ['{url}'], verbs: [get]}}");
        for (before, after, expected) in [
            (rule("", "pods, nodes", "get"), rule("", "nodes", "get") + "," + &rule("", "pods", "get"), ""),
            (rule("", "pods", "get"), rule("", "pods, secrets", "list, get"), "get and list on secrets; list on pods"),
            (rule("*", "'*'", "'*'"), rule("apps", "deployments/scale", "patch"), ""),
            (rule("apps", "'*/scale'", "patch"), rule("apps", "deployments/scale", "patch"), ""),
            (rule("", "pods", "create"), rule("", "pods/exec", "create"), "create on pods/exec"),
            (rule("", "jobs", "get"), rule("batch", "jobs", "'*'"), "every verb (*) on jobs.batch"),
            (rule("", "secrets", "get"), named.clone(), ""),
            (named.clone(), rule("", "secrets", "get"), "get on secrets"),
            (url("/metrics*"), url("/metrics/slis"), ""),
            (rule("*", "'*'", "get"), url("/metrics"), "get on the URL /metrics"),
        ] {
            let [old, new] = [&before, &after].map(|rules| yaml::load(&format!("[{rules}]")).unwrap().remove(0));
            assert_eq!(Permissions::of([&new]).beyond(&Permissions::of([&old]), 9).join("; "), expected, "{after}");
        }
    }
}
