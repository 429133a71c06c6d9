//! Prints a value of any type, compactly and on one line.

use tracebridge_core::{
    digits::{put_general, put_hex, put_hex_bytes, put_wide},
    json::{self, Style},
    model::{Base, Integer, Meaning, Type},
    values::Cursor,
};

/// A name with its control characters escaped, so that it cannot break a line or drive a terminal.
pub fn printable(name: &str) -> String {
    let escape =
        |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    name.chars().map(escape).collect()
}

pub fn put_value(out: &mut Vec<u8>, ty: &Type, values: &mut Cursor<'_>) {
    match ty {
        Type::Bool | Type::Dynamic => json::put_value(out, ty, values, Style::Readable),
        Type::Integer(integer) => put_integer(out, integer, values.word()),
        Type::Float(_) => put_general(out, f64::from_bits(values.word())),
        Type::Text => put_text(out, values.bytes()),
        Type::Blob => {
            out.push(b'<');
            put_hex_bytes(out, values.bytes());
            out.push(b'>');
        }
        Type::Struct(fields) => put_group(out, *b"{}", fields, |out, field| {
            put_text(out, field.name.as_bytes());
            out.push(b'=');
            put_value(out, &field.ty, values);
        }),
        Type::Array(element, count) => {
            put_group(out, *b"[]", 0..*count, |out, _| put_value(out, element, values))
        }
        Type::List(element) => {
            put_group(out, *b"[]", 0..values.word(), |out, _| put_value(out, element, values))
        }
        Type::Variant(options) => {
            if let Some(option) = options.get(values.word() as usize) {
                put_text(out, option.name.as_bytes());
                put_group(out, *b"()", [option], |out, option| put_value(out, &option.ty, values));
            }
        }
        Type::Optional(inner) => match values.word() {
            0 => out.extend_from_slice(b"null"),
            _ => put_value(out, inner, values),
        },
    }
}

fn put_group<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut put: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        put(out, item);
    }
    out.push(close);
}

fn put_integer(out: &mut Vec<u8>, integer: &Integer, word: u64) {
    let value = integer.value(word);
    if let Meaning::Enumeration(labels) = &integer.meaning
        && let Some(label) = labels.iter().find(|label| label.covers(value))
    {
        put_text(out, label.name.as_bytes());
        return put_group(out, *b"()", [value], put_wide);
    }
    if integer.base == Base::Hex && value >= 0 {
        out.extend_from_slice(b"0x");
        put_hex(out, word);
    } else {
        put_wide(out, value);
    }
}

/// A text needs no quotes if it cannot be taken for the punctuation around it.
fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./:@+*#%~".contains(byte);
    if !text.is_empty() && text.iter().all(is_plain) {
        out.extend_from_slice(text)
    } else {
        json::put_string(out, text)
    }
}
