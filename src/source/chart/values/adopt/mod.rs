//! Finds the Helm flag that would make the chart render a drifted field as the cluster has it.
//!
//! One render with a marker in each guessed value shows which of them reach the field. Another, with the very flags
//! that are then printed, proves that they keep the edits and change nothing else.

mod flag;
mod guess;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::effects::Effect;
use super::known::Known;
use super::probe::{MOST_RENDERS, Probe, Prober};
use super::tree::{self, Key};
use crate::diff::{Locator, Shape, Step};
use crate::helm::{Rendered, Variation};
use crate::plan::Edit;
use guess::Guess;

/// A marker cannot stand in for a boolean, a list or a map, so each such guess costs a render.
const MOST_UNMARKED_GUESSES: usize = 2;

struct Search<'a> {
    prober: &'a Prober,
    edits: &'a [Edit],
    /// The defaults, with the given values over them.
    values: Value,
    renders: usize,
}

/// A flag, and the index of the edit that it should keep.
type Attempt = (usize, [String; 2]);

/// For each edit, the flag as a shell takes it.
pub async fn flags(prober: &Prober, edits: &[Edit]) -> Vec<Option<String>> {
    let mut search = Search { prober, edits, values: all_values(prober), renders: 0 };
    let (marked, unmarked) = search.guesses();
    let mut flags = vec![None; edits.len()];
    let attempts = search.trace(marked).await;
    search.prove(attempts, &mut flags).await;
    for (edit, Guess { key, value }) in unmarked {
        if flags[edit].is_none()
            && let Some(flag) = flag::arguments(&key, &value, &prober.renderer.render.flags)
        {
            search.prove(vec![(edit, flag)], &mut flags).await;
        }
    }
    flags
}

/// A key that only the templates mention is null.
fn all_values(prober: &Prober) -> Value {
    let mut known = Known::of_defaults(tree::parse(prober.first.record.defaults.as_deref()));
    prober.first.templates().iter().for_each(|template| known.mentions.add(&[], template));
    let mut values = Value::Null;
    known.mentions.keys.iter().for_each(|key| tree::set(&mut values, key, Value::Null));
    tree::merge(&mut values, &known.defaults);
    tree::merge(&mut values, &prober.given);
    values
}

/// Guesses, each with the index of its edit.
type Guesses = Vec<(usize, Guess)>;

impl Search<'_> {
    /// Those that a marker can trace, and the others.
    fn guesses(&self) -> (Guesses, Guesses) {
        let values = tree::nodes(&self.values);
        let (mut marked, mut unmarked) = (Vec::new(), Vec::new());
        for (index, edit) in self.edits.iter().enumerate() {
            let guesses = guess::for_edit(edit, field(&self.prober.first, edit).as_ref(), &values);
            let (traceable, others): (Vec<_>, Vec<_>) =
                guesses.into_iter().partition(|guess| guess.value.is_string() || guess.value.is_number());
            marked.extend(traceable.into_iter().map(|guess| (index, guess)));
            unmarked.extend(others.into_iter().take(MOST_UNMARKED_GUESSES).map(|guess| (index, guess)));
        }
        (marked, unmarked)
    }

    /// For each edit, the first guess whose marker reaches its field.
    async fn trace(&mut self, guesses: Guesses) -> Vec<Attempt> {
        let by_key = BTreeMap::from_iter(guesses.iter().map(|(_, guess)| (&guess.key, &guess.value)));
        let mark = |(key, value): (&Key, &Value)| Probe { key: key.clone(), value: self.prober.marked(value, false) };
        let probes = Vec::from_iter(by_key.into_iter().map(mark));
        let (mut groups, mut attempts) = (vec![probes.as_slice()], BTreeMap::new());
        while let Some(group) = groups.pop() {
            if group.is_empty() || attempts.len() == self.edits.len() || self.renders >= MOST_RENDERS / 2 {
                break;
            }
            self.renders += 1;
            let Some(rendered) = self.prober.render_with(group).await else {
                groups.extend(halves(group));
                continue;
            };
            let texts = Vec::from_iter(self.edits.iter().map(|it| field(&rendered, it).as_ref().map(Step::text_of)));
            for (edit, Guess { key, value }) in &guesses {
                if let Some((probe, text)) = group.iter().find(|probe| probe.key == *key).zip(texts[*edit].as_ref())
                    && text.contains(&Step::text_of(&probe.value))
                    && let value = corrected(value, text, &probe.value, &self.edits[*edit])
                    && let Some(flag) = flag::arguments(key, &value, &self.prober.renderer.render.flags)
                {
                    attempts.entry(*edit).or_insert(flag);
                }
            }
        }
        attempts.into_iter().collect()
    }

    /// Fills in the flags that work. They are tried together, and in halves if that fails.
    async fn prove(&mut self, mut attempts: Vec<Attempt>, flags: &mut [Option<String>]) {
        // One flag may keep several edits, and must not be parted from any of them.
        attempts.sort_by(|a, b| a.1.cmp(&b.1));
        let by_flag = Vec::from_iter(attempts.chunk_by(|a, b| a.1 == b.1));
        // Any `--set` ends Helm's own reuse of the last release's values.
        let render = &self.prober.renderer.render;
        let forgets = !render.gives_values() && !render.says_whether_to_reuse() && self.prober.given != json!({});
        let reuse = if forgets { vec!["--reset-then-reuse-values".to_owned()] } else { Vec::new() };
        let mut groups = vec![by_flag.as_slice()];
        while let Some(group) = groups.pop() {
            if group.is_empty() || self.renders >= MOST_RENDERS {
                break;
            }
            self.renders += 1;
            let added = Vec::from_iter(reuse.iter().cloned().chain(group.iter().map(|same| same[0].1.join("="))));
            let attempts = || group.iter().copied().flatten();
            if self.keeps_only(&added, attempts().map(|(edit, _)| *edit).collect()).await {
                for (edit, flag) in attempts() {
                    flags[*edit] =
                        Some(Vec::from_iter(reuse.iter().chain(flag).map(|it| flag::for_shell(it))).join(" "));
                }
            } else {
                groups.extend(halves(group));
            }
        }
    }

    /// Whether these flags keep these edits, and change nothing else that matters.
    async fn keeps_only(&self, flags: &[String], edits: BTreeSet<usize>) -> bool {
        let Some(rendered) = self.prober.renderer.vary(Variation::Flags(flags)).await else { return false };
        let edits = Vec::from_iter(edits.into_iter().map(|index| &self.edits[index]));
        let is_wanted = |Effect { place, .. }: &Effect| {
            edits
                .iter()
                .any(|edit| place.object.as_ref() == Some(&edit.object) && place.field.0.starts_with(&edit.field.0))
        };
        edits.iter().all(|edit| is_kept(&rendered, edit))
            && self.prober.effects_beside(&rendered, |effect| is_wanted(effect) || is_harmless(effect)).await.is_empty()
    }
}

/// The text around the marker shows which part of the field the value is.
fn corrected(guessed: &Value, text: &str, marker: &Value, edit: &Edit) -> Value {
    let live = Step::text_of(&edit.live);
    let part = guess::replacement(text, &Step::text_of(marker), &live);
    part.map_or_else(|| guessed.clone(), |part| guess::typed_like(guessed, part))
}

/// None for a single item.
fn halves<T>(group: &[T]) -> impl Iterator<Item = &[T]> {
    group.chunks(group.len().div_ceil(2)).filter(|half| half.len() < group.len())
}

fn object(rendered: &Rendered, edit: &Edit) -> Option<(Value, Shape)> {
    let document = rendered.record.objects().filter(|document| document.id() == edit.object).last()?;
    Some((document.json.value(), Shape::of_kind(&document.api_version, &document.kind)))
}

fn field(rendered: &Rendered, edit: &Edit) -> Option<Value> {
    let (object, shape) = object(rendered, edit)?;
    Locator::new(&object, &shape).get(&edit.field).cloned()
}

fn is_kept(rendered: &Rendered, edit: &Edit) -> bool {
    let Some((object, shape)) = object(rendered, edit) else { return false };
    let same_quantity = |value| shape.at(&edit.field).quantity && Step::text_of(value) == Step::text_of(&edit.live);
    Locator::new(&object, &shape).get(&edit.field).is_some_and(|value| *value == edit.live || same_quantity(value))
}

/// The notes, a checksum of the settings, or the label that repeats an image's tag.
fn is_harmless(Effect { place, .. }: &Effect) -> bool {
    match place.field.0.as_slice() {
        [] => true,
        [.., Step::Field(map), Step::Field(name)] => {
            map == "annotations" && name.contains("checksum") || map == "labels" && name == "app.kubernetes.io/version"
        }
        _ => false,
    }
}
