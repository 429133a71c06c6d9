//! The append-only tables that events point into.

use std::{ops::Index, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Class, Clock, Hints, Timebase, is_default};

/// Everything about a trace but its events and marks.
///
/// A source may add to it at any time, and never changes what is there. Batches share it behind
/// an [`Arc`]; a source grows its own with [`Arc::make_mut`], which copies only pointers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    traces: Vec<Arc<Trace>>,
    clocks: Vec<Arc<Clock>>,
    streams: Vec<Arc<Stream>>,
    classes: Vec<Arc<Class>>,
}

macro_rules! table {
    ($id:ident, $item:ident, $table:ident, $add:ident) => {
        #[doc = concat!("The position of a [`", stringify!($item), "`] in its [`Schema`].")]
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
        )]
        #[serde(transparent)]
        pub struct $id(pub u32);

        impl $id {
            /// The position, for use in a side table.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Schema {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[id.index()]
            }
        }

        impl Schema {
            #[doc = concat!("All ", stringify!($table), ", by id.")]
            pub fn $table(&self) -> &[Arc<$item>] {
                &self.$table
            }

            #[doc = concat!("Appends a [`", stringify!($item), "`].")]
            pub fn $add(&mut self, item: impl Into<Arc<$item>>) -> $id {
                self.$table.push(item.into());
                $id(self.$table.len() as u32 - 1)
            }
        }
    };
}

table!(TraceId, Trace, traces, add_trace);
table!(ClockId, Clock, clocks, add_clock);
table!(StreamId, Stream, streams, add_stream);
table!(ClassId, Class, classes, add_class);

impl Schema {
    /// The traces as digests and comparisons see them.
    pub(crate) fn essential_traces(&self) -> Vec<Trace> {
        self.traces()
            .iter()
            .map(|trace| Trace { hints: trace.hints.essential(), ..Trace::clone(trace) })
            .collect()
    }

    /// The conversion of a stream's times to nanoseconds. Without a clock they stay as they are.
    pub fn timebase(&self, stream: StreamId) -> Timebase {
        self[stream].clock.map_or_else(Timebase::default, |clock| self[clock].timebase())
    }

    /// The first trace that is of the same machine as `trace`, going by the names of their hosts.
    #[doc(hidden)]
    pub fn host_of(&self, trace: TraceId) -> TraceId {
        let own = self.traces.get(trace.index()).and_then(|trace| trace.host());
        let first = own.and_then(|own| self.traces.iter().position(|other| other.host() == Some(own)));
        first.map_or(trace, |first| TraceId(first as u32))
    }

    /// What tells `trace` from the others in a listing, if there are others: its path, name or host, else its number.
    #[doc(hidden)]
    pub fn label_of(&self, trace: TraceId) -> Option<String> {
        let own = self.traces.get(trace.index()).filter(|_| self.traces.len() > 1)?;
        Some(own.names().next().unwrap_or_else(|| (trace.0 + 1).to_string()))
    }

    /// The same with other classes under the same ids.
    pub(crate) fn with_classes(&self, classes: Vec<Arc<Class>>) -> Self {
        Self {
            traces: self.traces.clone(),
            clocks: self.clocks.clone(),
            streams: self.streams.clone(),
            classes,
        }
    }

    /// Forgets the format that each trace was read from.
    pub(crate) fn clear_formats(&mut self) {
        self.traces.iter_mut().for_each(|trace| Arc::make_mut(trace).format.clear());
    }

    /// Whether `trace` is a [`Trace::timeline`].
    #[doc(hidden)]
    pub fn is_timeline(&self, trace: TraceId) -> bool {
        self.traces.get(trace.index()).is_some_and(|trace| trace.timeline)
    }

    /// Whether any of its traces is a [`Trace::timeline`].
    pub(crate) fn has_timeline(&self) -> bool {
        self.traces.iter().any(|trace| trace.timeline)
    }

    /// Whether this is a single trace, as the source of `format` described it.
    pub fn is_native_to(&self, format: &str) -> bool {
        matches!(&self.traces[..], [trace] if trace.format == format)
    }
}

/// One recording.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Trace {
    /// The format that it was first read from. It is cleared by a change of clocks, and by a change
    /// of classes that the format cannot follow.
    #[serde(skip_serializing_if = "is_default")]
    pub format: String,
    /// Its folder below the input, with `/` between the parts. Never the input's own name, so that
    /// a trace stays equal when it is moved.
    #[serde(skip_serializing_if = "is_default")]
    pub path: String,
    /// The name that the producer gave it.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Its UUID or other unique id, as text.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// Facts about the recording, such as `hostname`, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub environment: Vec<(String, EnvValue)>,
    /// Whether its streams are named after their files. Listings leave such names out.
    #[serde(skip_serializing_if = "is_default")]
    pub streams_are_files: bool,
    /// What only one format knows about it.
    #[serde(skip_serializing_if = "is_default")]
    pub hints: Hints,
    /// Whether it was made for a timeline's viewer. Its events are then in no order of time, its ids hold only
    /// within it, and an end closes the innermost begin of its name.
    #[serde(skip_serializing_if = "is_default")]
    pub timeline: bool,
}

impl Trace {
    /// An empty description of a trace that `format` reads.
    pub fn new(format: impl Into<String>) -> Self {
        Self { format: format.into(), ..Self::default() }
    }

    /// What it goes by: its path, its name and its host.
    pub(crate) fn names(&self) -> impl Iterator<Item = String> {
        let names = [Some(self.path.clone()), self.name.clone(), self.host().map(ToString::to_string)];
        names.into_iter().flatten().filter(|name| !name.is_empty())
    }

    /// The name of the machine that it is of.
    pub(crate) fn host(&self) -> Option<&EnvValue> {
        self.env("hostname").or(self.env("host"))
    }

    /// The environment's value for `key`.
    pub fn env(&self, key: &str) -> Option<&EnvValue> {
        self.environment.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }
}

/// A value of a trace's environment.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum EnvValue {
    /// A number.
    Integer(i64),
    /// A text.
    Text(String),
}

impl std::fmt::Display for EnvValue {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

/// A series of events from one CPU, thread or unit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Stream {
    /// Any text; empty where the producer gave none.
    pub name: String,
    /// The trace that it is part of.
    #[serde(skip_serializing_if = "is_default")]
    pub trace: TraceId,
    /// What its times count.
    #[serde(skip_serializing_if = "is_default")]
    pub clock: Option<ClockId>,
    /// What only one format knows about it.
    #[serde(skip_serializing_if = "is_default")]
    pub hints: Hints,
}

impl Stream {
    /// A stream of the first trace.
    pub fn new(name: impl Into<String>, clock: Option<ClockId>) -> Self {
        Self { name: name.into(), clock, ..Self::default() }
    }
}
