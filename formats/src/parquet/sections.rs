//! The order of a trace's events across its tables, and its marks, a *section* at a time.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tracebridge_core::{
    Head, Result, Window,
    model::{ClassId, ClockId, Mark, Schema, StreamId, TraceId},
};

use super::record::{Kind, RecordWriter, to_json};

const SECTION_EVENTS: u64 = 1 << 15;
const SECTION_MARKS: usize = 1 << 12;

/// What a reader needs to know of a section, also if it skips it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Summary {
    pub events: u64,
    /// For each clock: the earliest and the latest time.
    pub times: Vec<(Option<ClockId>, u64, u64)>,
    /// For each table: its first row here, and the number of its rows.
    pub rows: Vec<(usize, u64, u64)>,
    /// Each after so many of the section's events.
    pub marks: Vec<(u64, Mark)>,
}

impl Summary {
    pub fn touches(&self, window: &Window) -> bool {
        let touches = |&(clock, first, last): &(Option<_>, _, _)| {
            clock.is_none_or(|it| window.touches(it, first, last))
        };
        self.times.iter().any(touches)
    }
}

/// Finds an event's stream by the name in its row: the first of that name in its class's trace.
#[derive(Default)]
pub(super) struct StreamNames {
    /// By trace.
    first: Vec<FxHashMap<Box<[u8]>, StreamId>>,
    known: usize,
}

impl StreamNames {
    pub fn follow(&mut self, schema: &Schema) {
        self.first.resize_with(schema.traces().len(), FxHashMap::default);
        for (id, stream) in (0..).map(StreamId).zip(schema.streams()).skip(self.known) {
            self.first[stream.trace.index()].entry(stream.name.as_bytes().into()).or_insert(id);
        }
        self.known = schema.streams().len();
    }

    #[inline]
    pub fn find(&self, trace: TraceId, name: &[u8]) -> Option<StreamId> {
        self.first.get(trace.index())?.get(name).copied()
    }
}

#[derive(Default)]
pub(super) struct SectionWriter {
    summary: Summary,
    order: Vec<u8>,
    names: StreamNames,
    /// By stream: whether its name leads to it, and its times in this section.
    streams: Vec<(bool, Option<(u64, u64)>)>,
    /// By table: its rows before this section, and in it.
    rows: Vec<(u64, u64)>,
}

impl SectionWriter {
    pub fn follow(&mut self, schema: &Schema) {
        self.names.follow(schema);
        for (id, stream) in (0..).map(StreamId).zip(schema.streams()).skip(self.streams.len()) {
            self.streams.push((self.names.find(stream.trace, stream.name.as_bytes()) == Some(id), None));
        }
    }

    #[inline]
    pub fn add_event(&mut self, head: Head, table: usize, schema: &Schema) {
        let (is_named, times) = &mut self.streams[head.stream.index()];
        if let Some(time) = head.time {
            *times = Some(times.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        }
        let states_stream = !*is_named || schema[head.stream].trace != schema[head.class].trace;
        put_varint(&mut self.order, u64::from(head.class.0) << 1 | u64::from(states_stream));
        if states_stream {
            put_varint(&mut self.order, head.stream.0.into());
        }
        if self.rows.len() <= table {
            self.rows.resize(table + 1, (0, 0));
        }
        self.rows[table].1 += 1;
        self.summary.events += 1;
    }

    pub fn add_mark(&mut self, mark: &Mark) {
        self.summary.marks.push((self.summary.events, mark.clone()));
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.summary.events == SECTION_EVENTS || self.summary.marks.len() == SECTION_MARKS
    }

    pub fn end_section(&mut self, record: &mut RecordWriter, schema: &Schema) -> Result<()> {
        let mut summary = std::mem::take(&mut self.summary);
        if summary.events == 0 && summary.marks.is_empty() {
            return Ok(());
        }
        let mut by_clock = BTreeMap::new();
        for ((_, times), stream) in self.streams.iter_mut().zip(schema.streams()) {
            if let Some((first, last)) = times.take() {
                let known = by_clock.entry(stream.clock).or_insert((first, last));
                *known = (first.min(known.0), last.max(known.1));
            }
        }
        summary.times = by_clock.into_iter().map(|(clock, (first, last))| (clock, first, last)).collect();
        for (table, (before, count)) in self.rows.iter_mut().enumerate().filter(|(_, rows)| rows.1 > 0) {
            summary.rows.push((table, *before, *count));
            *before += std::mem::take(count);
        }
        record.put(Kind::Summary, &to_json(&summary))?;
        record.put(Kind::Order, &self.order)?;
        self.order.clear();
        Ok(())
    }
}

#[inline]
fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

/// Takes the next event's class from `order`, and its stream unless its row's name tells that.
#[inline]
pub(super) fn next_in(order: &mut &[u8]) -> Option<(ClassId, Option<StreamId>)> {
    let lead = take_varint(order)?;
    let stream = if lead & 1 == 1 { Some(StreamId(take_varint(order)?.try_into().ok()?)) } else { None };
    Some((ClassId((lead >> 1).try_into().ok()?), stream))
}
