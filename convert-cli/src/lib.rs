//! Converts traces between formats through one event model, without loss.
//!
//! ```no_run
//! tracebridge::convert("run/", "run.ctrace")?;
//! # Ok::<(), tracebridge::Error>(())
//! ```
//!
//! For more control, open a [`Reader`], pass it through any [`Stage`]s, and give it to a [`Graph`]
//! with one or more [`Target`]s. The modules [`mod@info`] and [`migrate`] do what the subcommands
//! `info`, `migrate` and `verify` do.

mod finding;
pub mod info;
pub mod migrate;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod request;

use std::path::Path;

pub use finding::FindingRecord;
pub use tracebridge_core::*;
pub use tracebridge_formats::registry;

/// Opens a trace of any built-in format, with default settings.
pub fn open(path: impl AsRef<Path>) -> Result<Reader> {
    Reader::open(&registry(), path, &ReadContext::default())
}

/// Reads a trace of any built-in format, and describes it as `tracebridge info` does.
pub fn info(path: impl AsRef<Path>) -> Result<info::Summary> {
    info::Summary::of(&mut open(path)?)
}

/// Converts `input` to the format that the extension of `output` stands for.
pub fn convert(input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<()> {
    let mut target = Target::new(&registry(), output.as_ref(), None)?;
    target.context.threads = ReadContext::default().threads;
    Graph::new(open(input)?).to(target).run().map(drop)
}
