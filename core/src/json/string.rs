//! Writes JSON strings.

use crate::data::{
    digits::put_hex_bytes,
    short::{self, ByteSet},
};

/// The ASCII that needs no escape.
pub(super) const PLAIN: ByteSet<2> = ByteSet::new(b' '..=b'~', *b"\"\\");

/// Appends `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD, and every control
/// character is escaped, so that the result is safe on a terminal.
#[inline(always)]
pub fn put_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    if PLAIN.has_all(text) {
        short::append(out, text);
    } else {
        put_escaped(out, text);
    }
    out.push(b'"');
}

pub(super) fn put_hex_string(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    put_hex_bytes(out, bytes);
    out.push(b'"');
}

fn put_escaped(out: &mut Vec<u8>, text: &[u8]) {
    for chunk in text.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter {
                '"' | '\\' => out.extend_from_slice(&[b'\\', letter as u8]),
                ' '..='~' => out.push(letter as u8),
                '\n' => out.extend_from_slice(b"\\n"),
                '\r' => out.extend_from_slice(b"\\r"),
                '\t' => out.extend_from_slice(b"\\t"),
                _ if letter.is_control() => {
                    out.extend_from_slice(b"\\u00");
                    put_hex_bytes(out, &[letter as u8]);
                }
                _ => out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        if !chunk.invalid().is_empty() {
            out.extend_from_slice("\u{fffd}".as_bytes());
        }
    }
}
