//! The compiled form of a field: it appends one value after another, and allocates nothing.

use rmp::encode::{self, ByteBuf};

use super::{
    numbers::{Facts, Numbers},
    random::{Picker, Random},
};
use crate::{
    data::values::{Cursor, PutValues, WORD},
    model::Type,
};

#[derive(Clone, Debug)]
pub(super) enum Maker {
    Word(Numbers),
    /// One of some finished values.
    Pick(Vec<Vec<u8>>, Picker),
    /// A text around a number.
    Pattern {
        before: String,
        number: Numbers,
        after: String,
    },
    /// Small letters for a text, or any bytes for a blob.
    Noise {
        length: Numbers,
        letters: bool,
        random: Random,
    },
    /// The same, of the length in the word before it, which is at most `longest`.
    SizedNoise {
        longest: u64,
        letters: bool,
        random: Random,
    },
    Struct(Vec<Maker>),
    /// An array, or with `counted` a list or an optional.
    Repeat {
        count: Numbers,
        counted: bool,
        element: Box<Maker>,
    },
    /// A list or an optional whose length is the word before it, which is at most `longest`.
    Sequence {
        longest: u64,
        element: Box<Maker>,
    },
    Variant(Vec<Maker>, Picker),
    /// A variant whose option has the index in the word before it.
    Selected(Vec<Maker>),
    /// A value of the type, as MessagePack. The buffer holds it in between.
    Dynamic(Type, Box<Maker>, Vec<u8>),
}

impl Maker {
    #[inline]
    pub(super) fn make(&mut self, facts: &Facts, out: &mut Vec<u8>) {
        match self {
            Self::Word(numbers) => out.put_word(numbers.next(facts)),
            _ => self.make_compound(facts, out),
        }
    }

    fn make_compound(&mut self, facts: &Facts, out: &mut Vec<u8>) {
        match self {
            Self::Word(_) => self.make(facts, out),
            Self::Pick(values, picker) => out.extend_from_slice(&values[picker.pick(facts.stream)]),
            Self::Pattern { before, number, after } => {
                let mut digits = itoa::Buffer::new();
                let pieces = [before.as_str(), digits.format(number.next(facts)), after];
                out.put_word(pieces.iter().map(|piece| piece.len() as u64).sum());
                pieces.iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
            }
            Self::Noise { length, letters, random } => put_noise(length.next(facts), *letters, random, out),
            Self::SizedNoise { longest, letters, random } => {
                put_noise(last_word(out).min(*longest), *letters, random, out);
            }
            Self::Struct(members) => members.iter_mut().for_each(|member| member.make(facts, out)),
            Self::Repeat { count, counted, element } => {
                let count = count.next(facts);
                if *counted {
                    out.put_word(count);
                }
                element.repeat(count, facts, out);
            }
            Self::Sequence { longest, element } => {
                let count = last_word(out).min(*longest);
                out.put_word(count);
                element.repeat(count, facts, out);
            }
            Self::Variant(options, picker) => {
                let index = picker.pick(facts.stream);
                out.put_word(index as u64);
                options[index].make(facts, out);
            }
            Self::Selected(options) => {
                let index = last_word(out).min(options.len() as u64 - 1);
                out.put_word(index);
                options[index as usize].make(facts, out);
            }
            Self::Dynamic(ty, inner, plain) => {
                plain.clear();
                inner.make(facts, plain);
                let length_at = out.reserve_word();
                let mut packed = ByteBuf::from_vec(std::mem::take(out));
                pack(ty, &mut Cursor::new(plain), &mut packed);
                *out = packed.into_vec();
                out.patch_word(length_at, (out.len() - length_at - WORD) as u64);
            }
        }
    }

    fn repeat(&mut self, count: u64, facts: &Facts, out: &mut Vec<u8>) {
        (0..count).for_each(|element| self.make(&Facts { element, ..*facts }, out));
    }

    /// About the most bytes of one value. Nothing counts as empty, so this bounds the work too.
    pub(super) fn largest(&self) -> u64 {
        let content = match self {
            Self::Word(_) => 0,
            Self::Pick(values, _) => values.iter().map(|value| value.len() as u64).max().unwrap_or(0),
            Self::Pattern { before, after, .. } => (before.len() + after.len() + 20) as u64,
            Self::Noise { length, .. } => length.highest(),
            Self::Struct(members) => members.iter().map(Self::largest).fold(0, u64::saturating_add),
            Self::Repeat { count, element, .. } => count.highest().saturating_mul(element.largest()),
            Self::Sequence { longest, element } => longest.saturating_mul(element.largest()),
            Self::SizedNoise { longest, .. } => *longest,
            Self::Variant(options, _) | Self::Selected(options) => {
                options.iter().map(Self::largest).max().unwrap_or(0)
            }
            Self::Dynamic(_, inner, _) => inner.largest().saturating_mul(2),
        };
        content.saturating_add(WORD as u64)
    }
}

fn last_word(values: &[u8]) -> u64 {
    values.last_chunk().map_or(0, |word| u64::from_le_bytes(*word))
}

fn put_noise(length: u64, letters: bool, random: &mut Random, out: &mut Vec<u8>) {
    out.put_word(length);
    let end = out.len() + length as usize;
    while out.len() < end {
        let bytes = random.next().to_le_bytes();
        out.extend_from_slice(&if letters { bytes.map(|byte| b'a' + byte % 26) } else { bytes });
    }
    out.truncate(end);
}

/// Appends a typed value as MessagePack, in the shortest forms. Writing to memory cannot fail.
fn pack(ty: &Type, values: &mut Cursor<'_>, out: &mut ByteBuf) {
    let mut pack_all = |element, count: u64, values: &mut Cursor<'_>| {
        _ = encode::write_array_len(out, count as u32);
        (0..count).for_each(|_| pack(element, values, out));
    };
    match ty {
        Type::Array(element, count) => pack_all(element, *count, values),
        Type::List(element) => pack_all(element, values.word(), values),
        Type::Bool => _ = encode::write_bool(out, values.word() != 0),
        Type::Integer(integer) if integer.signed => _ = encode::write_sint(out, values.word() as i64),
        Type::Integer(_) => _ = encode::write_uint(out, values.word()),
        Type::Float(_) => _ = encode::write_f64(out, f64::from_bits(values.word())),
        Type::Text => match values.bytes() {
            text if str::from_utf8(text).is_ok() => {
                _ = encode::write_str_len(out, text.len() as u32);
                out.as_mut_vec().extend_from_slice(text);
            }
            bytes => _ = encode::write_bin(out, bytes),
        },
        Type::Blob => _ = encode::write_bin(out, values.bytes()),
        Type::Dynamic => out.as_mut_vec().extend_from_slice(values.bytes()),
        Type::Struct(fields) => {
            _ = encode::write_map_len(out, fields.len() as u32);
            for field in fields {
                _ = encode::write_str(out, &field.name);
                pack(&field.ty, values, out);
            }
        }
        Type::Variant(options) => pack(&options[values.word() as usize].ty, values, out),
        Type::Optional(element) => match values.word() {
            0 => _ = encode::write_nil(out),
            _ => pack(element, values, out),
        },
    }
}
