//! MessagePack, token by token, over borrowed bytes.
//!
//! One value has several spellings. To give a payload back byte for byte we must know which one
//! was used, so this reads [`rmp`]'s markers itself instead of asking for decoded values.

use rmp::{Marker, encode};
use serde::Serialize;
use tracebridge_core::{Error, Limit, Limits, Result};

/// The deepest nesting that is followed whatever the limits say, so that the stack holds it.
pub const DEEPEST: u32 = 1000;

/// A value, or the start of an array or a map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Nil,
    Bool(bool),
    /// An integer in one of the unsigned forms.
    Unsigned(u64),
    /// An integer in one of the signed forms. It need not be negative.
    Signed(i64),
    /// The bits of a 32-bit float.
    Single(u32),
    /// The bits of a 64-bit float.
    Double(u64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
    /// An extension's type, then its data.
    Extension(&'a [u8]),
    Array(u32),
    Map(u32),
}

impl Token<'_> {
    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Unsigned(number) => Some(number.into()),
            Self::Signed(number) => Some(number.into()),
            _ => None,
        }
    }
}

/// Why bytes are not the value that was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Malformed,
    TooDeep,
    /// Sound MessagePack that lacks what this names.
    Lacks(&'static str),
}

impl Fault {
    /// The error for this fault in `subject`, such as "the footer".
    pub fn error(self, code: &'static str, subject: &str, limits: &Limits) -> Error {
        let cause = match self {
            Self::Malformed => format!("{subject} is not one MessagePack value"),
            Self::Lacks(part) => format!("{subject} lacks {part}"),
            Self::TooDeep => {
                let depth = u64::from(depth_within(limits)) + 1;
                if let Err(error) = limits.check(Limit::Nesting, depth, &format!("the depth of {subject}")) {
                    return error;
                }
                format!("{subject} is nested more than {DEEPEST} levels deep")
            }
        };
        Error::invalid(code, cause)
    }
}

/// The levels of nesting that `limits` allow.
pub fn depth_within(limits: &Limits) -> u32 {
    limits.get(Limit::Nesting).min(DEEPEST.into()) as u32
}

/// Reads tokens in order.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// What has not been read.
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// What has been read since this was `earlier`.
    #[inline(always)]
    pub fn since(&self, earlier: Self) -> &'a [u8] {
        &earlier.0[..earlier.0.len() - self.0.len()]
    }

    /// Steps over `expected` if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, expected: &[u8]) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    pub fn token(&mut self) -> Option<Token<'a>> {
        Some(self.spelled_token()?.0)
    }

    /// The next token, if [`Put`] spells it in the same way.
    #[inline(always)]
    pub fn shortest_token(&mut self) -> Option<Token<'a>> {
        let (token, is_shortest) = self.spelled_token()?;
        is_shortest.then_some(token)
    }

    /// Steps over a value that is at most `depth` levels deep, and returns its bytes.
    pub fn value(&mut self, depth: u32) -> Result<&'a [u8], Fault> {
        let start = *self;
        *self = self.after_values(1, depth)?;
        Ok(self.since(start))
    }

    /// The number of entries of the map that starts here. `what` names it for the fault.
    pub fn map(&mut self, what: &'static str) -> Result<u32, Fault> {
        match self.token().ok_or(Fault::Malformed)? {
            Token::Map(count) => Ok(count),
            _ => Err(Fault::Lacks(what)),
        }
    }

    /// The number of items of the array that starts here. `what` names it for the fault.
    pub fn array(&mut self, what: &'static str) -> Result<u32, Fault> {
        match self.token().ok_or(Fault::Malformed)? {
            Token::Array(count) => Ok(count),
            _ => Err(Fault::Lacks(what)),
        }
    }

    /// Steps over a map's key, and says whether it is the text `name`.
    pub fn is_key(&mut self, name: &str, depth: u32) -> Result<bool, Fault> {
        Ok(text(self.value(depth)?) == Some(name.as_bytes()))
    }

    pub fn end(&self) -> Result<(), Fault> {
        if self.0.is_empty() { Ok(()) } else { Err(Fault::Malformed) }
    }

    fn after_values(mut self, count: u64, depth: u32) -> Result<Self, Fault> {
        for _ in 0..count {
            let inner = match self.token().ok_or(Fault::Malformed)? {
                Token::Array(items) => u64::from(items),
                Token::Map(entries) => 2 * u64::from(entries),
                _ => continue,
            };
            self = self.after_values(inner, depth.checked_sub(1).ok_or(Fault::TooDeep)?)?;
        }
        Ok(self)
    }

    /// The next token, and whether no shorter spelling has the same meaning.
    #[inline(always)]
    pub fn spelled_token(&mut self) -> Option<(Token<'a>, bool)> {
        let [first] = self.fixed()?;
        let unsigned = |number: u64, least: u64| (Token::Unsigned(number), number >= least);
        let signed = |number: i64, most: i64| (Token::Signed(number), number <= most);
        let text = |bytes: &'a [u8], least: usize| (Token::Text(bytes), bytes.len() >= least);
        let blob = |bytes: &'a [u8], least: usize| (Token::Blob(bytes), bytes.len() >= least);
        let array = |count: u64, least: u64| (Token::Array(count as u32), count >= least);
        let map = |count: u64, least: u64| (Token::Map(count as u32), count >= least);
        Some(match Marker::from_u8(first) {
            Marker::Null => (Token::Nil, true),
            Marker::False => (Token::Bool(false), true),
            Marker::True => (Token::Bool(true), true),
            Marker::FixPos(number) => unsigned(number.into(), 0),
            Marker::U8 => unsigned(self.number::<1>()?, 1 << 7),
            Marker::U16 => unsigned(self.number::<2>()?, 1 << 8),
            Marker::U32 => unsigned(self.number::<4>()?, 1 << 16),
            Marker::U64 => unsigned(self.number::<8>()?, 1 << 32),
            Marker::FixNeg(number) => signed(number.into(), -1),
            Marker::I8 => signed(i8::from_be_bytes(self.fixed()?).into(), !(1 << 5)),
            Marker::I16 => signed(i16::from_be_bytes(self.fixed()?).into(), !(1 << 7)),
            Marker::I32 => signed(i32::from_be_bytes(self.fixed()?).into(), !(1 << 15)),
            Marker::I64 => signed(i64::from_be_bytes(self.fixed()?), !(1 << 31)),
            Marker::F32 => (Token::Single(u32::from_be_bytes(self.fixed()?)), true),
            Marker::F64 => (Token::Double(self.number::<8>()?), true),
            Marker::FixStr(length) => text(self.take(length.into())?, 0),
            Marker::Str8 => text(self.counted::<1>(0)?, 1 << 5),
            Marker::Str16 => text(self.counted::<2>(0)?, 1 << 8),
            Marker::Str32 => text(self.counted::<4>(0)?, 1 << 16),
            Marker::Bin8 => blob(self.counted::<1>(0)?, 0),
            Marker::Bin16 => blob(self.counted::<2>(0)?, 1 << 8),
            Marker::Bin32 => blob(self.counted::<4>(0)?, 1 << 16),
            Marker::FixArray(count) => array(count.into(), 0),
            Marker::Array16 => array(self.number::<2>()?, 1 << 4),
            Marker::Array32 => array(self.number::<4>()?, 1 << 16),
            Marker::FixMap(count) => map(count.into(), 0),
            Marker::Map16 => map(self.number::<2>()?, 1 << 4),
            Marker::Map32 => map(self.number::<4>()?, 1 << 16),
            Marker::FixExt1 => (Token::Extension(self.take(2)?), true),
            Marker::FixExt2 => (Token::Extension(self.take(3)?), true),
            Marker::FixExt4 => (Token::Extension(self.take(5)?), true),
            Marker::FixExt8 => (Token::Extension(self.take(9)?), true),
            Marker::FixExt16 => (Token::Extension(self.take(17)?), true),
            Marker::Ext8 => (Token::Extension(self.counted::<1>(1)?), true),
            Marker::Ext16 => (Token::Extension(self.counted::<2>(1)?), true),
            Marker::Ext32 => (Token::Extension(self.counted::<4>(1)?), true),
            Marker::Reserved => return None,
        })
    }

    #[inline(always)]
    fn fixed<const SIZE: usize>(&mut self) -> Option<[u8; SIZE]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    #[inline(always)]
    fn number<const SIZE: usize>(&mut self) -> Option<u64> {
        let mut word = [0; 8];
        word[8 - SIZE..].copy_from_slice(&self.fixed::<SIZE>()?);
        Some(u64::from_be_bytes(word))
    }

    /// A length of `SIZE` bytes, then that many bytes and `extra` more.
    #[inline(always)]
    fn counted<const SIZE: usize>(&mut self, extra: u64) -> Option<&'a [u8]> {
        let length = self.number::<SIZE>()? + extra;
        self.take(length.try_into().ok()?)
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let (bytes, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        Some(bytes)
    }
}

/// Checks that `bytes` are exactly one value, at most `depth` levels deep.
pub fn validate(bytes: &[u8], depth: u32) -> Result<(), Fault> {
    let mut reader = Reader::new(bytes);
    reader.value(depth)?;
    reader.end()
}

/// The integer that `value` is.
pub fn integer(value: &[u8]) -> Option<i128> {
    Reader::new(value).token()?.integer()
}

/// The bytes of the text that `value` is.
pub fn text(value: &[u8]) -> Option<&[u8]> {
    match Reader::new(value).token()? {
        Token::Text(text) => Some(text),
        _ => None,
    }
}

/// A small record of ours as MessagePack, with structs as maps.
pub fn serialize(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("our records have a MessagePack form")
}

/// Appends tokens in their shortest spelling, as the game's writer does.
///
/// A length over 32 bits is cut short here. Its chunk is then too large, and is refused.
pub trait Put {
    fn put(&mut self, token: Token<'_>);

    /// Appends an integer in a signed form even if it is not negative, so that its type shows.
    fn put_signed_form(&mut self, number: i64);

    fn put_text(&mut self, text: &str) {
        self.put(Token::Text(text.as_bytes()));
    }
}

// Writing to a vector cannot fail, so the results of `rmp` carry nothing.
impl Put for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, token: Token<'_>) {
        match token {
            Token::Nil => _ = encode::write_nil(self),
            Token::Bool(value) => _ = encode::write_bool(self, value),
            Token::Unsigned(number) => _ = encode::write_uint(self, number),
            Token::Signed(number) => _ = encode::write_sint(self, number),
            Token::Single(bits) => _ = encode::write_f32(self, f32::from_bits(bits)),
            Token::Double(bits) => _ = encode::write_f64(self, f64::from_bits(bits)),
            Token::Array(count) => _ = encode::write_array_len(self, count),
            Token::Map(count) => _ = encode::write_map_len(self, count),
            Token::Blob(bytes) => _ = encode::write_bin(self, bytes),
            Token::Text(bytes) => {
                _ = encode::write_str_len(self, bytes.len() as u32);
                self.extend_from_slice(bytes);
            }
            Token::Extension(bytes) => {
                let (&kind, data) = bytes.split_first().unwrap_or((&0, &[]));
                _ = encode::write_ext_meta(self, data.len() as u32, kind as i8);
                self.extend_from_slice(data);
            }
        }
    }

    #[inline(always)]
    fn put_signed_form(&mut self, number: i64) {
        match number {
            ..0 => _ = encode::write_sint(self, number),
            0..=0x7f => _ = encode::write_i8(self, number as i8),
            0x80..=0x7fff => _ = encode::write_i16(self, number as i16),
            0x8000..=0x7fff_ffff => _ = encode::write_i32(self, number as i32),
            _ => _ = encode::write_i64(self, number),
        }
    }
}

/// The bytes of some tokens.
pub fn spell(tokens: &[Token<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    tokens.iter().for_each(|&token| bytes.put(token));
    bytes
}
