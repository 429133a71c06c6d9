//! The types of field values.

use serde::{Deserialize, Serialize};

use super::is_default;

/// The type of a value. [`crate::values`] says how each is laid out in a batch.
///
/// The list is closed on purpose: a sink has to handle every type, or it would lose values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// True or false.
    Bool,
    /// An integer of 1 to 64 bits.
    Integer(Integer),
    /// An IEEE 754 number that its producer stored in this many bits: 16, 32 or 64.
    Float(u8),
    /// Bytes that are normally UTF-8.
    Text,
    /// Bytes that are not text.
    Blob,
    /// Named members, in order. Names may repeat.
    Struct(Vec<Field>),
    /// A fixed number of elements.
    Array(Box<Type>, u64),
    /// Any number of elements.
    List(Box<Type>),
    /// One of several options.
    Variant(Vec<Field>),
    /// A value or nothing.
    Optional(Box<Type>),
    /// One self-describing value, held as MessagePack.
    Dynamic,
}

impl Type {
    /// A plain unsigned integer.
    pub fn unsigned(bits: u8) -> Self {
        Self::Integer(Integer::new(bits, false))
    }

    /// A plain signed integer.
    pub fn signed(bits: u8) -> Self {
        Self::Integer(Integer::new(bits, true))
    }

    /// A list of `element`.
    pub fn list(element: Type) -> Self {
        Self::List(Box::new(element))
    }

    /// Whether a value of this type is exactly one word.
    #[inline]
    pub fn is_word(&self) -> bool {
        matches!(self, Self::Bool | Self::Integer(_) | Self::Float(_))
    }
}

/// A member of a struct or a scope, or an option of a variant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// Any text, the empty one too.
    pub name: String,
    /// The type of its value.
    #[serde(rename = "type")]
    pub ty: Type,
}

impl Field {
    /// A field called `name`.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }

    /// Whether it looks like the length of a list that follows it, as tracers name those: an
    /// unsigned integer whose name ends in `len` or `length`.
    pub fn names_a_length(&self) -> bool {
        matches!(&self.ty, Type::Integer(integer) if !integer.signed)
            && (self.name.ends_with("len") || self.name.ends_with("length"))
    }
}

/// The width, sign and presentation of an integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Integer {
    /// From 1 to 64.
    pub bits: u8,
    /// Whether it is two's complement.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signed: bool,
    /// The base in which people prefer to see it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base: Base,
    /// What the number stands for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub meaning: Meaning,
}

impl Integer {
    /// A decimal number without labels.
    pub fn new(bits: u8, signed: bool) -> Self {
        Self { bits, signed, base: Base::Decimal, meaning: Meaning::Number }
    }

    /// The number that `word` holds.
    #[inline]
    pub fn value(&self, word: u64) -> i128 {
        if self.signed { i128::from(word as i64) } else { i128::from(word) }
    }

    /// The labels that apply to `word`, in the order of their declaration.
    pub fn labels_of(&self, word: u64) -> impl Iterator<Item = &Label> {
        let (labels, are_bits) = match &self.meaning {
            Meaning::Number => (&[][..], false),
            Meaning::Enumeration(labels) => (&labels[..], false),
            Meaning::Bits(labels) => (&labels[..], true),
        };
        let set_bits = move || (0..self.bits.min(64)).filter(move |bit| word >> bit & 1 == 1);
        labels.iter().filter(move |label| {
            if are_bits {
                set_bits().any(|bit| label.covers(bit.into()))
            } else {
                label.covers(self.value(word))
            }
        })
    }

    /// Whether `value` is within this type's range.
    pub fn holds(&self, value: i128) -> bool {
        let span = 1i128 << self.bits.min(64);
        let low = if self.signed { -span / 2 } else { 0 };
        (low..low + span).contains(&value)
    }

    /// Whether it holds the value of `word`.
    #[inline(always)]
    pub(crate) fn holds_word(&self, word: u64) -> bool {
        word.wrapping_sub(self.lowest_word()).unbounded_shr(self.bits.into()) == 0
    }

    /// The word for its lowest value.
    #[inline(always)]
    pub(crate) fn lowest_word(&self) -> u64 {
        if self.signed { (1u64 << (self.bits.clamp(1, 64) - 1)).wrapping_neg() } else { 0 }
    }
}

/// The base in which an integer is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    /// Base 2.
    Binary,
    /// Base 8.
    Octal,
    /// Base 10.
    #[default]
    Decimal,
    /// Base 16.
    Hex,
}

/// What an integer stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Meaning {
    /// Itself.
    #[default]
    Number,
    /// Every label with a range that holds the value.
    Enumeration(Vec<Label>),
    /// Separate bits. A label's ranges are bit indices, and it applies when one of them is set.
    Bits(Vec<Label>),
}

/// A name for some values of an integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Label {
    /// The name.
    pub name: String,
    /// Inclusive ranges.
    pub ranges: Vec<(i128, i128)>,
}

impl Label {
    /// A label over inclusive `ranges`.
    pub fn new(name: impl Into<String>, ranges: Vec<(i128, i128)>) -> Self {
        Self { name: name.into(), ranges }
    }

    /// Whether one of the ranges holds `value`.
    #[inline]
    pub fn covers(&self, value: i128) -> bool {
        self.ranges.iter().any(|&(low, high)| low <= value && value <= high)
    }
}
