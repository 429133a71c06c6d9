//! Removes from a merge what several inputs hold of one recording, as overlapping snapshots do.
//!
//! An event is a repeat only if all agrees: the trace's id, the stream's name and clock, the span
//! of the packet around it, its times, its class and its values.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{
    data::{Batch, Entry, Event},
    model::{Clock, Mark, MarkKind, Schema, StreamId, TraceId},
};

/// The first and last time of a packet.
type Span = (u64, u64);

pub(super) struct Repeats {
    /// The traces that may be repeated, each with the number of its input.
    inputs: FxHashMap<TraceId, usize>,
    /// By stream of the merge.
    copies: Vec<Option<StreamCopy>>,
    /// One for each stream of the recording, and where it is by the trace's id, its name and its clock.
    moments: Vec<Moment>,
    moment_numbers: FxHashMap<(String, String, Option<Arc<Clock>>), usize>,
    spare: Batch,
}

/// One input's copy of a stream of the recording.
struct StreamCopy {
    input: usize,
    moment: usize,
    span: Option<Span>,
    /// The marks since its last event. They go with the next event, or are dropped with it.
    held: Vec<Mark>,
    /// The time of its last event, and how many events of that time were repeats.
    repeated: (Option<u64>, usize),
}

/// The events that one copy of a stream has had at the latest time.
#[derive(Default)]
struct Moment {
    time: Option<u64>,
    input: usize,
    span: Option<Span>,
    events: Batch,
}

impl Repeats {
    /// None if no two of `inputs`, each given by its traces, share an id.
    pub(super) fn among<'a>(inputs: impl Iterator<Item = &'a [TraceId]>, schema: &Schema) -> Option<Self> {
        let mut holders = FxHashMap::<&str, Vec<(TraceId, usize)>>::default();
        for (input, traces) in inputs.enumerate() {
            for &trace in traces {
                if let Some(uid) = &schema[trace].uid {
                    holders.entry(uid).or_default().push((trace, input));
                }
            }
        }
        let shared = holders.into_values().filter(|traces| traces.iter().any(|it| it.1 != traces[0].1));
        let inputs: FxHashMap<_, _> = shared.flatten().collect();
        (!inputs.is_empty()).then(|| Self {
            inputs,
            copies: Vec::new(),
            moments: Vec::new(),
            moment_numbers: FxHashMap::default(),
            spare: Batch::default(),
        })
    }

    /// Removes the repeats from the next batch of the merge. At the end, adds the marks that are left.
    pub(super) fn remove(&mut self, batch: &mut Batch, is_at_end: bool) {
        let schema = Arc::clone(batch.schema());
        self.follow(&schema);
        let mut out = std::mem::take(&mut self.spare);
        out.clear();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => self.pass_event(event, &schema, &mut out),
                Entry::Mark(mark) => self.pass_mark(mark, &mut out),
            }
        }
        if is_at_end {
            self.copies.iter_mut().flatten().for_each(|copy| copy.release(&mut out));
        }
        out.set_schema(&schema);
        self.spare = std::mem::replace(batch, out);
    }

    fn follow(&mut self, schema: &Schema) {
        for stream in &schema.streams()[self.copies.len()..] {
            let copy = self.inputs.get(&stream.trace).map(|&input| {
                let uid = schema[stream.trace].uid.clone().unwrap_or_default();
                let clock = stream.clock.map(|clock| Arc::clone(&schema.clocks()[clock.index()]));
                let moment =
                    *self.moment_numbers.entry((uid, stream.name.clone(), clock)).or_insert_with(|| {
                        self.moments.push(Moment::default());
                        self.moments.len() - 1
                    });
                StreamCopy { input, moment, span: None, held: Vec::new(), repeated: (None, 0) }
            });
            self.copies.push(copy);
        }
    }

    fn pass_mark(&mut self, mark: &Mark, out: &mut Batch) {
        /// More marks in a row than this are passed on, so that memory stays flat.
        const MOST_HELD: usize = 1024;
        let copy = mark.stream.map(StreamId::index).and_then(|stream| self.copies[stream].as_mut());
        let Some(copy) = copy else { return out.push_mark(mark.clone()) };
        if mark.kind == MarkKind::Boundary {
            copy.span = mark.time.zip(mark.end);
        }
        if copy.held.len() == MOST_HELD || mark.kind == MarkKind::Gap {
            copy.release(out);
            return out.push_mark(mark.clone());
        }
        copy.held.push(mark.clone());
    }

    fn pass_event(&mut self, event: Event<'_>, schema: &Schema, out: &mut Batch) {
        let Some(copy) = &mut self.copies[event.head.stream.index()] else {
            return out.push(event.head, event.values);
        };
        let moment = &mut self.moments[copy.moment];
        if copy.repeated.0 != event.head.time {
            copy.repeated = (event.head.time, 0);
        }
        let is_same_moment = (moment.time, moment.span) == (event.head.time, copy.span);
        if is_same_moment && moment.input != copy.input && moment.has(copy.repeated.1, event, schema) {
            copy.repeated.1 += 1;
            return copy.held.clear();
        }
        if moment.time != event.head.time || (moment.input == copy.input && !is_same_moment) {
            moment.events.clear();
            moment.time = event.head.time;
            moment.input = copy.input;
            moment.span = copy.span;
        }
        if moment.input == copy.input && copy.span.is_some() && event.head.time.is_some() {
            moment.events.push(event.head, event.values);
        }
        copy.release(out);
        out.push(event.head, event.values);
    }
}

impl StreamCopy {
    fn release(&mut self, out: &mut Batch) {
        self.held.drain(..).for_each(|mark| out.push_mark(mark));
    }
}

impl Moment {
    /// Whether the event at `index` is like `event`.
    fn has(&self, index: usize, event: Event<'_>, schema: &Schema) -> bool {
        index < self.events.len() && {
            let own = self.events.event(index);
            let [own_class, class] = [own, event].map(|it| &schema[it.head.class]);
            (own.head.end, own.values) == (event.head.end, event.values)
                && (&own_class.name, &own_class.scopes) == (&class.name, &class.scopes)
        }
    }
}
