//! Puts the events of a timeline in the order of time, which a viewer would do. Large ones go by way of the disk.

use std::{ops::RangeInclusive, path::Path, sync::Arc};

use super::TimeWindow;
use crate::{
    data::{Batch, Entry, Head},
    diagnostics::Result,
    exec::{Key, Sorted, Sorter},
    format::{Effects, Flow, ReadContext, Stage},
    model::{Link, MarkKind, Phase, Schema, StreamId, Timebase},
};

/// The order of events with the same time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ties {
    AsStored,
    /// Each span comes before those inside it, and all before the events without an end.
    ParentsFirst,
}

/// Notes come first, and then the events without a time.
pub(crate) struct ByTime {
    ties: Ties,
    /// If the events outside it will not be wanted.
    pub(crate) window: Option<TimeWindow>,
    schema: Arc<Schema>,
    /// By stream.
    streams: Vec<(Timebase, RangeInclusive<u64>)>,
    sorter: Option<Sorter>,
    sorted: Option<Sorted>,
    keys: Vec<Key>,
    /// That of the last event, which a mark without a time follows.
    last_key: Key,
    /// Falls with each joined span. Of two that are equally long, the later one ended later, and is the parent.
    countdown: u16,
    spare: Batch,
}

impl ByTime {
    pub(crate) fn new(ties: Ties, temp_dir: &Path, threads: usize) -> Self {
        Self {
            ties,
            window: None,
            schema: Arc::default(),
            streams: Vec::new(),
            sorter: Some(Sorter::new(temp_dir, threads)),
            sorted: None,
            keys: Vec::new(),
            last_key: (0, 1),
            countdown: 0,
            spare: Batch::default(),
        }
    }

    pub(crate) fn of(ties: Ties, context: &ReadContext) -> Self {
        Self::new(ties, &context.temp_dir, context.threads)
    }

    /// Takes the entries of `batch`, whose ids point into `schema`.
    pub(crate) fn push(&mut self, batch: &mut Batch, schema: &Arc<Schema>) -> Result<()> {
        self.schema = Arc::clone(schema);
        for stream in self.streams.len()..schema.streams().len() {
            let timebase = schema.timebase(StreamId(stream as u32));
            let window = self.window.as_ref().map_or(0..=u64::MAX, |window| window.raw_range(timebase));
            self.streams.push((timebase, window));
        }
        if self.window.is_some() {
            self.drop_unwanted(batch);
        }
        for entry in batch.entries() {
            let key = match entry {
                Entry::Event(event) => self.key_of(event.head),
                Entry::Mark(mark) if mark.kind == MarkKind::Note => (0, 0),
                Entry::Mark(mark) => match mark.stream.zip(mark.time) {
                    Some((stream, raw)) => (self.rank(stream, raw), 0),
                    None => self.last_key,
                },
            };
            self.keys.push(key);
        }
        let sorter = self.sorter.as_mut().expect("nothing is pushed once events are taken");
        sorter.push(batch, self.keys.drain(..))
    }

    /// Adds the next entries to `batch`. Adds none at the end.
    pub(crate) fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(sorter) = self.sorter.take() {
            self.sorted = Some(sorter.finish()?);
        }
        self.sorted.as_mut().map_or(Ok(()), |sorted| sorted.fill(batch, |_| {}))
    }

    /// Spares the disk those events outside the window that mean nothing to others.
    fn drop_unwanted(&mut self, batch: &mut Batch) {
        let is_unwanted = |head: Head| {
            let (window, class) = (&self.streams[head.stream.index()].1, &self.schema[head.class]);
            let is_outside =
                |time: u64| time > *window.end() || head.end.unwrap_or(time).max(time) < *window.start();
            head.time.is_some_and(is_outside)
                && class.semantics.is_some()
                && matches!(class.phase(), Phase::Plain | Phase::Opaque)
                && self.schema.is_timeline(class.trace)
        };
        self.spare.clear();
        for entry in
            batch.entries().filter(|it| !matches!(it, Entry::Event(event) if is_unwanted(event.head)))
        {
            self.spare.push_entry(entry);
        }
        std::mem::swap(batch, &mut self.spare);
    }

    /// A number above 0 that rises with the time.
    #[inline]
    fn rank(&self, stream: StreamId, raw: u64) -> u64 {
        let nanos = self.streams[stream.index()].0.nanos(raw);
        (nanos - i128::from(i64::MIN)).clamp(1, u64::MAX.into()) as u64
    }

    #[inline]
    fn key_of(&mut self, head: Head) -> Key {
        const LONGEST: u64 = (1 << 48) - 2;
        let Some(time) = head.time else { return (0, 1) };
        let start = self.rank(head.stream, time);
        let tie = match head.end.filter(|_| self.ties == Ties::ParentsFirst) {
            Some(end) => {
                let length = self.rank(head.stream, end).saturating_sub(start).min(LONGEST);
                let is_joined =
                    self.schema[head.class].semantics.as_ref().is_some_and(|it| !it.joins.is_empty());
                self.countdown = self.countdown.wrapping_sub(1);
                (LONGEST - length) << 16
                    | u64::from(if is_joined && length > 0 { self.countdown } else { u16::MAX })
            }
            None if self.ties == Ties::AsStored => u64::MAX,
            // The points of an arrow follow what they are tied to, and each other.
            None => match self.schema[head.class].semantics.as_ref().and_then(|semantics| semantics.link) {
                None => u64::MAX - 3,
                Some(Link::Start) => u64::MAX - 2,
                Some(Link::Step) => u64::MAX - 1,
                Some(_) => u64::MAX,
            },
        };
        self.last_key = (start, tie);
        self.last_key
    }
}

impl Stage for ByTime {
    fn describe(&self) -> String {
        "sort by time".to_owned()
    }

    fn effects(&self) -> Effects {
        let holds_events = true;
        Effects {
            drops_events: true,
            holds_events,
            needs_trace_order: true,
            needs_history: true,
            ..Effects::default()
        }
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        self.push(batch, &Arc::clone(batch.schema())).map(|()| Flow::Continue)
    }

    fn drain(&mut self, batch: &mut Batch) -> Result<()> {
        self.fill(batch)
    }
}
