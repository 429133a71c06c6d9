//! Merges series of events by time.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
};

use crate::{
    data::Batch,
    diagnostics::{Error, Result},
    model::{StreamId, Timebase},
};

/// The number of one series of a [`Merger`]. On equal times the lower lane goes first.
pub type Lane = usize;

/// Events without a time go first.
const NO_TIME: i128 = i128::MIN;

/// Takes the earliest next event of several lanes, again and again.
///
/// Each lane keeps its own order, even where its time falls. A mark goes right after the previous
/// event of its lane: so the order does not depend on where batches end, and none has to wait.
pub struct Merger {
    lanes: Vec<Position>,
    queue: BinaryHeap<Reverse<(i128, Lane)>>,
    /// The lanes whose next event is not known yet. The last is read first.
    dry: Vec<Lane>,
    timebases: Vec<Timebase>,
}

#[derive(Default)]
struct Position {
    batch: Batch,
    event: usize,
    mark: usize,
    /// Held back until the intact events before the damage are merged.
    failure: Option<Error>,
}

impl Merger {
    /// A merger of `lanes` series.
    pub fn new(lanes: usize) -> Self {
        let dry = (0..lanes).rev().collect();
        let lanes = std::iter::repeat_with(Position::default).take(lanes).collect();
        Self { lanes, queue: BinaryHeap::new(), dry, timebases: Vec::new() }
    }

    /// Fills `out` as [`crate::Source::read`] does, but for its schema. `refill` reads the next
    /// batch of a lane in the same way; the ids in all lanes must point into one growing schema.
    pub fn read(
        &mut self,
        out: &mut Batch,
        mut refill: impl FnMut(Lane, &mut Batch) -> Result<bool>,
    ) -> Result<bool> {
        out.clear();
        while !out.is_full() {
            if let Some(lane) = self.dry.pop() {
                self.read_lane(lane, out, &mut refill)?;
                continue;
            }
            let Some(mut earliest) = self.queue.peek_mut() else { break };
            let position = &mut self.lanes[earliest.0.1];
            let event = position.batch.event(position.event);
            out.push(event.head, event.values);
            position.event += 1;
            match position.arrive(out, &self.timebases) {
                Some(time) => earliest.0.0 = time,
                None => self.dry.push(PeekMut::pop(earliest).0.1),
            }
        }
        Ok(!out.is_empty())
    }

    #[cold]
    fn read_lane(
        &mut self,
        lane: Lane,
        out: &mut Batch,
        refill: &mut impl FnMut(Lane, &mut Batch) -> Result<bool>,
    ) -> Result<()> {
        let position = &mut self.lanes[lane];
        position.failure.take().map_or(Ok(()), Err)?;
        let outcome = refill(lane, &mut position.batch);
        if outcome == Ok(false) {
            *position = Position::default();
            return Ok(());
        }
        (position.event, position.mark, position.failure) = (0, 0, outcome.err());
        let schema = position.batch.schema();
        let new_streams = self.timebases.len()..schema.streams().len();
        self.timebases.extend(new_streams.map(|stream| schema.timebase(StreamId(stream as u32))));
        match position.arrive(out, &self.timebases) {
            Some(time) => self.queue.push(Reverse((time, lane))),
            None => self.dry.push(lane),
        }
        Ok(())
    }
}

impl Position {
    /// Passes on the marks before the next event, and gives its time if the batch has one.
    #[inline(always)]
    fn arrive(&mut self, out: &mut Batch, timebases: &[Timebase]) -> Option<i128> {
        while let Some((_, mark)) =
            self.batch.marks().get(self.mark).filter(|(before, _)| *before == self.event)
        {
            out.push_mark(mark.clone());
            self.mark += 1;
        }
        let head = (self.event < self.batch.len()).then(|| self.batch.event(self.event).head)?;
        Some(head.time.map_or(NO_TIME, |raw| timebases[head.stream.index()].nanos(raw)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        data::Head,
        model::{ClassId, Clock, Schema, Stream},
    };

    #[test]
    fn lanes_merge_by_nanoseconds_and_ties_go_by_lane() {
        let mut schema = Schema::default();
        for hertz in [1000, 2000] {
            let clock = schema.add_clock(Clock::new("", Some(hertz)));
            schema.add_stream(Stream::new("", Some(clock)));
        }
        let schema = Arc::new(schema);
        let mut times = [vec![1, 2, 5].into_iter(), vec![1, 4, 6].into_iter()];
        let mut out = Batch::default();
        let refill = |lane: Lane, batch: &mut Batch| {
            batch.clear();
            batch.set_schema(&schema);
            if let Some(time) = times[lane].next() {
                batch.push(Head::new(ClassId(0), StreamId(lane as u32), Some(time)), &[]);
            }
            Ok(!batch.is_empty())
        };
        assert_eq!(Merger::new(2).read(&mut out, refill), Ok(true));
        let merged: Vec<_> =
            out.events().map(|event| (event.head.stream.0, event.head.time.unwrap())).collect();
        assert_eq!(merged, [(1, 1), (0, 1), (0, 2), (1, 4), (1, 6), (0, 5)]);
    }
}
