//! The debug traces of the game rewrite crimson.

use tracebridge_core::{Format, FormatInfo};

/// The debug traces of the game rewrite crimson.
pub struct Cdt;

impl Format for Cdt {
    fn info(&self) -> FormatInfo {
        FormatInfo::new("cdt", "The debug traces of the game rewrite crimson")
    }
}
