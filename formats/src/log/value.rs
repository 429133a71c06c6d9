//! Prints a value of any type, compactly and on one line.

use tracebridge_core::{
    LabelIndex,
    digits::{put_general, put_hex, put_hex_bytes, put_wide},
    json::{self, Style},
    model::{Base, Integer, Meaning, Type},
    values::Cursor,
};

/// The enumerations within a type, in a tree of the type's shape.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    own: Option<Box<LabelIndex>>,
    /// For its members or options, or for its element.
    parts: Vec<Labels>,
}

impl Labels {
    pub fn of(ty: &Type) -> Self {
        let mut labels = Self::default();
        match ty {
            Type::Integer(integer) if matches!(integer.meaning, Meaning::Enumeration(_)) => {
                labels.own = Some(Box::new(LabelIndex::new(integer)));
            }
            Type::Struct(fields) | Type::Variant(fields) => {
                labels.parts = fields.iter().map(|field| Self::of(&field.ty)).collect();
            }
            Type::Array(inner, _) | Type::List(inner) | Type::Optional(inner) => {
                labels.parts = vec![Self::of(inner)]
            }
            _ => {}
        }
        labels
    }
}

pub fn put_value(out: &mut Vec<u8>, ty: &Type, labels: &Labels, values: &mut Cursor<'_>) {
    match ty {
        Type::Bool | Type::Dynamic => json::put_value(out, ty, values, Style::Readable),
        Type::Integer(integer) => put_integer(out, integer, labels, values.word()),
        Type::Float(_) => put_general(out, f64::from_bits(values.word())),
        Type::Text => put_text(out, values.bytes()),
        Type::Blob => {
            out.push(b'<');
            put_hex_bytes(out, values.bytes());
            out.push(b'>');
        }
        Type::Struct(fields) => {
            put_group(out, *b"{}", fields.iter().zip(&labels.parts), |out, (field, labels)| {
                put_text(out, field.name.as_bytes());
                out.push(b'=');
                put_value(out, &field.ty, labels, values);
            })
        }
        Type::Array(element, count) => {
            put_group(out, *b"[]", 0..*count, |out, _| put_value(out, element, &labels.parts[0], values))
        }
        Type::List(element) => put_group(out, *b"[]", 0..values.word(), |out, _| {
            put_value(out, element, &labels.parts[0], values)
        }),
        Type::Variant(options) => {
            let chosen = values.word() as usize;
            if let Some(option) = options.get(chosen) {
                put_text(out, option.name.as_bytes());
                put_group(out, *b"()", [option], |out, option| {
                    put_value(out, &option.ty, &labels.parts[chosen], values)
                });
            }
        }
        Type::Optional(inner) => match values.word() {
            0 => out.extend_from_slice(b"null"),
            _ => put_value(out, inner, &labels.parts[0], values),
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

fn put_integer(out: &mut Vec<u8>, integer: &Integer, labels: &Labels, word: u64) {
    let value = integer.value(word);
    if let Some(name) = labels.own.as_ref().and_then(|index| index.names(word).next()) {
        put_text(out, name.as_bytes());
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
