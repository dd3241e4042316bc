//! Fails closed. Where a Secret could not be read, any text from the cluster may be a copy of it, so only what the
//! manifests themselves hold is shown.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use super::fields::Place;
use super::known::{Known, SHORTEST_SECRET};
use super::{forms, looks, texts_in};
use crate::diff::Step;

/// The values that the rendered and stored manifests hold.
#[derive(Default)]
pub struct Written(HashSet<String>);

impl Written {
    pub fn add(&mut self, manifest: &Value) {
        self.0.extend(texts_in(manifest));
    }

    /// Switches, small numbers and the names of objects and list items stay.
    pub(super) fn withholds(&self, place: Place, value: &Value, known: &Known) -> bool {
        let text = Step::text_of(value);
        let is_harmless = match value {
            Value::String(_) => text.is_empty() || place.is_identifier && looks::is_name(&text),
            _ => text.len() < SHORTEST_SECRET,
        };
        !is_harmless && !self.0.contains(&text) && !known.is_public(&text)
    }

    /// A message must still say what is wrong, so it loses only the values that it quotes, and what is not a word.
    pub(super) fn suspects_in<'a>(&'a self, message: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let quoted = message.split("value: \"").skip(1).filter_map(|rest| rest.split('"').next());
        let words = forms::runs(message, |c| c.is_alphanumeric() || "-_+".contains(c)).map(|run| &message[run]);
        let odd = words.filter(|word| word.len() >= SHORTEST_SECRET && !looks::is_name(word));
        quoted.chain(odd).filter(|text| !self.0.contains(*text)).map(|text| forms::span_of(text, message))
    }
}
