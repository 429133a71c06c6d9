//! Makes any bytes into text that every sink takes, reversibly.

use crate::data::short::ByteSet;

/// The bytes that every sink takes, in any order.
pub(super) const PLAIN: ByteSet<0> = ByteSet::new(1..=0x7f, []);

/// Whether `text` is UTF-8, and without NUL unless `nul` allows it.
#[inline(always)]
pub(super) fn is_storable(text: &[u8], nul: bool) -> bool {
    PLAIN.has_all(text) || (str::from_utf8(text).is_ok() && (nul || !text.contains(&0)))
}

/// Spells NUL and bytes that are not UTF-8 as `\xNN`, and doubles each backslash.
pub(super) fn escape(text: &[u8]) -> String {
    let mut escaped = String::new();
    for chunk in text.utf8_chunks() {
        escaped += &chunk.valid().replace('\\', "\\\\").replace('\0', "\\x00");
        escaped.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    escaped
}

/// Undoes [`escape`].
pub(super) fn unescape(mut escaped: &[u8]) -> Option<Vec<u8>> {
    let mut text = Vec::with_capacity(escaped.len());
    loop {
        escaped = match escaped {
            [] => return Some(text),
            [b'\\', b'x', high, low, rest @ ..] => {
                text.extend(hex::decode([*high, *low]).ok()?);
                rest
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                text.push(*byte);
                rest
            }
        };
    }
}

/// A name for show: storable, and cut to `most` bytes.
pub(super) fn label(name: &str, most: usize) -> String {
    let name = name.replace('\0', "\\x00");
    name[..name.floor_char_boundary(most)].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_readable_and_reversible() {
        let text = b"caf\xc3\xa9 \\x41 \0\xff";
        assert_eq!(escape(text), r"café \\x41 \x00\xff");
        assert_eq!(unescape(escape(text).as_bytes()).unwrap(), text);
    }
}
