//! The binary traces of the Chronon simulator.

use tracebridge_core::{Format, FormatInfo};

/// The binary traces of the Chronon simulator.
pub struct Ctrace;

impl Format for Ctrace {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("ctrace", "The binary traces of the Chronon simulator")
    }
}
