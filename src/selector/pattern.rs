//! A path as reports print it, with wildcards: `*` and `?` within a name, `[*]` for any item, `**` for any depth.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use crate::diff::{Path, Shape, Step};

#[derive(Clone, Debug)]
pub enum Word {
    Any,
    Exact(String),
    Glob(GlobMatcher),
}

impl Word {
    pub fn new(text: &str) -> Result<Word> {
        if text == "*" {
            return Ok(Word::Any);
        }
        if !text.contains(['*', '?']) {
            return Ok(Word::Exact(text.to_owned()));
        }
        let escape = |part: &str| part.split('?').map(globset::escape).collect::<Vec<_>>().join("?");
        // `?` is one byte to globset, and `**` has a meaning of its own there.
        let mut glob = text.split('*').map(escape).collect::<Vec<_>>().join("*");
        while glob.contains("**") {
            glob = glob.replace("**", "*");
        }
        ensure!(glob.len() <= 4096, "a name with wildcards is too long");
        Ok(Word::Glob(GlobBuilder::new(&glob).backslash_escape(false).build()?.compile_matcher()))
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Word::Any => true,
            Word::Exact(word) => word == text,
            Word::Glob(glob) => glob.is_match(text),
        }
    }
}

#[derive(Clone, Debug)]
enum Segment {
    Field(Word),
    /// Some or all of an item's keys.
    Key(Vec<(String, Word)>),
    Value(Word),
    Index(usize),
    AnyItem,
    AnyDepth,
}

impl Segment {
    fn matches(&self, step: &Step) -> bool {
        match (self, step) {
            (Segment::Field(word), Step::Field(name)) => word.matches(name),
            (Segment::Key(wanted), Step::Key(key)) => wanted.iter().all(|(wanted, word)| {
                key.iter().any(|(name, value)| name == wanted && word.matches(&Step::text_of(value)))
            }),
            (Segment::Value(word), Step::Value(value)) => word.matches(&Step::text_of(value)),
            (Segment::Index(wanted), Step::Index(index)) => wanted == index,
            (Segment::AnyItem, step) => step.field().is_none(),
            _ => false,
        }
    }
}

/// The empty pattern covers the whole object.
#[derive(Clone, Debug, Default)]
pub struct Pattern(Vec<Segment>);

/// The numbers of segments that the steps so far can have used up.
type Positions = Vec<usize>;

impl Pattern {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `path` is a match, or lies below one.
    pub fn covers(&self, path: &Path) -> bool {
        self.after(path).contains(&self.0.len())
    }

    /// Why no object of this shape can have the path.
    pub(super) fn fault_in(&self, mut shape: &Shape) -> Option<String> {
        let mut path = String::new();
        for segment in &self.0 {
            match segment {
                Segment::Field(_) if shape.is_keyed() && !path.ends_with("[]") => {
                    return Some(format!("{path} is a list, so write {path}[*]"));
                }
                // A shape knows neither `status` nor the keys of a map.
                Segment::Field(Word::Exact(name)) if name != "status" && !shape.map => {
                    path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                    if shape.lacks(name) {
                        return Some(format!("there is no field {path}"));
                    }
                    shape = shape.field(name);
                }
                Segment::Field(_) | Segment::AnyDepth => return None,
                _ => path += "[]",
            }
        }
        None
    }

    /// Calls `visit` on each outermost match in `value`, which stands at `path` in an object of shape `root`.
    pub fn visit(&self, path: &Path, value: &mut Value, root: &Shape, visit: &mut dyn FnMut(&mut Value)) {
        self.descend(&self.after(path), value, root.at(path), visit);
    }

    fn descend(&self, positions: &Positions, value: &mut Value, shape: &Shape, visit: &mut dyn FnMut(&mut Value)) {
        match value {
            _ if positions.is_empty() => {}
            _ if positions.contains(&self.0.len()) => visit(value),
            Value::Object(map) => {
                for (name, value) in map {
                    self.descend(&self.advance(positions, &Step::Field(name.clone())), value, shape.field(name), visit);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    // Within a whole value, `[name=x]` also finds an item of a list whose key is not known.
                    let fields = item
                        .as_object()
                        .into_iter()
                        .flatten()
                        .filter(|(_, value)| !value.is_object() && !value.is_array());
                    let by_fields = Step::Key(fields.map(|(name, value)| (name.clone(), value.clone())).collect());
                    let steps = [Some(Step::Index(index)), Some(by_fields), shape.step_of(item)];
                    let next = steps.iter().flatten().flat_map(|step| self.advance(positions, step)).collect();
                    self.descend(&self.closure(next), item, shape, visit);
                }
            }
            _ => {}
        }
    }

    fn after(&self, path: &Path) -> Positions {
        path.0.iter().fold(self.closure(vec![0]), |positions, step| self.advance(&positions, step))
    }

    fn advance(&self, positions: &Positions, step: &Step) -> Positions {
        let next = positions.iter().filter_map(|&at| match self.0.get(at) {
            None | Some(Segment::AnyDepth) => Some(at),
            Some(segment) => segment.matches(step).then_some(at + 1),
        });
        self.closure(next.collect())
    }

    /// `**` also stands for no step at all.
    fn closure(&self, mut positions: Positions) -> Positions {
        let past: Vec<_> = positions
            .iter()
            .filter(|&&at| matches!(self.0.get(at), Some(Segment::AnyDepth)))
            .map(|at| at + 1)
            .collect();
        positions.extend(past);
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

impl FromStr for Pattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Pattern> {
        let mut reader = Reader(text.strip_prefix('.').unwrap_or(text));
        let mut segments = Vec::new();
        while !reader.0.is_empty() || segments.is_empty() {
            let segment = if reader.eat("[") {
                let segment = reader.bracketed()?;
                ensure!(reader.eat("]"), "a ] is missing");
                segment
            } else {
                ensure!(segments.is_empty() || reader.eat("."), "expected . or [ before {:?}", reader.0);
                match reader.bare(".[")? {
                    "**" => Segment::AnyDepth,
                    name if name.contains('/') => {
                        bail!("write a key with dots or slashes in brackets, as in labels[\"example.com/key\"]")
                    }
                    name => Segment::Field(Word::new(name)?),
                }
            };
            if !matches!((segments.last(), &segment), (Some(Segment::AnyDepth), Segment::AnyDepth)) {
                segments.push(segment);
            }
        }
        Ok(Pattern(segments))
    }
}

struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn bare(&mut self, ends: &str) -> Result<&'a str> {
        let end = self.0.find(|c: char| ends.contains(c) || c == ']' || c == '"' || c.is_whitespace());
        let (word, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        ensure!(!word.is_empty(), "a name is missing before {rest:?}");
        self.0 = rest;
        Ok(word)
    }

    fn word(&mut self) -> Result<String> {
        if !self.0.starts_with('"') {
            return self.bare("=,").map(str::to_owned);
        }
        let mut strings = serde_json::Deserializer::from_str(self.0).into_iter();
        let word = strings.next().and_then(Result::ok).context("a quoted name is not closed, or has a bad escape")?;
        self.0 = &self.0[strings.byte_offset()..];
        Ok(word)
    }

    fn bracketed(&mut self) -> Result<Segment> {
        if self.eat("=") {
            return Ok(Segment::Value(Word::new(&self.word()?)?));
        }
        let is_quoted = self.0.starts_with('"');
        let mut name = self.word()?;
        if !self.eat("=") {
            return Ok(match name.parse() {
                Ok(index) if !is_quoted => Segment::Index(index),
                _ if name == "*" && !is_quoted => Segment::AnyItem,
                // A shell takes the quotes away from labels["a.b/c"].
                _ => Segment::Field(Word::new(&name)?),
            });
        }
        let mut key = Vec::new();
        loop {
            key.push((name, Word::new(&self.word()?)?));
            if !self.eat(",") {
                return Ok(Segment::Key(key));
            }
            name = self.word()?;
            ensure!(self.eat("="), "expected = after {name:?}");
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn wildcards_match_one_step_and_all_below() {
        let mut path = Path::of(&["spec", "ports"])
            .join(Step::Key(vec![("port".into(), json!(80)), ("protocol".into(), json!("TCP"))]));
        path.0.push(Step::Field("a.b/c".into()));
        let covers = |pattern: &str| pattern.parse::<Pattern>().unwrap().covers(&path);
        for pattern in
            ["spec", ".spec.p*", "spec.ports[*]", "spec.ports[port=80]", "**[\"a.b/*\"]", "**.ports.**[a.b/c]", "*.*"]
        {
            assert!(covers(pattern), "{pattern}");
        }
        for pattern in ["ports", "spec.port", "spec.ports[port=8]", "spec.ports[0]", "spec.ports.*", "spec.ports[*].a"]
        {
            assert!(!covers(pattern), "{pattern}");
        }
    }

    #[test]
    fn malformed_paths_are_refused() {
        for pattern in
            ["", "a..b", "a[", "a[b", "a[\"b]", "a]", "a b", "a[x=]", "a[x=1,y]", "labels.example.com/key", "a."]
        {
            assert!(pattern.parse::<Pattern>().is_err(), "{pattern}");
        }
    }
}
