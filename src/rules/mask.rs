//! Replaces secrets by `(secret N)`. Equal values get equal numbers, in the order in which they are met, so a
//! change still shows and there is no hash to guess against.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::prelude::*;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;

use super::messages::scrub_values;
use crate::diff::{Path, Shape, Step};
use crate::findings::{Findings, Obstacle, Resource};
use crate::manifest::Json;
use crate::selector::Rules;

/// A shorter value, such as `true` or `admin`, is masked in its Secret but not searched for elsewhere.
pub(super) const SHORTEST_SECRET: usize = 6;
/// Each line of a key or a file is searched for too, as a chart may indent it.
const SHORTEST_LINE: usize = 16;
/// Longer values would make the automaton large, and are searched for one by one.
const LONGEST_IN_AUTOMATON: usize = 1024;
const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const PUBLIC_IN_A_SECRET: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];

/// How the server quotes a whole object, a patch or raw bytes in an error.
static DUMP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)"\{.*\}"|\{.*\}|map\[.*\]"#).expect("the pattern is fixed"));

pub struct Mask<'a> {
    rules: &'a Rules,
    automaton: AhoCorasick,
    long: Vec<String>,
    /// A value that is part of an object's name, such as a database user, is printed in any case.
    names: String,
    public: HashMap<String, bool>,
    numbers: HashMap<String, usize>,
}

/// The object in which a value stands.
struct Holder<'a> {
    kind: &'a str,
    name: &'a str,
    shape: &'a Shape,
}

impl Holder<'_> {
    fn of(resource: &Resource) -> Holder<'_> {
        Holder { kind: &resource.kind, name: &resource.name, shape: &resource.shape }
    }

    /// Calls `visit` on each secret scalar of `value`, which stands at `path`.
    fn each_secret(&self, rules: &Rules, path: &Path, value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
        match (path.0.first().and_then(Step::field), &mut *value) {
            _ if self.kind != "Secret" => {}
            (None, Value::Object(top)) => {
                top.iter_mut()
                    .for_each(|(name, part)| self.each_secret(&Rules::default(), &Path::of(&[name]), part, visit));
            }
            // Tools other than kubectl also keep copies of an object in its annotations.
            (Some("metadata"), part) => each_scalar(part, &mut |text| {
                if text.as_str().is_some_and(|text| text.contains("\"data\"") || text.contains("\"stringData\"")) {
                    visit(text);
                }
            }),
            (Some(name), _) if PUBLIC_IN_A_SECRET.contains(&name) => {}
            (_, part) => return each_scalar(part, visit),
        }
        for pattern in rules.secret_patterns(self.kind, self.name) {
            pattern.visit(path, value, self.shape, &mut |part| each_scalar(part, visit));
        }
    }
}

fn each_scalar(value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    match value {
        Value::Null => {}
        Value::Object(map) => map.values_mut().for_each(|value| each_scalar(value, visit)),
        Value::Array(items) => items.iter_mut().for_each(|value| each_scalar(value, visit)),
        scalar => visit(scalar),
    }
}

/// Each secret of an object as written, decoded, and as a template may encode it.
pub(super) fn spellings(rules: &Rules, resource: &Resource) -> BTreeSet<String> {
    let mut written = BTreeSet::new();
    for mut version in resource.confidential.iter().filter_map(|version| version.parse().ok()) {
        Holder::of(resource)
            .each_secret(rules, &Path::default(), &mut version, &mut |value| written.extend([Step::text_of(value)]));
    }
    let decode = |text: &String| String::from_utf8(BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()?).ok();
    let decoded: Vec<String> = written.iter().filter_map(decode).collect();
    let mut spellings = BTreeSet::new();
    for text in written.iter().chain(&decoded) {
        spellings.insert(BASE64_STANDARD.encode(text));
        let text = text.trim();
        let quoted = Value::from(text).to_string();
        let quoted = &quoted[1..quoted.len() - 1];
        let as_go_json = quoted.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
        let in_url = utf8_percent_encode(text, URL_RESERVED).to_string();
        spellings.extend([text.to_owned(), quoted.to_owned(), as_go_json, in_url.replace("%20", "+"), in_url]);
        // Within a longer text, such as `user:password`, it is encoded in one of three ways.
        let within_base64 =
            |skip: usize| text.as_bytes().get(skip..).map(|rest| BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]));
        spellings.extend(
            (0..3)
                .filter_map(within_base64)
                .filter(|part| (SHORTEST_SECRET..=LONGEST_IN_AUTOMATON).contains(&part.len())),
        );
        spellings.extend(text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE).map(str::to_owned));
    }
    spellings
}

impl<'a> Mask<'a> {
    pub fn new(findings: &Findings, rules: &'a Rules) -> Mask<'a> {
        let resources = || findings.resources.iter().chain(&findings.hooks);
        let secrets = resources()
            .chain(&findings.unlisted)
            .flat_map(|resource| spellings(rules, resource))
            .filter(|text| text.len() >= SHORTEST_SECRET);
        let (short, long): (BTreeSet<_>, BTreeSet<_>) = secrets.partition(|text| text.len() <= LONGEST_IN_AUTOMATON);
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).dense_depth(1).match_kind(MatchKind::LeftmostLongest);
        let names = resources().flat_map(|resource| [Some(&resource.name), resource.namespace.as_ref()]).flatten();
        Mask {
            rules,
            automaton: builder.build(short).expect("the input is limited in size"),
            long: long.into_iter().collect(),
            names: names.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join("\n"),
            public: HashMap::new(),
            numbers: HashMap::new(),
        }
    }

    pub fn apply(mut self, findings: &mut Findings) {
        findings.unlisted.clear();
        findings.resources.iter_mut().chain(&mut findings.hooks).for_each(|resource| self.resource(resource));
        for release in &mut findings.releases {
            let rejections = release.rejections.iter_mut().map(|obstacle| &mut obstacle.rejection);
            rejections.chain(&mut release.error).chain(&mut release.warnings).for_each(|text| self.scrub(text));
        }
    }

    fn resource(&mut self, resource: &mut Resource) {
        let has_message = resource.obstacle.is_some() || resource.note.is_some() || !resource.warnings.is_empty();
        let own = if has_message { spellings(self.rules, resource) } else { BTreeSet::new() };
        let is_confidential = !std::mem::take(&mut resource.confidential).is_empty();
        let holder = Holder { kind: &resource.kind, name: &resource.name, shape: &resource.shape };
        let changes =
            resource.changes.iter_mut().map(|change| (&mut change.field, [&mut change.live, &mut change.predicted]));
        let drift = resource.drift.iter_mut().map(|drift| (&mut drift.field, [&mut drift.stored, &mut drift.live]));
        for (path, sides) in changes.chain(drift) {
            sides.into_iter().flatten().for_each(|value| self.value(&holder, path, value));
            for step in path.0.iter_mut().filter(|_| holder.kind != "Secret") {
                match step {
                    Step::Field(name) => self.scrub(name),
                    Step::Key(key) => key.iter_mut().for_each(|(_, value)| self.scrub_all(value, false)),
                    Step::Value(value) => self.scrub_all(value, false),
                    Step::Index(_) => {}
                }
            }
        }
        for body in [&mut resource.bodies.before, &mut resource.bodies.after].into_iter().flatten() {
            let mut value = body.value();
            self.value(&holder, &Path::default(), &mut value);
            *body = Json::new(&value);
        }
        let rejection = resource.obstacle.as_mut().map(|Obstacle { rejection, .. }| rejection);
        for text in rejection.into_iter().chain(&mut resource.note).chain(&mut resource.warnings) {
            if is_confidential {
                *text = DUMP.replace_all(text, "(left out)").into_owned();
            }
            self.scrub(text);
            *text = scrub_values(
                text,
                own.iter().filter(|secret| secret.len() < SHORTEST_SECRET || self.names.contains(*secret)),
            );
        }
    }

    fn value(&mut self, holder: &Holder, path: &Path, value: &mut Value) {
        let rules = self.rules;
        holder.each_secret(rules, path, value, &mut |secret| *secret = self.placeholder(&Step::text_of(secret)).into());
        // A Secret's own keys always show, even where `password` is also somebody's password.
        self.scrub_all(value, holder.kind != "Secret");
    }

    fn scrub_all(&mut self, value: &mut Value, keys_too: bool) {
        match value {
            Value::String(text) if !self.is_placeholder(text) => self.scrub(text),
            Value::Number(number) if self.automaton.is_match(&number.to_string()) => {
                *value = self.placeholder(&number.to_string()).into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_all(item, keys_too)),
            Value::Object(map) => {
                for (mut key, mut value) in std::mem::take(map) {
                    if keys_too {
                        self.scrub(&mut key);
                    }
                    self.scrub_all(&mut value, keys_too);
                    map.insert(key, value);
                }
            }
            _ => {}
        }
    }

    fn placeholder(&mut self, secret: &str) -> String {
        if self.is_placeholder(secret) {
            return secret.to_owned();
        }
        let next = self.numbers.len() + 1;
        format!("(secret {})", self.numbers.entry(secret.to_owned()).or_insert(next))
    }

    fn is_placeholder(&self, text: &str) -> bool {
        let number = text.strip_prefix("(secret ").and_then(|rest| rest.strip_suffix(')')?.parse::<usize>().ok());
        number.is_some_and(|number| number <= self.numbers.len())
    }

    fn scrub(&mut self, text: &mut String) {
        if text.len() > LONGEST_IN_AUTOMATON {
            for secret in self.long.iter().filter(|secret| text.contains(*secret)).cloned().collect::<Vec<_>>() {
                *text = text.replace(&secret, &self.placeholder(&secret));
            }
        }
        let (mut scrubbed, mut end) = (String::new(), 0);
        for found in self.automaton.find_iter(text.as_str()).collect::<Vec<_>>() {
            let secret = &text[found.range()];
            if !*self.public.entry(secret.to_owned()).or_insert_with(|| self.names.contains(secret)) {
                scrubbed.extend([&text[end..found.start()], &self.placeholder(secret)]);
                end = found.end();
            }
        }
        if end > 0 {
            *text = scrubbed + &text[end..];
        }
    }
}
