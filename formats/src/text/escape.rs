//! Escapes text from a trace, so that it stays on its line and cannot drive a terminal.

use tracebridge_core::{
    digits::put_hex_bytes,
    short::{self, ByteSet},
};

/// For each byte, what follows the backslash that escapes it, or 0.
const ESCAPES: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 0x80u8 {
        table[byte as usize] = match byte {
            b'\\' | b'\'' | b'"' | b'?' => byte,
            7..=13 => b"abtnvfr"[byte as usize - 7],
            0x1b => b'e',
            _ if byte.is_ascii_control() => b'x',
            _ => 0,
        };
        byte += 1;
    }
    table
};

/// The bytes that have no entry in [`ESCAPES`].
pub(super) const PLAIN: ByteSet<5> = ByteSet::new(b' '..=0xff, *b"\\'\"?\x7f");

/// Appends what stands between the quotes of a string.
#[inline(always)]
pub(super) fn put_escaped(out: &mut Vec<u8>, text: &[u8]) {
    if PLAIN.has_all(text) { short::append(out, text) } else { put_with_escapes(out, text) }
}

fn put_with_escapes(out: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(at) = text.iter().position(|&byte| ESCAPES[usize::from(byte)] != 0) {
        out.extend_from_slice(&text[..at]);
        put_escape(out, text[at]);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

fn put_escape(out: &mut Vec<u8>, byte: u8) {
    let letter = ESCAPES[usize::from(byte)];
    out.extend_from_slice(&[b'\\', letter]);
    if letter == b'x' {
        put_hex_bytes(out, &[byte]);
    }
}

/// A string in quotes.
pub(super) fn quoted(text: &str) -> String {
    let mut out = Vec::new();
    put_escaped(&mut out, text.as_bytes());
    format!("\"{}\"", String::from_utf8_lossy(&out))
}

/// A name, which has no quotes: only its control characters are escaped.
pub(super) fn bare(name: &str) -> String {
    bare_but(name, b"")
}

/// The same, where the control characters in `kept` stay as they are.
pub(super) fn bare_but(name: &str, kept: &[u8]) -> String {
    let mut out = Vec::new();
    for byte in name.bytes() {
        if byte.is_ascii_control() && !kept.contains(&byte) {
            put_escape(&mut out, byte)
        } else {
            out.push(byte)
        }
    }
    String::from_utf8_lossy(&out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_test_agrees_with_the_table() {
        for byte in 0..=255 {
            assert_eq!(PLAIN.has_all(&[byte]), ESCAPES[usize::from(byte)] == 0, "{byte}");
        }
    }
}
