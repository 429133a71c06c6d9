//! Turns TOML into a [`Spec`] that knows its lines and columns, and a spec back into TOML.

use std::{
    collections::HashSet,
    fmt::{self, Display, Formatter},
};

use toml::{Spanned, de::DeValue};
use toml_writer::{TomlKeyBuilder, TomlStringBuilder, TomlWrite};

use super::spec::{Data, Spec};
use crate::{
    diagnostics::{Error, Result, codes},
    io::to_utf8,
};

/// The text of a file in UTF-8, or in the UTF-16 that some Windows tools write.
pub(super) fn decode(bytes: &[u8]) -> Result<String> {
    let (bytes, is_broken) = to_utf8(bytes);
    let text = match str::from_utf8(&bytes) {
        _ if is_broken => Err(Error::invalid(codes::BAD_RECIPE, "the recipe is malformed UTF-16")),
        Ok(text) => Ok(text.to_owned()),
        Err(error) => {
            let offset = error.valid_up_to();
            let (line, column) = Lines::of(&String::from_utf8_lossy(&bytes[..offset])).place(offset);
            let cause = format!("the byte {:#04x} is not UTF-8", bytes[offset]);
            Err(Error::invalid(codes::BAD_RECIPE, cause).at_line(line, column))
        }
    };
    text.map_err(|error| error.remedy("save the recipe as UTF-8"))
}

pub(super) fn parse(text: &str) -> Result<Spec> {
    let text = text.trim_start_matches('\u{feff}');
    let lines = Lines::of(text);
    let table = toml::de::DeTable::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let (line, column) = lines.place(offset);
        let error = Error::invalid(codes::BAD_RECIPE, format!("this is not TOML: {}", error.message()))
            .at_line(line, column);
        // A no-break space or a curly quote from a web page looks just like the real thing.
        match text.get(offset..).and_then(|rest| rest.chars().next()).filter(|letter| !letter.is_ascii()) {
            Some(letter) => {
                error.remedy(format!("replace or quote the character U+{:04X}", u32::from(letter)))
            }
            None => error,
        }
    })?;
    lines.spec(&Spanned::new(0..0, DeValue::Table(table.into_inner())))
}

/// Finds the line and column of a byte offset.
struct Lines {
    starts: Vec<usize>,
    /// The bytes that go on with a letter, and so take no column.
    continuations: Vec<usize>,
}

impl Lines {
    fn of(text: &str) -> Self {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { starts, continuations: (0..text.len()).filter(|&at| !text.is_char_boundary(at)).collect() }
    }

    fn place(&self, offset: usize) -> (u64, u64) {
        let line = self.starts.partition_point(|&start| start <= offset);
        let letters = |offset: usize| offset - self.continuations.partition_point(|&at| at < offset);
        (line as u64, (letters(offset) - letters(self.starts[line - 1]) + 1) as u64)
    }

    fn spec(&self, value: &Spanned<DeValue<'_>>) -> Result<Spec> {
        let at = |data, offset| Spec { data, place: Some(self.place(offset)) };
        let start = value.span().start;
        let too_large = || at(Data::Bool(false), start).error("this number is too large");
        let data = match value.get_ref() {
            DeValue::Boolean(flag) => Data::Bool(*flag),
            // TOML promises only 64 signed bits, but a trace also has unsigned ones.
            DeValue::Integer(number) => {
                Data::Integer(i128::from_str_radix(number.as_str(), number.radix()).map_err(|_| too_large())?)
            }
            DeValue::Float(number) => Data::Float(number.as_str().parse().map_err(|_| too_large())?),
            DeValue::String(text) => Data::Text(text.to_string()),
            DeValue::Datetime(moment) => Data::Text(moment.to_string()),
            DeValue::Array(items) => {
                Data::List(items.iter().map(|item| self.spec(item)).collect::<Result<_>>()?)
            }
            DeValue::Table(pairs) => {
                let pairs = pairs.iter().map(|(key, value)| {
                    Ok((at(Data::Text(key.get_ref().to_string()), key.span().start), self.spec(value)?))
                });
                Data::Table(pairs.collect::<Result<_>>()?)
            }
        };
        Ok(at(data, start))
    }
}

/// Prints a whole recipe: its plain keys, then a section for each table.
pub(super) fn print(root: &Spec, out: &mut Formatter<'_>) -> fmt::Result {
    let Data::Table(pairs) = &root.data else { return Ok(()) };
    let has_sections =
        |value: &Spec| value.list().is_ok_and(|items| items.first().is_some_and(Spec::is_table));
    for (key, value) in pairs.iter().filter(|(_, value)| !value.is_table() && !has_sections(value)) {
        writeln!(out, "{} = {value}", Key(key))?;
    }
    for (key, value) in pairs {
        if value.is_table() {
            writeln!(out, "\n[{}]", Key(key))?;
            print_section(value, out)?;
        }
        for item in value.list().unwrap_or_default().iter().filter(|_| has_sections(value)) {
            writeln!(out, "\n[[{}]]", Key(key))?;
            print_section(item, out)?;
        }
    }
    Ok(())
}

/// Gives each field a line of its own, which is easier to edit than one long table.
fn print_section(table: &Spec, out: &mut Formatter<'_>) -> fmt::Result {
    for (key, value) in table.pairs().unwrap_or_default() {
        match &value.data {
            Data::Table(fields) if key.is("fields") && !fields.is_empty() && !names_repeat(fields) => {
                fields
                    .iter()
                    .try_for_each(|(name, field)| writeln!(out, "fields.{} = {field}", Key(name)))?;
            }
            _ => writeln!(out, "{} = {value}", Key(key))?,
        }
    }
    Ok(())
}

fn names_repeat(pairs: &[(Spec, Spec)]) -> bool {
    let mut seen = HashSet::new();
    !pairs.iter().all(|(name, _)| seen.insert(name.text().ok()))
}

struct Key<'a>(&'a Spec);

impl Display for Key<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.0.text() {
            Ok(name) if TomlKeyBuilder::new(name).as_unquoted().is_some() => out.write_str(name),
            _ => self.0.fmt(out),
        }
    }
}

/// As a TOML value on one line.
impl Display for Spec {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let join = |items: Vec<String>| items.join(", ");
        match &self.data {
            Data::Bool(flag) => flag.fmt(out),
            Data::Integer(number) => number.fmt(out),
            Data::Float(number) if number.is_nan() => {
                out.write_str(if number.is_sign_negative() { "-nan" } else { "nan" })
            }
            Data::Float(number) => write!(out, "{number:?}"),
            Data::Text(text) => out.value(TomlStringBuilder::new(text).as_basic()),
            Data::List(items) => write!(out, "[{}]", join(items.iter().map(Spec::to_string).collect())),
            Data::Table(pairs) if pairs.is_empty() => out.write_str("{}"),
            Data::Table(pairs) if names_repeat(pairs) => {
                write!(
                    out,
                    "[{}]",
                    join(pairs.iter().map(|(name, value)| format!("[{name}, {value}]")).collect())
                )
            }
            Data::Table(pairs) => {
                let pairs = pairs.iter().map(|(name, value)| format!("{} = {value}", Key(name)));
                write!(out, "{{ {} }}", join(pairs.collect()))
            }
        }
    }
}
