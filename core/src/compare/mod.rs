//! Sums up a trace and compares two: counts, digests and differences.

mod census;
mod diff;
mod digest;

pub use census::{Census, StreamCensus};
pub use diff::{Comparison, DiffReport, Difference};
pub(crate) use digest::Wanted;
pub use digest::{Digest, Digester};
