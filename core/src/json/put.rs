//! Writes typed values as JSON.

use super::{
    PLAIN_NAN, Style,
    keys::Keys,
    string::{PLAIN, put_hex_string, put_string},
    tag,
    unpack::put_dynamic,
};
use crate::{
    data::{
        digits::{put_signed, put_unsigned},
        short::{self, ShortText},
        values::{Cursor, narrow, widen},
    },
    model::{Field, Type},
};

/// Appends the value of type `ty` at `cursor` as JSON, on one line and without spaces.
#[inline(always)]
pub fn put_value(out: &mut Vec<u8>, ty: &Type, cursor: &mut Cursor<'_>, style: Style) {
    match ty {
        Type::Integer(integer) if integer.signed => put_signed(out, cursor.word() as i64),
        Type::Integer(_) => put_unsigned(out, cursor.word()),
        Type::Text if let Some(text) = cursor.short_text(PLAIN) => {
            short::append_with::<{ ShortText::LONGEST + 2 }>(out, |room| {
                room[0] = b'"';
                let end = 1 + text.copy_to(&mut room[1..]);
                room[end] = b'"';
                end + 1
            })
        }
        Type::Text => put_text(out, cursor.bytes(), style),
        _ => put_other(out, ty, cursor, style),
    }
}

/// Appends a value of each field, as one object.
pub fn put_fields(out: &mut Vec<u8>, fields: &[Field], cursor: &mut Cursor<'_>, style: Style) {
    let keys = Keys::of(fields);
    out.push(b'{');
    for (index, field) in fields.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        put_string(out, keys.get(index));
        out.push(b':');
        put_value(out, &field.ty, cursor, style);
    }
    out.push(b'}');
}

fn put_other(out: &mut Vec<u8>, ty: &Type, cursor: &mut Cursor<'_>, style: Style) {
    match ty {
        Type::Integer(_) | Type::Text => put_value(out, ty, cursor, style),
        Type::Bool => put_bool(out, cursor.word() != 0),
        Type::Float(bits) => put_float(out, cursor.word(), *bits, style),
        Type::Blob => put_hex_string(out, cursor.bytes()),
        Type::Struct(fields) => put_fields(out, fields, cursor, style),
        Type::Array(element, count) => put_elements(out, element, *count, cursor, style),
        Type::List(element) => put_elements(out, element, cursor.word(), cursor, style),
        Type::Variant(options) => put_variant(out, options, cursor, style),
        Type::Optional(inner) => put_optional(out, inner, cursor, style),
        Type::Dynamic => put_dynamic(out, cursor.bytes(), style),
    }
}

pub(super) fn put_bool(out: &mut Vec<u8>, value: bool) {
    out.extend_from_slice(if value { b"true" } else { b"false" });
}

#[inline]
pub(super) fn put_text(out: &mut Vec<u8>, text: &[u8], style: Style) {
    if style == Style::Exact && !short::is_utf8(text) {
        tag::put_hex(out, tag::HEX, text);
    } else {
        put_string(out, text);
    }
}

/// Appends the fewest digits that give back a float of this width.
pub(super) fn put_float(out: &mut Vec<u8>, word: u64, bits: u8, style: Style) {
    let value = f64::from_bits(word);
    let is_narrow = bits <= 32 && widen(narrow(word)) == word;
    let needs_bits = if value.is_nan() { word != PLAIN_NAN } else { bits <= 32 && !is_narrow };
    if style == Style::Exact && needs_bits {
        return tag::put_hex(out, tag::BITS, &word.to_be_bytes());
    }
    let mut digits = ryu::Buffer::new();
    let text = match value {
        f64::INFINITY => "\"Infinity\"",
        f64::NEG_INFINITY => "\"-Infinity\"",
        _ if value.is_nan() => "\"NaN\"",
        _ if is_narrow => digits.format_finite(value as f32),
        _ => digits.format_finite(value),
    };
    out.extend_from_slice(text.as_bytes());
}

fn put_elements(out: &mut Vec<u8>, element: &Type, count: u64, cursor: &mut Cursor<'_>, style: Style) {
    out.push(b'[');
    for index in 0..count {
        if index > 0 {
            out.push(b',');
        }
        put_value(out, element, cursor, style);
    }
    out.push(b']');
}

fn put_variant(out: &mut Vec<u8>, options: &[Field], cursor: &mut Cursor<'_>, style: Style) {
    let index = cursor.word() as usize;
    out.push(b'{');
    if let Some(option) = options.get(index) {
        let is_first_of_name = options[..index].iter().all(|earlier| earlier.name != option.name);
        if is_first_of_name {
            put_string(out, option.name.as_bytes());
        } else {
            put_string(out, Keys::of(options).get(index));
        }
        out.push(b':');
        put_value(out, &option.ty, cursor, style);
    }
    out.push(b'}');
}

/// Whether a value of `ty` can be `null`, and so be taken for an absent one.
pub(super) fn can_be_null(ty: &Type) -> bool {
    matches!(ty, Type::Optional(_) | Type::Dynamic)
}

fn put_optional(out: &mut Vec<u8>, inner: &Type, cursor: &mut Cursor<'_>, style: Style) {
    if cursor.word() == 0 {
        return out.extend_from_slice(b"null");
    }
    let start = out.len();
    put_value(out, inner, cursor, style);
    let is_ambiguous = |text: &[u8]| text == b"null" || text.starts_with(b"{\"$some\":");
    if style == Style::Exact && can_be_null(inner) && is_ambiguous(&out[start..]) {
        let value = out.split_off(start);
        tag::open(out, tag::SOME);
        out.extend_from_slice(&value);
        out.push(b'}');
    }
}
