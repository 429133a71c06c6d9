//! How an event's values lie in a batch: one flat byte string, in field order.
//!
//! | Type | Bytes |
//! |---|---|
//! | bool | a word, 0 or 1 |
//! | integer | a word; signed values are sign-extended |
//! | float | a word with the bits of a double; see [`widen`] |
//! | text, blob, dynamic | a word with the length, then the bytes |
//! | struct, array | the members or elements, one after another |
//! | list | a word with the count, then the elements |
//! | variant | a word with the option's index, then its value |
//! | optional | a word, 0 or 1, then the value if it is 1 |
//!
//! A word is 8 bytes, little-endian. Nothing points outside the string, so an event is copied,
//! compared, hashed and spilled as one slice.

use super::short::{self, ByteSet, ShortText};
use crate::model::{Field, Type};

/// The size of a word.
pub const WORD: usize = 8;

/// Appends values to a byte string.
pub trait PutValues {
    /// Appends a word.
    fn put_word(&mut self, word: u64);

    /// Appends a text, a blob or a dynamic value, with its length.
    fn put_bytes(&mut self, bytes: &[u8]);

    /// Appends a word whose value is known only later, and returns where it is.
    fn reserve_word(&mut self) -> usize;

    /// Fills in a word from [`PutValues::reserve_word`].
    fn patch_word(&mut self, at: usize, word: u64);
}

impl PutValues for Vec<u8> {
    #[inline(always)]
    fn put_word(&mut self, word: u64) {
        self.extend_from_slice(&word.to_le_bytes());
    }

    #[inline(always)]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_word(bytes.len() as u64);
        short::append(self, bytes);
    }

    #[inline]
    fn reserve_word(&mut self) -> usize {
        self.put_word(0);
        self.len() - WORD
    }

    #[inline]
    fn patch_word(&mut self, at: usize, word: u64) {
        self[at..at + WORD].copy_from_slice(&word.to_le_bytes());
    }
}

/// Reads values in order.
///
/// Sources only make values that match their class, so reading has no error path: past the end,
/// words are 0 and byte strings are empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// The next word, without moving past it.
    #[inline]
    pub(crate) fn peek_word(mut self) -> u64 {
        self.word()
    }

    /// A cursor at the start of `values`.
    #[inline]
    pub fn new(values: &'a [u8]) -> Self {
        Self(values)
    }

    /// What has not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// The next word.
    #[inline(always)]
    pub fn word(&mut self) -> u64 {
        let Some((word, rest)) = self.0.split_first_chunk() else {
            std::hint::cold_path();
            self.0 = &self.0[self.0.len()..];
            return 0;
        };
        self.0 = rest;
        u64::from_le_bytes(*word)
    }

    /// The next text, if it is short and has only bytes of `set`. With none, the cursor stays where it is.
    #[doc(hidden)]
    #[inline(always)]
    pub fn short_text<const N: usize>(&mut self, set: ByteSet<N>) -> Option<ShortText> {
        let (length, rest) = self.0.split_first_chunk()?;
        let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
        let text = ShortText::at(rest, length).filter(|text| text.is_within(set))?;
        self.0 = &rest[length..];
        Some(text)
    }

    /// The next text, blob or dynamic value.
    #[inline(always)]
    pub fn bytes(&mut self) -> &'a [u8] {
        let length = self.word();
        self.take(length as usize)
    }

    /// The next `length` bytes as they lie, such as a run of words.
    #[inline(always)]
    pub fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(length.min(self.0.len()));
        self.0 = rest;
        taken
    }

    /// Steps over one value, and returns its bytes.
    #[inline(always)]
    pub fn skip(&mut self, ty: &Type) -> &'a [u8] {
        let start = self.0;
        match ty {
            Type::Bool | Type::Integer(_) | Type::Float(_) => _ = self.word(),
            Type::Text | Type::Blob | Type::Dynamic => _ = self.bytes(),
            _ => self.skip_nested(ty),
        }
        &start[..start.len() - self.0.len()]
    }

    #[inline(never)]
    fn skip_nested(&mut self, ty: &Type) {
        match ty {
            Type::Struct(fields) => _ = self.skip_fields(fields),
            Type::Array(element, count) => self.skip_elements(element, *count),
            Type::List(element) | Type::Optional(element) => {
                let count = self.word();
                self.skip_elements(element, count);
            }
            Type::Variant(options) => {
                if let Some(option) = options.get(self.word() as usize) {
                    self.skip(&option.ty);
                }
            }
            _ => {}
        }
    }

    /// Steps over a value of each field, and returns their bytes.
    pub fn skip_fields(&mut self, fields: &[Field]) -> &'a [u8] {
        let start = self.0;
        for field in fields {
            self.skip(&field.ty);
        }
        &start[..start.len() - self.0.len()]
    }

    /// Steps over `count` values of one type.
    pub fn skip_elements(&mut self, element: &Type, count: u64) {
        if element.is_word() {
            self.take((count as usize).saturating_mul(WORD));
            return;
        }
        for _ in 0..count {
            // An element without bytes has none in any position.
            if self.skip(element).is_empty() {
                break;
            }
        }
    }
}

const F32_TO_F64_FRACTION: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

/// The word for a 32-bit float. Unlike a cast, this keeps every bit of a NaN.
#[inline]
pub fn widen(bits: u32) -> u64 {
    let value = f32::from_bits(bits);
    if !value.is_nan() {
        return f64::from(value).to_bits();
    }
    let (sign, fraction) = (u64::from(bits >> 31), u64::from(bits & 0x007f_ffff));
    sign << 63 | f64::INFINITY.to_bits() | fraction << F32_TO_F64_FRACTION
}

/// The bits of the 32-bit float that [`widen`] made `word` from.
#[inline]
pub fn narrow(word: u64) -> u32 {
    let value = f64::from_bits(word);
    if !value.is_nan() {
        return (value as f32).to_bits();
    }
    let fraction = (word >> F32_TO_F64_FRACTION) as u32 & 0x007f_ffff;
    let fraction = if fraction == 0 { 0x0040_0000 } else { fraction };
    ((word >> 63) as u32) << 31 | f32::INFINITY.to_bits() | fraction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_floats_keep_every_bit() {
        for bits in [0, 1, 0x8000_0000, 0x3fc0_0000, 0x7f80_0000, 0x7f80_0001, 0xffc1_2345] {
            assert_eq!(narrow(widen(bits)), bits, "{bits:#x}");
        }
        assert_eq!(f64::from_bits(widen(1.5f32.to_bits())), 1.5);
    }

    #[test]
    fn skipping_lands_on_the_next_value() {
        let ty = Type::list(Type::Variant(vec![Field::new("a", Type::Bool), Field::new("b", Type::Text)]));
        let mut values = Vec::new();
        [2, 0, 1, 1].into_iter().for_each(|word| values.put_word(word));
        values.put_bytes(b"abc");
        values.put_word(77);
        let mut cursor = Cursor::new(&values);
        assert_eq!(cursor.skip(&ty).len(), 43);
        assert_eq!(cursor.word(), 77);
    }
}
