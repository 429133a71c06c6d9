//! A Parquet table per event class.

use tracebridge_core::{Format, FormatInfo};

/// A Parquet table per event class.
pub struct Parquet;

impl Format for Parquet {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("parquet", "A Parquet table per event class")
    }
}
