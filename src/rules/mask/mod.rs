//! Replaces credentials by `(secret N)`. Equal text gets the same number and other text another, so a change still
//! shows and there is no hash to guess against. Only values are masked, never the name of a field.

mod assignments;
mod fields;
mod findings;
mod forms;
mod helm_error;
mod index;
mod known;
mod looks;
mod names;
mod spellings;
#[cfg(test)]
mod tests;
mod unread;
mod words;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use assignments::Text;
pub use fields::{Holder, Place};
pub use helm_error::{scrub_helm_error, scrub_helm_text};
use index::Index;
pub use known::Known;
use names::Named;
pub use unread::Written;

use crate::diff::{Path, Step};
use crate::manifest::Json;
use crate::selector::Rules;

/// How the server quotes a whole object, a patch or raw bytes in an error.
static DUMP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)"\{.*\}"|\{.*\}|map\[.*\]"#).expect("the pattern is fixed"));

/// An object that holds secrets, in all its versions.
pub struct Confidential<'a> {
    pub holder: Holder<'a>,
    pub versions: &'a [Json],
}

impl Confidential<'_> {
    /// Each different value, with what its name says.
    fn values(&self, rules: &Rules) -> HashMap<String, Named> {
        let mut values = HashMap::new();
        for mut version in self.versions.iter().filter_map(|version| version.parse().ok()) {
            self.holder.each_confidential(rules, &Path::default(), &mut version, &mut |named, value| {
                for text in texts_in(value) {
                    let kept = values.entry(text).or_insert(named);
                    *kept = named.max(*kept);
                }
            });
        }
        values
    }
}

fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(map) => {
            map.iter().flat_map(|(key, part)| if part.is_null() { vec![key.clone()] } else { texts_in(part) }).collect()
        }
        scalar => vec![Step::text_of(scalar)],
    }
}

impl Known {
    pub fn add_object(&mut self, rules: &Rules, object: &Confidential) {
        object.values(rules).iter().for_each(|(text, named)| self.add(*named, text));
    }
}

pub struct Mask<'a> {
    rules: &'a Rules,
    known: Known,
    index: Index,
    /// Set where a Secret could not be read: all else may then be a secret.
    written: Option<Written>,
    /// Those of the release at hand. They are masked where they stand alone, even if they are short or ordinary words.
    secret_values: HashSet<String>,
    numbers: HashMap<Value, usize>,
}

impl<'a> Mask<'a> {
    pub fn new(rules: &'a Rules, mut known: Known, written: Option<Written>) -> Mask<'a> {
        Mask { rules, index: known.index(), known, written, secret_values: HashSet::new(), numbers: HashMap::new() }
    }

    /// Masks free text, such as a rejection or a warning.
    pub fn text(&mut self, text: &mut String) {
        self.message(text, Vec::new());
    }

    /// Masks a message about an object that holds secrets. It may quote them all, however short.
    pub fn text_about(&mut self, object: &Confidential, text: &mut String) {
        *text = DUMP.replace_all(text, "(left out)").into_owned();
        let mut spans = Vec::new();
        for (written, named) in object.values(self.rules) {
            let decoded = spellings::from_base64(&written).and_then(|bytes| String::from_utf8(bytes).ok());
            for secret in decoded.iter().chain([&written]) {
                spans.extend(quotations(text, secret, known::reach(named, secret).is_some()));
            }
        }
        self.message(text, spans);
    }

    fn message(&mut self, text: &mut String, mut spans: Vec<Range<usize>>) {
        spans.extend(self.index.find(text));
        spans.extend(forms::find(text, Text::Message));
        for value in &self.secret_values {
            spans.extend(quotations(text, value, is_telling(value)));
        }
        if let Some(written) = &self.written {
            spans.extend(written.suspects_in(text).filter(|span| !self.known.is_public(&text[span.clone()])));
        }
        *text = replace(text, spans, |secret| self.placeholder(secret.into()));
    }

    /// Masks a tree of Helm values, or the part of one that stands at `path`.
    pub fn values(&mut self, path: &Path, values: &mut Value) {
        fields::each_scalar_at(Place::at(path, |_| None), values, &mut |place, scalar| self.scalar(place, scalar));
    }

    /// The same for the values that the user gave, where even a switch from a Secret is masked.
    fn given_values(&mut self, path: &Path, values: &mut Value) {
        fields::each_scalar_at(Place::at(path, |_| None), values, &mut |place, scalar| {
            if self.secret_values.contains(&Step::text_of(scalar)) {
                *scalar = self.placeholder(scalar.take()).into();
            } else {
                self.scalar(place, scalar);
            }
        });
    }

    /// Masks the part of an object that stands at `path`.
    pub fn field(&mut self, holder: Holder, path: &Path, place: Place, value: &mut Value) {
        // By address, as a real value may look like a placeholder.
        let mut masked: HashSet<*const Value> = HashSet::new();
        holder.each_confidential(self.rules, path, value, &mut |_, secret| {
            if masked.insert(secret) {
                *secret = self.placeholder(secret.take()).into();
            }
        });
        fields::each_scalar_at(place, value, &mut |place, scalar| {
            if !masked.contains(&(scalar as *const Value)) {
                self.scalar(place, scalar);
            }
        });
    }

    /// Whether anything in a path, or in the value at it, would be masked. It uses up no numbers.
    pub fn would_hide(&mut self, holder: Holder, path: &Path, value: &Value) -> bool {
        let numbers = std::mem::take(&mut self.numbers);
        self.path(&mut path.clone());
        if !value.is_null() {
            self.field(holder, path, Place::at(path, |_| None), &mut value.clone());
        }
        !std::mem::replace(&mut self.numbers, numbers).is_empty()
    }

    /// Masks the values by which a path names list items.
    pub fn path(&mut self, path: &mut Path) {
        for step in &mut path.0 {
            match step {
                Step::Key(key) => {
                    let place = Place { is_identifier: true, ..Place::ROOT };
                    key.iter_mut().for_each(|(_, value)| self.credentials_in(place, value));
                }
                Step::Value(value) => self.values(&Path::default(), value),
                Step::Field(_) | Step::Index(_) => {}
            }
        }
    }

    fn scalar(&mut self, place: Place, value: &mut Value) {
        if self.written.as_ref().is_some_and(|written| written.withholds(place, value, &self.known)) {
            *value = format!("(withheld {})", self.number(value.take())).into();
        } else {
            self.credentials_in(place, value);
        }
    }

    fn credentials_in(&mut self, place: Place, value: &mut Value) {
        let text = Step::text_of(value);
        let names_an_object = place.named < Named::Credential && self.known.is_public(&text);
        let is_secret_value = self.secret_values.contains(&text) && is_telling(&text);
        if names_an_object
            || !is_secret_value && place.is_identifier && text.split([':', '/', '.']).all(is_plain_identifier)
        {
            return;
        }
        if is_secret_value || place.named.hides(&text) {
            *value = self.placeholder(value.take()).into();
            return;
        }
        let mut spans = self.index.find(&text);
        spans.extend(forms::find(&text, Text::Data));
        if !place.is_identifier {
            let words = self.secret_values.iter().filter(|it| is_telling(it));
            spans.extend(words.flat_map(|word| quotations(&text, word, true)));
        }
        if !spans.is_empty() && (value.is_string() || spans.contains(&(0..text.len()))) {
            *value = replace(&text, spans, |secret| self.placeholder(secret.into())).into();
        }
    }

    fn placeholder(&mut self, secret: Value) -> String {
        format!("(secret {})", self.number(secret))
    }

    fn number(&mut self, secret: Value) -> usize {
        let next = self.numbers.len() + 1;
        *self.numbers.entry(secret).or_insert(next)
    }
}

/// A switch or a very short value would be found by chance, which tells what the Secret holds.
fn is_telling(secret_value: &str) -> bool {
    secret_value.len() >= 3 && !matches!(secret_value, "true" | "false")
}

/// A word of a name or an image, or a number of a version.
fn is_plain_identifier(part: &str) -> bool {
    looks::is_name(part) || part.len() < known::SHORTEST_SECRET
}

/// Where a message quotes a value that may be too short, or too ordinary, to be searched for everywhere.
fn quotations(message: &str, value: &str, is_distinct: bool) -> Vec<Range<usize>> {
    let is_quotation = |span: &Range<usize>| {
        let (before, after) = (&message[..span.start], &message[span.end..]);
        let is_position = before.ends_with(':') && value.parse::<u32>().is_ok();
        let is_quoted = before.ends_with("value: \"") && after.starts_with('"');
        is_quoted || is_distinct && !is_position && index::stands_alone(message.as_bytes(), span)
    };
    message.match_indices(value).map(|(at, _)| at..at + value.len()).filter(is_quotation).collect()
}

/// Spans that overlap are replaced as one, so that no end of a secret is left.
fn replace(text: &str, mut spans: Vec<Range<usize>>, mut by: impl FnMut(&str) -> String) -> String {
    spans.retain(|span| !span.is_empty());
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    let (mut replaced, mut end) = (String::new(), 0);
    for span in spans {
        let start = text.floor_char_boundary(span.start).max(end);
        replaced += &text[end..start];
        end = text.ceil_char_boundary(span.end);
        replaced += &by(&text[start..end]);
    }
    replaced + &text[end..]
}
