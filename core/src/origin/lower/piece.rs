//! A worker's job: lowers one piece of the trace to runs, knowing nothing of the other pieces.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{classes::Layout, dropped, values::Lowerer};
use crate::{
    data::{Batch, ByClass, Entry, Event, Head, values::WORD},
    diagnostics::Result,
    exec::Key,
    format::{Capacity, Format},
    model::{ClassId, Role, Schema, StreamId},
    origin::{
        Stored,
        facts::{EventFacts, Facts, GROUP, Run, fingerprint},
        index::{Extent, ExtentMeter},
        record::to_json,
        segment::{Framer, Kind},
        shape::Shapes,
        time::StoredTimes,
    },
};

/// A run ends with its batch, or when marks have made its entries this large.
const LARGEST_ENTRIES: usize = 1 << 20;
/// A worker stops after this much output, because a small piece can make any amount of it.
const MOST_OUTPUT: usize = 8 << 20;

/// A point between two entries.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// How many entries of the piece come before it.
    pub(super) entry: usize,
    /// The position in the original trace after that of the entry before it.
    pub(super) position: u64,
    /// The stored time of the event before it, which an event without a time takes too.
    pub(super) time: u64,
}

/// Up to a batch of entries, on their way to a worker and back.
#[derive(Default)]
pub(super) struct Piece {
    pub(super) entries: Batch,
    /// The stored time and original position of each entry; empty unless they were sorted.
    pub(super) keys: Vec<Key>,
    pub(super) start: Place,
    /// Whether there are so many stored classes that events whose layout varies become JSON.
    pub(super) is_crowded: bool,
    pub(super) lowered: Lowered,
}

/// What a worker made of the entries from [`Piece::start`] to `end`.
#[derive(Default)]
pub(super) struct Lowered {
    pub(super) end: Place,
    /// Their events, whose classes are positions in `layouts`, and their segments.
    pub(super) runs: Vec<(Batch, Vec<u8>)>,
    pub(super) spare: Vec<Batch>,
    pub(super) layouts: Vec<Layout>,
    /// How many of the original classes and streams it takes to explain them.
    pub(super) classes: usize,
    pub(super) streams: usize,
    pub(super) extent: Extent,
    /// What is dropped, if there is no origin record.
    pub(super) stored: Stored,
}

pub(super) struct PieceLowerer {
    shapes: Shapes,
    times: StoredTimes,
    lowerer: Lowerer,
    /// Present if the sink stores some classes as they are.
    format: Option<Arc<dyn Format>>,
    /// By class: the size of its context, if it is stored as it is.
    own_contexts: ByClass<Option<usize>>,
    /// The same by the number of a layout in this piece.
    unchecked: FxHashMap<ClassId, usize>,
    has_origin: bool,
    framer: Framer,
    meter: ExtentMeter,
    /// The entries of the open run, and the position that they count from.
    entries: Vec<u8>,
    run_position: u64,
}

impl PieceLowerer {
    pub(super) fn new(
        shapes: Shapes,
        times: StoredTimes,
        format: &Arc<dyn Format>,
        capacity: &Capacity,
        has_origin: bool,
    ) -> Self {
        Self {
            shapes,
            times,
            lowerer: Lowerer::new(capacity),
            format: (!capacity.own_context.is_empty()).then(|| Arc::clone(format)),
            own_contexts: ByClass::default(),
            unchecked: FxHashMap::default(),
            has_origin,
            framer: Framer::default(),
            meter: ExtentMeter::default(),
            entries: Vec::new(),
            run_position: 0,
        }
    }

    pub(super) fn lower(&mut self, piece: &mut Piece) -> Result<()> {
        let Piece { entries, keys, start, is_crowded, lowered } = piece;
        let schema: &Arc<Schema> = entries.schema();
        lowered.spare.extend(lowered.runs.drain(..).map(|(events, _)| events));
        *lowered = Lowered { end: *start, spare: std::mem::take(&mut lowered.spare), ..Lowered::default() };
        self.times.follow(schema);
        self.times.previous = start.time;
        self.lowerer.start_piece(schema, *is_crowded);
        self.unchecked.clear();
        self.run_position = start.position;
        let mut output = 0;
        for entry in entries.entries_from(start.entry) {
            let mut position = lowered.end.position;
            if let Some(&key) = keys.get(lowered.end.entry) {
                (self.times.previous, position) = key;
            }
            let jump = position.wrapping_sub(lowered.end.position);
            lowered.end.entry += 1;
            lowered.end.position = position + 1;
            self.lower_entry(entry, jump, schema, lowered);
            if self.lowerer.out.is_full() || self.entries.len() >= LARGEST_ENTRIES {
                output += self.lowerer.out.values_size();
                self.end_run(lowered)?;
                if output >= MOST_OUTPUT {
                    break;
                }
            }
        }
        self.end_run(lowered)?;
        lowered.end.time = self.times.previous;
        lowered.layouts = self.lowerer.layouts.take();
        lowered.extent = self.meter.take();
        if !self.has_origin {
            lowered.stored.drop_some("raw bytes of texts that are escaped", self.lowerer.escaped_texts);
        }
        Ok(())
    }

    #[inline]
    fn lower_entry(&mut self, entry: Entry<'_>, jump: u64, schema: &Schema, lowered: &mut Lowered) {
        match entry {
            Entry::Event(event) => {
                lowered.classes = lowered.classes.max(event.head.class.index() + 1);
                lowered.streams = lowered.streams.max(event.head.stream.index() + 1);
                self.meter.add_event(event.head);
                if jump != 0 || !self.lower_usual(event) {
                    self.lower_event(event, jump, schema, &mut lowered.stored);
                }
            }
            Entry::Mark(mark) if !self.has_origin => dropped::mark(mark, &mut lowered.stored),
            Entry::Mark(mark) => {
                lowered.streams = lowered.streams.max(mark.stream.map_or(0, |stream| stream.index() + 1));
                self.meter.add_mark(mark);
                Facts::Mark { jump, json: &to_json(mark) }.put(&mut self.entries);
            }
        }
    }

    /// Lowers `event` if it has the [usual](EventFacts::usual) facts. Returns whether it did.
    #[inline(always)]
    fn lower_usual(&mut self, event: Event<'_>) -> bool {
        let Head { class, stream, time: Some(time), end: None } = event.head else { return false };
        let stored_head = Head::new(class, self.stored_stream(stream), Some(time));
        if !self.times.keeps(stream, time) || !self.lowerer.take_shortcut(event, stored_head, None) {
            return false;
        }
        self.times.previous = time;
        if self.has_origin {
            Facts::Event(EventFacts::usual(class, stream)).put(&mut self.entries);
        }
        true
    }

    #[inline(always)]
    fn stored_stream(&self, stream: StreamId) -> StreamId {
        if self.lowerer.capacity.sorted { StreamId(0) } else { stream }
    }

    #[inline(never)]
    fn lower_event(&mut self, event: Event<'_>, jump: u64, schema: &Schema, stored: &mut Stored) {
        let head = event.head;
        let has_ends = self.lowerer.capacity.ends;
        let time = self.times.time_of(head);
        let end = head.end.filter(|_| has_ends).map(|end| self.times.end_of(head.stream, end));
        let duration = head.end.filter(|_| !has_ends).map(|end| end.wrapping_sub(head.time.unwrap_or(0)));
        let stored_head = Head::new(ClassId(0), self.stored_stream(head.stream), Some(time)).until(end);

        let events_before = self.lowerer.out.len();
        let mut as_json = false;
        match self.own_context(head.class, schema).filter(|_| duration.is_none()) {
            Some(size) => _ = self.unchecked.insert(self.lowerer.pass(event, stored_head), size),
            None => {
                as_json =
                    self.lowerer.lower(event, self.shapes.get(head.class, schema), stored_head, duration)
            }
        }
        let facts = EventFacts {
            class: head.class,
            stream: head.stream,
            has_time: head.time.is_some(),
            has_end: head.end.is_some(),
            as_json,
            time_error: self.times.error(head.stream, head.time, Some(time)),
            end_error: self.times.error(head.stream, head.end, end),
            jump,
            stored_events: (self.lowerer.out.len() - events_before) as u64,
            shape: self.lowerer.notes(),
        };
        if self.has_origin {
            Facts::Event(facts).put(&mut self.entries)
        } else {
            dropped::event(&facts, stored)
        }
    }

    #[inline]
    fn own_context(&mut self, id: ClassId, schema: &Schema) -> Option<usize> {
        let format = self.format.as_ref()?;
        *self.own_contexts.get(id.index(), || {
            let words = schema[id].fields().filter(|(role, _)| *role == Role::Stream).count();
            format.holds_class(&schema[id]).then_some(words * WORD)
        })
    }

    fn end_run(&mut self, lowered: &mut Lowered) -> Result<()> {
        if self.entries.is_empty() && self.lowerer.out.is_empty() {
            return Ok(());
        }
        let events = std::mem::replace(&mut self.lowerer.out, lowered.spare.pop().unwrap_or_default());
        self.lowerer.out.clear();
        let mut segment = Vec::new();
        if self.has_origin {
            let run = Run {
                position: self.run_position,
                stored_events: events.len(),
                checks: checks(&events, self.lowerer.capacity.sorted, &self.unchecked),
                additions: &[],
                entries: &self.entries,
            };
            segment = self.framer.frame(Kind::Run, &run.to_bytes())?;
        }
        lowered.runs.push((events, segment));
        self.entries.clear();
        self.run_position = lowered.end.position;
        Ok(())
    }
}

/// `unchecked` says how many bytes of an event are the format's own context, by its layout.
fn checks(events: &Batch, is_sorted: bool, unchecked: &FxHashMap<ClassId, usize>) -> Vec<u32> {
    let mut checks = vec![0u32; events.len().div_ceil(GROUP)];
    for (index, event) in events.events().enumerate() {
        let mut values = event.cursor();
        if is_sorted {
            // The stream's name is only for show.
            values.bytes();
        } else if !unchecked.is_empty() {
            values.take(unchecked.get(&event.head.class).copied().unwrap_or(0));
        }
        let check = &mut checks[index / GROUP];
        *check = check.wrapping_add(fingerprint(event.head.time.unwrap_or(0), values.rest()));
    }
    checks
}
