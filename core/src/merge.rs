//! Merges series of events by time.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    sync::Arc,
};

use crate::{
    Batch, Error, Result,
    model::{Schema, StreamId, Timebase},
};

/// The number of one series of a [`Merger`]. On equal times the lower lane goes first.
pub type Lane = usize;

/// Events without a time go first.
const NO_TIME: i128 = i128::MIN;

/// Takes the earliest next event of several lanes, again and again.
///
/// Each lane keeps its own order, even where its time falls. A mark goes right before the next
/// event of its lane, so that the order does not depend on where batches end; marks at the end of
/// a lane follow its last event.
pub struct Merger {
    lanes: Vec<Position>,
    queue: BinaryHeap<Reverse<(i128, Lane)>>,
    timebases: Vec<Timebase>,
    started: bool,
}

#[derive(Default)]
struct Position {
    batch: Batch,
    event: usize,
    mark: usize,
    /// Marks of earlier batches that wait for the lane's next event.
    waiting: Vec<crate::model::Mark>,
    failure: Option<Error>,
}

impl Merger {
    /// A merger of `lanes` series.
    pub fn new(lanes: usize) -> Self {
        let lanes = std::iter::repeat_with(Position::default).take(lanes).collect();
        Self { lanes, queue: BinaryHeap::new(), timebases: Vec::new(), started: false }
    }

    /// Fills `out` as [`crate::Source::read`] does, but for its schema. `refill` reads the next
    /// batch of a lane in the same way; the ids in all lanes must point into one growing schema.
    pub fn read(
        &mut self,
        out: &mut Batch,
        mut refill: impl FnMut(Lane, &mut Batch) -> Result<bool>,
    ) -> Result<bool> {
        out.clear();
        if !std::mem::replace(&mut self.started, true) {
            for (lane, position) in self.lanes.iter_mut().enumerate() {
                if position.refill(out, &mut self.timebases, |batch| refill(lane, batch))? {
                    self.queue.push(Reverse((position.time(&self.timebases), lane)));
                }
            }
        }
        while !out.is_full() {
            let Some(mut earliest) = self.queue.peek_mut() else { break };
            let lane = earliest.0.1;
            let position = &mut self.lanes[lane];
            position.take_event(out);
            if position.event < position.batch.len()
                || position.refill(out, &mut self.timebases, |batch| refill(lane, batch))?
            {
                earliest.0.0 = position.time(&self.timebases);
            } else {
                PeekMut::pop(earliest);
            }
        }
        Ok(!out.is_empty())
    }
}

impl Position {
    #[inline(always)]
    fn time(&self, timebases: &[Timebase]) -> i128 {
        let head = self.batch.event(self.event).head;
        head.time.map_or(NO_TIME, |raw| timebases[head.stream.index()].nanos(raw))
    }

    #[inline(always)]
    fn take_event(&mut self, out: &mut Batch) {
        if !self.waiting.is_empty() {
            self.waiting.drain(..).for_each(|mark| out.push_mark(mark));
        }
        while let Some((_, mark)) =
            self.batch.marks().get(self.mark).filter(|(before, _)| *before == self.event)
        {
            out.push_mark(mark.clone());
            self.mark += 1;
        }
        let event = self.batch.event(self.event);
        out.push(event.head, event.values);
        self.event += 1;
    }

    /// Reads on until there is an event. At the lane's end, its last marks go to `out`.
    #[cold]
    fn refill(
        &mut self,
        out: &mut Batch,
        timebases: &mut Vec<Timebase>,
        mut read: impl FnMut(&mut Batch) -> Result<bool>,
    ) -> Result<bool> {
        loop {
            self.waiting.extend(self.batch.marks()[self.mark..].iter().map(|(_, mark)| mark.clone()));
            (self.event, self.mark) = (0, 0);
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            match read(&mut self.batch) {
                Ok(true) => {}
                Ok(false) => break,
                // The intact events before the damage are merged first.
                Err(failure) => self.failure = Some(failure),
            }
            if self.batch.events().next().is_some() {
                extend_timebases(timebases, self.batch.schema());
                return Ok(true);
            }
        }
        self.batch = Batch::default();
        self.waiting.drain(..).for_each(|mark| out.push_mark(mark));
        Ok(false)
    }
}

fn extend_timebases(timebases: &mut Vec<Timebase>, schema: &Arc<Schema>) {
    let new_streams = timebases.len()..schema.streams().len();
    timebases.extend(new_streams.map(|stream| schema.timebase(StreamId(stream as u32))));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Head,
        model::{ClassId, Clock, Stream},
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
