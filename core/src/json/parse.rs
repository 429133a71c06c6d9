//! Reads JSON as a value of a known type.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{
    PLAIN_NAN, Reader, Style,
    keys::{Keys, KnownFields},
    put::can_be_null,
    tag,
};
use crate::{
    data::{
        short::{self, Fragment},
        values::{PutValues, WORD, widen},
    },
    diagnostics::{Error, Result, codes},
    format::{Limit, Limits},
    model::{Field, Integer, Type},
};

/// Appends to `values` the value of type `ty` that [`super::put_value`] wrote as `text` in the
/// exact style. Keys may come in any order. An error gives the column, on line 1.
pub fn parse_value(text: &[u8], ty: &Type, values: &mut Vec<u8>, limits: &Limits) -> Result<()> {
    let mut reader = Reader::new(text, 1, limits);
    reader.value(ty, values)?;
    reader.end()
}

impl<'a> Reader<'a> {
    /// Reads a value of type `ty` in the exact style, and appends it to `values`.
    #[inline(always)]
    pub fn value(&mut self, ty: &Type, values: &mut Vec<u8>) -> Result<()> {
        match ty {
            Type::Integer(integer) => values.put_word(self.integer_of(integer)?),
            Type::Text => values.put_bytes(&self.text()?),
            _ => self.other_value(ty, values)?,
        }
        Ok(())
    }

    fn other_value(&mut self, ty: &Type, values: &mut Vec<u8>) -> Result<()> {
        match ty {
            Type::Integer(_) | Type::Text => self.value(ty, values)?,
            Type::Bool if self.eat(b"true") => values.put_word(1),
            Type::Bool if self.eat(b"false") => values.put_word(0),
            Type::Bool => return Err(self.expected("true or false")),
            Type::Float(bits) => values.put_word(self.float(*bits)?),
            Type::Blob => values.put_bytes(&self.hex()?),
            Type::Struct(fields) => self.fields(fields, values)?,
            Type::Array(element, count) => {
                let start = *self;
                if self.list(element, values)? != *count {
                    return Err(start.expected(&format!("an array of {count} elements")));
                }
            }
            Type::List(element) => {
                let at = values.reserve_word();
                let count = self.list(element, values)?;
                values.patch_word(at, count);
            }
            Type::Variant(options) => self.variant(options, values)?,
            Type::Optional(inner) => self.optional(inner, values)?,
            Type::Dynamic => {
                let at = values.reserve_word();
                self.pack(values, Style::Exact)?;
                values.patch_word(at, (values.len() - at - WORD) as u64);
            }
        }
        Ok(())
    }

    /// Reads an object with a member for each of `fields`, and appends them in their own order.
    pub fn fields(&mut self, fields: &[Field], values: &mut Vec<u8>) -> Result<()> {
        self.fields_by_keys(fields, &Keys::of(fields), &[], values)
    }

    /// The same for fields whose keys are worked out already.
    pub fn known_fields(&mut self, known: &KnownFields, values: &mut Vec<u8>) -> Result<()> {
        self.fields_by_keys(&known.fields, &Keys::of_distinct(&known.fields), &known.spelled, values)
    }

    #[inline(always)]
    fn fields_by_keys(
        &mut self,
        fields: &[Field],
        keys: &Keys<'_>,
        spelled: &[Fragment],
        values: &mut Vec<u8>,
    ) -> Result<()> {
        let start = self.bookmark();
        let mut done = 0;
        let mut early = FxHashMap::default();
        self.object(
            #[inline(always)]
            |reader| {
                let is_in_order = early.is_empty() && done < fields.len();
                if !(is_in_order && spelled.get(done).is_some_and(|key| reader.eat_key(key))) {
                    let key = reader.key()?;
                    if !(is_in_order && short::same(&key, keys.get(done))) {
                        if early.insert(key.clone(), *reader).is_some() {
                            return Err(reader.misfit("the key", &key, "is there twice"));
                        }
                        return reader.skip().map(drop);
                    }
                }
                done += 1;
                reader.value(&fields[done - 1].ty, values)
            },
        )?;
        if done == fields.len() && early.is_empty() {
            return Ok(());
        }
        let start = self.at(start);
        for (index, field) in fields.iter().enumerate().skip(done) {
            let key = keys.get(index);
            let mut reader = early.remove(key).ok_or_else(|| start.misfit("the field", key, "is missing"))?;
            reader.value(&field.ty, values)?;
        }
        match early.iter().min_by_key(|(key, _)| *key) {
            Some((key, reader)) => Err(reader.misfit("the key", key, "is not a field here")),
            None => Ok(()),
        }
    }

    #[cold]
    fn misfit(&self, what: &str, name: &[u8], fault: &str) -> Error {
        self.locate(Error::invalid(
            codes::BAD_JSON,
            format!("{what} `{}` {fault}", String::from_utf8_lossy(name)),
        ))
    }

    #[inline(always)]
    fn integer_of(&mut self, integer: &Integer) -> Result<u64> {
        let start = self.bookmark();
        let is_held =
            |&value: &i128| integer.value(value as u64) == value && integer.holds_word(value as u64);
        let value = self.integer().filter(is_held);
        value.map(|value| value as u64).ok_or_else(|| {
            let sign = if integer.signed { "a signed" } else { "an unsigned" };
            self.at(start).expected(&format!("{sign} integer of {} bits", integer.bits))
        })
    }

    /// Reads a float of this width, and returns its word.
    pub(super) fn float(&mut self, bits: u8) -> Result<u64> {
        let start = *self;
        let word = if self.eat_tag(tag::BITS) {
            let bytes = self.hex()?;
            self.end_tag()?;
            bytes.try_into().ok().map(u64::from_be_bytes)
        } else {
            let mut quoted = ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""].into_iter();
            let number = self.number().or_else(|| quoted.find(|name| self.eat(name.as_bytes())));
            number.and_then(|number| float_word(number.trim_matches('"'), bits))
        };
        word.ok_or_else(|| start.expected(&format!("a float of {bits} bits")))
    }

    #[inline(always)]
    fn text(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.peek() == Some(b'{') && self.eat_tag(tag::HEX) {
            let bytes = self.hex()?;
            return self.end_tag().map(|()| bytes.into());
        }
        let text = self.string()?;
        self.check(Limit::Length, text.len(), "the length of a text")?;
        Ok(text)
    }

    pub(super) fn hex(&mut self) -> Result<Vec<u8>> {
        let start = *self;
        let digits = self.string()?;
        start.check(Limit::Length, digits.len() / 2, "the length of a blob")?;
        hex::decode(digits).map_err(|_| start.expected("pairs of hexadecimal digits"))
    }

    fn list(&mut self, element: &Type, values: &mut Vec<u8>) -> Result<u64> {
        let mut count = 0;
        self.elements(|reader| {
            count += 1;
            reader.check(Limit::Length, count, "the length of a list")?;
            reader.value(element, values)
        })?;
        Ok(count as u64)
    }

    fn variant(&mut self, options: &[Field], values: &mut Vec<u8>) -> Result<()> {
        self.expect(b'{', "an object that names an option")?;
        let (start, key) = (*self, self.key()?);
        let renamed = || {
            let keys = Keys::of(options);
            (0..options.len()).find(|&index| *keys.get(index) == *key)
        };
        let index = options.iter().position(|option| *option.name.as_bytes() == *key).or_else(renamed);
        let index = index.ok_or_else(|| start.misfit("the key", &key, "is not an option here"))?;
        values.put_word(index as u64);
        self.value(&options[index].ty, values)?;
        self.end_tag()
    }

    fn optional(&mut self, inner: &Type, values: &mut Vec<u8>) -> Result<()> {
        let absent = self.eat(b"null");
        values.put_word((!absent).into());
        if absent {
            return Ok(());
        }
        let tagged = can_be_null(inner) && self.eat_tag(tag::SOME);
        self.value(inner, values)?;
        if tagged { self.end_tag() } else { Ok(()) }
    }

    /// Steps into an object whose first key is `tag`, if one is next.
    #[inline]
    pub(super) fn eat_tag(&mut self, tag: &str) -> bool {
        let mut ahead = *self;
        let found =
            ahead.eat(b"{") && { ahead }.eat(b"\"$") && ahead.key().is_ok_and(|key| *key == *tag.as_bytes());
        if found {
            *self = ahead;
        }
        found
    }

    pub(super) fn end_tag(&mut self) -> Result<()> {
        self.expect(b'}', "`}`")
    }
}

/// The word of the float nearest to `number`, if a float of this width can stand for it.
pub(super) fn float_word(number: &str, bits: u8) -> Option<u64> {
    if number.ends_with("NaN") {
        return Some(PLAIN_NAN);
    }
    let word = match bits {
        0..=32 => widen(number.parse::<f32>().ok()?.to_bits()),
        _ => number.parse::<f64>().ok()?.to_bits(),
    };
    let value = f64::from_bits(word);
    if value.is_infinite() {
        return number.ends_with("Infinity").then_some(word);
    }
    // A half has eleven significant bits, and counts in steps of 2^-24.
    let is_half =
        word.trailing_zeros() >= 42 && value.abs() < 65536.0 && (value * 16_777_216.0).fract() == 0.0;
    (bits > 16 || is_half).then_some(word)
}
