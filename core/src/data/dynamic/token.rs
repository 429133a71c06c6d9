//! The smallest unit of MessagePack.

/// A scalar, or the start of an array or a map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// No value.
    Nil,
    /// True or false.
    Bool(bool),
    /// An integer in one of the unsigned forms.
    Unsigned(u64),
    /// An integer in one of the signed forms. It need not be negative.
    Signed(i64),
    /// The bits of a 32-bit float.
    Single(u32),
    /// The bits of a 64-bit float.
    Double(u64),
    /// Bytes that are normally UTF-8.
    Text(&'a [u8]),
    /// Bytes that are not text.
    Blob(&'a [u8]),
    /// An extension's type, then its data.
    Extension(&'a [u8]),
    /// This many values follow.
    Array(u32),
    /// This many keys follow, each with its value.
    Map(u32),
}

impl Token<'_> {
    /// The integer that it is, in either form.
    #[inline]
    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Unsigned(number) => Some(number.into()),
            Self::Signed(number) => Some(number.into()),
            _ => None,
        }
    }

    /// The number of values that follow as its items, or as its keys and their values.
    #[inline]
    pub fn inner_values(self) -> u64 {
        match self {
            Self::Array(items) => items.into(),
            Self::Map(entries) => 2 * u64::from(entries),
            _ => 0,
        }
    }
}
