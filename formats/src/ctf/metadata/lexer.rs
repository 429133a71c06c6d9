//! The C-like tokens of TSDL and of the 2010 language, read one ahead.

use nom::{
    IResult, Parser,
    branch::alt,
    bytes::complete::{tag, tag_no_case, take_till, take_until, take_while, take_while_m_n},
    character::complete::{digit1, hex_digit1, oct_digit0},
    combinator::{not, recognize},
    sequence::{preceded, terminated},
};
use tracebridge_core::{Error, Result};

use super::{document::Document, unpack::text_of};

type Lexed<'a, T> = IResult<&'a [u8], T, ()>;

/// One token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    /// An identifier or a keyword.
    Word(&'a str),
    Number(u64),
    /// What lies between quotes, with its escapes still in.
    Quoted(&'a str),
    /// One punctuation character.
    Mark(u8),
    /// `:=`
    TypeAssign,
    /// `...`
    Ellipsis,
    End,
}

/// The tokens of a document.
pub(crate) struct Tokens<'a> {
    pub(crate) document: &'a Document<'a>,
    /// The token that comes next.
    pub(crate) next: Token<'a>,
    /// Where `next` starts.
    pub(crate) at: usize,
    rest: &'a [u8],
}

impl<'a> Tokens<'a> {
    pub(crate) fn new(document: &'a Document<'a>) -> Result<Self> {
        let mut tokens = Self { document, next: Token::End, at: 0, rest: document.text.as_bytes() };
        tokens.advance()?;
        Ok(tokens)
    }

    /// Steps over the next token.
    pub(crate) fn advance(&mut self) -> Result<()> {
        self.skip_blanks()?;
        self.at = self.document.text.len() - self.rest.len();
        (self.rest, self.next) = match self.rest {
            [] => (self.rest, Token::End),
            [b'"' | b'\'', ..] => self.quoted(0)?,
            [b'L', b'"' | b'\'', ..] => self.quoted(1)?,
            [b'0'..=b'9', ..] => number(self.rest)
                .map(|(rest, number)| (rest, Token::Number(number)))
                .map_err(|_| self.error("this is not an integer of at most 64 bits"))?,
            [first, ..] if is_word_byte(*first) => {
                let length = word(self.rest).map_or(0, |(_, word)| word.len());
                let word = &self.document.text[self.at..self.at + length];
                let word = if word.is_ascii() { word } else { word.split(is_blank).next().unwrap_or(word) };
                (&self.rest[word.len()..], Token::Word(word))
            }
            [b':', b'=', rest @ ..] => (rest, Token::TypeAssign),
            [b'.', b'.', b'.', rest @ ..] => (rest, Token::Ellipsis),
            [mark, rest @ ..] if mark.is_ascii_punctuation() => (rest, Token::Mark(*mark)),
            _ => return Err(self.error("this character has no place in metadata")),
        };
        Ok(())
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.rest = self.rest.trim_ascii_start();
            let at = self.document.text.len() - self.rest.len();
            if self.rest.first().is_some_and(|byte| !byte.is_ascii()) {
                self.rest = self.document.text[at..].trim_start_matches(is_blank).as_bytes();
            }
            if !matches!(self.rest, [b'/', b'*' | b'/', ..]) {
                return Ok(());
            }
            self.rest = comment(self.rest).map_err(|_| self.document.cut(at, "inside a comment"))?.0;
        }
    }

    /// The literal whose opening quote is `prefix` bytes ahead.
    fn quoted(&self, prefix: usize) -> Result<(&'a [u8], Token<'a>)> {
        let (quote, start) = (self.rest[prefix], prefix + 1);
        let mut end = start;
        loop {
            match self.rest.get(end) {
                None => return Err(self.document.cut(self.at, "inside a string")),
                Some(0) => return Err(self.error("a string holds a zero byte")),
                Some(b'\\') => end += 2,
                Some(&byte) if byte == quote => break,
                Some(_) => end += 1,
            }
        }
        Ok((&self.rest[end + 1..], Token::Quoted(&self.document.text[self.at + start..self.at + end])))
    }

    /// Steps over `token` if it is next.
    pub(crate) fn take(&mut self, token: Token) -> Result<bool> {
        let found = self.next == token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    /// Steps over `mark` if it is next.
    pub(crate) fn take_mark(&mut self, mark: u8) -> Result<bool> {
        self.take(Token::Mark(mark))
    }

    /// Steps over `mark`, which has to be next.
    pub(crate) fn mark(&mut self, mark: u8) -> Result<()> {
        if self.take_mark(mark)? { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(mark)))) }
    }

    /// Takes a word if one is next.
    pub(crate) fn take_word(&mut self) -> Result<Option<&'a str>> {
        let Token::Word(word) = self.next else { return Ok(None) };
        self.advance().map(|()| Some(word))
    }

    /// Takes a word, which has to be next. `what` says what it stands for.
    pub(crate) fn word(&mut self, what: &str) -> Result<&'a str> {
        self.take_word()?.ok_or_else(|| self.expected(what))
    }

    /// Takes a word or a string.
    pub(crate) fn name(&mut self, what: &str) -> Result<String> {
        let Token::Quoted(quoted) = self.next else { return self.word(what).map(str::to_owned) };
        let text = unescape(quoted).ok_or_else(|| self.error("a string has an unknown escape"))?;
        self.advance().map(|()| text)
    }

    /// Takes an integer with an optional sign.
    pub(crate) fn integer(&mut self) -> Result<i128> {
        let at = self.at;
        let negative = !self.take_mark(b'+')? && self.take_mark(b'-')?;
        let Token::Number(number) = self.next else { return Err(self.expected("an integer")) };
        if negative && number > i64::MIN.unsigned_abs() {
            return Err(self.document.error(at, "this is not an integer of at most 64 bits"));
        }
        self.advance().map(|()| if negative { -i128::from(number) } else { number.into() })
    }

    /// The text from the next token up to and with the first `}`.
    pub(crate) fn text_to_brace(&self) -> Option<&'a str> {
        let rest = &self.document.text[self.at..];
        memchr::memchr(b'}', rest.as_bytes()).map(|brace| &rest[..=brace])
    }

    /// Steps over `text`, which starts with the next token and ends with a token.
    pub(crate) fn skip(&mut self, text: &str) -> Result<()> {
        self.rest = &self.document.text.as_bytes()[self.at + text.len()..];
        self.advance()
    }

    /// Where `word`, which these tokens gave, starts.
    pub(crate) fn offset_of(&self, word: &'a str) -> usize {
        word.as_ptr().addr() - self.document.text.as_ptr().addr()
    }

    /// An error at the next token.
    #[cold]
    pub(crate) fn error(&self, cause: &str) -> Error {
        self.document.error(self.at, cause)
    }

    /// The error for a next token that is not `what`.
    #[cold]
    pub(crate) fn expected(&self, what: &str) -> Error {
        match self.next {
            Token::End => self.document.cut(self.at, format_args!("where {what} should follow")),
            _ => self.error(&format!("expected {what}")),
        }
    }
}

/// Whether `byte` can be part of an identifier. Beyond C, any letter outside ASCII can.
fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Text that was pasted or joined from files can have no-break spaces and byte order marks.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

#[inline]
fn word(input: &[u8]) -> Lexed<'_, &[u8]> {
    take_while(is_word_byte).parse(input)
}

fn comment(input: &[u8]) -> Lexed<'_, &[u8]> {
    let line = preceded(tag("//"), take_till(|byte| matches!(byte, b'\n' | b'\r')));
    alt((line, recognize((tag("/*"), take_until("*/"), tag("*/"))))).parse(input)
}

fn number(input: &[u8]) -> Lexed<'_, u64> {
    let digits = alt((
        preceded(tag_no_case("0x"), hex_digit1).map_opt(|digits| value_of(digits, 16)),
        preceded(tag("0"), oct_digit0).map_opt(|digits| value_of(digits, 8)),
        digit1.map_opt(|digits| value_of(digits, 10)),
    ));
    let suffix = take_while_m_n(0, 3, |byte| matches!(byte, b'u' | b'U' | b'l' | b'L'));
    terminated(digits, (suffix, not(take_while_m_n(1, 1, |byte: u8| byte.is_ascii() && is_word_byte(byte)))))
        .parse(input)
}

fn value_of(digits: &[u8], radix: u32) -> Option<u64> {
    digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    })
}

/// The text of a string literal, which ends at its first zero as in C.
fn unescape(quoted: &str) -> Option<String> {
    if !quoted.contains('\\') {
        return Some(quoted.to_owned());
    }
    let (mut bytes, mut rest) = (Vec::with_capacity(quoted.len()), quoted.as_bytes());
    while let [first, after @ ..] = rest {
        rest = after;
        match first {
            b'\\' => rest = escape(after, &mut bytes)?,
            _ => bytes.push(*first),
        }
    }
    bytes.split(|&byte| byte == 0).next().map(text_of)
}

/// Appends the meaning of the escape that `input` starts with, and returns what follows it.
fn escape<'a>(input: &'a [u8], bytes: &mut Vec<u8>) -> Option<&'a [u8]> {
    let digits = |input: &'a [u8], most: usize, radix: u32| {
        let count = input.iter().take(most).take_while(|&&byte| char::from(byte).is_digit(radix)).count();
        Some((value_of(&input[..count], radix).filter(|_| count > 0)?, &input[count..]))
    };
    let (&letter, after) = input.split_first()?;
    let (value, rest) = match letter {
        b'0'..=b'7' => digits(input, 3, 8)?,
        // A third digit belongs to the escape as long as the value stays a byte.
        b'x' | b'X' => digits(after, 3, 16).filter(|(value, _)| *value <= 0xFF).or(digits(after, 2, 16))?,
        b'u' | b'U' => {
            let (code, rest) = digits(after, if letter == b'u' { 4 } else { 8 }, 16)?;
            bytes.extend(char::from_u32(code.try_into().ok()?)?.encode_utf8(&mut [0; 4]).bytes());
            return Some(rest);
        }
        b'\\' | b'\'' | b'"' | b'?' => (letter.into(), after),
        // These letters stand for the bytes from 7 on.
        _ => (7 + b"abtnvfr".iter().position(|&known| known == letter)? as u64, after),
    };
    bytes.push(value.try_into().ok()?);
    Some(rest)
}
