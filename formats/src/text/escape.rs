//! Escapes text from a trace, so that it stays on its line and cannot drive a terminal.

use tracebridge_core::digits::put_hex_bytes;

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

/// Appends what stands between the quotes of a string.
#[inline]
pub(super) fn put_escaped(out: &mut Vec<u8>, mut text: &[u8]) {
    if is_plain(text) {
        return out.extend_from_slice(text);
    }
    while let Some(at) = text.iter().position(|&byte| ESCAPES[usize::from(byte)] != 0) {
        out.extend_from_slice(&text[..at]);
        put_escape(out, text[at]);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

/// Whether `text` is long enough to be tested eight bytes at a time, and needs no escape.
#[inline]
fn is_plain(text: &[u8]) -> bool {
    const ONES: u64 = u64::MAX / 255;
    // Sets the top bit of some byte if one is below `limit`, and of none otherwise.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let is_plain_word = |bytes: &[u8; 8]| {
        let word = u64::from_le_bytes(*bytes);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let special =
            below(word, b' ') | equal(b'\\') | equal(b'\'') | equal(b'"') | equal(b'?') | equal(0x7f);
        special & (ONES * 0x80) == 0
    };
    text.last_chunk().is_some_and(is_plain_word) && text.as_chunks().0.iter().all(is_plain_word)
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
        for (byte, place) in (0..=255).flat_map(|byte| (0..19).map(move |place| (byte, place))) {
            let mut text = *b"plain \xc3\xa9 text, long";
            text[place] = byte;
            assert_eq!(is_plain(&text), ESCAPES[usize::from(byte)] == 0, "{byte} at {place}");
        }
    }
}
