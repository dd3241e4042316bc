//! Finds known secrets in text, however they are spelled there.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::assignments::Text;
use super::forms;
use super::known::{Reach, SHORTEST_SECRET};
use super::spellings::{base64_within, skeleton};

/// The automaton holds only so much of each secret, and so stays small. Binary search does the rest.
const PREFIX: usize = 3;
const MOST_NESTED_BASE64: usize = 2;

pub struct Index {
    /// Sorted.
    secrets: Vec<(Box<[u8]>, Reach)>,
    prefixes: Option<AhoCorasick>,
}

impl Index {
    pub fn new(secrets: BTreeMap<Box<[u8]>, Reach>) -> Index {
        let secrets = Vec::from_iter(secrets);
        let mut prefixes = Vec::from_iter(secrets.iter().map(|(secret, _)| &secret[..PREFIX]));
        prefixes.dedup();
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).dense_depth(1).prefilter(false);
        let prefixes = (!prefixes.is_empty()).then(|| builder.build(prefixes).expect("three bytes have few values"));
        Index { secrets, prefixes }
    }

    /// The known secrets in `text`, and credentials of any kind within its base64. The spans may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        self.find_nested(text.as_bytes(), MOST_NESTED_BASE64)
    }

    fn find_nested(&self, text: &[u8], depth: usize) -> Vec<Range<usize>> {
        if text.len() < SHORTEST_SECRET {
            return Vec::new();
        }
        let mut found = self.verbatim(text);
        // What is decoded from the wrong place, or was no base64, is mostly not text.
        let is_text = depth == MOST_NESTED_BASE64 || has_text(text);
        if is_text && self.prefixes.is_some() {
            let skeleton = skeleton(text);
            let normalized = self.verbatim(&skeleton.bytes).into_iter();
            found.extend(normalized.map(|(span, reach)| (skeleton.source(span), reach)));
        }
        found.retain(|(span, reach)| *reach == Reach::Anywhere || stands_alone(text, span));
        let mut spans = Vec::from_iter(found.into_iter().map(|(span, _)| span));
        if is_text && depth > 0 {
            for decoded in base64_within(text) {
                let mut inner = self.find_nested(&decoded.bytes, depth - 1);
                inner.extend(str::from_utf8(&decoded.bytes).iter().flat_map(|text| forms::find(text, Text::Data)));
                spans.extend(inner.into_iter().filter(|span| !span.is_empty()).map(|span| decoded.source(span)));
            }
        }
        spans
    }

    fn verbatim(&self, text: &[u8]) -> Vec<(Range<usize>, Reach)> {
        let mut found = Vec::new();
        for start in self.prefixes.iter().flat_map(|it| it.find_overlapping_iter(text)).map(|it| it.start()) {
            // The greatest secret that is not above `rest` starts it, or shows how long one that does can be.
            let mut rest = &text[start..];
            while rest.len() >= SHORTEST_SECRET
                && let Some((secret, reach)) =
                    self.secrets[..self.secrets.partition_point(|(it, _)| **it <= *rest)].last()
            {
                let shared = secret.iter().zip(rest).take_while(|(a, b)| a == b).count();
                if shared == secret.len() {
                    found.push((start..start + shared, *reach));
                }
                rest = &rest[..shared.min(secret.len() - 1)];
            }
        }
        found
    }
}

fn has_text(bytes: &[u8]) -> bool {
    bytes.utf8_chunks().any(|chunk| chunk.valid().len() >= 16.min(bytes.len()))
}

/// Whether the span is neither part of a longer word, name or path, nor the name of a setting.
pub fn stands_alone(text: &[u8], span: &Range<usize>) -> bool {
    let joins = |next: Option<&u8>, beyond: Option<&u8>| match next {
        Some(b'-' | b'_' | b'.' | b'/') => beyond.is_some_and(u8::is_ascii_alphanumeric),
        next => next.is_some_and(u8::is_ascii_alphanumeric),
    };
    let (mut before, mut after) = (text[..span.start].iter().rev(), text[span.end..].iter());
    let (previous, next) = (before.next(), after.next());
    let is_setting = next == Some(&b'=') && previous != Some(&b'=');
    !joins(previous, before.next()) && !joins(next, after.next()) && !is_setting
}
