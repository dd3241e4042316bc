//! Takes out the risks that a rule accepts. The changes behind them are still reported.

use crate::findings::{Release, Risk};
use crate::selector::Rules;

/// Returns how many were taken out.
pub fn apply(rules: &Rules, release: &mut Release) -> usize {
    let Release { name, namespace, risks, objects, hooks, .. } = release;
    let take_out = |risks: &mut Vec<Risk>, own_namespace: &str, object: Option<(&str, &str)>| {
        let is_accepted = |risk: &mut Risk| {
            let field = risk.field.clone().unwrap_or_default();
            let mut in_scope = rules.accept.iter().filter(|it| it.selector.applies_in(own_namespace, name.as_deref()));
            in_scope.any(|rule| rule.covers(risk.kind.name(), object, &field))
        };
        risks.extract_if(.., is_accepted).count()
    };
    let of_objects = objects
        .iter_mut()
        .chain(hooks)
        .map(|it| take_out(&mut it.risks, it.namespace.as_ref().unwrap_or(namespace), Some((&it.kind, &it.name))));
    of_objects.sum::<usize>() + take_out(risks, namespace, None)
}
