//! The traces of the Heph actor runtime.

use tracebridge_core::{Format, FormatInfo};

/// The traces of the Heph actor runtime.
pub struct Heph;

impl Format for Heph {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("heph", "The traces of the Heph actor runtime")
    }
}
