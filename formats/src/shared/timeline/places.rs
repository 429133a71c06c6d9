//! The row of the timeline on which something belongs.

use tracebridge_core::{
    Facts,
    model::{Fact, Schema, StreamId, TraceId},
};

/// A machine, as the first trace with its name.
pub(super) type Host = TraceId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Place {
    Thread {
        host: Host,
        pid: u64,
        tid: u64,
    },
    /// A track of a process that is no thread.
    Track {
        host: Host,
        pid: u64,
        key: u64,
    },
    /// What happens on a CPU outside any thread.
    Cpu(Host, u64),
    /// Which thread runs on a CPU, for formats without scheduling tracks.
    Running(Host, u64),
    Stream(StreamId),
    Substream(StreamId, u64),
    Losses(TraceId),
}

impl Place {
    /// The place of an event that does not belong to its CPU.
    #[inline(always)]
    pub fn of(host: Host, stream: StreamId, facts: &Facts<'_>, is_bare_metal: bool) -> Self {
        let (pid, tid) = (facts.id(Fact::Process), facts.id(Fact::Thread));
        match (pid.or(tid), facts.key(Fact::Track)) {
            (Some(pid), Some(key)) => Self::Track { host, pid, key },
            (Some(0), None) if tid.is_none_or(|tid| tid == 0) && !is_bare_metal => {
                Self::Cpu(host, facts.id(Fact::Cpu).unwrap_or(0))
            }
            (Some(pid), None) => Self::Thread { host, pid, tid: tid.unwrap_or(pid) },
            (None, Some(key)) => Self::Substream(stream, key),
            (None, None) => Self::Stream(stream),
        }
    }
}

/// The process in which a [`Place`] is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Group {
    Process(Host, u64),
    Cpus(Host),
    Stream(StreamId),
    Trace(TraceId),
}

impl Group {
    pub fn of(place: Place, schema: &Schema) -> Self {
        match place {
            Place::Thread { host, pid, .. } | Place::Track { host, pid, .. } => Self::Process(host, pid),
            Place::Cpu(host, _) | Place::Running(host, _) => Self::Cpus(host),
            Place::Substream(stream, _) => Self::Stream(stream),
            Place::Stream(stream) => Self::Trace(schema[stream].trace),
            Place::Losses(trace) => Self::Trace(trace),
        }
    }
}
