//! The text being parsed, with what every front end needs around it: findings that point into
//! it, and the limits on what it may expand to.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
};

use tracebridge_core::{Error, Limit, Limits, Report, Result, codes};

use super::tree::Location;

/// What one field class counts against [`Limit::MetadataSize`]: about its size in memory.
pub(crate) const NODE_WEIGHT: u64 = 256;
/// What a label or a range counts.
pub(crate) const LABEL_WEIGHT: u64 = 32;
/// Weight that each byte of text pays for, so that only what aliases multiply meets the limit.
const WEIGHT_PER_BYTE: u64 = 32;
/// Finding a line takes a pass over the text, so warnings have to be few.
const MOST_WARNINGS: usize = 100;
const EXCERPT_CHARS: usize = 40;

/// A metadata text. Places in it are byte offsets, which become lines only in a finding.
pub(crate) struct Document<'a> {
    pub(crate) text: &'a str,
    pub(crate) limits: &'a Limits,
    report: &'a Report,
    weight: Cell<u64>,
    warned: RefCell<Vec<String>>,
}

impl<'a> Document<'a> {
    pub(crate) fn new(text: &'a str, limits: &'a Limits, report: &'a Report) -> Self {
        Self { text, limits, report, weight: Cell::new(0), warned: RefCell::default() }
    }

    /// The line and column of `at`, both from 1.
    pub(crate) fn position(&self, at: usize) -> (u64, u64) {
        let before = &self.text[..self.text.floor_char_boundary(at)];
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        let line = memchr::memchr_iter(b'\n', before.as_bytes()).count();
        (line as u64 + 1, before[line_start..].chars().count() as u64 + 1)
    }

    /// Points `error` at `at`.
    #[cold]
    pub(crate) fn place(&self, at: usize, error: Error) -> Error {
        let (line, column) = self.position(at);
        error.at_line(line, column)
    }

    /// An error that points at `at` and quotes the text there.
    #[cold]
    pub(crate) fn error(&self, at: usize, cause: impl Display) -> Error {
        let rest = &self.text[self.text.floor_char_boundary(at)..];
        let line = rest.split(['\n', '\r']).next().unwrap_or_default();
        let excerpt = printable(line[..line.floor_char_boundary(EXCERPT_CHARS)].trim_end());
        let cause = if excerpt.is_empty() { cause.to_string() } else { format!("{cause}, at `{excerpt}`") };
        self.place(at, bad_metadata(cause))
    }

    /// The error for a text that ends inside the construct at `at`.
    #[cold]
    pub(crate) fn cut(&self, at: usize, inside: impl Display) -> Error {
        self.place(at, Error::invalid(codes::TRUNCATED, format!("the metadata ends {inside}")))
    }

    /// Lets salvage go on without the last declaration, which starts at `at`, if `error` says that
    /// it is cut.
    pub(crate) fn salvage(&self, at: usize, error: Error) -> Result<()> {
        if error.finding().code != codes::TRUNCATED {
            return Err(error);
        }
        self.report.damage(error.skipping(self.text.len().saturating_sub(at) as u64, 0))
    }

    /// Warns, once for each name, that an attribute of `owner` is ignored.
    pub(crate) fn unknown_attribute(&self, at: usize, owner: &str, name: &str) {
        let cause = format!("`{}` is not an attribute of {owner}, and is ignored", printable(name));
        let mut warned = self.warned.borrow_mut();
        if warned.len() < MOST_WARNINGS && !warned.contains(&cause) {
            self.report.warn(self.place(at, Error::invalid(codes::UNKNOWN_ATTRIBUTE, cause.as_str())));
            warned.push(cause);
        }
    }

    /// Fails if a type that is `depth` levels deep is too deep.
    pub(crate) fn check_depth(&self, at: usize, depth: usize) -> Result<()> {
        let checked = self.limits.check(Limit::Nesting, depth as u64, "the depth of a type");
        checked.map_err(|error| self.place(at, error))
    }

    /// Counts a location, whose names can be far longer than the relative path that gave it.
    pub(crate) fn charge_location(&self, at: usize, location: &Location) -> Result<()> {
        self.charge(at, location.path.iter().map(|name| LABEL_WEIGHT + name.len() as u64).sum())
    }

    /// Counts `weight` towards the size of the tree, before it is built.
    pub(crate) fn charge(&self, at: usize, weight: u64) -> Result<()> {
        self.weight.set(self.weight.get().saturating_add(weight));
        let unpaid = self.weight.get().saturating_sub(self.text.len() as u64 * WEIGHT_PER_BYTE);
        let checked = self.limits.check(Limit::MetadataSize, unpaid, "the size of the expanded types");
        checked.map_err(|error| self.place(at, error))
    }
}

/// An error in the metadata that has no position yet.
#[cold]
pub(crate) fn bad_metadata(cause: impl AsRef<str>) -> Error {
    Error::invalid(codes::BAD_METADATA, printable(cause.as_ref()))
        .remedy("correct the metadata, or pass a sound copy with -I metadata=PATH")
}

/// `text` for a message. Tabs only indent metadata, so they show as spaces.
fn printable(text: &str) -> String {
    tracebridge_core::printable(&text.replace('\t', " ")).into_owned()
}
