//! Reads MessagePack token by token, over borrowed bytes.

use rmp::Marker;

use super::{Fault, Token};
use crate::data::short::Fragment;

/// Reads tokens in order.
#[derive(Clone, Copy, Debug)]
pub struct DynamicCursor<'a>(&'a [u8]);

impl<'a> DynamicCursor<'a> {
    /// A cursor at the start of `bytes`.
    #[inline]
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

    /// The same for bytes that are only known at run time.
    #[inline(always)]
    pub fn eat_fragment(&mut self, expected: &Fragment) -> bool {
        expected.strip_from(self.0).map(|rest| self.0 = rest).is_some()
    }

    /// The next token, unless the bytes end or are malformed.
    #[inline(always)]
    pub fn token(&mut self) -> Option<Token<'a>> {
        Some(self.spelled_token()?.0)
    }

    /// The next token, if [`Put`](super::Put) spells it in the same way.
    #[inline(always)]
    pub fn shortest_token(&mut self) -> Option<Token<'a>> {
        let (token, is_shortest) = self.spelled_token()?;
        is_shortest.then_some(token)
    }

    /// Steps over a value that is at most `depth` levels deep, and returns its bytes.
    #[inline]
    pub fn value(&mut self, depth: u32) -> Result<&'a [u8], Fault> {
        let start = *self;
        *self = self.after_values(1, depth)?;
        Ok(self.since(start))
    }

    /// Steps over a value of any depth, and returns its bytes if it is well formed.
    pub fn skip(&mut self) -> Option<&'a [u8]> {
        let start = *self;
        let mut pending = 1u64;
        while pending > 0 {
            pending = (pending - 1).saturating_add(self.token()?.inner_values());
        }
        Some(self.since(start))
    }

    /// The next token, without stepping over it.
    #[inline]
    pub fn peek(mut self) -> Option<Token<'a>> {
        self.token()
    }

    /// The number of entries of the map that starts here. `what` names it for the fault.
    #[inline]
    pub fn map(&mut self, what: &'static str) -> Result<u32, Fault> {
        match self.token().ok_or(Fault::Malformed)? {
            Token::Map(count) => Ok(count),
            _ => Err(Fault::Lacks(what)),
        }
    }

    /// The number of items of the array that starts here. `what` names it for the fault.
    #[inline]
    pub fn array(&mut self, what: &'static str) -> Result<u32, Fault> {
        match self.token().ok_or(Fault::Malformed)? {
            Token::Array(count) => Ok(count),
            _ => Err(Fault::Lacks(what)),
        }
    }

    /// Steps over a map's key, and says whether it is the text `name`.
    #[inline]
    pub fn is_key(&mut self, name: &str, depth: u32) -> Result<bool, Fault> {
        Ok(text(self.value(depth)?) == Some(name.as_bytes()))
    }

    /// Checks that everything has been read.
    #[inline]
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
    let mut cursor = DynamicCursor::new(bytes);
    cursor.value(depth)?;
    cursor.end()
}

/// The integer that `value` is.
#[inline]
pub fn integer(value: &[u8]) -> Option<i128> {
    DynamicCursor::new(value).token()?.integer()
}

/// The bytes of the text that `value` is.
#[inline]
pub fn text(value: &[u8]) -> Option<&[u8]> {
    match DynamicCursor::new(value).token()? {
        Token::Text(text) => Some(text),
        _ => None,
    }
}
