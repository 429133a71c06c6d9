//! Writes MessagePack, which is how the model holds a dynamic value, as JSON.

use std::{borrow::Cow, ops::Range};

use super::{
    Style,
    keys::{has_repeats, unique_keys},
    put::{put_bool, put_float, put_text},
    string::{put_hex_string, put_string},
    tag,
};
use crate::data::{
    digits::{put_signed, put_unsigned},
    dynamic::{DynamicCursor, Token},
    values::widen,
};

/// Deeper values are written as bytes. This is below the default limit on nesting.
const DEEPEST: usize = 96;

/// Appends one MessagePack value as JSON.
pub fn put_dynamic(out: &mut Vec<u8>, packed: &[u8], style: Style) {
    let start = out.len();
    let mut writer = Unpacker { out, input: DynamicCursor::new(packed), style, keys: Vec::new() };
    if writer.value(0).is_none() || writer.input.end().is_err() {
        out.truncate(start);
        tag::put_hex(out, tag::MESSAGEPACK, packed);
    }
}

/// The name under which a map's key appears in readable JSON. `key` is one whole value.
pub(crate) fn key_name(key: &[u8]) -> Cow<'_, str> {
    match DynamicCursor::new(key).token() {
        Some(Token::Text(text)) => String::from_utf8_lossy(text),
        Some(Token::Blob(bytes)) => hex::encode(bytes).into(),
        Some(Token::Array(_) | Token::Map(_)) => hex::encode(key).into(),
        _ => {
            let mut text = Vec::new();
            put_dynamic(&mut text, key, Style::Readable);
            String::from_utf8_lossy(&text).trim_matches('"').to_owned().into()
        }
    }
}

struct Unpacker<'a> {
    out: &'a mut Vec<u8>,
    input: DynamicCursor<'a>,
    style: Style,
    /// Where the keys of the open maps are in `out`.
    keys: Vec<Range<usize>>,
}

impl Unpacker<'_> {
    fn value(&mut self, depth: usize) -> Option<()> {
        let start = self.input;
        let exact = self.style == Style::Exact;
        let (token, shortest) = self.input.spelled_token()?;
        if (exact && !shortest) || depth > DEEPEST || matches!(token, Token::Extension(_)) {
            self.input = start;
            tag::put_hex(self.out, tag::MESSAGEPACK, self.input.skip()?);
            return Some(());
        }
        match token {
            Token::Nil | Token::Extension(_) => self.out.extend_from_slice(b"null"),
            Token::Bool(value) => put_bool(self.out, value),
            Token::Unsigned(value) => put_unsigned(self.out, value),
            Token::Signed(value) => put_signed(self.out, value),
            Token::Single(bits) => self.float(widen(bits), 32, exact.then_some(tag::FLOAT32)),
            Token::Double(bits) => {
                let looks_like_text = !f64::from_bits(bits).is_finite();
                self.float(bits, 64, (exact && looks_like_text).then_some(tag::FLOAT64));
            }
            Token::Text(text) => put_text(self.out, text, self.style),
            Token::Blob(bytes) if exact => tag::put_hex(self.out, tag::BINARY, bytes),
            Token::Blob(bytes) => put_hex_string(self.out, bytes),
            Token::Array(count) => self.array(count, |writer| writer.value(depth + 1))?,
            Token::Map(count) if exact && !self.has_plain_keys(count)? => {
                tag::open(self.out, tag::MAP);
                self.array(count, |writer| writer.array(2, |writer| writer.value(depth + 1)))?;
                self.out.push(b'}');
            }
            Token::Map(count) => self.object(count, depth + 1)?,
        }
        Some(())
    }

    fn float(&mut self, word: u64, bits: u8, tag: Option<&str>) {
        tag.inspect(|tag| tag::open(self.out, tag));
        put_float(self.out, word, bits, self.style);
        self.out.extend(tag.map(|_| b'}'));
    }

    fn array(&mut self, count: u32, element: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        self.out.push(b'[');
        for index in 0..count {
            self.out.extend((index > 0).then_some(b','));
            element(self)?;
        }
        self.out.push(b']');
        Some(())
    }

    /// Whether an object with the keys of the map ahead would read back as that map.
    fn has_plain_keys(&self, count: u32) -> Option<bool> {
        let mut input = self.input;
        let mut keys = Vec::new();
        for _ in 0..count {
            match input.spelled_token()? {
                (Token::Text(key), true) if str::from_utf8(key).is_ok() => keys.push(key),
                _ => return Some(false),
            }
            input.skip()?;
        }
        let looks_tagged = keys.first().is_some_and(|key| key.starts_with(b"$"));
        Some(!looks_tagged && !has_repeats(&keys, |key| key))
    }

    fn object(&mut self, count: u32, depth: usize) -> Option<()> {
        let outer_keys = self.keys.len();
        self.out.push(b'{');
        for index in 0..count {
            self.out.extend((index > 0).then_some(b','));
            self.key(depth)?;
            self.out.push(b':');
            self.value(depth)?;
        }
        self.out.push(b'}');
        if self.style == Style::Readable {
            self.add_suffixes(outer_keys);
        }
        self.keys.truncate(outer_keys);
        Some(())
    }

    /// Writes a key of any type as a string.
    fn key(&mut self, depth: usize) -> Option<()> {
        let start = self.out.len();
        if let Token::Array(_) | Token::Map(_) = self.input.peek()? {
            // Quoting keys inside keys would double their escapes at each level.
            put_hex_string(self.out, self.input.skip()?);
        } else {
            self.value(depth)?;
        }
        if self.out[start] != b'"' {
            let text = self.out.split_off(start);
            put_string(self.out, &text);
        }
        self.keys.push(start + 1..self.out.len() - 1);
        Some(())
    }

    /// Makes the keys of the object just written differ.
    fn add_suffixes(&mut self, outer_keys: usize) {
        let places = &self.keys[outer_keys..];
        let names: Vec<_> = places.iter().map(|place| &self.out[place.clone()]).collect();
        if !has_repeats(&names, |name| name) {
            return;
        }
        let keys = unique_keys(names.iter().map(|name| str::from_utf8(name).unwrap_or_default()));
        let mut text = Vec::new();
        let mut done = places[0].start;
        for (place, key) in places.iter().zip(keys) {
            text.extend_from_slice(&self.out[done..place.start]);
            text.extend_from_slice(key.as_bytes());
            done = place.end;
        }
        self.out.splice(places[0].start..done, text);
    }
}
