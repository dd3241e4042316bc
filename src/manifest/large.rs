//! Reads a large document in bounded memory. As a `Value`, a document of small maps takes 100 times its size, so a
//! `List` is parsed one item at a time, and anything else is measured before it is parsed.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value, json};

use super::yaml::{Extent, MAX_DEPTH, SyntaxError};

/// kube-apiserver's `MaxRequestBodyBytes`, which no flag changes.
pub const MAX_OBJECT_BYTES: usize = 3 << 20;
/// A long string takes no extra memory, so an object that is large only for that is left for the server to refuse.
const COUNTED_BYTES_PER_STRING: usize = 64;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct List<'a> {
    api_version: Option<String>,
    kind: String,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    items: &'a RawValue,
}

/// The document itself, or for a large `List`, a `List` for each of its items. `json` is valid, and starts at `line`.
pub fn parts(
    json: &str,
    line: usize,
) -> Result<Box<dyn Iterator<Item = Result<Value, SyntaxError>> + '_>, SyntaxError> {
    if fits_a_request(json) {
        return Ok(Box::new(std::iter::once(parse(json, line))));
    }
    let list = serde_json::from_str::<List>(json).ok();
    let list = list.filter(|list| list.kind.ends_with("List") && list.items.get().starts_with('['));
    let list = list.ok_or_else(|| SyntaxError::too_large(line))?;
    let metadata = list.metadata.map_or(Ok(Value::Null), |metadata| parse(metadata.get(), line))?;
    let hook = &metadata["annotations"]["helm.sh/hook"];
    let mut empty = json!({"kind": list.kind, "metadata": {"annotations": {"helm.sh/hook": hook}}});
    if let Some(api_version) = list.api_version {
        empty["apiVersion"] = api_version.into();
    }
    Ok(Box::new(elements(list.items.get()).map(move |item| {
        let mut list = empty.clone();
        list["items"] = vec![parse(item, line)?].into();
        Ok(list)
    })))
}

fn parse(json: &str, line: usize) -> Result<Value, SyntaxError> {
    if !fits_a_request(json) {
        return Err(SyntaxError::too_large(line));
    }
    match serde_json::from_str(json) {
        Ok(value) if Extent::of(&value).depth <= MAX_DEPTH => Ok(value),
        Ok(_) => Err(SyntaxError::too_deep(line)),
        Err(_) => Err(SyntaxError { line, message: "not valid JSON".into() }),
    }
}

/// The elements of a valid JSON array.
fn elements(array: &str) -> impl Iterator<Item = &str> {
    let mut rest = array;
    std::iter::from_fn(move || {
        let after_separator = rest.trim_start().strip_prefix(['[', ','])?;
        let mut values = Deserializer::from_str(after_separator).into_iter::<&RawValue>();
        let element = values.next()?.ok()?;
        rest = &after_separator[values.byte_offset()..];
        Some(element.get())
    })
}

/// Leaves out the space between values, and the ends of long strings.
fn fits_a_request(json: &str) -> bool {
    if json.len() <= MAX_OBJECT_BYTES {
        return true;
    }
    let (mut size, mut bytes) = (0, json.bytes());
    while let Some(byte) = bytes.next() {
        if byte == b'"' {
            let mut length = 0;
            while let Some(byte) = bytes.next().filter(|&byte| byte != b'"') {
                if byte == b'\\' {
                    bytes.next();
                }
                length += 1;
            }
            size += 2 + COUNTED_BYTES_PER_STRING.min(length);
        } else if !byte.is_ascii_whitespace() {
            size += 1;
        }
        if size > MAX_OBJECT_BYTES {
            return false;
        }
    }
    true
}
