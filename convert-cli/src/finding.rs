//! A finding as `check --json` and manifests hold it.

use std::fmt;

use serde::{Deserialize, Serialize};
use tracebridge_core::{Finding, Position, Severity};

/// A [`Finding`] in the form that is stored. It serialises as in `check --json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FindingRecord {
    /// What kind of finding it is. It stays the same from release to release.
    pub code: String,
    /// `warning` or `error`.
    pub severity: String,
    /// The file that it is about.
    pub file: Option<String>,
    /// The byte in a binary file.
    pub offset: Option<u64>,
    /// The line in a text, from 1.
    pub line: Option<u64>,
    /// The column in that line, from 1.
    pub column: Option<u64>,
    /// What is wrong.
    pub cause: String,
    /// What the user can do.
    pub remedy: Option<String>,
    /// The bytes that salvage skipped for it.
    pub skipped_bytes: u64,
    /// The events known to be lost with them.
    pub skipped_events: u64,
}

impl From<&Finding> for FindingRecord {
    fn from(finding: &Finding) -> Self {
        let (offset, line, column) = match finding.position {
            Some(Position::Byte(offset)) => (Some(offset), None, None),
            Some(Position::Line(line, column)) => (None, Some(line), Some(column)),
            _ => (None, None, None),
        };
        Self {
            code: finding.code.to_owned(),
            severity: if finding.severity == Severity::Warning { WARNING } else { "error" }.to_owned(),
            file: finding.file.as_ref().map(|file| file.to_string_lossy().into_owned()),
            offset,
            line,
            column,
            cause: finding.cause.clone(),
            remedy: finding.remedy.clone(),
            skipped_bytes: finding.skipped_bytes,
            skipped_events: finding.skipped_events,
        }
    }
}

const WARNING: &str = "warning";

impl FindingRecord {
    /// Whether it is only a warning.
    pub fn is_warning(&self) -> bool {
        self.severity == WARNING
    }

    pub(crate) fn warning(code: &str, file: &impl fmt::Display, cause: &str) -> Self {
        Self {
            code: code.to_owned(),
            severity: WARNING.to_owned(),
            file: Some(file.to_string()),
            cause: cause.to_owned(),
            ..Self::default()
        }
    }

    pub(crate) fn in_file(self, file: String) -> Self {
        Self { file: Some(file), ..self }
    }
}

/// The file, the position and the cause.
impl fmt::Display for FindingRecord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.iter().try_for_each(|file| write!(out, "{file}: "))?;
        self.offset.iter().try_for_each(|offset| write!(out, "byte {offset}: "))?;
        self.line.iter().try_for_each(|line| write!(out, "line {line}: "))?;
        out.write_str(&self.cause)
    }
}
