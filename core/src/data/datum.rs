//! A value that a program makes, and its checked way into a batch.

use super::{
    dynamic::{Put, Token},
    values::{PutValues, WORD},
};
use crate::{
    diagnostics::{Error, Result},
    model::{Field, Integer, Meaning, Type},
};

/// A value to be written. Numbers, texts, options and vectors convert into it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Datum {
    /// For an optional without a value, or a dynamic null.
    Nothing,
    /// For a bool.
    Bool(bool),
    /// For an integer whose range holds it, or a float.
    Integer(i128),
    /// For a float. It is rounded to the field's width.
    Float(f64),
    /// For a text, or the label of an enumeration.
    Text(Vec<u8>),
    /// For a blob.
    Blob(Vec<u8>),
    /// For a list, or an array of this length.
    List(Vec<Datum>),
    /// For a struct, by the names of its members. Optional ones can be left out.
    Struct(Vec<(String, Datum)>),
    /// For a variant: the name of an option, and its value.
    Choice(String, Box<Datum>),
}

impl Datum {
    /// Appends it as a value of `ty`. After an error, `out` may hold a part of it.
    pub(crate) fn put(&self, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
        match (ty, self) {
            (Type::Optional(_), Self::Nothing) => out.put_word(0),
            (Type::Optional(inner), _) => {
                out.put_word(1);
                self.put(inner, out)?;
            }
            (Type::Bool, Self::Bool(truth)) => out.put_word((*truth).into()),
            (Type::Integer(integer), Self::Integer(number)) => put_integer(integer, *number, out)?,
            (Type::Integer(integer), Self::Text(label)) => {
                put_integer(integer, labelled(integer, label)?, out)?;
            }
            (Type::Float(bits), Self::Float(number)) => out.put_word(rounded(*number, *bits)?.to_bits()),
            (Type::Float(_), Self::Integer(number)) => Self::Float(*number as f64).put(ty, out)?,
            (Type::Text, Self::Text(bytes)) | (Type::Blob, Self::Blob(bytes)) => out.put_bytes(bytes),
            (Type::Array(_, count), Self::List(items)) if items.len() as u64 != *count => {
                return Err(Error::usage(format!("it needs {count} elements, not {}", items.len())));
            }
            (Type::Array(element, _), Self::List(items)) => {
                items.iter().try_for_each(|item| item.put(element, out))?;
            }
            (Type::List(element), Self::List(items)) => {
                out.put_word(items.len() as u64);
                items.iter().try_for_each(|item| item.put(element, out))?;
            }
            (Type::Struct(fields), Self::Struct(members)) => put_members(fields.iter(), members, out)?,
            (Type::Variant(options), Self::Choice(name, value)) => {
                let index = options.iter().position(|option| option.name == *name);
                let index = index.ok_or_else(|| Error::usage(format!("it has no option `{name}`")))?;
                out.put_word(index as u64);
                value.put(&options[index].ty, out)?;
            }
            (Type::Dynamic, _) => {
                let at = out.reserve_word();
                self.pack(out)?;
                out.patch_word(at, (out.len() - at - WORD) as u64);
            }
            _ => return Err(Error::usage(format!("it needs {}, not {}", kind_of(ty), self.kind()))),
        }
        Ok(())
    }

    /// Appends it as MessagePack.
    pub(crate) fn pack(&self, out: &mut Vec<u8>) -> Result<()> {
        let count = |length: usize| {
            u32::try_from(length).map_err(|_| Error::usage("it is too long for a dynamic value"))
        };
        match self {
            Self::Nothing => out.put(Token::Nil),
            Self::Bool(truth) => out.put(Token::Bool(*truth)),
            Self::Integer(number) => {
                let token = u64::try_from(*number).map(Token::Unsigned);
                let token = token.or_else(|_| i64::try_from(*number).map(Token::Signed));
                out.put(token.map_err(|_| Error::usage(format!("{number} does not fit 64 bits")))?);
            }
            Self::Float(number) => out.put(Token::Double(number.to_bits())),
            Self::Text(bytes) => count(bytes.len()).map(|_| out.put(Token::Text(bytes)))?,
            Self::Blob(bytes) => count(bytes.len()).map(|_| out.put(Token::Blob(bytes)))?,
            Self::List(items) => {
                out.put(Token::Array(count(items.len())?));
                items.iter().try_for_each(|item| item.pack(out))?;
            }
            Self::Struct(members) => {
                out.put(Token::Map(count(members.len())?));
                for (name, value) in members {
                    out.put_text(name);
                    value.pack(out)?;
                }
            }
            Self::Choice(_, value) => value.pack(out)?,
        }
        Ok(())
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Bool(_) => "a bool",
            Self::Integer(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a text",
            Self::Blob(_) => "a blob",
            Self::List(_) => "a list",
            Self::Struct(_) => "a struct",
            Self::Choice(..) => "a choice",
        }
    }
}

/// Appends a value for each of `fields`. Fields of the same name take the values of that name in turn.
pub(super) fn put_members<'a>(
    fields: impl Iterator<Item = &'a Field>,
    members: &[(String, Datum)],
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut unused: Vec<_> = members.iter().collect();
    let mut missing = None;
    for field in fields {
        match unused.iter().position(|(name, _)| *name == field.name) {
            Some(index) => unused.remove(index).1.put(&field.ty, out).map_err(in_field(&field.name))?,
            None if matches!(field.ty, Type::Optional(_)) => out.put_word(0),
            None => missing = missing.or(Some(&field.name)),
        }
    }
    // A mistyped name is both, and the name that was typed says more.
    match (unused.first(), missing) {
        (Some((name, _)), _) => Err(Error::usage(format!("no field is left for the value `{name}`"))),
        (None, Some(name)) => Err(Error::usage(format!("field `{name}` has no value"))),
        (None, None) => Ok(()),
    }
}

/// Makes an error say which field it is about.
pub(crate) fn in_field(name: &str) -> impl Fn(Error) -> Error {
    move |error| Error::usage(format!("field `{name}`: {}", error.finding().cause))
}

fn put_integer(integer: &Integer, number: i128, out: &mut Vec<u8>) -> Result<()> {
    if !integer.holds(number) {
        let sign = if integer.signed { "signed" } else { "unsigned" };
        return Err(Error::usage(format!("{number} does not fit {} {sign} bits", integer.bits)));
    }
    out.put_word(number as u64);
    Ok(())
}

/// The first number that has the label `name`.
fn labelled(integer: &Integer, name: &[u8]) -> Result<i128> {
    let Meaning::Enumeration(labels) = &integer.meaning else {
        return Err(Error::usage("it needs an integer, not a text"));
    };
    let label = labels.iter().find(|label| label.name.as_bytes() == name);
    let first = label.and_then(|label| label.ranges.first()).map(|&(low, _)| low);
    first.ok_or_else(|| Error::usage(format!("it has no label `{}`", String::from_utf8_lossy(name))))
}

/// The nearest number that a float of `bits` holds.
fn rounded(number: f64, bits: u8) -> Result<f64> {
    const HALF_MOST: f64 = 65504.0;
    const HALF_FRACTION_BITS: f64 = 10.0;
    const HALF_LEAST_EXPONENT: f64 = -14.0;
    let (nearest, most) = match bits {
        _ if !number.is_finite() => return Ok(number),
        16 => {
            let exponent = number.abs().log2().floor().max(HALF_LEAST_EXPONENT);
            let step = (exponent - HALF_FRACTION_BITS).exp2();
            ((number / step).round_ties_even() * step, HALF_MOST)
        }
        32 => (f64::from(number as f32), f32::MAX.into()),
        _ => (number, f64::MAX),
    };
    if nearest.abs() > most {
        return Err(Error::usage(format!("{number:e} does not fit a float of {bits} bits")));
    }
    Ok(nearest)
}

fn kind_of(ty: &Type) -> &'static str {
    match ty {
        Type::Bool => "a bool",
        Type::Integer(_) => "an integer",
        Type::Float(_) => "a float",
        Type::Text => "a text",
        Type::Blob => "a blob",
        Type::Struct(_) => "a struct",
        Type::Array(..) | Type::List(_) => "a list",
        Type::Variant(_) => "a choice",
        Type::Optional(_) | Type::Dynamic => "any value",
    }
}

macro_rules! convert {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Datum {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert!(Bool: bool);
convert!(Integer: u8, u16, u32, u64, i8, i16, i32, i64, i128);
convert!(Float: f32, f64);
convert!(Text: &str, String);

impl<T: Into<Datum>> From<Option<T>> for Datum {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nothing, Into::into)
    }
}

impl<T: Into<Datum>> From<Vec<T>> for Datum {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
