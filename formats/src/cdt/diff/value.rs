//! Values as the game's Python code sees them. Reports are made of the same values.

use serde::{Serialize, Serializer};

use crate::cdt::msgpack::{Reader, Token};

/// Floats compare as in Python: NaN differs from NaN, and the two zeros are equal.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Nil,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    /// A blob, an extension, or a text that is not UTF-8.
    Bytes(Vec<u8>),
    List(Vec<Value>),
    /// A map whose keys are walked in their own order.
    Record(Vec<(String, Value)>),
    /// A map with free keys, which are walked in sorted order.
    Table(Vec<(String, Value)>),
}

impl Value {
    /// The next value of sound MessagePack.
    pub fn read(reader: &mut Reader<'_>) -> Self {
        match reader.token().unwrap_or(Token::Nil) {
            Token::Nil => Self::Nil,
            Token::Bool(value) => Self::Bool(value),
            Token::Unsigned(number) => Self::Integer(number.into()),
            Token::Signed(number) => Self::Integer(number.into()),
            Token::Single(bits) => Self::Float(f32::from_bits(bits).into()),
            Token::Double(bits) => Self::Float(f64::from_bits(bits)),
            Token::Text(bytes) => {
                str::from_utf8(bytes).map_or_else(|_| Self::Bytes(bytes.into()), Self::from)
            }
            Token::Blob(bytes) | Token::Extension(bytes) => Self::Bytes(bytes.into()),
            Token::Array(count) => Self::List((0..count).map(|_| Self::read(reader)).collect()),
            Token::Map(count) => Self::Record(
                (0..count).map(|_| (Self::read(reader).into_key(), Self::read(reader))).collect(),
            ),
        }
    }

    pub fn record<const N: usize>(entries: [(&str, Value); N]) -> Self {
        Self::Record(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// The entries of a map, or none.
    pub fn entries(&self) -> &[(String, Value)] {
        match self {
            Self::Record(entries) | Self::Table(entries) => entries,
            _ => &[],
        }
    }

    /// The items of a list, or none.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// The value under `key`, or nil. Of repeated keys, the last counts.
    pub fn get(&self, key: &str) -> &Value {
        self.entries().iter().rfind(|(name, _)| name == key).map_or(&Self::Nil, |(_, value)| value)
    }

    pub fn python_type(&self) -> &'static str {
        match self {
            Self::Nil => "NoneType",
            Self::Bool(_) => "bool",
            Self::Integer(_) => "int",
            Self::Float(_) => "float",
            Self::Text(_) => "str",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Record(_) | Self::Table(_) => "dict",
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("keys are strings, so every value has a JSON form")
    }

    fn into_key(self) -> String {
        match self {
            Self::Text(text) => text,
            other => other.to_json(),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Integer(count as i128)
    }
}

/// The name of a float that JSON has no number for.
pub fn non_finite_name(number: f64) -> Option<&'static str> {
    match number {
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        _ => number.is_nan().then_some("NaN"),
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nil => out.serialize_unit(),
            Self::Bool(value) => out.serialize_bool(*value),
            Self::Integer(number @ ..0) => out.serialize_i64(*number as i64),
            Self::Integer(number) => out.serialize_u64(*number as u64),
            Self::Float(number) => match non_finite_name(*number) {
                Some(name) => out.serialize_str(name),
                None => out.serialize_f64(*number),
            },
            Self::Text(text) => out.serialize_str(text),
            Self::Bytes(bytes) => out.serialize_str(&hex::encode(bytes)),
            Self::List(items) => out.collect_seq(items),
            Self::Record(entries) | Self::Table(entries) => {
                out.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}
