//! Counts what a trace holds.

use std::collections::BTreeMap;

use crate::{
    data::{Batch, Folding},
    model::{MarkKind, Schema, StreamId},
};

/// Events by class and by stream, time ranges, and marks by kind.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Census {
    /// All events.
    pub events: u64,
    /// The events of each class, by id.
    pub classes: Vec<u64>,
    /// The facts of each stream, by id.
    pub streams: Vec<StreamCensus>,
    /// For each kind of mark, how many there are and the sum of their counts.
    pub marks: BTreeMap<MarkKind, (u64, u64)>,
}

/// What one stream holds.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct StreamCensus {
    /// Its events.
    pub events: u64,
    /// The lowest and highest raw time or end, if any event has a time.
    pub range: Option<(u64, u64)>,
}

impl Census {
    /// Counts a batch.
    pub fn add(&mut self, batch: &Batch) {
        self.events += batch.len() as u64;
        self.classes.resize(batch.schema().classes().len().max(self.classes.len()), 0);
        self.streams.resize(batch.schema().streams().len().max(self.streams.len()), StreamCensus::default());
        for head in batch.events().map(|event| event.head) {
            self.classes[head.class.index()] += 1;
            let stream = &mut self.streams[head.stream.index()];
            stream.events += 1;
            if let Some(time) = head.time {
                let (low, high) = stream.range.unwrap_or((time, time));
                stream.range = Some((low.min(time), high.max(time).max(head.end.unwrap_or(0))));
            }
        }
        for (_, mark) in batch.marks() {
            let (marks, sum) = self.marks.entry(mark.kind).or_default();
            (*marks, *sum) = (*marks + 1, sum.saturating_add(mark.count.unwrap_or(0)));
        }
    }

    /// The number of events of each name. None if events carry their own names, which are not counted.
    pub(crate) fn names(&self, schema: &Schema) -> Option<BTreeMap<String, u64>> {
        let mut names = BTreeMap::new();
        for (class, &count) in schema.classes().iter().zip(&self.classes).filter(|(_, count)| **count > 0) {
            if Folding::of(class).is_some_and(|folding| folding != Folding::Maps) {
                return None;
            }
            *names.entry(class.name.clone()).or_default() += count;
        }
        Some(names)
    }

    /// The first and last moment of the trace, each as a stream and a raw time of it.
    pub fn range(&self, schema: &Schema) -> Option<[(StreamId, u64); 2]> {
        let ranges =
            (0..).map(StreamId).zip(&self.streams).filter_map(|(id, stream)| Some((id, stream.range?)));
        let nanos = |&(stream, raw): &(StreamId, u64)| schema.timebase(stream).nanos(raw);
        let first = ranges.clone().map(|(stream, (low, _))| (stream, low)).min_by_key(nanos)?;
        Some([first, ranges.map(|(stream, (_, high))| (stream, high)).max_by_key(nanos)?])
    }
}
