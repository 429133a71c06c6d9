//! The event model of tracebridge, and the graph that carries it from sources to sinks.
//!
//! This crate names no trace format. A format implements [`Format`], and meets every other
//! format only through the [`model`].

mod batch;
mod capacity;
mod context;
mod diagnostics;
pub mod digits;
mod format;
pub mod generate;
pub mod json;
mod limits;
mod merge;
pub mod model;
mod options;
mod registry;
mod seal;
pub mod values;
mod workers;

pub use batch::{Batch, Entry, Event, Head};
pub use capacity::{Capacity, Fit};
pub use context::{Input, Order, Output, ReadContext, Window, WriteContext};
pub use diagnostics::{Error, ErrorKind, Finding, Position, Report, Result, Severity};
pub use format::{Confidence, Flow, Format, FormatInfo, Probe, Sink, Source, Stage, Storage};
pub use limits::{Limit, Limits};
pub use merge::{Lane, Merger};
pub use options::{OptionInfo, Options, did_you_mean, parse_size};
pub use registry::Registry;
pub use seal::Seal;
pub use workers::Workers;
