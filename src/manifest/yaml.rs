//! YAML as sigs.k8s.io/yaml reads it. Errors give a line and never quote the text, which may be a Secret.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;

use base64::prelude::*;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::large::MAX_OBJECT_BYTES;
use super::scalar;

pub const MAX_DEPTH: usize = 100;
/// The most memory that the copies made for anchors and aliases may take in one document.
const MAX_ALIAS_BYTES: usize = 32 << 20;
/// Each repair reads the text again; this bounds all of them together.
const MAX_REPAIRED_BYTES: usize = 16 << 20;
/// The least memory that a map with a key takes.
const MAP_NODE_BYTES: usize = 640;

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

    pub fn too_large(line: usize) -> SyntaxError {
        let message =
            format!("the object is larger than the {} MiB that an API server accepts", MAX_OBJECT_BYTES >> 20);
        SyntaxError { line, message }
    }
}

/// Every document of `text`.
pub fn load(text: &str) -> Result<Vec<Value>, SyntaxError> {
    Ok(load_noting_aliases(text)?.0)
}

/// Also whether there is an alias.
pub(super) fn load_noting_aliases(text: &str) -> Result<(Vec<Value>, bool), SyntaxError> {
    read(text, |loader, event| {
        loader.room = usize::MAX;
        loader.node(event, 0)
    })
}

/// The same documents as JSON text, which is slower but takes little more memory than the YAML does.
pub(super) fn load_as_json(text: &str) -> Result<(Vec<String>, bool), SyntaxError> {
    read(text, |loader, event| {
        let mut json = String::new();
        loader.written = 0;
        loader.write_json(event, 0, false, &mut json)?;
        Ok(json)
    })
}

fn read<T>(
    text: &str,
    document: impl for<'a> Fn(&mut Loader<'a>, Event<'a>) -> Result<T, SyntaxError>,
) -> Result<(Vec<T>, bool), SyntaxError> {
    let mut text = Cow::from(text);
    let mut repairs = 0..(MAX_REPAIRED_BYTES / text.len().max(1024));
    loop {
        let mut loader = Loader {
            parser: Parser::new_from_str(&text),
            line: 1,
            anchors: HashMap::new(),
            copied: 0,
            room: 0,
            written: 0,
            has_aliases: false,
            tight_comment: None,
        };
        let (documents, tight_comment) = (loader.documents(&document), loader.tight_comment);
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
    /// The memory that the `Value` being built may still take.
    room: usize,
    /// How many values of the current object have been written as JSON.
    written: usize,
    has_aliases: bool,
    /// The character at or after which a comment lacks the space before it.
    tight_comment: Option<usize>,
}

impl<'a> Loader<'a> {
    fn documents<T>(
        &mut self,
        document: impl Fn(&mut Self, Event<'a>) -> Result<T, SyntaxError>,
    ) -> Result<Vec<T>, SyntaxError> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(documents),
                event if event.is_node() => documents.push(document(self, event)?),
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
        let bytes = if matches!(event, Event::MappingStart { .. }) { MAP_NODE_BYTES } else { size_of::<Value>() };
        self.room = self.room.checked_sub(bytes).ok_or_else(|| SyntaxError::too_large(self.line))?;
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
            if is_merge_key(&event) {
                let event = self.next()?;
                let sources = self.node(event, depth + 1)?;
                self.merge(&mut map, sources)?;
            } else {
                let key = self.node(event, depth + 1)?;
                let key = self.key(key)?;
                let event = self.next()?;
                map.insert(key, self.node(event, depth + 1)?);
            }
        }
    }

    fn key(&self, key: Value) -> Result<String, SyntaxError> {
        match key {
            Value::String(key) => Ok(key),
            Value::Number(key) if key.is_f64() => Ok(scalar::float_key(key.as_f64().unwrap_or_default())),
            Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
            _ => Err(self.error("a key must be text; is this a template that was not rendered?")),
        }
    }

    fn merge(&self, into: &mut Map<String, Value>, sources: Value) -> Result<(), SyntaxError> {
        let sources = if let Value::Array(sources) = sources { sources } else { vec![sources] };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else { return Err(self.error("<< needs a map or a list of maps")) };
            into.extend(source);
        }
        Ok(())
    }

    /// Writes maps and lists as they are read. A repeated key is written again, and the JSON parser keeps the last.
    /// `is_items` marks the `items` of a `List`, each of which is an object of its own.
    fn write_json(
        &mut self,
        event: Event<'a>,
        depth: usize,
        is_items: bool,
        json: &mut String,
    ) -> Result<(), SyntaxError> {
        // Each value takes at least two bytes, so the rest of the text need not be read.
        self.written += 1;
        if self.written > MAX_OBJECT_BYTES / 2 {
            return Err(SyntaxError::too_large(self.line));
        }
        let is_streamed = event.anchor_id().is_none() && depth <= MAX_DEPTH;
        let (is_map, open, close) = match event {
            Event::MappingStart { .. } if is_streamed => (true, '{', '}'),
            Event::SequenceStart { .. } if is_streamed => (false, '[', ']'),
            _ => {
                let _ = write!(json, "{}", self.small_node(event, depth)?);
                return Ok(());
            }
        };
        json.push(open);
        loop {
            let mut event = self.next()?;
            if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
                break;
            }
            if is_map && is_merge_key(&event) {
                let (mut merged, event) = (Map::new(), self.next()?);
                let sources = self.small_node(event, depth + 1)?;
                self.merge(&mut merged, sources)?;
                for (key, value) in merged {
                    let _ = write!(json, "{}:{value},", Value::from(key));
                }
                continue;
            }
            let mut holds_items = false;
            if is_map {
                let key = self.small_node(event, depth + 1)?;
                let key = self.key(key)?;
                holds_items = depth == 0 && key == "items";
                let _ = write!(json, "{}:", Value::from(key));
                self.written += 1;
                event = self.next()?;
            } else if is_items {
                self.written = 0;
            }
            self.write_json(event, depth + 1, holds_items, json)?;
            json.push(',');
        }
        json.truncate(json.trim_end_matches(',').len());
        json.push(close);
        Ok(())
    }

    fn small_node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, SyntaxError> {
        self.room = MAX_ALIAS_BYTES;
        self.node(event, depth)
    }
}

fn is_merge_key(event: &Event) -> bool {
    matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })))
}

/// How deep a value is, and roughly how much memory a copy takes.
#[derive(Clone, Copy)]
pub struct Extent {
    pub depth: usize,
    bytes: usize,
}

impl Extent {
    pub fn of(value: &Value) -> Extent {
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
        assert_eq!(serde_json::from_str::<Value>(&load_as_json(text).unwrap().0[0]).unwrap(), expected);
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
