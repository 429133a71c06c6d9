//! Reads the members of the file's object other than the entries. Their values can be of any size.

use std::io::Write;

use tracebridge_core::{ByteWindow, Error, Result, codes};

use super::scan::{Fault, Scanner};
use crate::chrome::hints::EVENTS;

/// No real key is longer.
const LONGEST_KEY: usize = 64 << 10;

/// What comes next in the object.
pub(super) enum Next {
    /// The window is at this key's value.
    Key(Vec<u8>),
    /// The window is inside the array of entries.
    Entries,
    /// The object has ended.
    End,
}

/// Steps over spaces, and gives the next byte if there is one.
pub(super) fn skip_spaces(window: &mut ByteWindow) -> Result<Option<u8>> {
    loop {
        let held = window.peek(1)?;
        let (spaces, next) =
            (held.len() - held.trim_ascii_start().len(), held.trim_ascii_start().first().copied());
        window.consume(spaces);
        if next.is_some() || spaces == 0 {
            return Ok(next);
        }
    }
}

fn cut_short(window: &ByteWindow) -> Error {
    Error::invalid(codes::TRUNCATED, "the file ends before its JSON object does").at_byte(window.offset())
}

/// The error for something other than `wanted` at the start of `found`.
pub(super) fn expected(wanted: &str, found: &[u8]) -> Error {
    const SHOWN: usize = 24;
    let found = match found {
        [0, ..] => "zero bytes".to_owned(),
        _ => {
            let shown = found[..found.len().min(SHOWN)].split(|byte| b"\r\n".contains(byte)).next();
            format!("`{}`", String::from_utf8_lossy(shown.unwrap_or_default()))
        }
    };
    Error::invalid(codes::BAD_JSON, format!("expected {wanted}, but found {found}"))
}

/// Reads up to the next value of the object.
pub(super) fn next_member(window: &mut ByteWindow) -> Result<Next> {
    if skip_spaces(window)? == Some(b',') {
        window.consume(1);
    }
    if skip_spaces(window)? == Some(b'}') {
        window.consume(1);
        return Ok(Next::End);
    }
    let mut wanted = 1;
    let key = loop {
        let offset = window.offset();
        let held = window.peek(wanted)?;
        let mut scanner = Scanner::new(held);
        match scanner.key().map(|key| key.into_owned()) {
            Ok(key) => {
                let length = scanner.at;
                window.consume(length);
                break key;
            }
            Err(Fault::Short) if held.len() < wanted => return Err(cut_short(window)),
            Err(Fault::Short) if held.len() < LONGEST_KEY => wanted = held.len() + 1,
            Err(Fault::Expected(what)) => {
                return Err(expected(what, &held[scanner.at..]).at_byte(offset + scanner.at as u64));
            }
            Err(_) => return Err(expected("a key", held).at_byte(offset)),
        }
    };
    if skip_spaces(window)? == Some(b'[') && key == EVENTS {
        window.consume(1);
        return Ok(Next::Entries);
    }
    Ok(Next::Key(key))
}

/// Copies the value that is next to `out`, and returns its size. It checks only that quotes and brackets add up.
pub(super) fn copy_value(window: &mut ByteWindow, out: &mut impl Write) -> Result<u64> {
    let start = window.offset();
    let mut walk = Walk::default();
    loop {
        let offset = window.offset();
        let held = window.peek(1)?;
        let end = walk.end_in(held);
        let length = end.unwrap_or(held.len());
        if held.is_empty() {
            return Err(cut_short(window));
        }
        if let Some(at) =
            memchr::memchr(0, &held[..length]).or(end.filter(|&end| end == 0 && offset == start))
        {
            return Err(expected("a value", &held[at..]).at_byte(offset + at as u64));
        }
        out.write_all(&held[..length])?;
        window.consume(length);
        if end.is_some() {
            return Ok(window.offset() - start);
        }
    }
}

/// How far the bytes so far have gone into a value.
#[derive(Default)]
pub(super) struct Walk {
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
}

impl Walk {
    /// Where the value ends, if it does among these next bytes of it.
    pub fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.is_in_string => self.is_escaped = true,
                b'"' => self.is_in_string ^= true,
                _ if self.is_in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' | b',' | b' ' | b'\t' | b'\r' | b'\n' if self.depth == 0 => return Some(at),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 && !self.is_in_string && b"\"}]".contains(&byte) {
                return Some(at + 1);
            }
        }
        None
    }
}

/// Shows `visit` each key and value of the rest of an object in `scanner`, until that says to stop.
/// Returns whether the object has ended.
pub(super) fn each_member(
    scanner: &mut Scanner<'_>,
    mut visit: impl FnMut(&[u8], Option<&[u8]>) -> bool,
) -> Result<bool, Fault> {
    while !scanner.eat(b'}')? {
        let key = scanner.key()?;
        _ = scanner.peek();
        let rest = &scanner.text[scanner.at..];
        let value = Walk::default().end_in(rest).map(|end| &rest[..end]);
        if !visit(&key, value) {
            return Ok(false);
        }
        scanner.at += value.ok_or(Fault::Short)?.len();
        scanner.eat(b',')?;
    }
    Ok(true)
}
