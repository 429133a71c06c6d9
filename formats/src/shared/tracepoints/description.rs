//! Parses the `format` text with which the kernel describes an event.

use tracebridge_core::{Error, Result, codes};

use super::printf::{Conversion, conversions};

/// Several times what the kernel's largest event has.
const MOST_FIELDS: usize = 1024;

#[derive(Debug)]
pub(super) struct Description<'a> {
    pub(super) name: &'a str,
    pub(super) fields: Vec<Declared<'a>>,
}

/// One line `field:TYPE NAME; offset:N; size:N; signed:N;`.
#[derive(Debug)]
pub(super) struct Declared<'a> {
    pub(super) name: &'a str,
    /// Of the field or its elements, as C spells it.
    pub(super) ty: &'a str,
    pub(super) place: Place,
    /// For an array, what is between its brackets.
    pub(super) length: Option<&'a str>,
    pub(super) offset: usize,
    pub(super) size: usize,
    pub(super) is_signed: bool,
    pub(super) shown: Shown,
}

/// Where a field's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Inline,
    /// The field has their length and their offset in the record.
    Absolute,
    /// The same, with the offset counted from the field's end.
    Relative,
}

/// How the kernel prints a field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Shown {
    #[default]
    Plain,
    Hex,
    Symbol,
    Text,
}

/// The event's number in `text`, which is enough to find it by.
pub(super) fn id_of(text: &[u8]) -> Option<u64> {
    let line = text.split(|&byte| byte == b'\n').take(3).find_map(|line| line.strip_prefix(b"ID:"))?;
    str::from_utf8(line).ok()?.trim().parse().ok()
}

/// The fields that `text` declares. It need not describe an event: a page's header has this form too.
pub(super) fn fields_of(text: &str) -> Result<Vec<Declared<'_>>> {
    let lines = text.lines().take_while(|line| !line.starts_with("print fmt:"));
    let lines = lines.map(str::trim).filter(|line| line.starts_with("field"));
    let parse = |line| Declared::parse(line).ok_or_else(|| malformed(&format!("cannot read `{line:.80}`")));
    let fields: Vec<_> = lines.take(MOST_FIELDS + 1).map(parse).collect::<Result<_>>()?;
    if fields.len() > MOST_FIELDS {
        return Err(malformed(&format!("it has more than {MOST_FIELDS} fields")));
    }
    Ok(fields)
}

fn malformed(cause: &str) -> Error {
    Error::invalid(codes::BAD_METADATA, format!("the description of an event is malformed: {cause}"))
}

impl<'a> Description<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self> {
        let name = text.lines().next().and_then(|line| line.strip_prefix("name:"));
        let name = name.ok_or_else(|| malformed("it has no name"))?.trim();
        let mut fields = fields_of(text)?;
        let printed = text.split_once("\nprint fmt:").and_then(|(_, line)| printed_fields(line.trim()));
        for (name, shown) in printed.unwrap_or_default() {
            if let Some(field) = fields.iter_mut().find(|it| it.name == name && it.shown != Shown::Symbol) {
                field.shown = shown;
            }
        }
        Ok(Self { name, fields })
    }
}

impl<'a> Declared<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (declaration, rest) = line.split_once(':')?.1.split_once(';')?;
        let number = |key| {
            let value = rest.split(';').find_map(|part| part.trim().strip_prefix(key))?;
            value.trim().parse::<u32>().ok().map(|number| number as usize)
        };
        let mut declaration = declaration.trim();
        let mut place = Place::Inline;
        for (word, meaning) in [("__data_loc", Place::Absolute), ("__rel_loc", Place::Relative)] {
            if let Some(rest) = declaration.strip_prefix(word) {
                declaration = rest.trim_start();
                place = meaning;
            }
        }
        let mut length = None;
        if let Some((before, inside)) = declaration.strip_suffix(']').and_then(|it| it.split_once('[')) {
            declaration = before.trim_end();
            length = Some(inside);
        }
        let (ty, name) = declaration.split_at(declaration.rfind([' ', '*', ']'])? + 1);
        if ty.contains('[') {
            length = length.or(Some(""));
        }
        let ty = ty.split('[').next()?.trim();
        // Kernels before 2.6.32 do not say.
        let is_signed = number("signed:").map_or(!ty.starts_with('u') && !ty.contains('*'), |it| it != 0);
        let (offset, size) = (number("offset:")?, number("size:")?);
        Some(Self { name, ty, place, length, offset, size, is_signed, shown: Shown::Plain })
    }
}

/// The fields that `"FORMAT", ARGUMENT, ...` prints as they are, and how. Other arguments are C that we do not run.
fn printed_fields(line: &str) -> Option<Vec<(&str, Shown)>> {
    let mut arguments = split_arguments(line).into_iter();
    let mut printed = Vec::new();
    for conversion in conversions(arguments.next()?.as_bytes()).filter_map(|(_, conversion)| conversion) {
        let Conversion { letter, suffix, .. } = conversion;
        let Some(argument) = arguments.nth(conversion.stars()) else { break };
        let shown = match (letter, suffix.first()) {
            (b'p', Some(b's' | b'S' | b'f' | b'F' | b'B')) => Shown::Symbol,
            (b'p' | b'x' | b'X', _) => Shown::Hex,
            (b's', _) => Shown::Text,
            _ => continue,
        };
        printed.extend(plain_field(argument).map(|name| (name, shown)));
    }
    Some(printed)
}

/// Splits at the commas outside brackets and quotes.
fn split_arguments(line: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    let mut quote = None;
    let mut bytes = line.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) => quote = (open != byte).then_some(open),
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'(' | b'{') => depth += 1,
            (None, b')' | b'}') => depth -= 1,
            (None, b',') if depth == 0 => {
                arguments.push(&line[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    arguments.push(&line[start..]);
    arguments
}

/// `x`, if `argument` is `REC->x` or an element of it, with any casts and brackets.
fn plain_field(argument: &str) -> Option<&str> {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (casts, rest) = argument.split_once("REC->")?;
    let (name, after) = rest.split_at(rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()));
    let is_cast = casts.trim_start().is_empty() || casts.trim_start().starts_with('(');
    let is_plain = casts.chars().all(|letter| is_word(letter) || "()* ".contains(letter))
        && after.chars().all(|letter| letter.is_ascii_digit() || "[]) ".contains(letter));
    (is_cast && is_plain).then_some(name)
}
