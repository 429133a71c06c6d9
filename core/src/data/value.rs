//! One value of an event, read in place.

use std::{borrow::Cow, fmt};

use super::{
    dynamic::{DynamicCursor, Token},
    values::{Cursor, widen},
};
use crate::{
    json::{self, Style},
    model::{Field, Meaning, Type},
};

/// The value of a field. It prints as JSON.
///
/// Its methods look through variants and optionals and into dynamic values, and give `None` for a
/// value of another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value<'a> {
    ty: &'a Type,
    /// As in a batch, but a dynamic value is without its length, so that its parts are values too.
    bytes: &'a [u8],
}

/// What a [`Value`] holds, to match on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Content<'a> {
    /// An optional without a value, or a dynamic null.
    Nothing,
    /// True or false.
    Bool(bool),
    /// An integer of any width. [`Value::as_str`] gives an enumeration's label.
    Integer(i128),
    /// A float of any width.
    Float(f64),
    /// Bytes that are normally UTF-8.
    Text(&'a [u8]),
    /// Bytes that are not text.
    Blob(&'a [u8]),
    /// An array or a list.
    List(Elements<'a>),
    /// A struct or a dynamic map.
    Struct(Members<'a>),
}

impl<'a> Value<'a> {
    /// Takes a value of `ty` from `values`.
    #[doc(hidden)]
    pub fn next(ty: &'a Type, values: &mut Cursor<'a>) -> Self {
        let bytes = if matches!(ty, Type::Dynamic) { values.bytes() } else { values.skip(ty) };
        Self { ty, bytes }
    }

    /// The value that `packed` spells in MessagePack.
    pub(crate) fn dynamic(packed: &'a [u8]) -> Self {
        Self { ty: &Type::Dynamic, bytes: packed }
    }

    /// Its type.
    pub fn ty(self) -> &'a Type {
        self.ty
    }

    /// What it holds.
    pub fn content(self) -> Content<'a> {
        let Some(Self { ty, bytes }) = self.inner() else { return Content::Nothing };
        let mut values = Cursor::new(bytes);
        match ty {
            Type::Bool => Content::Bool(values.word() != 0),
            Type::Integer(integer) => Content::Integer(integer.value(values.word())),
            Type::Float(_) => Content::Float(f64::from_bits(values.word())),
            Type::Text => Content::Text(values.bytes()),
            Type::Blob => Content::Blob(values.bytes()),
            Type::Struct(fields) => Content::Struct(Members(MemberList::Typed(fields.iter(), values))),
            Type::Array(element, count) => {
                Content::List(Elements { left: *count, items: Items::Typed(element, values) })
            }
            Type::List(element) => {
                let left = values.word();
                Content::List(Elements { left, items: Items::Typed(element, values) })
            }
            Type::Dynamic => dynamic_content(DynamicCursor::new(bytes)),
            Type::Variant(_) | Type::Optional(_) => Content::Nothing,
        }
    }

    /// A bool.
    pub fn as_bool(self) -> Option<bool> {
        let Content::Bool(truth) = self.content() else { return None };
        Some(truth)
    }

    /// An integer that `T` can hold.
    pub fn as_integer<T: TryFrom<i128>>(self) -> Option<T> {
        let Content::Integer(number) = self.content() else { return None };
        number.try_into().ok()
    }

    /// A float, or the float nearest to an integer.
    pub fn as_f64(self) -> Option<f64> {
        match self.content() {
            Content::Float(number) => Some(number),
            Content::Integer(number) => Some(number as f64),
            _ => None,
        }
    }

    /// The bytes of a text or a blob.
    pub fn as_bytes(self) -> Option<&'a [u8]> {
        let (Content::Text(bytes) | Content::Blob(bytes)) = self.content() else { return None };
        Some(bytes)
    }

    /// A text that is UTF-8, or the first label of an enumeration's value.
    pub fn as_str(self) -> Option<&'a str> {
        match (self.content(), self.inner()?.ty) {
            (Content::Text(text), _) => str::from_utf8(text).ok(),
            (Content::Integer(number), Type::Integer(integer)) => {
                let Meaning::Enumeration(labels) = &integer.meaning else { return None };
                labels.iter().find(|label| label.covers(number)).map(|label| &*label.name)
            }
            _ => None,
        }
    }

    /// The member `name` of a struct.
    pub fn get(self, name: &str) -> Option<Self> {
        self.members()?.find(|(own, _)| own == name).map(|(_, value)| value)
    }

    /// The members of a struct, each with its name.
    pub fn members(self) -> Option<Members<'a>> {
        let Content::Struct(members) = self.content() else { return None };
        Some(members)
    }

    /// The elements of an array or a list.
    pub fn elements(self) -> Option<impl Iterator<Item = Self>> {
        let Content::List(elements) = self.content() else { return None };
        Some(elements)
    }

    /// The value inside any variants and optionals.
    fn inner(mut self) -> Option<Self> {
        loop {
            let mut values = Cursor::new(self.bytes);
            let ty = match self.ty {
                Type::Variant(options) => &options.get(values.word() as usize)?.ty,
                Type::Optional(inner) => (values.word() == 1).then_some(inner)?,
                _ => return Some(self),
            };
            self = Self::next(ty, &mut values);
        }
    }
}

fn dynamic_content(mut cursor: DynamicCursor<'_>) -> Content<'_> {
    match cursor.token() {
        None | Some(Token::Nil) => Content::Nothing,
        Some(Token::Bool(truth)) => Content::Bool(truth),
        Some(Token::Unsigned(number)) => Content::Integer(number.into()),
        Some(Token::Signed(number)) => Content::Integer(number.into()),
        Some(Token::Single(bits)) => Content::Float(f64::from_bits(widen(bits))),
        Some(Token::Double(bits)) => Content::Float(f64::from_bits(bits)),
        Some(Token::Text(text)) => Content::Text(text),
        Some(Token::Blob(bytes) | Token::Extension(bytes)) => Content::Blob(bytes),
        Some(Token::Array(count)) => {
            Content::List(Elements { left: count.into(), items: Items::Dynamic(cursor) })
        }
        Some(Token::Map(count)) => Content::Struct(Members(MemberList::Dynamic(0..count, cursor))),
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        match self.ty {
            Type::Dynamic => json::put_dynamic(&mut text, self.bytes, Style::Readable),
            ty => json::put_value(&mut text, ty, &mut Cursor::new(self.bytes), Style::Readable),
        }
        out.write_str(&String::from_utf8_lossy(&text))
    }
}

/// The elements of an array or a list.
#[derive(Clone, Debug)]
pub struct Elements<'a> {
    left: u64,
    items: Items<'a>,
}

#[derive(Clone, Debug)]
enum Items<'a> {
    Typed(&'a Type, Cursor<'a>),
    Dynamic(DynamicCursor<'a>),
}

impl<'a> Iterator for Elements<'a> {
    type Item = Value<'a>;

    fn next(&mut self) -> Option<Value<'a>> {
        self.left = self.left.checked_sub(1)?;
        match &mut self.items {
            Items::Typed(element, values) => Some(Value::next(element, values)),
            Items::Dynamic(cursor) => cursor.skip().map(Value::dynamic),
        }
    }
}

/// The members of a struct or a dynamic map, each with its name.
#[derive(Clone, Debug)]
pub struct Members<'a>(MemberList<'a>);

#[derive(Clone, Debug)]
enum MemberList<'a> {
    Typed(std::slice::Iter<'a, Field>, Cursor<'a>),
    Dynamic(std::ops::Range<u32>, DynamicCursor<'a>),
}

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Value<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            MemberList::Typed(fields, values) => {
                let field = fields.next()?;
                Some((Cow::Borrowed(&field.name), Value::next(&field.ty, values)))
            }
            MemberList::Dynamic(left, cursor) => {
                left.next()?;
                Some((json::key_name(cursor.skip()?), Value::dynamic(cursor.skip()?)))
            }
        }
    }
}
