//! Reads JSON piece by piece, without building a tree.

use std::borrow::Cow;

use crate::{
    data::{
        digits::leading_number,
        short::{ByteSet, Fragment},
    },
    diagnostics::{Error, Result, codes},
    format::{Limit, Limits},
};

/// What a string may hold as it is, apart from tabs.
const PLAIN: ByteSet<2> = ByteSet::new(b' '..=0xff, *b"\"\\");
const DIGITS: ByteSet<0> = ByteSet::new(b'0'..=b'9', []);

/// A place to which a [`Reader`] can go back. It is cheaper to keep than a copy of that.
#[derive(Clone, Copy, Debug)]
pub struct Bookmark(usize);

/// A place in one line of JSON.
///
/// Beyond JSON it takes `NaN` and `Infinity`, which Python writes, and bytes that are not UTF-8.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    line: u64,
    limits: &'a Limits,
}

impl<'a> Reader<'a> {
    /// A reader at the start of `text`, which errors call line `line`.
    pub fn new(text: &'a [u8], line: u64, limits: &'a Limits) -> Self {
        Self { text, at: 0, line, limits }
    }

    /// Where it is.
    #[inline(always)]
    pub fn bookmark(&self) -> Bookmark {
        Bookmark(self.at)
    }

    /// A reader of the same line at `place`.
    #[inline(always)]
    #[must_use]
    pub fn at(&self, place: Bookmark) -> Self {
        Self { at: place.0, ..*self }
    }

    /// The next byte that is not a space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Steps over `literal`, if it is next.
    #[inline(always)]
    pub fn eat(&mut self, literal: &[u8]) -> bool {
        let found = self.peek().is_some() && self.text[self.at..].starts_with(literal);
        if found {
            self.at += literal.len();
        }
        found
    }

    /// Fails unless only spaces remain.
    pub fn end(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end of the line")))
    }

    /// Gives `error` the position of what is next.
    #[cold]
    pub fn locate(mut self, error: Error) -> Error {
        self.peek();
        let letters = self.text[..self.at].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        error.at_line(self.line, letters as u64 + 1)
    }

    /// The error for something other than `wanted` being next.
    #[cold]
    pub fn expected(mut self, wanted: &str) -> Error {
        const SHOWN: usize = 24;
        let cause = if self.peek().is_some() {
            let rest = &self.text[self.at..];
            let found = { self }.skip().unwrap_or(rest);
            let more = if found.len() > SHOWN { "..." } else { "" };
            let found = String::from_utf8_lossy(&found[..found.len().min(SHOWN)]);
            format!("expected {wanted}, but found `{}{more}`", found.trim_end())
        } else {
            format!("expected {wanted}, but the line ends")
        };
        self.locate(Error::invalid(codes::BAD_JSON, cause))
    }

    /// Reads an object, calling `member` with each key while the reader is at its value.
    #[inline(always)]
    pub fn members(&mut self, mut member: impl FnMut(&mut Self, Cow<'a, [u8]>) -> Result<()>) -> Result<()> {
        self.object(|reader| {
            let key = reader.key()?;
            member(reader, key)
        })
    }

    /// Reads an object, calling `member` while the reader is at each key.
    #[inline(always)]
    pub fn object(&mut self, member: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(*b"{}", ["an object", "`,` or `}`"], member)
    }

    /// Reads an array, calling `element` while the reader is at each element.
    #[inline]
    pub fn elements(&mut self, element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(*b"[]", ["an array", "`,` or `]`"], element)
    }

    #[inline(always)]
    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        [at_start, after_item]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open, at_start)?;
        if self.eat(&[close]) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b",") {
                return self.expect(close, after_item);
            }
        }
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8, wanted: &str) -> Result<()> {
        if self.eat(&[byte]) { Ok(()) } else { Err(self.expected(wanted)) }
    }

    /// Steps over a key if it is next in just this [spelling](super::spell_key). Unlike a search for its end,
    /// that lets the processor go on before it has seen the bytes.
    #[inline(always)]
    pub fn eat_key(&mut self, spelled: &Fragment) -> bool {
        let found = spelled.strip_from(&self.text[self.at..]).is_some();
        if found {
            self.at += spelled.bytes().len();
        }
        found
    }

    /// Reads a key and its colon.
    #[inline]
    pub fn key(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        let key = self.string()?;
        self.expect(b':', "`:`")?;
        Ok(key)
    }

    /// Reads a string, and resolves its escapes.
    #[inline(always)]
    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.expect(b'"', "a string")?;
        let run = self.plain_run();
        if self.text.get(self.at) == Some(&b'"') {
            self.at += 1;
            return Ok(Cow::Borrowed(run));
        }
        let mut rest = *self;
        let text = rest.rest_of_string(run.to_vec());
        self.at = rest.at;
        text.map(Cow::Owned)
    }

    #[inline(always)]
    fn plain_run(&mut self) -> &'a [u8] {
        let start = self.at;
        self.at = PLAIN.run_end(self.text, start);
        &self.text[start..self.at]
    }

    #[inline]
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let length = rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn rest_of_string(&mut self, mut text: Vec<u8>) -> Result<Vec<u8>> {
        loop {
            let (length, byte) = match self.text[self.at..] {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(text);
                }
                [b'\t', ..] => (1, Some(b'\t')),
                [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (2, Some(byte)),
                [b'\\', b'b', ..] => (2, Some(8)),
                [b'\\', b'f', ..] => (2, Some(12)),
                [b'\\', b'n', ..] => (2, Some(b'\n')),
                [b'\\', b'r', ..] => (2, Some(b'\r')),
                [b'\\', b't', ..] => (2, Some(b'\t')),
                [b'\\', ..] => (self.put_code_point(&mut text)?, None),
                _ => return Err(self.malformed("a string has no closing quote, or a raw control character")),
            };
            self.at += length;
            text.extend(byte);
            text.extend_from_slice(self.plain_run());
        }
    }

    /// Resolves a `\u` escape or a pair of them, and returns their length.
    fn put_code_point(&self, text: &mut Vec<u8>) -> Result<usize> {
        let unit = |at: usize| {
            let mut bytes = [0; 2];
            hex::decode_to_slice(self.text.get(at..at + 6)?.strip_prefix(b"\\u")?, &mut bytes).ok()?;
            Some(u16::from_be_bytes(bytes))
        };
        let first = unit(self.at)
            .ok_or_else(|| self.malformed("a backslash starts no escape; write it as `\\\\`"))?;
        if let Some(Ok(letter)) = char::decode_utf16([first].into_iter().chain(unit(self.at + 6))).next() {
            text.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            return Ok(6 * letter.len_utf16());
        }
        // Half of a pair is no letter. Its three bytes, as in WTF-8, at least lose nothing.
        text.extend([0xed, 0x80 | (first >> 6 & 0x3f) as u8, 0x80 | (first & 0x3f) as u8]);
        Ok(6)
    }

    /// An error that does not look ahead, as [`Reader::expected`] does.
    #[cold]
    fn malformed(&self, cause: &str) -> Error {
        self.locate(Error::invalid(codes::BAD_JSON, cause))
    }

    /// Reads a number as it is written, if one is next.
    pub fn number(&mut self) -> Option<&'a str> {
        self.peek();
        let mut ahead = *self;
        let word = ahead.take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
        let word = str::from_utf8(word).ok()?;
        let unsigned = word.strip_prefix('-').unwrap_or(word);
        let starts_well = unsigned.starts_with(|letter: char| letter.is_ascii_digit());
        let is_number = starts_well
            && (unsigned.bytes().all(|byte| byte.is_ascii_digit()) || word.parse::<f64>().is_ok());
        (is_number || unsigned == "NaN" || unsigned == "Infinity").then(|| {
            *self = ahead;
            word
        })
    }

    /// Reads a number, if one is next that has neither a fraction nor an exponent, and fits in
    /// 64 bits with or without a sign.
    #[inline(always)]
    pub fn integer(&mut self) -> Option<i128> {
        let negative = self.peek()? == b'-';
        let start = self.at + usize::from(negative);
        let (value, length) = leading_number(&self.text[start..])?;
        let end = start + length;
        if end == start
            || matches!(self.text.get(end), Some(b'.' | b'e' | b'E'))
            || (negative && value > 1 << 63)
        {
            return None;
        }
        self.at = end;
        Some(if negative { -i128::from(value) } else { value.into() })
    }

    /// Steps over a value, and returns its text. Of an array or an object it checks only that
    /// the brackets add up; reading it finds any other fault.
    #[inline(always)]
    pub fn skip(&mut self) -> Result<&'a [u8]> {
        let first = self.peek();
        let start = self.at;
        if first == Some(b'"') {
            self.string()?;
            return Ok(&self.text[start..self.at]);
        }
        let end = DIGITS.run_end(self.text, start);
        if end > start && self.text.get(end) == Some(&b',') {
            self.at = end;
            return Ok(&self.text[start..end]);
        }
        self.skip_any()
    }

    fn skip_any(&mut self) -> Result<&'a [u8]> {
        let (start, mut depth) = (self.at, 0usize);
        loop {
            match self.peek() {
                Some(b'"') => _ = self.string()?,
                Some(b'[' | b'{') => (self.at, depth) = (self.at + 1, depth + 1),
                Some(b']' | b'}') if depth > 0 => (self.at, depth) = (self.at + 1, depth - 1),
                Some(_) if depth > 0 => self.at += 1,
                None if depth > 0 => return Err(self.malformed("the line ends inside an object or array")),
                _ if self.number().is_some() => {}
                _ if self.eat(b"null") || self.eat(b"true") || self.eat(b"false") => {}
                _ => return Err(self.malformed("expected a value")),
            }
            if depth == 0 {
                return Ok(&self.text[start..self.at]);
            }
        }
    }

    /// Fails here if `amount` is over `limit`.
    #[inline]
    pub(super) fn check(&self, limit: Limit, amount: usize, what: &str) -> Result<()> {
        self.limits.check(limit, amount as u64, what).map_err(|error| self.locate(error))
    }
}
