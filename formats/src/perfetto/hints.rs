//! What is kept beside the model so that a trace can be written back. Users store these shapes: never change them.

use serde::{Deserialize, Serialize};
use tracebridge_core::{
    Editor, Patcher, Result,
    model::{Class, Stream},
};

/// The names of the fields that do not come from a table of [`super::messages`].
pub(super) mod field {
    /// Hidden: the sequence whose interned data its unread bytes may refer to. A cleared sequence is a new one.
    pub const SEQUENCE: &str = "@sequence";
    /// Hidden: what the legacy events of one async span or one flow share.
    pub const KEY: &str = "@key";
    /// Before the name of a counter that rides on an event, for the hidden field with its track.
    pub const COUNTER_TRACK: &str = "@track of ";

    pub const TYPE: &str = "type";
    pub const PID: &str = "pid";
    pub const TID: &str = "tid";
    pub const CPU: &str = "cpu_id";
    pub const MACHINE: &str = "machine";
    pub const TRACK: &str = "track";
    pub const TRACK_UUID: &str = "track_uuid";
    pub const FLOWS: &str = "flow_ids";
    pub const ENDING_FLOWS: &str = "terminating_flow_ids";
    pub const THREAD_TIME: &str = "thread_time_us";
    pub const INSTRUCTIONS: &str = "thread_instructions";
    pub const FLAGS: &str = "common_flags";
    pub const VALUE: &str = "value";
    /// A time that is not the event's own: that of a declaration, or one on the clock `CLOCK` that nothing relates.
    pub const TIMESTAMP: &str = "timestamp";
    pub const CLOCK: &str = "clock_id";
    /// The fields of a message that we do not read, and those of the message inside it.
    pub const UNREAD: &str = "unread";
    pub const UNREAD_INNER: &str = "unread_inner";

    /// The contexts that a track event can have.
    pub const CONTEXTS: [&str; 14] = [
        TYPE,
        PID,
        TID,
        MACHINE,
        TRACK,
        TRACK_UUID,
        FLOWS,
        ENDING_FLOWS,
        THREAD_TIME,
        INSTRUCTIONS,
        TIMESTAMP,
        CLOCK,
        UNREAD,
        UNREAD_INNER,
    ];
}

/// The hint of a class: what kind of message its events were.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Form {
    /// With its `type`, and whether it has a `legacy_event`.
    TrackEvent(u8, bool),
    /// With the field of its process, thread or counter, or 0.
    Track(u32),
    /// An entry of a process tree, in this field of that.
    Task(u32),
    /// An event in this field of `FtraceEvent`.
    Ftrace(u32),
    /// The same for a row of `compact_sched`.
    Compact(u32),
    /// A packet that is carried unread.
    Carried,
}

/// The hint of a stream of ftrace events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Cpu {
    pub cpu: u64,
    pub machine: u64,
}

/// No hint holds a text, or repeats a field.
pub(super) struct PerfettoPatcher;

impl Patcher for PerfettoPatcher {
    fn class(&mut self, before: &Class, after: &mut Class) -> Result<()> {
        after.hints.clone_from(&before.hints);
        Ok(())
    }

    fn stream(&mut self, before: &Stream, after: &mut Stream, _: &mut dyn Editor) -> Result<()> {
        after.hints.clone_from(&before.hints);
        Ok(())
    }
}
