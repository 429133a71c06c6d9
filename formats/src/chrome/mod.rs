//! Chrome's Trace Event JSON.

use tracebridge_core::{Format, FormatInfo};

/// Chrome's Trace Event JSON.
pub struct Chrome;

impl Format for Chrome {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("chrome", "Chrome's Trace Event JSON")
    }
}
