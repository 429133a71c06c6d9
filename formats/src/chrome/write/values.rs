//! Writes values as the JSON that they were read from, also where that is not strictly JSON.

use std::io::Write;

use tracebridge_core::{
    digits::{put_signed, put_unsigned},
    dynamic::{DynamicCursor, Token},
    json::{self, Style},
    model::Type,
    values::{Cursor, widen},
};

use crate::chrome::numbers::{self, Spelling};

/// Writes the values of one entry, in order.
pub(super) struct ValueWriter<'a> {
    /// The words of the spellings that are still to come.
    spellings: &'a [u8],
    /// The texts and doubles so far.
    count: u64,
}

impl<'a> ValueWriter<'a> {
    /// `spellings` is at the entry's list of those.
    pub fn new(spellings: Option<Cursor<'a>>) -> Self {
        let words = |mut list: Cursor<'a>| {
            let count = list.word();
            list.take(8 * count as usize)
        };
        Self { spellings: spellings.map_or(&[], words), count: 0 }
    }

    pub fn put(&mut self, out: &mut Vec<u8>, ty: &Type, mut value: Cursor<'_>) {
        match ty {
            Type::Text => self.put_token(out, Token::Text(value.bytes())),
            Type::Float(_) => self.put_token(out, Token::Double(value.word())),
            Type::Dynamic => self.put_dynamic(out, value.bytes()),
            _ => json::put_value(out, ty, &mut value, Style::Readable),
        }
    }

    fn next_spelling(&mut self) -> Spelling {
        self.count += 1;
        let Some((&word, later)) = self.spellings.split_first_chunk() else { return Spelling::Shortest };
        let (index, spelling) = Spelling::of_word(u64::from_le_bytes(word));
        if index + 1 != self.count {
            return Spelling::Shortest;
        }
        self.spellings = later;
        spelling
    }

    /// After an edit, a spelling may be that of another value. It is used only if it would be read for this one.
    fn put_token(&mut self, out: &mut Vec<u8>, token: Token<'_>) {
        match token {
            Token::Text(text) => {
                let is_wide = || numbers::double(text).is_some_and(|(_, own)| own == Spelling::Text);
                if self.next_spelling() == Spelling::Text && is_wide() {
                    put_number_or_text(out, text);
                } else {
                    put_text(out, text);
                }
            }
            Token::Double(bits) => put_double(out, f64::from_bits(bits), self.next_spelling()),
            Token::Single(bits) => put_double(out, f64::from_bits(widen(bits)), Spelling::Shortest),
            Token::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Token::Unsigned(number) => put_unsigned(out, number),
            Token::Signed(number) => put_signed(out, number),
            Token::Blob(bytes) | Token::Extension(bytes) => put_text(out, hex::encode(bytes).as_bytes()),
            Token::Nil => out.extend_from_slice(b"null"),
            Token::Array(_) => out.push(b'['),
            Token::Map(_) => out.push(b'{'),
        }
    }

    fn put_dynamic(&mut self, out: &mut Vec<u8>, packed: &[u8]) {
        let mut cursor = DynamicCursor::new(packed);
        // For each open object or array: its last byte, and how many keys and values are still to come.
        let mut open: Vec<(u8, u64)> = Vec::new();
        while let Some(token) = cursor.token() {
            let is_key = open.last().is_some_and(|&(last, left)| last == b'}' && left.is_multiple_of(2));
            open.last_mut().into_iter().for_each(|(_, left)| *left -= 1);
            match token {
                Token::Text(key) if is_key => put_text(out, key),
                _ => self.put_token(out, token),
            }
            match token {
                Token::Array(_) => open.push((b']', token.inner_values())),
                Token::Map(_) => open.push((b'}', token.inner_values())),
                _ => {}
            }
            let has_opened = token.inner_values() > 0;
            while let Some((last, _)) = open.pop_if(|(_, left)| *left == 0) {
                out.push(last);
            }
            if !open.is_empty() && !has_opened {
                out.push(if is_key { b':' } else { b',' });
            }
        }
    }
}

fn put_double(out: &mut Vec<u8>, value: f64, spelling: Spelling) {
    if let Spelling::Digits(count) = spelling {
        let text = numbers::with_digits(value, count);
        if numbers::double(text.as_bytes()) == Some((value, spelling)) {
            return out.extend_from_slice(text.as_bytes());
        }
    }
    match value {
        f64::INFINITY => out.extend_from_slice(b"Infinity"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
        _ => _ = write!(out, "{value:?}"),
    }
}

/// Writes a text without quotes if it is a number.
pub(super) fn put_number_or_text(out: &mut Vec<u8>, text: &[u8]) {
    if numbers::is_number(text) { out.extend_from_slice(text) } else { put_text(out, text) }
}

/// Writes a string. Half of a surrogate pair gets its escape back, and other stray bytes stay as they are.
pub(super) fn put_text(out: &mut Vec<u8>, mut text: &[u8]) {
    if text.is_ascii() {
        return json::put_string(out, text);
    }
    out.push(b'"');
    while let Some(chunk) = text.utf8_chunks().next() {
        let start = out.len();
        json::put_string(out, chunk.valid().as_bytes());
        out.pop();
        out.remove(start);
        text = match &text[chunk.valid().len()..] {
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, rest @ ..] => {
                _ = write!(out, "\\u{:04x}", 0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f));
                rest
            }
            rest => {
                out.extend_from_slice(chunk.invalid());
                &rest[chunk.invalid().len()..]
            }
        };
    }
    out.push(b'"');
}
