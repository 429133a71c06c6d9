//! JSON Lines, one event per line.

use tracebridge_core::{Format, FormatInfo};

/// JSON Lines, one event per line.
pub struct Jsonl;

impl Format for Jsonl {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("jsonl", "JSON Lines, one event per line")
    }
}
