//! Turns any trace into the events that a sink's [`Capacity`] allows, and records how.

mod classes;
mod dropped;
mod values;

use std::sync::Arc;

use self::{classes::Classes, values::Lowerer};
use super::{
    Adapter, Stored,
    facts::{EventFacts, Facts, GROUP, Run, fingerprint},
    record::{Lowered, Mode, Recorder, to_json},
    segment::Kind,
    shape::Shapes,
    time::{self, TimeMap},
};
use crate::{
    data::{Batch, Entry, Event, Head},
    diagnostics::Result,
    exec::Sorter,
    format::{Capacity, Sink, WriteContext},
    io::spool,
    model::{ClassId, Schema, StreamId},
};

/// A run ends with its batch, or when marks have made its entries this large.
const LARGEST_ENTRIES: usize = 1 << 20;

pub(super) fn describe(capacity: &Capacity) -> Vec<String> {
    let steps = [
        (capacity.nanoseconds, "map the clocks to nanoseconds"),
        (capacity.sorted, "sort by time into one stream"),
        (capacity.nested, "give lists a length field and variants a tag"),
        (!capacity.nested, "flatten nested fields, and split large events"),
    ];
    steps.into_iter().filter(|(needed, _)| *needed).map(|(_, step)| step.to_owned()).collect()
}

pub(super) struct Lowering {
    sink: Box<dyn Sink>,
    recorder: Option<Recorder>,
    /// Holds the whole trace until its end, for a sink that needs it in time order.
    sorter: Option<Sorter>,
    shapes: Shapes,
    lowerer: Lowerer,
    times: TimeMap,
    latest: u64,
    /// The stored time of the previous event, which an event without a time takes too.
    previous_time: u64,
    /// The position in the original trace of the next entry to arrive.
    arrived: u64,
    /// The position after that of the last entry lowered, now and when the run began.
    expected: u64,
    run_position: u64,
    entries: Vec<u8>,
    stored: Stored,
}

impl Lowering {
    pub(super) fn new(
        schema: &Arc<Schema>,
        capacity: &Capacity,
        context: &WriteContext,
        create: impl FnOnce(&Arc<Schema>) -> Result<Box<dyn Sink>>,
    ) -> Result<Self> {
        let clock = time::stored_clock(schema, capacity);
        let shown = time::shown_clock(clock.clone(), capacity);
        let (times, latest) = (TimeMap::new(&clock), time::latest_raw(&shown, capacity));
        let classes = Classes::new(schema, shown, capacity);
        let mut sink = create(classes.schema())?;
        let mode = Mode::Lowered(Lowered {
            nested: capacity.nested,
            variants: capacity.variants,
            ends: capacity.ends,
            clock,
        });
        let recorder = context
            .has_origin
            .then(|| Recorder::open(&mut *sink, mode, schema, context.thinned))
            .transpose()?;
        Ok(Self {
            sink,
            recorder,
            sorter: capacity.sorted.then(|| Sorter::new(&context.temp_dir)),
            shapes: Shapes::new(capacity.nested, capacity.variants),
            lowerer: Lowerer::new(classes, capacity),
            times,
            latest,
            previous_time: 0,
            arrived: 0,
            expected: 0,
            run_position: 0,
            entries: Vec::new(),
            stored: Stored::default(),
        })
    }

    fn follow(&mut self, schema: &Schema) {
        self.times.follow(schema);
        self.lowerer.classes.follow(schema);
    }

    #[inline]
    fn stored_time(&mut self, head: Head) -> u64 {
        if let Some(time) = head.time {
            self.previous_time = self.times.forward(head.stream, time).min(self.latest);
        }
        self.previous_time
    }

    #[inline]
    fn lower(&mut self, entry: Entry<'_>, position: u64, schema: &Schema) -> Result<()> {
        let jump = position.wrapping_sub(std::mem::replace(&mut self.expected, position + 1));
        match entry {
            Entry::Event(event) => self.lower_event(event, jump, schema),
            Entry::Mark(mark) if self.recorder.is_none() => dropped::mark(mark, &mut self.stored),
            Entry::Mark(mark) => Facts::Mark { jump, json: &to_json(mark) }.put(&mut self.entries),
        }
        if self.lowerer.out.is_full() || self.entries.len() >= LARGEST_ENTRIES {
            self.end_run(schema)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn lower_event(&mut self, event: Event<'_>, jump: u64, schema: &Schema) {
        let (head, capacity) = (event.head, &self.lowerer.capacity);
        let (has_ends, stream) = (capacity.ends, if capacity.sorted { StreamId(0) } else { head.stream });
        let time = self.stored_time(head);
        let end = head
            .end
            .filter(|_| has_ends)
            .map(|end| self.times.forward(head.stream, end).clamp(time, self.latest));
        let duration = head.end.filter(|_| !has_ends).map(|end| end.wrapping_sub(head.time.unwrap_or(0)));
        let error = |original: Option<u64>, stored: Option<u64>| {
            original
                .zip(stored)
                .map_or(0, |(original, stored)| original.wrapping_sub(self.times.back(head.stream, stored)))
        };
        let (before, shape) = (self.lowerer.out.len(), self.shapes.get(head.class, schema));
        let as_json = self.lowerer.lower(
            event,
            shape,
            schema,
            Head::new(ClassId(0), stream, Some(time)).until(end),
            duration,
        );
        let facts = EventFacts {
            class: head.class,
            stream: head.stream,
            has_time: head.time.is_some(),
            has_end: head.end.is_some(),
            as_json,
            time_error: error(head.time, Some(time)),
            end_error: error(head.end, end),
            jump,
            stored_events: (self.lowerer.out.len() - before) as u64,
            shape: self.lowerer.notes(),
        };
        match self.recorder {
            Some(_) => Facts::Event(facts).put(&mut self.entries),
            None => dropped::event(&facts, &mut self.stored),
        }
    }

    /// Writes the run's segment, and then its events.
    fn end_run(&mut self, schema: &Schema) -> Result<()> {
        let (out, is_sorted) = (&mut self.lowerer.out, self.lowerer.capacity.sorted);
        if let Some(recorder) = self.recorder.as_mut().filter(|_| !self.entries.is_empty()) {
            let mut checks = vec![0u32; out.len().div_ceil(GROUP)];
            for (index, event) in out.events().enumerate() {
                let mut values = event.cursor();
                if is_sorted {
                    // The stream's name is only for show.
                    values.bytes();
                }
                let check = &mut checks[index / GROUP];
                *check = check.wrapping_add(fingerprint(event.head.time.unwrap_or(0), values.rest()));
            }
            let (position, additions) = (self.run_position, &recorder.news(schema));
            let run = Run { position, stored_events: out.len(), checks, additions, entries: &self.entries };
            recorder.write(&mut *self.sink, Kind::Run, &run.to_bytes())?;
        }
        self.entries.clear();
        self.run_position = self.expected;
        if !out.is_empty() {
            self.stored.events += out.len() as u64;
            out.set_schema(self.lowerer.classes.schema());
            self.sink.write(out)?;
            out.clear();
        }
        Ok(())
    }
}

impl Adapter for Lowering {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.follow(batch.schema());
        for entry in batch.entries() {
            let position = self.arrived;
            self.arrived += 1;
            if let (Some(_), Entry::Event(event)) = (&self.sorter, entry) {
                self.stored_time(event.head);
            }
            match &mut self.sorter {
                Some(sorter) => sorter.push((self.previous_time, position), |out| spool::put(entry, out))?,
                None => self.lower(entry, position, batch.schema())?,
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<Stored> {
        self.follow(schema);
        if let Some(sorter) = self.sorter.take() {
            let (mut sorted, mut one) = (sorter.finish()?, Batch::default());
            while let Some(((time, position), record)) = sorted.next()? {
                one.clear();
                spool::unpack(record, &mut one)?;
                self.previous_time = time;
                one.entries().try_for_each(|entry| self.lower(entry, position, schema))?;
            }
        }
        self.end_run(schema)?;
        let stored_schema = self.lowerer.classes.schema();
        match self.recorder {
            Some(recorder) => recorder.close(&mut *self.sink, schema, stored_schema, self.stored.events)?,
            None => dropped::schema(schema, &self.lowerer, &mut self.stored),
        }
        self.sink.finish(stored_schema)?;
        Ok(self.stored)
    }
}
