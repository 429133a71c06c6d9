//! Perfetto's protobuf traces.

use tracebridge_core::{Format, FormatInfo};

/// Perfetto's protobuf traces.
pub struct Perfetto;

impl Format for Perfetto {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("perfetto", "Perfetto's protobuf traces")
    }
}
