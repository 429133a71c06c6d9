//! The Common Trace Format.

#[allow(dead_code)]
mod hints;
#[allow(dead_code)]
mod metadata;
#[allow(dead_code)]
mod model;
#[allow(dead_code)]
mod origin;

use tracebridge_core::{Format, FormatInfo};

/// The Common Trace Format.
pub struct Ctf;

impl Format for Ctf {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("ctf", "The Common Trace Format")
    }
}
