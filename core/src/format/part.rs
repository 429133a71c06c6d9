//! How a format describes the structure of a trace that it wrote, so that it can be damaged.

use std::{ops::Range, path::PathBuf};

use crate::model::StreamId;

/// What a [`Part`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// It describes the events, and a reader may need it for all of them.
    Header,
    /// It holds events: a packet, a block or a chunk.
    Events,
    /// It follows the events, and they can be read without it.
    Footer,
}

/// A run of bytes in a stored trace. All offsets count from the start of its file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// What it is for.
    pub purpose: Purpose,
    /// What the format calls it, such as "packet".
    pub noun: &'static str,
    /// Its file below the trace's folder, or nothing if the trace is one file.
    pub file: PathBuf,
    /// Where it lies.
    pub bytes: Range<u64>,
    /// How many of the events that the sink was given it holds.
    pub events: u64,
    /// The stream of those events, if streams are stored apart.
    pub stream: Option<StreamId>,
    /// Whether its first events can still be read when its end is cut off.
    pub keeps_first_events: bool,
    /// Where its magic number lies.
    pub magic: Option<Range<u64>>,
    /// Where its length is stated.
    pub size: Option<Range<u64>>,
    /// Where its checksum lies.
    pub checksum: Option<Range<u64>>,
    /// A byte whose top bit cannot flip without a careful reader noticing.
    pub guarded: Option<u64>,
}

impl Part {
    /// A part of a single file, without events or special fields.
    pub fn new(purpose: Purpose, noun: &'static str, bytes: Range<u64>) -> Self {
        Self {
            purpose,
            noun,
            file: PathBuf::new(),
            bytes,
            events: 0,
            stream: None,
            keeps_first_events: false,
            magic: None,
            size: None,
            checksum: None,
            guarded: None,
        }
    }

    /// The `length` bytes that lie `offset` into this part.
    pub fn field(&self, offset: u64, length: u64) -> Option<Range<u64>> {
        Some(self.bytes.start + offset..self.bytes.start + offset + length)
    }
}
