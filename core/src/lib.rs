//! The event model of tracebridge, and the graph that carries it from sources to sinks.
//!
//! This crate names no trace format. A format implements [`Format`], and meets every other
//! format only through the [`model`].
//!
//! Items that are hidden from this documentation serve the other crates of tracebridge, and may
//! change in any release.

mod compare;
mod data;
mod diagnostics;
mod exec;
mod format;
#[cfg(feature = "generate")]
pub mod generate;
mod graph;
mod io;
pub mod json;
pub mod model;
mod origin;
mod stages;

pub use compare::{Census, Comparison, DiffReport, Difference, Digest, Digester, StreamCensus};
pub use data::{
    Batch, Content, Datum, Elements, Entry, Event, EventBuilder, EventView, Head, Members, Value, values,
};
#[doc(hidden)]
pub use data::{
    ByClass, Facts, Finder, Folding, Interner, LabelIndex, RangeIndex, ShapeCap, Slot, UniqueNames,
};
#[doc(hidden)]
pub use data::{digits, dynamic, short};
pub use diagnostics::{Error, ErrorKind, Finding, Position, Report, Result, Severity};
#[doc(hidden)]
pub use diagnostics::{codes, printable};
#[doc(hidden)]
pub use exec::Relay;
pub use exec::{Lane, Merger, Workers};
#[doc(hidden)]
pub use format::Canceller;
pub use format::{
    Access, Capacity, Confidence, Effects, Fit, Flow, Format, FormatInfo, Limit, Limits, OptionInfo, Options,
    Order, Output, Part, Patience, Polled, Probe, Purpose, ReadContext, Registry, Seal, Section, Sink,
    Source, Stage, Stopper, Storage, Window, WriteContext,
};
#[doc(hidden)]
pub use format::{
    Editor, FieldLayout, HintOwner, Need, Patcher, Room, TextEncoding, Ties, TraceChange, TypeName,
    did_you_mean, parse_size,
};
pub use graph::{
    Align, Events, Graph, OwnedEvent, Plan, Reader, Recording, Retiming, Split, Target, Writer, Written,
};
pub use io::{ByteWindow, Input, ReadAt};
#[doc(hidden)]
pub use io::{
    Datagrams, FileIdentity, GrowingFile, LateTempFile, Scratch, Staged, Unpacked, Url, blame_temp_dir,
    files_below, is_made_up, is_url, remove_scratch_folders, spool, temp_file, to_utf8,
};
#[doc(hidden)]
pub use stages::Understand;
pub use stages::{
    Condition, DebugInfo, Decision, Edit, EditSummary, Filter, Key, Moment, Place, Profile, parse_duration,
};
