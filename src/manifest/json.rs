//! An object as JSON text, and short ways to read the parts of a parsed one.

use bytes::Bytes;
use serde_json::Value;

/// An object kept as JSON text, which takes a tenth of the memory of a parsed `Value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json(Bytes);

impl Json {
    pub fn new(value: &Value) -> Json {
        const LINE_SEPARATORS: [&str; 2] = ["\u{2028}", "\u{2029}"];
        let mut text = value.to_string();
        // The server reads an apply as YAML, where these two break a line. Go's JSON escapes them too.
        if LINE_SEPARATORS.iter().any(|separator| text.contains(separator)) {
            text = text.replace(LINE_SEPARATORS[0], "\\u2028").replace(LINE_SEPARATORS[1], "\\u2029");
        }
        Json(text.into_bytes().into_boxed_slice().into())
    }

    /// For text that has been parsed as JSON before.
    pub fn from_checked(bytes: Bytes) -> Json {
        Json(bytes)
    }

    pub fn parse(&self) -> serde_json::Result<Value> {
        serde_json::from_slice(&self.0)
    }

    /// For text made by [`Json::new`].
    pub fn value(&self) -> Value {
        self.parse().expect("a value of limited depth can be read back")
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }
}

/// The items of a list, and none for any other value.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}

/// Empty for a value that is not a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
