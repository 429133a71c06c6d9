//! The one error type.

use std::{io, path::Path};

use super::{Finding, Position, Severity, codes};

/// The result of anything in tracebridge that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad reason for an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request itself is wrong.
    Usage,
    /// The input breaks its format's rules.
    Invalid,
    /// The input is valid, but tracebridge cannot handle it.
    Unsupported,
    /// The input is over one of the [`crate::Limits`].
    Limit,
    /// The operating system refused.
    Io(io::ErrorKind),
}

/// A [`Finding`] that stops the work, unless it is handed to a [`crate::Report`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.finding)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    finding: Finding,
    /// Whether the remedy already offers to salvage.
    offers_salvage: bool,
}

impl Error {
    /// An error that has no file, position or remedy yet.
    #[cold]
    pub fn new(kind: ErrorKind, code: &'static str, cause: impl Into<String>) -> Self {
        let finding = Finding {
            code,
            severity: Severity::Error,
            file: None,
            position: None,
            cause: cause.into(),
            remedy: None,
            skipped_bytes: 0,
            skipped_events: 0,
        };
        Self(Box::new(Details { kind, finding, offers_salvage: false }))
    }

    /// An error in the request.
    pub fn usage(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, codes::USAGE, cause)
    }

    /// An error in the input.
    pub fn invalid(code: &'static str, cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, code, cause)
    }

    /// Valid input that cannot be handled.
    pub fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, codes::UNSUPPORTED, cause)
    }

    /// Names the file, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, file: impl AsRef<Path>) -> Self {
        self.0.finding.file.get_or_insert_with(|| file.as_ref().to_owned());
        self
    }

    /// Gives the byte offset, unless there is a position already.
    #[must_use]
    pub fn at_byte(mut self, offset: u64) -> Self {
        self.0.finding.position.get_or_insert(Position::Byte(offset));
        self
    }

    /// Gives the line and column, both from 1, unless there is a position already.
    #[must_use]
    pub fn at_line(mut self, line: u64, column: u64) -> Self {
        self.0.finding.position.get_or_insert(Position::Line(line, column));
        self
    }

    /// Names the file, in place of any that it names already.
    pub(crate) fn in_other_file(mut self, file: impl AsRef<Path>) -> Self {
        self.0.finding.file = None;
        self.in_file(file)
    }

    /// Says what the user can do.
    #[must_use]
    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.finding.remedy = Some(remedy.into());
        self.0.offers_salvage = false;
        self
    }

    /// Gives a remedy that says in its own words what salvage does.
    pub(crate) fn salvage_remedy(self, remedy: impl Into<String>) -> Self {
        let mut error = self.remedy(remedy);
        error.0.offers_salvage = true;
        error
    }

    /// Adds salvage to the remedy, unless it is offered already.
    pub(super) fn offering_salvage(self) -> Self {
        const SALVAGE: &str = "pass --salvage to keep every intact event";
        if self.0.offers_salvage {
            return self;
        }
        let remedy = match &self.0.finding.remedy {
            Some(remedy) => format!("{remedy}, or {SALVAGE}"),
            None => SALVAGE.to_owned(),
        };
        self.salvage_remedy(remedy)
    }

    /// Says what salvage has to skip because of it.
    #[must_use]
    pub fn skipping(mut self, bytes: u64, events: u64) -> Self {
        self.0.finding.skipped_bytes = bytes;
        self.0.finding.skipped_events = events;
        self
    }

    /// The broad reason.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The details.
    pub fn finding(&self) -> &Finding {
        &self.0.finding
    }

    /// The same with `more` after its remedy.
    #[doc(hidden)]
    #[must_use]
    pub fn and_remedy(self, more: &str) -> Self {
        let remedy = self.finding().remedy.as_ref().map_or(more.to_owned(), |own| format!("{own}; {more}"));
        self.remedy(remedy)
    }

    pub(crate) fn into_finding(self) -> Finding {
        self.0.finding
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // One of ours may have come through a `Read`.
        let foreign = |error: io::Error| Self::new(ErrorKind::Io(error.kind()), codes::IO, error.to_string());
        error.downcast().unwrap_or_else(foreign)
    }
}
