//! The fixed parts of a file: its header, a block's header, an event's record and its arguments.
//! Every number is little-endian.

use nom::{
    IResult, Parser,
    bytes::complete::tag,
    number::complete::{le_u16, le_u32, le_u64},
};
use tracebridge_core::{
    Error, Result,
    short::{self, NOT_ZERO, ShortText},
    values::{Cursor, PutValues, WORD, narrow, widen},
};

pub const MAGIC: [u8; 4] = *b"CRTC";
pub const COMPRESSED: u64 = 1;
pub const HAS_INDEX: u64 = 2;
pub const HAS_SCHEMA: u64 = 4;
/// The version whose events lack the size of their arguments.
pub const VERSION_1_0: (u16, u16) = (1, 0);
pub const VERSION_1_1: (u16, u16) = (1, 1);
/// The most bytes after an event's record.
pub const MOST_ARGUMENT_BYTES: usize = u16::MAX as usize;

/// The start of the file. A writer that was killed leaves every offset and size at 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub version: (u16, u16),
    pub schema_offset: u64,
    pub schema_size: u64,
    pub first_block: u64,
    pub footer_offset: u64,
    pub footer_size: u64,
    pub flags: u64,
}

impl Header {
    pub const SIZE: usize = 64;

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let parsed: IResult<_, _, ()> =
            (tag(&MAGIC[..]), (le_u16, le_u16), le_u64, le_u64, le_u64, le_u64, le_u64, le_u64).parse(bytes);
        let (_, version, schema_offset, schema_size, first_block, footer_offset, footer_size, flags) =
            parsed.ok()?.1;
        Some(Self { version, schema_offset, schema_size, first_block, footer_offset, footer_size, flags })
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &self.version.0.to_le_bytes(), &self.version.1.to_le_bytes()].concat();
        let Self { schema_offset, schema_size, first_block, footer_offset, footer_size, flags, .. } = self;
        for word in [schema_offset, schema_size, first_block, footer_offset, footer_size, flags, 0] {
            bytes.put_word(word);
        }
        bytes
    }

    pub fn has_schema(&self) -> bool {
        self.flags & HAS_SCHEMA != 0 || self.schema_size > 0
    }

    pub fn has_index(&self) -> bool {
        self.flags & HAS_INDEX != 0 || self.footer_offset > 0
    }
}

/// What stands before each block, and again in the index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockHeader {
    pub events: u32,
    pub min_cycle: u64,
    pub max_cycle: u64,
    pub size: u32,
    pub stored_size: u32,
}

impl BlockHeader {
    pub const SIZE: usize = 28;

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let parsed: IResult<_, _, ()> = (le_u32, le_u64, le_u64, le_u32, le_u32).parse(bytes);
        let (events, min_cycle, max_cycle, size, stored_size) = parsed.ok()?.1;
        Some(Self { events, min_cycle, max_cycle, size, stored_size })
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let cycles = [self.min_cycle, self.max_cycle].map(u64::to_le_bytes);
        let sizes = [self.size, self.stored_size].map(u32::to_le_bytes);
        [&self.events.to_le_bytes(), cycles.as_flattened(), sizes.as_flattened()].concat()
    }

    /// The sizes alone tell, whatever the file's flags say.
    pub fn is_raw(&self) -> bool {
        self.size == self.stored_size
    }

    /// The bytes of the block in the file, with this header.
    pub fn span(&self) -> u64 {
        Self::SIZE as u64 + u64::from(self.stored_size)
    }

    #[inline]
    pub fn count_event(&mut self, cycle: u64) {
        self.min_cycle = if self.events == 0 { cycle } else { self.min_cycle.min(cycle) };
        self.max_cycle = self.max_cycle.max(cycle);
        self.events += 1;
    }
}

/// The fixed fields of an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub cycle: u64,
    pub format: u32,
    pub category: u32,
    pub unit: u16,
    pub arg_count: u8,
}

impl Record {
    /// With five bytes of padding.
    pub const SIZE: usize = 24;

    #[inline]
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (record, rest) = bytes.split_first_chunk::<{ Self::SIZE }>()?;
        let [cycle, ids, last] = [0, 1, 2].map(|index| u64::from_le_bytes(record.as_chunks().0[index]));
        let (format, category) = (ids as u32, (ids >> 32) as u32);
        Some((Self { cycle, format, category, unit: last as u16, arg_count: (last >> 16) as u8 }, rest))
    }

    #[inline]
    pub fn put(self, out: &mut Vec<u8>) {
        let ids = u64::from(self.format) | u64::from(self.category) << 32;
        let last = u64::from(self.unit) | u64::from(self.arg_count) << 16;
        out.extend_from_slice([self.cycle, ids, last].map(u64::to_le_bytes).as_flattened());
    }
}

/// The type of an argument. Its number is its byte in the schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgType {
    Int8 = 1,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float,
    Double,
    Pointer,
    String,
    Bool,
}

impl ArgType {
    pub fn from_byte(byte: u8) -> Option<Self> {
        use ArgType::*;
        let all =
            [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float, Double, Pointer, String, Bool];
        all.into_iter().find(|&ty| ty as u8 == byte)
    }

    /// A table, because a jump on the type is mispredicted for nearly every argument.
    #[inline(always)]
    fn width(self) -> &'static Width {
        const fn of(size: usize, is_signed: bool) -> Width {
            let mask = u64::MAX >> (64 - 8 * size);
            Width { size, mask, sign: if is_signed { mask ^ mask >> 1 } else { 0 }, stray: 0 }
        }
        #[rustfmt::skip]
        const WIDTHS: [Width; 13] = [
            of(1, true), of(2, true), of(4, true), of(8, true),
            of(1, false), of(2, false), of(4, false), of(8, false),
            of(4, false), of(8, false), of(8, false), of(1, false),
            Width { stray: !1, ..of(1, false) },
        ];
        &WIDTHS[self as usize - 1]
    }
}

/// How a number is stored.
struct Width {
    size: usize,
    /// Its bits in a word, its sign bit if it has one, and the bits that no value has.
    mask: u64,
    sign: u64,
    stray: u64,
}

impl Width {
    /// The word for the number in the low bytes of `stored`.
    #[inline(always)]
    fn extend(&self, stored: u64) -> u64 {
        (stored & self.mask ^ self.sign).wrapping_sub(self.sign)
    }
}

/// Appends the values of the arguments at the start of `bytes`, and returns what follows them.
/// Gives up midway if they are not of these types.
#[inline(always)]
pub fn decode_arguments<'a>(
    types: &[ArgType],
    mut bytes: &'a [u8],
    values: &mut Vec<u8>,
) -> Option<&'a [u8]> {
    for &ty in types {
        if ty == ArgType::String {
            let short_text = ShortText::until_zero(bytes);
            let length = short_text.map_or_else(|| NOT_ZERO.run_end(bytes, 0), ShortText::length);
            match short_text {
                Some(text) => text.put_value(values),
                None => values.put_bytes(&bytes[..length]),
            }
            bytes = bytes.get(length + 1..)?;
            continue;
        }
        let stored = match bytes.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let width = ty.width();
        let mut word = width.extend(stored);
        if word & width.stray != 0 {
            return None;
        }
        if ty == ArgType::Float {
            std::hint::cold_path();
            word = widen(word as u32);
        }
        bytes = bytes.get(width.size..)?;
        values.put_word(word);
    }
    Some(bytes)
}

/// The reverse of [`decode_arguments`]. Gives up midway, with false, if that would not give the same values.
#[inline(always)]
#[must_use]
pub fn encode_arguments(types: &[ArgType], mut values: Cursor<'_>, out: &mut Vec<u8>) -> bool {
    for &ty in types {
        if ty == ArgType::String {
            if let Some(text) = values.short_text(NOT_ZERO) {
                short::append_with::<{ ShortText::LONGEST + 1 }>(out, |room| {
                    room[..ShortText::LONGEST].copy_from_slice(&text.zero_padded());
                    text.length() + 1
                });
                continue;
            }
            let text = values.bytes();
            if !NOT_ZERO.has_all(text) {
                return false;
            }
            short::append(out, text);
            out.push(0);
            continue;
        }
        let (mut word, width) = (values.word(), ty.width());
        if ty == ArgType::Float {
            std::hint::cold_path();
            if widen(narrow(word)) != word {
                return false;
            }
            word = narrow(word).into();
        }
        if width.extend(word) & !width.stray != word {
            return false;
        }
        short::append_start::<WORD>(out, &word.to_le_bytes(), width.size);
    }
    true
}

/// The error for a trace that was announced as fit for this format, and is not.
#[cold]
pub fn cannot_hold<T>(what: &str) -> Result<T> {
    Err(Error::unsupported(format!("a .ctrace file cannot hold {what}"))
        .remedy("if the trace was edited, remove its `format`, so that it is converted as a foreign one"))
}
