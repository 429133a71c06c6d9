//! One thing noticed about an input.

use std::{fmt, path::PathBuf};

use super::printable;

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Everything was read, but something deserves a look.
    Warning,
    /// Something could not be read or written.
    Error,
}

/// A place in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// An offset from the start.
    Byte(u64),
    /// A line and a column, both from 1.
    Line(u64, u64),
}

/// One thing noticed, with a code that scripts can rely on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// A stable name for this kind of finding, listed in `docs/findings.md`.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The file, as the user knows it.
    pub file: Option<PathBuf>,
    /// The place in the file.
    pub position: Option<Position>,
    /// What is wrong, with the offending value.
    pub cause: String,
    /// What the user can do.
    pub remedy: Option<String>,
    /// Bytes that salvage skipped because of it.
    pub skipped_bytes: u64,
    /// Events known to be lost with those bytes.
    pub skipped_events: u64,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(out, "{}: ", printable(&file.to_string_lossy()))?;
        }
        match self.position {
            Some(Position::Byte(offset)) => write!(out, "byte {offset}: ")?,
            Some(Position::Line(line, column)) => write!(out, "line {line}, column {column}: ")?,
            None => {}
        }
        out.write_str(&printable(&self.cause))?;
        if let Some(remedy) = &self.remedy {
            write!(out, "; {}", printable(remedy))?;
        }
        Ok(())
    }
}
