//! The FOTR chunk: the index of the TICK chunks, and totals.
//!
//! A footer is always worked out from the chunks that were written. One that the game would not
//! have written is kept as a pattern, into which the new index and totals are put.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracebridge_core::model::{Bytes, Clock};

use super::{
    block::Tally,
    layout::IndexEntry,
    meta::Meta,
    msgpack::{self, Token},
    record::Record,
};

const INDEX: &str = "tick_blocks";
const ROW_COUNT: &str = "tick_count";
const CHANNEL_COUNTS: &str = "channel_counts";
/// The rows' clock, if META does not give it. Later schemas take unknown keys here, but not in META.
const CLOCK: &str = "tracebridge_clock";
const CLOCK_KEY: &[u8] = b"\xb1tracebridge_clock";

/// The hint of the note that ends a trace whose META or footer does not follow from its rows.
#[derive(Debug, Serialize, Deserialize)]
pub struct EndHint {
    /// How many rows the file had. While they are all there, META stays as it is.
    pub rows: u64,
    /// The footer as MessagePack, with 0 for every offset and compressed size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub footer: Option<Bytes>,
}

/// The keys that the footer of every schema has.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footer {
    pub tick_blocks: Vec<IndexEntry>,
    pub tick_count: u64,
    pub first_tick: Option<i32>,
    pub last_tick: Option<i32>,
}

#[derive(Serialize)]
struct WholeFooter<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_format_version: Option<u32>,
    tick_blocks: &'a [IndexEntry],
    tick_count: u64,
    first_tick: Option<i32>,
    last_tick: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel_counts: Option<BTreeMap<String, u64>>,
}

impl Footer {
    pub fn new(index: Vec<IndexEntry>, tally: Tally) -> Self {
        let (first_tick, last_tick) = (tally.rows > 0).then_some(tally.ends).unzip();
        Self { tick_blocks: index, tick_count: tally.rows, first_tick, last_tick }
    }

    pub fn parse(payload: &[u8]) -> Option<Self> {
        let footer = Record::parse(payload)?;
        let tick = |name| footer.integer(name).and_then(|tick| tick.try_into().ok());
        Some(Self {
            tick_blocks: rmp_serde::from_slice(footer.get(INDEX)?).ok()?,
            tick_count: footer.integer(ROW_COUNT)?.try_into().ok()?,
            first_tick: tick("first_tick"),
            last_tick: tick("last_tick"),
        })
    }

    /// The payload that the game writes. The schemas whose META names no channels also have
    /// neither a version nor channel counts here.
    pub fn usual_payload(&self, meta: &Meta) -> Vec<u8> {
        let counts = meta.channels().map(|names| names.into_iter().map(|name| (name, self.tick_count)));
        msgpack::serialize(&WholeFooter {
            trace_format_version: counts.is_some().then_some(meta.version as u32),
            tick_blocks: &self.tick_blocks,
            tick_count: self.tick_count,
            first_tick: self.first_tick,
            last_tick: self.last_tick,
            channel_counts: counts.map(Iterator::collect),
        })
    }

    /// The payload with the keys and spellings of `pattern`. Fails if that is no footer.
    pub fn payload_like(&self, pattern: &[u8]) -> Option<Vec<u8>> {
        Self::parse(pattern)?;
        let mut footer = Record::parse(pattern)?;
        if footer.integer(ROW_COUNT) != Some(self.tick_count.into()) {
            cap_channel_counts(&mut footer, self.tick_count);
        }
        footer.set(INDEX, self.index_like(&footer.items(INDEX)?)?);
        footer.set_integer(ROW_COUNT, self.tick_count);
        for (name, tick) in [("first_tick", self.first_tick), ("last_tick", self.last_tick)] {
            tick.inspect(|&tick| footer.set_integer(name, tick));
        }
        Some(footer.to_vec())
    }

    /// `payload`, from which this was parsed, without what depends on compression.
    pub fn into_pattern(mut self, payload: &[u8]) -> Option<Vec<u8>> {
        for entry in &mut self.tick_blocks {
            (entry.file_offset, entry.compressed_len) = (0, 0);
        }
        self.payload_like(payload)
    }

    fn index_like(&self, patterns: &[&[u8]]) -> Option<Vec<u8>> {
        if patterns.len() != self.tick_blocks.len() {
            return Some(msgpack::serialize(&self.tick_blocks));
        }
        let mut index = msgpack::spell(&[Token::Array(patterns.len() as u32)]);
        for (entry, pattern) in self.tick_blocks.iter().zip(patterns) {
            let (entry, mut pattern) = (msgpack::serialize(entry), Record::parse(pattern)?);
            for (name, value) in Record::parse(&entry)?.entries() {
                pattern.set_integer(name, msgpack::integer(value)?);
            }
            index.extend(pattern.to_vec());
        }
        Some(index)
    }
}

fn cap_channel_counts(footer: &mut Record<'_>, rows: u64) {
    let Some(old) = footer.record(CHANNEL_COUNTS) else { return };
    let mut counts = old.clone();
    for (name, count) in old.entries() {
        if msgpack::integer(count).is_some_and(|count| count > rows.into()) {
            counts.set_integer(name, rows);
        }
    }
    footer.set(CHANNEL_COUNTS, counts.to_vec());
}

/// The clock that the footer's `payload` states.
pub fn clock_in(payload: &[u8]) -> Option<Clock> {
    rmp_serde::from_slice(Record::parse(payload)?.get(CLOCK)?).ok()
}

/// `payload` with `clock` in place of any that it states.
pub fn with_clock(payload: &[u8], clock: Option<&Clock>) -> Vec<u8> {
    let Some(mut footer) = Record::parse(payload) else { return payload.to_vec() };
    footer.remove(CLOCK);
    if let Some(clock) = clock {
        footer.push(CLOCK_KEY, msgpack::serialize(clock));
    }
    footer.to_vec()
}
