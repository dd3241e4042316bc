//! Asks Helm which changes of values have an effect, by rendering again with many of them at once.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::super::Renderer;
use super::effects::{self, Effect, Place};
use super::tree::{self, Key};
use crate::diff::Step;
use crate::helm::{Rendered, Variation};

/// For one question. What is still open after these stays undecided.
pub const MOST_RENDERS: usize = 16;

/// A value to try.
pub struct Probe {
    pub key: Key,
    pub value: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    HasEffect,
    NoEffect,
    Undecided,
}

pub struct Prober {
    pub renderer: Rc<Renderer>,
    pub first: Rc<Rendered>,
    /// The user's values, with those that the upgrade reuses.
    pub given: Value,
    /// What differs although no value does. `None` if that render failed.
    noise: OnceCell<Option<HashSet<Place>>>,
    markers: Cell<u32>,
}

impl Prober {
    pub fn new(renderer: Rc<Renderer>, first: Rc<Rendered>) -> Prober {
        let given = tree::parse(first.record.values.as_deref());
        Prober { renderer, first, given, noise: OnceCell::new(), markers: Cell::new(0) }
    }

    /// One answer for each probe. A group that has an effect is tried again without the probes that show in the
    /// output, or in halves if none does.
    pub async fn ask(&self, probes: &[Probe]) -> Vec<Answer> {
        let mut answers = vec![Answer::Undecided; probes.len()];
        let (mut groups, mut renders) = (vec![Vec::from_iter(0..probes.len())], 0);
        while let Some(group) = groups.pop() {
            if group.is_empty() || renders == MOST_RENDERS {
                continue;
            }
            renders += 1;
            let tried = Vec::from_iter(group.iter().map(|&at| &probes[at]));
            let effects = match self.render_with(tried.iter().copied()).await {
                Some(rendered) => Some(self.effects_beside(&rendered, |_| false).await),
                // The chart refuses one of the probes, and so reads it, unless it fails without them too.
                None if self.noise().await.is_some() => None,
                None => break,
            };
            if effects.as_ref().is_some_and(Vec::is_empty) {
                group.iter().for_each(|&at| answers[at] = Answer::NoEffect);
                continue;
            }
            let mut rest = Vec::new();
            for (&at, is_shown) in group.iter().zip(shown(&tried, &effects.unwrap_or_default())) {
                if is_shown || group.len() == 1 {
                    answers[at] = Answer::HasEffect;
                } else {
                    rest.push(at);
                }
            }
            if rest.len() == group.len() {
                groups.extend(rest.chunks(rest.len().div_ceil(2)).map(<[_]>::to_vec));
            } else {
                groups.push(rest);
            }
        }
        answers
    }

    pub async fn render_with(&self, probes: impl IntoIterator<Item = &Probe>) -> Option<Rendered> {
        let mut values = self.given.clone();
        probes.into_iter().for_each(|probe| tree::set(&mut values, &probe.key, probe.value.clone()));
        self.renderer.vary(Variation::Values(&values)).await
    }

    /// How `rendered` differs from the first render, but for what is expected and what differs every time.
    pub async fn effects_beside(&self, rendered: &Rendered, is_expected: impl Fn(&Effect) -> bool) -> Vec<Effect> {
        let mut effects = effects::between(&self.first, rendered);
        effects.retain(|effect| !is_expected(effect));
        if !effects.is_empty()
            && let Some(noise) = self.noise().await
        {
            effects.retain(|effect| !noise.contains(&effect.place));
        }
        effects
    }

    async fn noise(&self) -> &Option<HashSet<Place>> {
        let find = async || {
            let again = self.render_with([]).await?;
            Some(effects::between(&self.first, &again).into_iter().map(|effect| effect.place).collect())
        };
        self.noise.get_or_init(find).await
    }

    /// `value` with each string and number replaced by one that is easy to find in the output.
    pub fn marked(&self, value: &Value, flips_booleans: bool) -> Value {
        // Five digits make a valid port, and Go prints them without an exponent.
        let next = || 41_001 + self.markers.replace(self.markers.get() + 1);
        match value {
            Value::Bool(flag) => json!(flag ^ flips_booleans),
            Value::Number(_) => json!(next()),
            Value::Null | Value::String(_) => json!(format!("probe{}", next())),
            Value::Array(items) => items.iter().map(|item| self.marked(item, flips_booleans)).collect(),
            Value::Object(map) => map.iter().map(|(name, it)| (name, self.marked(it, flips_booleans))).collect(),
        }
    }
}

/// For each probe, whether the effects have a sign that none of the others could have left.
fn shown(probes: &[&Probe], effects: &[Effect]) -> Vec<bool> {
    const SHORTEST_SIGN: usize = 4;
    let (mut names, mut texts) = (HashMap::<String, usize>::new(), HashMap::<String, usize>::new());
    for Probe { key, value } in probes {
        let nested = tree::nodes(value).into_keys().filter_map(|mut key| key.pop());
        nested.chain(key.last().cloned()).for_each(|name| *names.entry(name).or_default() += 1);
        tree::scalars(value).into_iter().for_each(|scalar| *texts.entry(Step::text_of(scalar)).or_default() += 1);
    }
    let shows = |name: &String, scalar: &Value| {
        let text = Step::text_of(scalar);
        // `true` or `2` could be anyone's, so the key must stand next to it.
        let is_distinct = texts[&text] == 1 && !scalar.is_boolean() && text.len() >= SHORTEST_SIGN;
        let is_named = |it: &Effect| names[name] == 1 && has_word(&format!("{} {}", it.place.field, it.new), name);
        effects.iter().any(|it| it.new.contains(&text) && !it.old.contains(&text) && (is_distinct || is_named(it)))
    };
    let is_shown = |Probe { key, value }: &Probe| {
        key.last().is_some_and(|name| tree::scalars(value).into_iter().any(|scalar| shows(name, scalar)))
    };
    probes.iter().copied().map(is_shown).collect()
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}
