//! One message per line, as Chronon's trace_reader prints it.

use tracebridge_core::{Format, FormatInfo};

/// One message per line, as Chronon's trace_reader prints it.
pub struct Log;

impl Format for Log {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("log", "One message per line, as Chronon's trace_reader prints it")
    }
}
