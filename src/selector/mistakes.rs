//! Finds the rules that can never match. One that only matches nothing today may be there for another release.

use std::collections::BTreeSet;

use super::{Rules, Selector, kinds};
use crate::diff::Shape;

/// The `apiVersion` and `kind` of the objects of a run.
pub type Kinds<'a> = BTreeSet<(&'a str, &'a str)>;

impl Rules {
    /// A warning for each.
    pub fn mistakes<'a>(&self, objects: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<String> {
        if self.selectors().next().is_none() {
            return Vec::new();
        }
        let kinds: Kinds = objects.chain(kinds::built_in().map(|it| (it.api_version, it.kind))).collect();
        let mut mistakes: Vec<_> = self.selectors().filter_map(|it| Some((it, mistake(it, &kinds)?))).collect();
        for rule in self.controllers.iter().filter(|rule| rule.selector.is_scoped()) {
            mistakes.push((&rule.selector, "a rule under controllers cannot name a namespace or a release".into()));
        }
        mistakes
            .into_iter()
            .map(|(selector, why)| format!("the rule {} matches nothing: {why}", selector.text))
            .collect()
    }
}

fn mistake(selector: &Selector, kinds: &Kinds) -> Option<String> {
    let matching = kinds.iter().filter(|(_, kind)| selector.matches_kind(kind));
    let mut shapes: Vec<_> = matching.map(|(api_version, kind)| Shape::of_kind(api_version, kind)).collect();
    match selector.exact_kind() {
        Some(written) if shapes.is_empty() => return unknown_kind(written, kinds, selector.is_from_flag),
        Some(_) => {}
        // A wildcard may be meant for a custom kind, of which only the metadata is known.
        None => shapes.push(Shape::of_kind("", "")),
    }
    let faults = shapes.iter().flat_map(|shape| selector.paths().map(|path| path.fault_in(shape)));
    faults.collect::<Option<Vec<_>>>()?.into_iter().next()
}

/// A file's rules serve many releases, so there a kind that is like no other is taken for a custom one.
fn unknown_kind(written: &str, kinds: &Kinds, is_from_flag: bool) -> Option<String> {
    let distance = |kind: &str| strsim::damerau_levenshtein(written, &kind.to_lowercase());
    let most = if written.len() < 9 { 1 } else { 2 };
    match kinds.iter().map(|(_, kind)| (distance(kind), kind)).min().filter(|(distance, _)| *distance <= most) {
        Some((_, nearest)) => Some(format!("there is no such kind; did you mean {nearest}?")),
        None => is_from_flag.then(|| "Kubernetes has no such kind, and no object here has it".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rule_that_cannot_match_is_named() {
        for (rule, expected) in [
            ("Deploymnet/web", "there is no such kind; did you mean Deployment?"),
            ("Widgte", "there is no such kind; did you mean Widget?"),
            ("deploy:spec.replica", "there is no field spec.replica"),
            (
                "deploy:spec.template.spec.containers[*].imgae",
                "there is no field spec.template.spec.containers[].imgae",
            ),
            ("Pod:spec.containers.image", "spec.containers is a list, so write spec.containers[*]"),
            ("*:metadata.lables", "there is no field metadata.lables"),
            ("Certificate", ""),
            ("Route", ""),
            ("Job/absent", ""),
            ("ingresses", ""),
            ("Widget:spec.anything", ""),
            ("*:spec.anything", ""),
            ("Deployment:**.anything", ""),
            ("Deployment:status.replicas", ""),
            ("cm:data.anything", ""),
            ("Pod:spec.containers[name=a].resources.limits.anything", ""),
            ("ClusterRole/system:app", ""),
        ] {
            let rules = Rules::parse(&format!("version: 1\nignore: ['{rule}']")).unwrap();
            let warning = rules.mistakes([("example.com/v1", "Widget")].into_iter()).concat();
            assert_eq!(warning.split_once("nothing: ").unwrap_or_default().1, expected, "{rule}");
        }
    }
}
