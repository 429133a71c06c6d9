//! A file for each subcommand.

pub mod cat;
pub mod check;
pub mod convert;
pub mod diff;
pub mod formats;
pub mod generate;
pub mod info;
pub mod manual;

use std::io::{self, Write};

use tracebridge::{Error, Finding, Position, Result, Severity};

/// Prints `text` on stdout. Unlike `print!`, it reports a closed pipe or a full disk as an error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref())
        .and_then(|()| out.flush())
        .map_err(|error| Error::from(error).in_file("<stdout>"))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value).map_err(io::Error::from)? + "\n")
}

/// A finding as `--json` shows it.
pub fn finding_json(finding: &Finding) -> serde_json::Value {
    let (offset, line, column) = match finding.position {
        Some(Position::Byte(offset)) => (Some(offset), None, None),
        Some(Position::Line(line, column)) => (None, Some(line), Some(column)),
        _ => (None, None, None),
    };
    serde_json::json!({
        "code": finding.code,
        "severity": severity_name(finding.severity),
        "file": finding.file.as_ref().map(|file| file.to_string_lossy()),
        "offset": offset,
        "line": line,
        "column": column,
        "cause": finding.cause,
        "remedy": finding.remedy,
        "skipped_bytes": finding.skipped_bytes,
        "skipped_events": finding.skipped_events,
    })
}

pub fn severity_name(severity: Severity) -> &'static str {
    if severity == Severity::Warning { "warning" } else { "error" }
}
