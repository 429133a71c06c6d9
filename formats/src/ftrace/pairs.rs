//! Finds the `key=value` fields in the text of any event. What is left over is its `message`.

use super::{
    fields::{Fields, Kind},
    scan::{Scan, hexadecimal, is_word_byte, number_in, signed},
    templates::LONGEST_COMM,
};

/// With more keys than this, a text is kept whole.
const MOST_KEYS: usize = 256;
/// The kernel prints these in hexadecimal, and without `0x`.
const HEX_KEYS: [&[u8]; 7] = [
    b"clone_flags",
    b"sa_handler",
    b"sa_flags",
    b"__probe_ip",
    b"__probe_func",
    b"__probe_ret_ip",
    b"childmask",
];

/// A key in a text.
#[derive(Clone, Copy)]
struct Key {
    /// Where it starts, with the bracket before it if there is one.
    start: usize,
    name: (usize, usize),
    value: usize,
}

/// Buffers that are used again.
#[derive(Default)]
pub struct Pairs {
    keys: Vec<Key>,
    message: Vec<u8>,
}

/// `key=` or `key = ` around the sign at `equals`, at the start or after a space or a bracket.
fn key_at(text: &[u8], equals: usize) -> Option<Key> {
    let is_spaced = text[..equals].ends_with(b" ") && text.get(equals + 1) == Some(&b' ');
    let end = equals - usize::from(is_spaced);
    let name = end - text[..end].iter().rev().take_while(|&&byte| is_word_byte(byte)).count();
    let start = name - usize::from(matches!(text[..name], [.., b'[' | b'(']));
    let is_key = name < end
        && !text[name].is_ascii_digit()
        && matches!(text[..start], [] | [.., b' ' | b'\t' | b'\n']);
    is_key.then_some(Key { start, name: (name, end), value: equals + 1 + usize::from(is_spaced) })
}

impl Key {
    fn name(self, text: &[u8]) -> &[u8] {
        &text[self.name.0..self.name.1]
    }
}

impl Pairs {
    /// Adds the fields of `text`. Returns false, having added none, if it can be read in two ways.
    pub fn put(&mut self, text: &[u8], fields: &mut Fields) -> bool {
        self.keys.clear();
        self.keys.extend(
            memchr::memchr_iter(b'=', text).filter_map(|equals| key_at(text, equals)).take(MOST_KEYS + 1),
        );
        if self.keys.len() > MOST_KEYS {
            return false;
        }
        self.drop_keys_inside_values(text);
        let repeats =
            |(index, key): (usize, &Key)| self.keys[..index].iter().any(|it| it.name(text) == key.name(text));
        if self.keys.iter().enumerate().any(repeats) {
            return false;
        }
        self.message.clear();
        add_to(&mut self.message, &text[..self.keys.first().map_or(text.len(), |key| key.start)]);
        for (index, key) in self.keys.iter().enumerate() {
            let next = self.keys.get(index + 1);
            let mut value = &text[key.value..next.map_or(text.len(), |next| next.start - 1).max(key.value)];
            let mut after = &[][..];
            if key.start < key.name.0
                && let Some(bracket) = memchr::memrchr2(b']', b')', value)
            {
                after = &value[bracket + 1..];
                value = &value[..bracket];
            } else if next.is_some() && !is_comm(key.name(text)) {
                value = value.strip_suffix(b",").unwrap_or(value);
            }
            add_to(&mut self.message, put_value(key.name(text), value, fields));
            add_to(&mut self.message, after);
        }
        if !self.message.is_empty() && self.keys.iter().any(|key| key.name(text) == b"message") {
            fields.restart();
            return false;
        }
        fields.message(&self.message);
        true
    }

    /// A quoted text and a task's name may hold what looks like a key.
    fn drop_keys_inside_values(&mut self, text: &[u8]) {
        let mut index = 0;
        while let Some(&key) = self.keys.get(index) {
            index += 1;
            let later = &self.keys[index..];
            let inside = if text.get(key.value) == Some(&b'"') {
                let is_after_quote = |next: &Key| next.start > key.value + 2 && text[next.start - 2] == b'"';
                later.iter().position(is_after_quote).or(text.ends_with(b"\"").then_some(later.len()))
            } else if let Some(prefix) = key.name(text).strip_suffix(b"comm") {
                // The task's id follows its name, and is the last such key that a name could reach.
                let reach =
                    later.iter().take_while(|next| next.start <= key.value + LONGEST_COMM + 1).count();
                later[..reach].iter().rposition(|next| next.name(text).strip_prefix(prefix) == Some(b"pid"))
            } else {
                None
            };
            self.keys.drain(index..index + inside.unwrap_or(0));
        }
    }
}

fn add_to(message: &mut Vec<u8>, text: &[u8]) {
    let text = text.trim_ascii();
    if !text.is_empty() && !message.is_empty() {
        message.push(b' ');
    }
    message.extend_from_slice(text);
}

fn is_comm(key: &[u8]) -> bool {
    key.ends_with(b"comm")
}

/// Adds one field, and returns what follows a number, such as its unit.
fn put_value<'a>(key: &[u8], value: &'a [u8], fields: &mut Fields) -> &'a [u8] {
    if is_comm(key) || key.ends_with(b"name") && !value.starts_with(b"\"") {
        fields.text(key, value);
        return &[];
    }
    let mut scan = Scan(value);
    if let Some((kind, word)) = number(key, scan.take_while(|byte| !byte.is_ascii_whitespace())) {
        fields.word(key, kind, word);
        return scan.0;
    }
    let unquoted = value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    fields.text(key, unquoted.unwrap_or(value.trim_ascii_end()));
    &[]
}

fn number(key: &[u8], word: &[u8]) -> Option<(Kind, u64)> {
    // An address has all its digits. A decimal number of that length has neither a leading zero nor a letter.
    let is_address =
        matches!(word.len(), 8 | 16) && (word[0] == b'0' || word.iter().any(u8::is_ascii_lowercase));
    if word.starts_with(b"0x") || is_address || HEX_KEYS.contains(&key) {
        return hexadecimal(word).map(|word| (Kind::Hex, word));
    }
    let small = signed(word).map(|number| (Kind::Signed, number as u64));
    small.or_else(|| number_in(10, word).map(|word| (Kind::Unsigned, word)))
}
