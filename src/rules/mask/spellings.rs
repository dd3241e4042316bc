//! Undoes what templates do to a value. Decoding the little text that is printed costs far less than encoding every
//! secret in every way, and it also covers one encoding within another.

use std::ops::Range;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const SHORTEST_BASE64: usize = 8;
const MOST_NESTED_ESCAPES: usize = 4;
const ENTITIES: [(&str, char); 5] = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"'), ("&apos;", '\'')];

/// Text made from another, with the place that each of its bytes came from.
#[derive(Default)]
pub struct Decoded {
    pub bytes: Vec<u8>,
    sources: Vec<Range<usize>>,
}

impl Decoded {
    pub fn source(&self, span: Range<usize>) -> Range<usize> {
        self.sources[span.start].start..self.sources[span.end - 1].end
    }

    fn push(&mut self, byte: u8, source: Range<usize>) {
        self.bytes.push(byte);
        self.sources.push(source);
    }

    fn unescaped(&self) -> Decoded {
        let (mut plain, mut at) = (Decoded::default(), 0);
        while at < self.bytes.len() {
            let escape = escape(&self.bytes[at..]);
            let length = escape.map_or(1, |(_, length)| length);
            let source = self.source(at..at + length);
            match escape {
                Some((character, _)) if self.bytes[at] == b'%' => plain.push(character as u8, source),
                Some((character, _)) => {
                    character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| plain.push(byte, source.clone()));
                }
                None => plain.push(self.bytes[at], source),
            }
            at += length;
        }
        plain
    }
}

/// What is left of a text after any quoting, escaping, folding, indenting or change of case.
pub fn skeleton(text: &[u8]) -> Decoded {
    let mut plain = Decoded { bytes: text.to_vec(), sources: (0..text.len()).map(|at| at..at + 1).collect() };
    for _ in 0..MOST_NESTED_ESCAPES {
        if !has_escape(&plain.bytes) {
            break;
        }
        plain = plain.unescaped();
    }
    let mut skeleton = Decoded::default();
    for (byte, source) in plain.bytes.into_iter().zip(plain.sources).filter(|(byte, _)| is_kept(byte)) {
        skeleton.push(byte.to_ascii_lowercase(), source);
    }
    skeleton
}

/// The bytes of [`skeleton`], faster.
pub fn skeleton_bytes(text: &[u8]) -> Vec<u8> {
    if has_escape(text) {
        return skeleton(text).bytes;
    }
    let mut bytes = text.to_ascii_lowercase();
    bytes.retain(is_kept);
    bytes
}

/// A query has `+` for a space.
fn is_kept(byte: &u8) -> bool {
    !matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'+' | b'\\' | b'"' | b'\'')
}

fn has_escape(text: &[u8]) -> bool {
    b"\\%&".iter().any(|start| text.contains(start)) && (0..text.len()).any(|at| escape(&text[at..]).is_some())
}

/// The character that an escape of JSON, YAML, Go, HTML or a URL stands for, and the escape's length.
fn escape(text: &[u8]) -> Option<(char, usize)> {
    let number = |digits: Range<usize>, radix| {
        let digits = text.get(digits).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?;
        char::from_u32(u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?)
    };
    match text {
        [b'%', ..] => Some((number(1..3, 16)?, 3)),
        [b'\\', b'n' | b'r' | b't', ..] => Some((' ', 2)),
        [b'\\', b'x', ..] => Some((number(2..4, 16)?, 4)),
        [b'\\', b'u', ..] => Some((number(2..6, 16)?, 6)),
        [b'\\', b'U', ..] => Some((number(2..10, 16)?, 10)),
        [b'&', b'#', rest @ ..] => {
            let end = 2 + rest.iter().take(8).position(|&byte| byte == b';')?;
            Some((if rest[0] == b'x' { number(3..end, 16) } else { number(2..end, 10) }?, end + 1))
        }
        [b'&', ..] => {
            let (entity, character) = ENTITIES.iter().find(|(entity, _)| text.starts_with(entity.as_bytes()))?;
            Some((*character, entity.len()))
        }
        _ => None,
    }
}

pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let text = text.trim();
    if text.contains('\n') { BASE64.decode(text.replace(['\r', '\n'], "")).ok() } else { BASE64.decode(text).ok() }
}

/// Each stretch of the text that may be base64, decoded from each of the four places at which it may begin.
pub fn base64_within(text: &[u8]) -> Vec<Decoded> {
    let mut all = Vec::new();
    let (mut digits, mut places) = (Vec::new(), Vec::new());
    let mut is_in_margin = false;
    for (at, &byte) in text.iter().chain(b".").enumerate() {
        // Long base64 is wrapped, and then indented.
        is_in_margin = byte == b'\n' || byte == b'\r' || is_in_margin && byte == b' ';
        let digit = match byte {
            b'-' => b'+',
            b'_' => b'/',
            _ => byte,
        };
        if digit.is_ascii_alphanumeric() || digit == b'+' || digit == b'/' {
            digits.push(digit);
            places.push(at);
        } else if !is_in_margin {
            if digits.len() >= SHORTEST_BASE64 && digits.iter().any(u8::is_ascii_uppercase) {
                all.extend((0..4).filter_map(|skipped| decode(text, &digits[skipped..], &places[skipped..])));
            }
            digits.clear();
            places.clear();
        }
    }
    all
}

fn decode(text: &[u8], digits: &[u8], places: &[usize]) -> Option<Decoded> {
    let usable = digits.len() - usize::from(digits.len() % 4 == 1);
    let bytes = BASE64.decode(&digits[..usable]).ok()?;
    let mut sources = Vec::from_iter((0..bytes.len()).map(|at| places[at * 4 / 3]..places[at * 4 / 3 + 1] + 1));
    let last = sources.last_mut()?;
    last.end += text[last.end..].iter().take_while(|&&byte| byte == b'=').count();
    Some(Decoded { bytes, sources })
}
