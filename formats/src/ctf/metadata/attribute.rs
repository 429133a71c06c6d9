//! `name = value`, as TSDL and the 2010 language write it, and what the values can mean.

use tracebridge_core::{Error, Result};

use super::{
    document::Document,
    lexer::{Token, Tokens},
    tree::ByteOrder,
};

/// The right side of `=`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    Integer(i128),
    /// A bare word, or several joined by dots.
    Word(&'a str),
    Quoted(String),
}

/// One attribute of a block or a type.
pub(crate) struct Attribute<'a> {
    document: &'a Document<'a>,
    pub(crate) at: usize,
    pub(crate) name: &'a str,
    pub(crate) value: Value<'a>,
}

impl<'a> Attribute<'a> {
    /// Reads the value of the attribute `name`, which starts at `at`.
    pub(crate) fn read(tokens: &mut Tokens<'a>, at: usize, name: &'a str) -> Result<Self> {
        let value = match tokens.next {
            Token::Word(_) => Value::Word(dotted(tokens, "a value")?),
            Token::Quoted(_) => Value::Quoted(tokens.name("a value")?),
            Token::Number(_) | Token::Mark(b'+' | b'-') => Value::Integer(tokens.integer()?),
            _ => return Err(tokens.expected("a value")),
        };
        Ok(Self { document: tokens.document, at, name, value })
    }

    /// Warns that `owner` has no such attribute.
    pub(crate) fn ignore(&self, owner: &str) {
        self.document.unknown_attribute(self.at, owner, self.name);
    }

    /// The error for a value that is not `wanted`.
    #[cold]
    pub(crate) fn must_be(&self, wanted: &str) -> Error {
        self.document.error(self.at, format_args!("`{}` must be {wanted}", self.name))
    }

    fn integer<T: TryFrom<i128>>(&self) -> Option<T> {
        if let Value::Integer(value) = self.value { value.try_into().ok() } else { None }
    }

    pub(crate) fn unsigned(&self) -> Result<u64> {
        self.integer().ok_or_else(|| self.must_be("an integer that is not negative"))
    }

    pub(crate) fn signed(&self) -> Result<i64> {
        self.integer().ok_or_else(|| self.must_be("a signed integer of 64 bits"))
    }

    pub(crate) fn positive(&self) -> Result<u64> {
        self.integer().filter(|&value| value > 0).ok_or_else(|| self.must_be("a positive integer"))
    }

    pub(crate) fn power_of_two(&self) -> Result<u64> {
        self.integer()
            .filter(|bits: &u64| bits.is_power_of_two())
            .ok_or_else(|| self.must_be("a power of two"))
    }

    /// The value of a word or a string, which mean the same.
    pub(crate) fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Word(text) => Ok(text),
            Value::Quoted(text) => Ok(text),
            Value::Integer(_) => Err(self.must_be("a name or a string")),
        }
    }

    /// The meaning of a value that has to be one of `choices`, in any letter case.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let mut digits = itoa::Buffer::new();
        let text = if let Value::Integer(value) = self.value { digits.format(value) } else { self.text()? };
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.must_be(&format!("one of {}", names.join(", ")))
        })
    }

    pub(crate) fn boolean(&self) -> Result<bool> {
        self.choice(&[("0", false), ("1", true), ("false", false), ("true", true)])
    }

    /// A byte order; none for the trace's own.
    pub(crate) fn byte_order(&self) -> Result<Option<ByteOrder>> {
        let (little, big) = (Some(ByteOrder::Little), Some(ByteOrder::Big));
        self.choice(&[("le", little), ("be", big), ("network", big), ("native", None)])
    }

    /// A display base.
    pub(crate) fn base(&self) -> Result<u8> {
        #[rustfmt::skip]
        const BASES: &[(&str, u8)] = &[
            ("10", 10), ("decimal", 10), ("dec", 10), ("d", 10), ("i", 10), ("u", 10),
            ("16", 16), ("hexadecimal", 16), ("hex", 16), ("x", 16), ("p", 16),
            ("8", 8), ("octal", 8), ("oct", 8), ("o", 8),
            ("2", 2), ("binary", 2), ("bin", 2), ("b", 2),
        ];
        self.choice(BASES)
    }

    /// Whether an encoding makes bytes text.
    pub(crate) fn is_text_encoding(&self) -> Result<bool> {
        self.choice(&[("none", false), ("UTF8", true), ("UTF-8", true), ("ASCII", true)])
    }

    pub(crate) fn uuid(&self) -> Result<[u8; 16]> {
        let (text, mut uuid) = (self.text()?, [0; 16]);
        let is_grouped = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        if !is_grouped || hex::decode_to_slice(text.replace('-', ""), &mut uuid).is_err() {
            return Err(self.must_be("hexadecimal digits in groups of 8, 4, 4, 4 and 12"));
        }
        Ok(uuid)
    }
}

/// Reads words joined by dots, as they are written. `what` says what they stand for.
pub(crate) fn dotted<'a>(tokens: &mut Tokens<'a>, what: &str) -> Result<&'a str> {
    let start = tokens.at;
    let mut end = start + tokens.word(what)?.len();
    while tokens.take_mark(b'.')? {
        end = tokens.at;
        end += tokens.word("a name")?.len();
    }
    Ok(&tokens.document.text[start..end])
}
