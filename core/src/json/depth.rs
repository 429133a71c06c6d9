//! Bounds the nesting of JSON before serde, which recurses, is let loose on it.

use crate::{
    diagnostics::Result,
    format::{Limit, Limits},
};

/// The most brackets that are open at once in `json`.
pub fn depth(json: &[u8]) -> u64 {
    let mut bytes = json.iter();
    let mut in_string = false;
    let mut open = 0u64;
    let mut most = 0;
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => open += 1,
            (b']' | b'}', false) => open = open.saturating_sub(1),
            _ => {}
        }
        most = most.max(open);
    }
    most
}

/// Fails if the JSON form of some part of a schema, of this `depth`, has types that nest too deeply.
pub fn check_type_depth(depth: u64, limits: &Limits, what: &str) -> Result<()> {
    // A level of types takes up to three of JSON, and a few lie around them.
    limits.check(Limit::Nesting, (depth / 3).saturating_sub(4), what)
}
