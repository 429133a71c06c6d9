//! Writes MessagePack, which is how the model holds a dynamic value, as JSON.

use std::ops::Range;

use super::{
    Style,
    keys::{has_repeats, unique_keys},
    put::{put_bool, put_float, put_text},
    string::{put_hex_string, put_string},
    tag,
};
use crate::data::{digits::put_wide, values::widen};

/// Deeper values are written as bytes. This is below the default limit on nesting.
const DEEPEST: usize = 96;

/// One scalar, or the start of an array or a map.
#[derive(Clone, Copy)]
enum Token<'a> {
    Nil,
    Bool(bool),
    Integer(i128),
    Float32(u32),
    Float64(u64),
    Text(&'a [u8]),
    Binary(&'a [u8]),
    Extension,
    Array(u64),
    Map(u64),
}

/// Takes a token, and says whether it had its shortest encoding.
fn token<'a>(input: &mut &'a [u8]) -> Option<(Token<'a>, bool)> {
    let marker = *input.split_off_first()?;
    let take = |input: &mut &'a [u8], length: u64| input.split_off(..usize::try_from(length).ok()?);
    // A number of 2^`size` bytes, and whether it is at least `least` and needs them.
    let mut number = |size: u8, least: u64| {
        let value = take(input, 1 << size)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        Some((value, value >= least))
    };
    let least = |size: u8, for_one_byte| if size == 0 { for_one_byte } else { 1 << (4 << size) };
    Some(match marker {
        0x00..=0x7f | 0xe0..=0xff => (Token::Integer((marker as i8).into()), true),
        0x80..=0x8f => (Token::Map((marker & 15).into()), true),
        0x90..=0x9f => (Token::Array((marker & 15).into()), true),
        0xa0..=0xbf => (Token::Text(take(input, (marker & 31).into())?), true),
        0xc0 => (Token::Nil, true),
        0xc1 => return None,
        0xc2 | 0xc3 => (Token::Bool(marker == 0xc3), true),
        0xc4..=0xc6 => {
            let (length, shortest) = number(marker - 0xc4, least(marker - 0xc4, 0))?;
            (Token::Binary(take(input, length)?), shortest)
        }
        0xc7..=0xc9 => {
            let (length, _) = number(marker - 0xc7, 0)?;
            take(input, length + 1).map(|_| (Token::Extension, false))?
        }
        0xca => (Token::Float32(number(2, 0)?.0 as u32), true),
        0xcb => (Token::Float64(number(3, 0)?.0), true),
        0xcc..=0xcf => {
            let (value, shortest) = number(marker - 0xcc, least(marker - 0xcc, 128))?;
            (Token::Integer(value.into()), shortest)
        }
        0xd0..=0xd3 => {
            let size = marker - 0xd0;
            let unused = 64 - (8 << size);
            let value = ((number(size, 0)?.0 << unused) as i64) >> unused;
            (Token::Integer(value.into()), value < -((least(size, 64) / 2) as i64))
        }
        0xd4..=0xd8 => take(input, (1 << (marker - 0xd4)) + 1).map(|_| (Token::Extension, false))?,
        0xd9..=0xdb => {
            let (length, shortest) = number(marker - 0xd9, least(marker - 0xd9, 32))?;
            (Token::Text(take(input, length)?), shortest)
        }
        0xdc..=0xdf => {
            let (count, shortest) = if marker & 1 == 0 { number(1, 16)? } else { number(2, 1 << 16)? };
            (if marker < 0xde { Token::Array(count) } else { Token::Map(count) }, shortest)
        }
    })
}

/// Takes a whole value, however deep, if it is well formed.
pub(super) fn take_value<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (start, mut pending) = (*input, 1u64);
    while pending > 0 {
        pending = (pending - 1).saturating_add(match token(input)?.0 {
            Token::Array(count) => count,
            Token::Map(count) => 2 * count,
            _ => 0,
        });
    }
    Some(&start[..start.len() - input.len()])
}

pub(super) fn put_dynamic(out: &mut Vec<u8>, packed: &[u8], style: Style) {
    let start = out.len();
    let mut writer = Unpacker { out, input: packed, style, keys: Vec::new() };
    if writer.value(0).is_none() || !writer.input.is_empty() {
        out.truncate(start);
        tag::put_hex(out, tag::MESSAGEPACK, packed);
    }
}

struct Unpacker<'a> {
    out: &'a mut Vec<u8>,
    input: &'a [u8],
    style: Style,
    /// Where the keys of the open maps are in `out`.
    keys: Vec<Range<usize>>,
}

impl Unpacker<'_> {
    fn value(&mut self, depth: usize) -> Option<()> {
        let (start, exact) = (self.input, self.style == Style::Exact);
        let (token, shortest) = token(&mut self.input)?;
        if (exact && !shortest) || depth > DEEPEST || matches!(token, Token::Extension) {
            self.input = start;
            tag::put_hex(self.out, tag::MESSAGEPACK, take_value(&mut self.input)?);
            return Some(());
        }
        match token {
            Token::Nil | Token::Extension => self.out.extend_from_slice(b"null"),
            Token::Bool(value) => put_bool(self.out, value),
            Token::Integer(value) => put_wide(self.out, value),
            Token::Float32(bits) => self.float(widen(bits), 32, exact.then_some(tag::FLOAT32)),
            Token::Float64(bits) => {
                let looks_like_text = !f64::from_bits(bits).is_finite();
                self.float(bits, 64, (exact && looks_like_text).then_some(tag::FLOAT64));
            }
            Token::Text(text) => put_text(self.out, text, self.style),
            Token::Binary(bytes) if exact => tag::put_hex(self.out, tag::BINARY, bytes),
            Token::Binary(bytes) => put_hex_string(self.out, bytes),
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

    fn array(&mut self, count: u64, element: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        self.out.push(b'[');
        for index in 0..count {
            self.out.extend((index > 0).then_some(b','));
            element(self)?;
        }
        self.out.push(b']');
        Some(())
    }

    /// Whether an object with the keys of the map ahead would read back as that map.
    fn has_plain_keys(&self, count: u64) -> Option<bool> {
        let (mut input, mut keys) = (self.input, Vec::new());
        for _ in 0..count {
            match token(&mut input)? {
                (Token::Text(key), true) if str::from_utf8(key).is_ok() => keys.push(key),
                _ => return Some(false),
            }
            take_value(&mut input)?;
        }
        let looks_tagged = keys.first().is_some_and(|key| key.starts_with(b"$"));
        Some(!looks_tagged && !has_repeats(&keys, |key| key))
    }

    fn object(&mut self, count: u64, depth: usize) -> Option<()> {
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
        if let Token::Array(_) | Token::Map(_) = token(&mut { self.input })?.0 {
            // Quoting keys inside keys would double their escapes at each level.
            put_hex_string(self.out, take_value(&mut self.input)?);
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
        let (mut text, mut done) = (Vec::new(), places[0].start);
        for (place, key) in places.iter().zip(keys) {
            text.extend_from_slice(&self.out[done..place.start]);
            text.extend_from_slice(key.as_bytes());
            done = place.end;
        }
        self.out.splice(places[0].start..done, text);
    }
}
