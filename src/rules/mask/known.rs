//! The secrets to look for in other places. A value that is also an ordinary word is left out: masking `postgres` in
//! an image would damage the report, and tell every reader what the Secret holds.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde_json::Value;

use super::assignments::Text;
use super::fields::{self, Place};
use super::index::Index;
use super::names::Named;
use super::spellings::{from_base64, skeleton_bytes};
use super::{forms, looks};
use crate::diff::Step;

/// A shorter value would be found by chance.
pub const SHORTEST_SECRET: usize = 6;
/// A longer value, such as a line of a key, is searched for by its skeleton alone.
const LONGEST_VERBATIM: usize = 63;
/// A line of a key or of other base64 that gives part of it away.
const SHORTEST_LINE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Only where it stands alone, and not within a name or a longer word.
    Alone,
    Anywhere,
}

#[derive(Default)]
pub struct Known {
    secrets: BTreeMap<Box<[u8]>, Reach>,
    /// The names of objects and their parts, which are printed in any case.
    public: HashSet<String>,
}

impl Known {
    /// Call this before adding secrets.
    pub fn add_public_name(&mut self, name: &str) {
        const MOST_PARTS: usize = 8;
        let parts: Vec<Range<usize>> = forms::runs(name, char::is_alphanumeric).collect();
        for (at, first) in parts.iter().enumerate() {
            self.public.extend(parts[at..].iter().take(MOST_PARTS).map(|last| name[first.start..last.end].to_owned()));
        }
        self.public.insert(name.to_owned());
    }

    pub fn is_public(&self, text: &str) -> bool {
        self.public.contains(text)
    }

    /// A value of a Secret, or one that the user gave to Helm: as it is written, decoded, and in its parts.
    pub fn add(&mut self, named: Named, written: &str) {
        match from_base64(written).map(String::from_utf8) {
            Some(Ok(text)) if !text.contains(|c: char| c.is_control() && !c.is_whitespace()) => {
                // Without capitals, it would not be recognized as base64 in other text.
                if !written.contains(char::is_uppercase) || text.len() < SHORTEST_SECRET {
                    self.add_whole(named, written);
                }
                self.add_text(named, &text);
            }
            _ => self.add_text(named, written),
        }
    }

    /// What `value` holds that is a credential by its name or form.
    pub fn add_credentials(&mut self, place: Place, value: &mut Value) {
        fields::each_scalar_at(place, value, &mut |place, scalar| match scalar {
            Value::String(text) if !place.named.hides(text) => self.add_forms(text, Text::Data),
            Value::String(_) | Value::Number(_) if place.named.hides(&Step::text_of(scalar)) => {
                self.add(Named::Credential, &Step::text_of(scalar));
            }
            _ => {}
        });
    }

    fn add_text(&mut self, named: Named, text: &str) {
        let text = text.trim();
        self.add_whole(named, text);
        if text.starts_with("-----BEGIN ") {
            if text.contains("PRIVATE KEY") {
                let lines = text.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
                lines.filter(|line| line.len() >= SHORTEST_LINE).for_each(|line| self.insert(line, Reach::Anywhere));
            }
            return;
        }
        // Charts also encode twice.
        if let Some(inner) = from_base64(text).and_then(|bytes| String::from_utf8(bytes).ok()) {
            self.add_whole(named, &inner);
        }
        self.add_forms(text, Text::SecretData);
        for run in forms::runs(text, |c| !c.is_whitespace() && !"\"'=:,;@&?<>(){}[]".contains(c)) {
            if run.len() >= 8 && looks::is_random(&text[run.clone()]) {
                self.insert(&text[run], Reach::Anywhere);
            }
        }
        // Lists of `password`, `user:password` or `"user" "password"`, and `.pgpass`.
        for line in text.lines().map(str::trim).filter(|line| !line.contains("://")) {
            let last = line.strip_suffix('"').and_then(|line| line.split_once("\" \"")).map(|(_, last)| last);
            let last = last.or_else(|| line.rsplit(':').next().filter(|_| !line.contains([' ', '=', '"', '<', '['])));
            if let Some(last) = last.filter(|last| last.len() < text.len()) {
                self.add_whole(named, last);
            }
        }
    }

    fn add_forms(&mut self, text: &str, kind: Text) {
        for span in forms::find(text, kind) {
            let part = &text[span];
            self.add_whole(Named::Credential, part);
            // `auth` in a Docker config, and HTTP's basic authentication.
            if let Some(pair) = from_base64(part).and_then(|bytes| String::from_utf8(bytes).ok()) {
                self.add_whole(Named::Credential, pair.split_once(':').map_or(&pair, |(_, password)| password));
            }
        }
    }

    fn add_whole(&mut self, named: Named, text: &str) {
        if text.len() >= SHORTEST_SECRET
            && let Some(reach) = reach(named, text)
        {
            self.insert(text, reach);
        }
    }

    fn insert(&mut self, text: &str, reach: Reach) {
        if self.is_public(text) {
            return;
        }
        let mut keep = |bytes: Vec<u8>| {
            let kept = self.secrets.entry(bytes.into()).or_insert(reach);
            *kept = reach.max(*kept);
        };
        if text.len() <= LONGEST_VERBATIM {
            keep(text.into());
        }
        let skeleton = skeleton_bytes(text.as_bytes());
        if skeleton.len() >= SHORTEST_SECRET {
            keep(skeleton);
        }
    }

    pub(super) fn index(&mut self) -> Index {
        Index::new(std::mem::take(&mut self.secrets))
    }
}

/// Where a confidential value of this name is masked, if anywhere but in its own place.
pub fn reach(named: Named, text: &str) -> Option<Reach> {
    if looks::is_random(text) {
        return Some(Reach::Anywhere);
    }
    if named == Named::Setting || looks::is_common_word(text) || looks::is_reference_or_switch(text) {
        return None;
    }
    let is_short_word = looks::is_word(text) && text.len() < 16;
    let is_file = text.contains('\n') || text.contains(": ");
    if named == Named::Unknown && (is_short_word || is_file || looks::is_locator_or_amount(text)) {
        return None;
    }
    let is_plain = text.split(' ').all(looks::is_name) || text.parse::<f64>().is_ok();
    Some(if is_short_word || is_plain && named < Named::Credential || text.len() < 8 {
        Reach::Alone
    } else {
        Reach::Anywhere
    })
}
