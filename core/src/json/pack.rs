//! Reads JSON as MessagePack, which is how the model holds a dynamic value.

use std::borrow::Cow;

use super::{Reader, Style, parse::float_word, tag};
use crate::{
    data::{
        dynamic::{DynamicCursor, Put, Token},
        values::narrow,
    },
    diagnostics::Result,
    format::Limit,
};

/// The stack allows this much, however far the user raises the limit on nesting.
const DEEPEST: usize = 500;

/// Appends a MessagePack map of `members`: each a key, and a reader at its plain value.
pub fn pack_members(members: &[(Cow<'_, [u8]>, Reader<'_>)], out: &mut Vec<u8>) -> Result<()> {
    let count = members.first().map_or(Ok(0), |(_, reader)| reader.length(members.len()))?;
    out.put(Token::Map(count));
    for (key, at_value) in members {
        let mut reader = *at_value;
        reader.pack_text(key, out)?;
        reader.pack_at(1, out, Style::Readable)?;
    }
    Ok(())
}

impl Reader<'_> {
    /// Reads any value, and appends it to `out` as MessagePack in its shortest encoding. Only in
    /// the exact style do tagged objects have their meaning.
    pub fn pack(&mut self, out: &mut Vec<u8>, style: Style) -> Result<()> {
        self.pack_at(0, out, style)
    }

    fn pack_at(&mut self, depth: usize, out: &mut Vec<u8>, style: Style) -> Result<()> {
        self.check(Limit::Nesting, depth, "the depth of a value")?;
        if depth > DEEPEST {
            return Err(self.expected("less nesting"));
        }
        let start = out.len();
        let mut count = 0;
        match self.peek() {
            Some(b'{') if style == Style::Exact && self.pack_tagged(depth, out)? => self.end_tag()?,
            Some(b'{') => {
                self.members(|reader, key| {
                    count += 1;
                    reader.pack_text(&key, out)?;
                    reader.pack_at(depth + 1, out, style)
                })?;
                self.insert_count(out, start, count, Token::Map)?;
            }
            Some(b'[') => {
                self.elements(|reader| {
                    count += 1;
                    reader.pack_at(depth + 1, out, style)
                })?;
                self.insert_count(out, start, count, Token::Array)?;
            }
            Some(b'"') => self.string().and_then(|text| self.pack_text(&text, out))?,
            _ if self.eat(b"null") => out.put(Token::Nil),
            _ if self.eat(b"true") => out.put(Token::Bool(true)),
            _ if self.eat(b"false") => out.put(Token::Bool(false)),
            _ => self.pack_number(out)?,
        }
        Ok(())
    }

    fn pack_number(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let start = *self;
        match self.integer() {
            Some(value @ 0..) => out.put(Token::Unsigned(value as u64)),
            Some(value) => out.put(Token::Signed(value as i64)),
            None => match self.number() {
                // A float would lose digits of a whole number beyond 64 bits.
                Some(number) if number.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit()) => {
                    self.pack_text(number.as_bytes(), out)?;
                }
                number => {
                    let word = number.and_then(|number| float_word(number, 64));
                    out.put(Token::Double(word.ok_or_else(|| start.expected("a value"))?));
                }
            },
        }
        Ok(())
    }

    /// Reads a tagged object up to its closing brace, if one is next.
    fn pack_tagged(&mut self, depth: usize, out: &mut Vec<u8>) -> Result<bool> {
        if self.eat_tag(tag::FLOAT32) {
            out.put(Token::Single(narrow(self.float(32)?)));
        } else if self.eat_tag(tag::FLOAT64) {
            out.put(Token::Double(self.float(64)?));
        } else if self.eat_tag(tag::HEX) {
            self.hex().and_then(|text| self.pack_text(&text, out))?;
        } else if self.eat_tag(tag::BINARY) {
            let bytes = self.hex()?;
            self.length(bytes.len())?;
            out.put(Token::Blob(&bytes));
        } else if self.eat_tag(tag::MESSAGEPACK) {
            let start = *self;
            let bytes = self.hex()?;
            let value = DynamicCursor::new(&bytes).skip().filter(|value| value.len() == bytes.len());
            out.extend_from_slice(value.ok_or_else(|| start.expected("one MessagePack value"))?);
        } else if self.eat_tag(tag::MAP) {
            self.pack_pairs(depth + 1, out)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn pack_pairs(&mut self, depth: usize, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let mut count = 0;
        self.elements(|reader| {
            count += 1;
            reader.expect(b'[', "a key and a value in brackets")?;
            reader.pack_at(depth, out, Style::Exact)?;
            reader.expect(b',', "`,`")?;
            reader.pack_at(depth, out, Style::Exact)?;
            reader.expect(b']', "`]`")
        })?;
        self.insert_count(out, start, count, Token::Map)
    }

    fn pack_text(&self, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.length(text.len())?;
        out.put(Token::Text(text));
        Ok(())
    }

    /// Puts the head of a map or an array before its items, which begin at `start`.
    fn insert_count(
        &self,
        out: &mut Vec<u8>,
        start: usize,
        count: usize,
        head: fn(u32) -> Token<'static>,
    ) -> Result<()> {
        let end = out.len();
        out.put(head(self.length(count)?));
        let head_size = out.len() - end;
        out[start..].rotate_right(head_size);
        Ok(())
    }

    fn length(&self, length: usize) -> Result<u32> {
        self.check(Limit::Length, length, "the length of a value")?;
        u32::try_from(length).map_err(|_| self.expected("a shorter value"))
    }
}
