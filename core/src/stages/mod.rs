//! The stages that find threads and spans, cut a trace down, and edit its fields. They run in that order.

mod boundaries;
mod by_time;
mod choose_fields;
mod conceal;
mod condition;
mod debug_info;
mod keep_traces;
mod key;
mod last_values;
mod limit;
mod names;
mod nesting;
mod patterns;
mod pseudonyms;
mod redact;
mod rewrite;
mod select;
mod summary;
mod time;
mod understand;
mod whole_spans;
mod window;

use std::{ops::RangeInclusive, time::Duration};

#[cfg(feature = "debug-info")]
pub(crate) use self::debug_info::NameAddresses;
pub(crate) use self::{
    boundaries::Boundaries,
    by_time::{ByTime, Ties},
    choose_fields::ChooseFields,
    conceal::Conceal,
    keep_traces::KeepTraces,
    limit::CountLimit,
    redact::Redact,
    rewrite::Rewrite,
    select::Select,
    window::TimeWindow,
};
pub use self::{
    condition::Condition,
    debug_info::DebugInfo,
    key::Key,
    rewrite::{Decision, Edit, Place},
    summary::EditSummary,
    time::{Moment, parse_duration},
    understand::{Profile, Understand},
};
use crate::model::Level;

/// Which events and fields to keep. An event has to pass every test that is set.
///
/// Apply it with [`crate::Reader::filter`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// The earliest time to keep.
    pub begin: Option<Moment>,
    /// The latest time to keep.
    pub end: Option<Moment>,
    /// Whether dates and times of day without a zone are in UTC, rather than local.
    pub utc: bool,
    /// The raw clock values to keep.
    pub cycles: Option<RangeInclusive<u64>>,
    /// Globs, of which an event's name has to match one.
    pub names: Vec<String>,
    /// Globs, of which its name must match none.
    pub excluded_names: Vec<String>,
    /// Globs, of which its stream's name has to match one.
    pub streams: Vec<String>,
    /// The least severe level to keep. Events without a level are dropped.
    pub level: Option<Level>,
    /// Conditions on its fields.
    pub conditions: Vec<Condition>,
    /// The fields to remove: names, dotted paths or globs. `env.NAME` is an entry of the environment.
    pub dropped_fields: Vec<String>,
    /// If there are any: the only fields of payloads to keep, or the only entries of the environment.
    pub kept_fields: Vec<String>,
    /// The fields whose values get pseudonyms. It is an error if one of them matches nothing.
    pub redacted_fields: Vec<String>,
    /// Whether every text and blob gets a pseudonym or is removed, but for the names of classes and fields.
    pub anonymize: bool,
    /// The texts that [`Filter::anonymize`] leaves.
    pub kept_texts: Vec<String>,
    /// What pseudonyms are made from.
    pub key: Key,
    /// The most events to keep.
    pub limit: Option<u64>,
    /// How long after its begin, or after the first event, the window ends at the latest.
    pub duration: Option<Duration>,
    /// Globs, of which the path, name or host of an event's trace has to match one.
    pub traces: Vec<String>,
    /// Whether events get the contexts `pid`, `tid` and `comm` where a scheduler's events tell them. That
    /// happens before any test. Spans, pairs and profiles imply it, and the last two imply spans.
    pub tasks: bool,
    /// Whether an entry and its exit become one event with an end. A window then keeps the spans that reach into it.
    pub spans: bool,
    /// Further rules for that: `ENTRY..EXIT` or `ENTRY..EXIT@FIELD`. `none` turns the built-in ones off.
    pub pairs: Vec<String>,
    /// What is known of the producer, beyond the built-in profiles.
    pub profiles: Vec<Profile>,
    /// Whether the result is for a timeline. That implies spans, and adds one for each time that a thread runs.
    /// Without it, a timeline can show only what the events that pass the tests still tell.
    pub for_timeline: bool,
    /// Whether a cut of a [timeline](crate::model::Trace::timeline) has to open alone. It is then sorted by time, and
    /// keeps its declarations, the spans that reach into the window, and the end of each begin that it keeps.
    pub stands_alone: bool,
    /// If set, events get the binary, function and source line of their address, and spans of calls the name of
    /// their function. That happens first of all.
    pub debug_info: Option<DebugInfo>,
    /// Another name for the payload in patterns. [`crate::Reader::filter`] takes it from the trace's format.
    pub(crate) payload_name: Option<&'static str>,
}

impl Filter {
    pub(crate) fn has_window(&self) -> bool {
        self.begin.is_some() || self.end.is_some() || self.cycles.is_some() || self.duration.is_some()
    }

    pub(crate) fn joins(&self) -> bool {
        self.spans || self.for_timeline || !self.pairs.is_empty() || !self.profiles.is_empty()
    }

    /// Whether it finds threads or spans, after which no trace is of its own format any more.
    #[doc(hidden)]
    pub fn understands(&self) -> bool {
        self.tasks || self.joins()
    }

    /// Whether it leaves out events, or may.
    #[doc(hidden)]
    pub fn drops_events(&self) -> bool {
        self.selects() || self.limit.is_some()
    }

    /// Whether it tests events at all.
    pub(crate) fn selects(&self) -> bool {
        let lists = [&self.names, &self.excluded_names, &self.streams, &self.traces];
        self.has_window()
            || self.level.is_some()
            || !self.conditions.is_empty()
            || lists.iter().any(|it| !it.is_empty())
    }
}
