//! What went wrong, where, and what to do about it.

pub mod codes;
mod error;
mod finding;
mod printable;
mod report;

pub use error::{Error, ErrorKind, Result};
pub use finding::{Finding, Position, Severity};
pub use printable::printable;
pub use report::Report;
