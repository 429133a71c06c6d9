//! The stages that cut a trace down (by time, name, stream, level, condition and count), and edit its fields.

mod boundaries;
mod choose_fields;
mod condition;
mod key;
mod limit;
mod names;
mod patterns;
mod pseudonyms;
mod redact;
mod rewrite;
mod select;
mod summary;
mod time;

use std::ops::RangeInclusive;

pub(crate) use self::{
    boundaries::Boundaries, choose_fields::ChooseFields, limit::CountLimit, redact::Redact, rewrite::Rewrite,
    select::Select,
};
pub use self::{
    condition::Condition,
    key::Key,
    rewrite::{Decision, Edit, Place},
    summary::EditSummary,
    time::{Moment, parse_duration},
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
}

impl Filter {
    fn has_window(&self) -> bool {
        self.begin.is_some() || self.end.is_some() || self.cycles.is_some()
    }

    /// Whether it tests events at all.
    pub(crate) fn selects(&self) -> bool {
        let lists = [&self.names, &self.excluded_names, &self.streams];
        self.has_window()
            || self.level.is_some()
            || !self.conditions.is_empty()
            || lists.iter().any(|it| !it.is_empty())
    }
}
