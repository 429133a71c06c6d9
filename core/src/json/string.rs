//! Writes JSON strings.

use crate::data::digits::put_hex_bytes;

/// Appends `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD, and every control
/// character is escaped, so that the result is safe on a terminal.
#[inline]
pub fn put_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    if is_plain(text) {
        out.extend_from_slice(text);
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

/// Whether it is ASCII that needs no escape. Without an early exit, the loop has no branch.
#[inline]
fn is_plain(text: &[u8]) -> bool {
    const SPECIAL: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], b' ');
        while byte < 0x7f {
            table[byte as usize] = byte == b'"' || byte == b'\\';
            byte += 1;
        }
        table
    };
    !text.iter().fold(false, |found, &byte| found | SPECIAL[usize::from(byte)])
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
