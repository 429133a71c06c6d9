//! A finding as `check --json` and manifests hold it.

use std::fmt;

use serde::{Deserialize, Serialize};
use tracebridge::{Finding, Position, Severity};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FindingJson {
    pub code: String,
    pub severity: String,
    pub file: Option<String>,
    pub offset: Option<u64>,
    pub line: Option<u64>,
    pub column: Option<u64>,
    pub cause: String,
    pub remedy: Option<String>,
    pub skipped_bytes: u64,
    pub skipped_events: u64,
}

impl FindingJson {
    pub fn new(finding: &Finding) -> Self {
        let (offset, line, column) = match finding.position {
            Some(Position::Byte(offset)) => (Some(offset), None, None),
            Some(Position::Line(line, column)) => (None, Some(line), Some(column)),
            _ => (None, None, None),
        };
        Self {
            code: finding.code.to_owned(),
            severity: severity_name(finding.severity).to_owned(),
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

    pub fn in_file(self, file: String) -> Self {
        Self { file: Some(file), ..self }
    }
}

/// The file, the position and the cause.
impl fmt::Display for FindingJson {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.iter().try_for_each(|file| write!(out, "{file}: "))?;
        self.offset.iter().try_for_each(|offset| write!(out, "byte {offset}: "))?;
        self.line.iter().try_for_each(|line| write!(out, "line {line}: "))?;
        out.write_str(&self.cause)
    }
}

pub fn severity_name(severity: Severity) -> &'static str {
    if severity == Severity::Warning { "warning" } else { "error" }
}
