//! Reads JSON values from bytes that may end anywhere, as loosely as tracers write them.
//!
//! The reader of JSON Lines will not do: it has whole lines, and refuses trailing commas and raw control characters.

use std::borrow::Cow;

use tracebridge_core::{
    Limits,
    dynamic::{Put, Token},
    json,
};

use crate::{
    chrome::numbers::{self, Spelling},
    shared::sketch::insert_head,
};

/// Why a value cannot be read. The scanner is at the place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// The bytes end first.
    Short,
    Expected(&'static str),
    TooDeep,
}

/// A value that is neither an object nor an array.
#[derive(Clone, Debug)]
pub(super) enum Scalar<'a> {
    Text(Cow<'a, [u8]>),
    /// A number, `true`, `false` or `null`, as it is written. It may yet turn out to be none of them.
    Word(&'a [u8]),
}

/// What a [`Scalar::Word`] says.
#[derive(Clone, Copy, Debug)]
pub(super) enum Word {
    Null,
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Double(f64, Spelling),
}

impl Word {
    #[inline]
    pub fn of(text: &[u8]) -> Result<Self, Fault> {
        let add = |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
        match (1..19).contains(&text.len()).then(|| text.iter().try_fold(0, add)).flatten() {
            Some(number) => Ok(Self::Signed(number)),
            None => Self::of_other(text).ok_or(Fault::Expected("a value")),
        }
    }

    fn of_other(text: &[u8]) -> Option<Self> {
        match str::from_utf8(text).ok()? {
            "null" => Some(Self::Null),
            "true" => Some(Self::Bool(true)),
            "false" => Some(Self::Bool(false)),
            word if word.starts_with('+') => None,
            word => (word.parse().map(Self::Signed).or_else(|_| word.parse().map(Self::Unsigned)).ok())
                .or_else(|| numbers::double(text).map(|(value, spelling)| Self::Double(value, spelling))),
        }
    }
}

/// The numbers of one entry that need more than a double.
#[derive(Debug, Default)]
pub(super) struct Spellings {
    /// The texts and doubles so far.
    count: u64,
    pub words: Vec<u64>,
}

impl Spellings {
    pub fn clear(&mut self) {
        self.count = 0;
        self.words.clear();
    }

    /// Counts a text or a double.
    #[inline]
    pub fn add(&mut self, spelling: Spelling) {
        if spelling != Spelling::Shortest {
            self.words.push(spelling.word(self.count));
        }
        self.count += 1;
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The next byte that is no space.
    #[inline(always)]
    pub fn peek(&mut self) -> Result<u8, Fault> {
        loop {
            match *self.text.get(self.at).ok_or(Fault::Short)? {
                byte @ b'!'.. => return Ok(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    /// Steps over `byte`, if it is next.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> Result<bool, Fault> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    /// Reads the object that is next, and calls `member` with each key while the scanner is at its value.
    #[inline(always)]
    pub fn members(
        &mut self,
        mut member: impl FnMut(&mut Self, Cow<'a, [u8]>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.at += 1;
        while !self.eat(b'}')? {
            let key = self.key()?;
            member(self, key)?;
            if !self.eat(b',')? && self.peek()? != b'}' {
                return Err(Fault::Expected("`,` or `}`"));
            }
        }
        Ok(())
    }

    /// Reads a key and its colon.
    #[inline(always)]
    pub fn key(&mut self) -> Result<Cow<'a, [u8]>, Fault> {
        if self.peek()? != b'"' {
            return Err(Fault::Expected("a key in double quotes"));
        }
        let key = self.string()?;
        if self.eat(b':')? { Ok(key) } else { Err(Fault::Expected("`:`")) }
    }

    /// Reads the next value, unless it is an object or an array.
    #[inline(always)]
    pub fn scalar(&mut self) -> Result<Option<Scalar<'a>>, Fault> {
        match self.peek()? {
            b'{' | b'[' => Ok(None),
            b'"' => self.string().map(|text| Some(Scalar::Text(text))),
            _ => {
                let rest = &self.text[self.at..];
                let length = rest.iter().position(|&byte| !IN_WORD[usize::from(byte)]).ok_or(Fault::Short)?;
                self.at += length;
                Ok(Some(Scalar::Word(&rest[..length])))
            }
        }
    }

    /// Reads the string whose quote is next.
    #[inline(always)]
    fn string(&mut self) -> Result<Cow<'a, [u8]>, Fault> {
        let rest = &self.text[self.at + 1..];
        let length = plain_length(rest);
        if rest.get(length) != Some(&b'"') {
            return self.escaped_string().map(Cow::Owned);
        }
        self.at += length + 2;
        Ok(Cow::Borrowed(&rest[..length]))
    }

    #[inline(never)]
    fn escaped_string(&mut self) -> Result<Vec<u8>, Fault> {
        let mut text = Vec::new();
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let (plain, rest) = rest.split_at(plain_length(rest));
            text.extend_from_slice(plain);
            self.at += plain.len();
            self.at += match rest {
                [] | [b'\\'] => return Err(Fault::Short),
                [0, ..] => return Err(Fault::Expected("the rest of a string")),
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(text);
                }
                _ => unescape(rest, &mut text),
            };
        }
    }

    /// Appends the next value as MessagePack. `depth` more levels are allowed.
    pub fn pack(&mut self, out: &mut Vec<u8>, depth: u64, spellings: &mut Spellings) -> Result<(), Fault> {
        match self.scalar()? {
            Some(Scalar::Text(text)) => {
                spellings.add(Spelling::Shortest);
                out.put(Token::Text(&text));
            }
            Some(Scalar::Word(text)) => out.put(match Word::of(text)? {
                Word::Null => Token::Nil,
                Word::Bool(value) => Token::Bool(value),
                Word::Signed(number) => Token::Signed(number),
                Word::Unsigned(number) => Token::Unsigned(number),
                Word::Double(value, spelling) => {
                    spellings.add(spelling);
                    if spelling == Spelling::Text {
                        Token::Text(text)
                    } else {
                        Token::Double(value.to_bits())
                    }
                }
            }),
            None => self.pack_nested(out, depth.checked_sub(1).ok_or(Fault::TooDeep)?, spellings)?,
        }
        Ok(())
    }

    fn pack_nested(&mut self, out: &mut Vec<u8>, depth: u64, spellings: &mut Spellings) -> Result<(), Fault> {
        let (start, mut count) = (out.len(), 0);
        out.push(0);
        if self.eat(b'[')? {
            while !self.eat(b']')? {
                self.pack(out, depth, spellings)?;
                count += 1;
                if !self.eat(b',')? && self.peek()? != b']' {
                    return Err(Fault::Expected("`,` or `]`"));
                }
            }
            insert_head(out, start, Token::Array(count));
            return Ok(());
        }
        self.members(|scanner, key| {
            count += 1;
            out.put(Token::Text(&key));
            scanner.pack(out, depth, spellings)
        })?;
        insert_head(out, start, Token::Map(count));
        Ok(())
    }
}

/// Whether a byte can be part of a number, `true`, `false` or `null`.
const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 0x80 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        byte += 1;
    }
    table
};

/// The bytes before the first quote, backslash or NUL. Most strings are too short for `memchr` to pay.
#[inline(always)]
fn plain_length(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let zeros = |word: u64| word.wrapping_sub(ONES) & !word & ONES << 7;
    let (words, rest) = text.as_chunks();
    for (index, &bytes) in words.iter().enumerate() {
        let word = u64::from_le_bytes(bytes);
        let found =
            zeros(word ^ (ONES * u64::from(b'"'))) | zeros(word ^ (ONES * u64::from(b'\\'))) | zeros(word);
        if found != 0 {
            return 8 * index + found.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| !b"\"\\\0".contains(byte)).count()
}

/// Appends what the escape at the start of `text` stands for, and returns its length.
///
/// A backslash that starts no escape stands for itself, as in a path of Windows that nobody escaped.
fn unescape(text: &[u8], out: &mut Vec<u8>) -> usize {
    let is_unit = |at: usize| match text.get(at..at + 6) {
        Some([b'\\', b'u', digits @ ..]) => digits.iter().all(u8::is_ascii_hexdigit),
        _ => false,
    };
    let units = (0..).step_by(6).take_while(|&at| is_unit(at)).count();
    if units > 0 {
        let quoted = [b"\"", &text[..6 * units], b"\""].concat();
        out.extend_from_slice(
            &json::Reader::new(&quoted, 1, &Limits::default()).string().unwrap_or_default(),
        );
        return 6 * units;
    }
    match b"\"\\/bfnrt".iter().position(|&letter| letter == text[1]) {
        Some(index) => {
            out.push(b"\"\\/\x08\x0c\n\r\t"[index]);
            2
        }
        None => {
            out.push(b'\\');
            1
        }
    }
}
