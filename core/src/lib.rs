//! The event model of tracebridge, and the graph that carries it from sources to sinks.
//!
//! This crate names no trace format. A format implements [`Format`], and meets every other
//! format only through the [`model`].
//!
//! Items that are hidden from this documentation serve the other crates of tracebridge, and may
//! change in any release.

mod batch;
mod capacity;
mod census;
mod context;
mod diagnostics;
mod diff;
mod digest;
#[doc(hidden)]
pub mod digits;
mod files;
mod filter;
mod format;
pub mod generate;
mod graph;
pub mod json;
mod limits;
mod merge;
pub mod model;
mod options;
mod origin;
mod recording;
mod registry;
mod seal;
mod sort;
mod spool;
pub mod values;
mod view;
mod workers;

pub use batch::{Batch, Entry, Event, Head};
pub use capacity::{Capacity, Fit};
pub use census::{Census, StreamCensus};
pub use context::{Input, Order, Output, ReadContext, Window, WriteContext};
pub use diagnostics::{Error, ErrorKind, Finding, Position, Report, Result, Severity};
pub use diff::{Comparison, DiffReport, Difference};
pub use digest::{Digest, Digester};
#[doc(hidden)]
pub use files::{Scratch, Staged, Unpacked, remove_scratch_folders};
pub use filter::{Condition, Filter, Moment, parse_duration};
pub use format::{Confidence, Flow, Format, FormatInfo, Probe, Sink, Source, Stage, Storage};
pub use graph::{Align, Graph, Plan, Reader, Retiming, Split, Target, Writer, Written};
pub use limits::{Limit, Limits};
pub use merge::{Lane, Merger};
pub use options::{OptionInfo, Options};
#[doc(hidden)]
pub use options::{did_you_mean, parse_size};
pub use recording::Recording;
pub use registry::Registry;
pub use seal::Seal;
pub use view::{EventView, Value};
pub use workers::Workers;
