//! Writes an event's fields as debug annotations, from a plan in which every key is encoded already.

use std::cell::RefCell;

use tracebridge_core::{
    LabelIndex,
    digits::put_hex_bytes,
    json::{self, Style, unique_keys},
    model::{Base, Field, Integer, Meaning, Type},
    short::Fragment,
    values::{Cursor, WORD},
};

use crate::perfetto::{
    interning::{Interner, Use},
    layout::annotation,
    proto::{NumberMessage, PutProto},
};
use crate::shared::timeline::{put_labelled, spliced};

const KNOWN_VALUES: usize = 16;

/// The fields of an event or a struct, or the options of a variant.
pub(super) struct Members {
    /// The repeated field that has an annotation for each.
    field: u32,
    all: Vec<Member>,
}

enum Member {
    /// A word that goes in as it is.
    Number(NumberMessage),
    Shown(Fragment, Value),
    /// A dynamic value without a name.
    Unnamed(Fragment),
    Hidden(Type),
    /// The bytes of some hidden words.
    HiddenWords(usize),
}

enum Value {
    /// A word that goes into this field as it is.
    Number(u32),
    /// With the fields for the first few values that it has had.
    Labelled(Box<LabelIndex>, RefCell<Vec<(u64, Fragment)>>),
    Float,
    Text,
    Blob,
    Dynamic,
    Struct(Members),
    /// An array with its count, or a list.
    Elements(Box<Value>, Option<u64>),
    Variant(Members),
    Optional(Box<Value>),
}

impl Members {
    /// The plan for `fields`, of which those with a key are shown, as the repeated field `field`.
    pub fn new<'a>(
        field: u32,
        fields: impl Iterator<Item = (Option<&'a str>, &'a Type)>,
        interner: &mut Interner,
    ) -> Self {
        let mut all = Vec::new();
        for (key, ty) in fields {
            match (key, all.last_mut()) {
                (Some(key), _) => all.push(Member::shown(field, key, ty, interner)),
                (None, Some(Member::HiddenWords(bytes))) if ty.is_word() => *bytes += WORD,
                (None, _) if ty.is_word() => all.push(Member::HiddenWords(WORD)),
                (None, _) => all.push(Member::Hidden(ty.clone())),
            }
        }
        Self { field, all }
    }

    fn of(fields: &[Field], interner: &mut Interner) -> Self {
        let keys = unique_keys(fields.iter().map(|field| field.name.as_str()));
        let fields = keys.iter().zip(fields).map(|(key, field)| (Some(&**key), &field.ty));
        Self::new(annotation::MEMBERS, fields, interner)
    }

    /// Appends an annotation for each member, and returns the values after them.
    #[inline(always)]
    pub fn put<'a>(&self, out: &mut Vec<u8>, mut cursor: Cursor<'a>, interner: &mut Interner) -> Cursor<'a> {
        for member in &self.all {
            match member {
                Member::Number(message) => message.put(out, cursor.word()),
                Member::HiddenWords(bytes) => _ = cursor.take(*bytes),
                Member::Hidden(Type::Text) => _ = cursor.bytes(),
                _ => cursor = member.put(out, self.field, cursor, interner),
            }
        }
        cursor
    }
}

impl Member {
    fn shown(field: u32, key: &str, ty: &Type, interner: &mut Interner) -> Self {
        // Perfetto drops an annotation whose name is empty.
        let name = interner.field(Use::Key, if key.is_empty() { "_" } else { key });
        match Value::new(ty, interner) {
            Value::Dynamic if key.is_empty() => Self::Unnamed(name),
            Value::Number(number_field)
                if let Some(message) = NumberMessage::new(field, name.bytes(), number_field) =>
            {
                Self::Number(message)
            }
            value => Self::Shown(name, value),
        }
    }

    /// Takes and returns the cursor by value, so that the caller's can stay in registers.
    fn put<'a>(
        &self,
        out: &mut Vec<u8>,
        field: u32,
        mut cursor: Cursor<'a>,
        interner: &mut Interner,
    ) -> Cursor<'a> {
        match self {
            Self::Number(message) => message.put(out, cursor.word()),
            Self::Shown(key, value) => out.message(
                field,
                #[inline(always)]
                |out| {
                    key.put(out);
                    value.put(out, &mut cursor, interner);
                },
            ),
            Self::Unnamed(key) => put_unnamed(out, field, key, cursor.bytes(), interner),
            Self::Hidden(ty) => _ = cursor.skip(ty),
            Self::HiddenWords(bytes) => _ = cursor.take(*bytes),
        }
        cursor
    }
}

/// Appends an annotation for each member of a map, or else one with `key` for the whole value.
fn put_unnamed(out: &mut Vec<u8>, field: u32, key: &Fragment, packed: &[u8], interner: &mut Interner) {
    let Some(members) = spliced("", packed) else {
        return out.message(field, |out| {
            key.put(out);
            put_dynamic(out, packed, interner);
        });
    };
    for (name, value) in members {
        out.message(field, |out| {
            interner.put(out, Use::Key, if name.is_empty() { b"_" } else { name });
            put_dynamic(out, value, interner);
        });
    }
}

fn put_dynamic(out: &mut Vec<u8>, packed: &[u8], interner: &mut Interner) {
    let text = &mut interner.scratch;
    text.clear();
    json::put_dynamic(text, packed, Style::Readable);
    out.message(annotation::JSON, |out| put_quoting_empty_values(out, text));
}

impl Value {
    fn new(ty: &Type, interner: &mut Interner) -> Self {
        match ty {
            Type::Bool => Self::Number(annotation::BOOL),
            Type::Integer(integer) if integer.meaning != Meaning::Number => {
                Self::Labelled(Box::new(LabelIndex::new(integer)), RefCell::default())
            }
            Type::Integer(integer) => Self::Number(integer_field(integer)),
            Type::Float(_) => Self::Float,
            Type::Text => Self::Text,
            Type::Blob => Self::Blob,
            Type::Dynamic => Self::Dynamic,
            Type::Struct(fields) => Self::Struct(Members::of(fields, interner)),
            Type::Array(element, count) => {
                Self::Elements(Box::new(Self::new(element, interner)), Some(*count))
            }
            Type::List(element) => Self::Elements(Box::new(Self::new(element, interner)), None),
            Type::Variant(options) => Self::Variant(Members::of(options, interner)),
            Type::Optional(inner) => Self::Optional(Box::new(Self::new(inner, interner))),
        }
    }

    #[inline(always)]
    fn put(&self, out: &mut Vec<u8>, cursor: &mut Cursor<'_>, interner: &mut Interner) {
        match self {
            Self::Number(field) => out.number(*field, cursor.word()),
            Self::Float => out.double(annotation::DOUBLE, cursor.word()),
            Self::Text => interner.put(out, Use::Value, cursor.bytes()),
            _ => self.put_other(out, cursor, interner),
        }
    }

    /// Perfetto has no empty or absent values, so those are shown as their JSON text.
    fn put_other(&self, out: &mut Vec<u8>, cursor: &mut Cursor<'_>, interner: &mut Interner) {
        match self {
            Self::Number(_) | Self::Float | Self::Text => self.put(out, cursor, interner),
            Self::Labelled(labels, known) => {
                let (word, start, mut known) = (cursor.word(), out.len(), known.borrow_mut());
                if let Some((_, field)) = known.iter().find(|(value, _)| *value == word) {
                    return field.put(out);
                }
                let mut text = std::mem::take(&mut interner.scratch);
                text.clear();
                if put_labelled(&mut text, labels, word) {
                    interner.put(out, Use::Value, &text);
                } else {
                    out.number(integer_field(labels.number()), word);
                }
                interner.scratch = text;
                if known.len() < KNOWN_VALUES {
                    known.push((word, Fragment::new(&out[start..])));
                }
            }
            Self::Blob => out.message(annotation::STRING, |out| put_hex_bytes(out, cursor.bytes())),
            Self::Dynamic => put_dynamic(out, cursor.bytes(), interner),
            Self::Struct(members) if members.all.is_empty() => interner.put(out, Use::Value, b"{}"),
            Self::Struct(members) => *cursor = members.put(out, *cursor, interner),
            Self::Elements(element, count) => match count.unwrap_or_else(|| cursor.word()) {
                0 => interner.put(out, Use::Value, b"[]"),
                count => (0..count).for_each(|_| {
                    out.message(annotation::ELEMENTS, |out| element.put(out, cursor, interner))
                }),
            },
            Self::Variant(options) => match options.all.get(cursor.word() as usize) {
                Some(option) => *cursor = option.put(out, options.field, *cursor, interner),
                None => interner.put(out, Use::Value, b"{}"),
            },
            Self::Optional(inner) => match cursor.word() {
                0 => interner.put(out, Use::Value, b"null"),
                _ => inner.put(out, cursor, interner),
            },
        }
    }
}

/// Appends compact `json` with each `null`, `{}` and `[]` as a string. Perfetto leaves such a value
/// out, and crashes if that leaves nothing of an annotation.
fn put_quoting_empty_values(out: &mut Vec<u8>, mut json: &[u8]) {
    let mut in_string = false;
    while !json.is_empty() {
        let (length, is_empty_value) = match json {
            [b'\\', _, ..] => (2, false),
            [b'n', b'u', b'l', b'l', ..] if !in_string => (4, true),
            [b'{', b'}', ..] | [b'[', b']', ..] if !in_string => (2, true),
            _ => (1, false),
        };
        let (token, rest) = json.split_at(length);
        if is_empty_value {
            json::put_string(out, token);
        } else {
            out.extend_from_slice(token);
        }
        in_string ^= token == b"\"";
        json = rest;
    }
}

/// Pointers are the only numbers that Perfetto shows in hexadecimal.
fn integer_field(integer: &Integer) -> u32 {
    match integer.base {
        _ if integer.signed => annotation::SIGNED,
        Base::Hex => annotation::POINTER,
        _ => annotation::UNSIGNED,
    }
}

#[cfg(test)]
mod tests {
    use super::put_quoting_empty_values;

    #[test]
    fn empty_json_values_become_strings() {
        let cases = [
            ("null", r#""null""#),
            (r#"{"a":null,"b":[{},[],1]}"#, r#"{"a":"null","b":["{}","[]",1]}"#),
            (r#"["null \" {}","\\",null]"#, r#"["null \" {}","\\","null"]"#),
        ];
        for (json, wanted) in cases {
            let mut out = Vec::new();
            put_quoting_empty_values(&mut out, json.as_bytes());
            assert_eq!(String::from_utf8(out).unwrap(), wanted);
        }
    }
}
