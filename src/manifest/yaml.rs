//! YAML as sigs.k8s.io/yaml reads it. Errors give a line and never quote the text, which may be a Secret.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::prelude::*;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::scalar;

pub const MAX_DEPTH: usize = 100;
/// The most memory that the copies made for anchors and aliases may take in one document.
const MAX_ALIAS_BYTES: usize = 32 << 20;
/// Each repair reads the text again; this bounds all of them together.
const MAX_REPAIRED_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

impl SyntaxError {
    pub fn too_deep(line: usize) -> SyntaxError {
        SyntaxError { line, message: format!("nested more than {MAX_DEPTH} levels deep") }
    }
}

/// Every document of `text`.
pub fn load(text: &str) -> Result<Vec<Value>, SyntaxError> {
    Ok(load_noting_aliases(text)?.0)
}

/// Also whether there is an alias.
pub(super) fn load_noting_aliases(text: &str) -> Result<(Vec<Value>, bool), SyntaxError> {
    let mut text = Cow::from(text);
    let mut repairs = 0..MAX_REPAIRED_BYTES / text.len().max(1024);
    loop {
        let parser = Parser::new_from_str(&text);
        let mut loader =
            Loader { parser, line: 1, anchors: HashMap::new(), copied: 0, has_aliases: false, tight_comment: None };
        let (documents, tight_comment) = (loader.documents(), loader.tight_comment);
        // go-yaml reads `"text"#comment`, which a template's `-}}` easily makes, and the parser does not.
        match tight_comment.and_then(|from| text.char_indices().skip(from).find(|(_, c)| *c == '#')) {
            Some((at, _)) if repairs.next().is_some() => text.to_mut().insert(at, ' '),
            _ => return Ok((documents?, loader.has_aliases)),
        }
    }
}

/// Block-style YAML with sorted keys and no folded lines.
pub fn write(value: &impl serde::Serialize) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).expect("JSON values can be written as YAML")
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
    anchors: HashMap<usize, (Value, Extent)>,
    copied: usize,
    has_aliases: bool,
    /// The character at or after which a comment lacks the space before it.
    tight_comment: Option<usize>,
}

impl<'a> Loader<'a> {
    fn documents(&mut self) -> Result<Vec<Value>, SyntaxError> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(documents),
                event if event.is_node() => documents.push(self.node(event, 0)?),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>, SyntaxError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                self.line = error.marker().line();
                self.tight_comment =
                    matches!(error.kind(), ErrorKind::CommentNotSeparated).then(|| error.marker().index());
                Err(match error.kind() {
                    ErrorKind::UnexpectedCharacter { .. } => self.error("this character cannot start a YAML value"),
                    ErrorKind::RecursionLimitExceeded => SyntaxError::too_deep(self.line),
                    _ => self.error(error.info()),
                })
            }
            None => Err(self.error("the text ends too early")),
        }
    }

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line, message: message.into() }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, SyntaxError> {
        if depth > MAX_DEPTH {
            return Err(SyntaxError::too_deep(self.line));
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => self.scalar(&value, style, tag.as_deref())?,
            Event::SequenceStart { .. } => self.sequence(depth)?,
            Event::MappingStart { .. } => self.mapping(depth)?,
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, depth),
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            let extent = Extent::of(&value);
            self.charge(extent)?;
            self.anchors.insert(anchor, (value.clone(), extent));
        }
        Ok(value)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value, SyntaxError> {
        let extent = self.anchors.get(&anchor).ok_or_else(|| self.error("an anchor contains itself"))?.1;
        if depth + extent.depth > MAX_DEPTH {
            return Err(SyntaxError::too_deep(self.line));
        }
        self.charge(extent)?;
        self.has_aliases = true;
        Ok(self.anchors[&anchor].0.clone())
    }

    fn charge(&mut self, extent: Extent) -> Result<(), SyntaxError> {
        self.copied += extent.bytes;
        if self.copied > MAX_ALIAS_BYTES {
            return Err(self.error(format!("aliases expand to more than {} MiB", MAX_ALIAS_BYTES >> 20)));
        }
        Ok(())
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, SyntaxError> {
        let resolved = || scalar::resolve(text).ok_or_else(|| self.error("infinity and NaN cannot be sent as JSON"));
        match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default()).as_deref() {
            None if matches!(style, ScalarStyle::Plain { .. }) => resolved(),
            Some("int" | "float" | "bool" | "null") => resolved(),
            Some("binary") => match BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")) {
                Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into()),
                Err(_) => Err(self.error("a !!binary value is not base64")),
            },
            _ => Ok(text.into()),
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    /// A later key wins over an earlier one, and that includes the keys that `<<` brings.
    fn mapping(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut map = Map::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(map.into());
            }
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match self.node(event, depth + 1)? {
                Value::String(key) => key,
                Value::Number(key) if key.is_f64() => scalar::float_key(key.as_f64().unwrap_or_default()),
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                _ => return Err(self.error("a key must be text; is this a template that was not rendered?")),
            };
            let event = self.next()?;
            match self.node(event, depth + 1)? {
                Value::Array(sources) if merges => {
                    sources.into_iter().rev().try_for_each(|s| self.merge(&mut map, s))?
                }
                source if merges => self.merge(&mut map, source)?,
                value => drop(map.insert(key, value)),
            }
        }
    }

    fn merge(&self, into: &mut Map<String, Value>, source: Value) -> Result<(), SyntaxError> {
        let Value::Object(source) = source else { return Err(self.error("<< needs a map or a list of maps")) };
        into.extend(source);
        Ok(())
    }
}

/// How deep a value is, and roughly how much memory a copy takes.
#[derive(Clone, Copy)]
pub struct Extent {
    pub depth: usize,
    bytes: usize,
}

impl Extent {
    pub fn of(value: &Value) -> Extent {
        const MAP_NODE_BYTES: usize = 640;
        let own = |bytes| Extent { depth: 0, bytes: bytes + size_of::<Value>() };
        let with = |parent: Extent, child: &Value| {
            let child = Extent::of(child);
            Extent { depth: parent.depth.max(child.depth + 1), bytes: parent.bytes + child.bytes }
        };
        match value {
            Value::String(text) => own(text.len()),
            Value::Array(items) => items.iter().fold(own(0), with),
            Value::Object(map) => {
                map.values().fold(own(MAP_NODE_BYTES + map.keys().map(String::len).sum::<usize>()), with)
            }
            _ => own(0),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_and_merges_follow_go_yaml() {
        let text =
            "base: &b {a: 1, b: 1}\nm: {a: 0, <<: *b, b: 2}\nl: {<<: [{k: 1}, {k: 2}]}\non: 1\n0x10: 1\nd: 1\nd: 2";
        let expected =
            json!({"base": {"a": 1, "b": 1}, "m": {"a": 1, "b": 2}, "l": {"k": 1}, "true": 1, "16": 1, "d": 2});
        assert_eq!(load(text).unwrap(), [expected]);
    }

    #[test]
    fn float_keys_and_tight_comments_follow_go_yaml() {
        let text = "0.000001: 'ä'#c\n3.14159265358979: [1]#c\n1234567.5: |#c\n  x # y\n";
        assert_eq!(load(text).unwrap(), [json!({"1e-06": "ä", "3.1415927": [1], "1.2345675e+06": "x # y\n"})]);
    }

    #[test]
    fn tags_override_the_spelling() {
        assert_eq!(load("[!!str 1, !!int '1', !!binary aGk=, !mine 1]").unwrap(), [json!(["1", 1, "hi", "1"])]);
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(9));
        let bomb = "a0: &a0 x\n".to_owned() + &(0..12).map(level).collect::<String>();
        assert_eq!(load(&bomb).unwrap_err().message, "aliases expand to more than 32 MiB");
        let nest = |inner: &str| format!("{}{inner}{}", "[".repeat(60), "]".repeat(60));
        for deep in ["[".repeat(100_000), format!("a: &a {}\nb: {}", nest("x"), nest("*a"))] {
            assert_eq!(load(&deep).unwrap_err().message, "nested more than 100 levels deep");
        }
    }
}
