//! Turns errors and findings into the exceptions and warnings of `_errors.py`.

use std::io;

use pyo3::prelude::*;
use tracebridge::{Error, ErrorKind, Finding, FindingRecord, Severity, codes};

const MODULE: &str = "tracebridge._errors";

pub fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let class = match error.kind() {
        _ if error.finding().code == codes::OUTPUT_EXISTS => "ExistsError",
        ErrorKind::Usage => "UsageError",
        ErrorKind::Invalid => "InvalidError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Limit => "LimitError",
        ErrorKind::Io(io::ErrorKind::NotFound) => "NotFoundError",
        ErrorKind::Io(_) => "IoError",
        _ => "Error",
    };
    instance(py, class, error.finding()).map_or_else(|failure| failure, PyErr::from_value)
}

/// Fails if the user has made warnings errors.
pub fn warn(py: Python<'_>, finding: &Finding) -> PyResult<()> {
    let class = if finding.severity == Severity::Warning { "TraceWarning" } else { "DamageWarning" };
    py.import(MODULE)?.call_method1("warn", (instance(py, class, finding)?,)).map(drop)
}

fn instance<'py>(py: Python<'py>, class: &str, finding: &Finding) -> PyResult<Bound<'py, PyAny>> {
    let record = FindingRecord::from(finding);
    let instance = py.import(MODULE)?.call_method1(class, (finding.to_string(),))?;
    instance.setattr("code", record.code)?;
    instance.setattr("file", record.file)?;
    instance.setattr("offset", record.offset)?;
    instance.setattr("line", record.line)?;
    instance.setattr("column", record.column)?;
    instance.setattr("cause", record.cause)?;
    instance.setattr("remedy", record.remedy)?;
    Ok(instance)
}

/// Raises the library's errors in Python.
pub trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> OrRaise<T> for tracebridge::Result<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| exception(py, &error))
    }
}
