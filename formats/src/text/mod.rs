//! One event per line, as Babeltrace 2 prints it.

use tracebridge_core::{Format, FormatInfo};

/// One event per line, as Babeltrace 2 prints it.
pub struct Text;

impl Format for Text {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("text", "One event per line, as Babeltrace 2 prints it")
    }
}
