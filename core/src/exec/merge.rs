//! Merges series of events by time.

use super::tournament::{EARLIEST, Key, Tournament, key_of};
use crate::{
    data::{Batch, Head},
    diagnostics::{Error, Result},
    format::Polled,
    model::{StreamId, Timebase},
};

/// The number of one series of a [`Merger`]. On equal times the lower lane goes first.
pub type Lane = usize;

/// Events without a time go first.
const NO_TIME: i128 = EARLIEST;

/// Takes the earliest next event of several lanes, again and again.
///
/// Each lane keeps its own order, even where its time falls. A mark goes right after the previous
/// event of its lane: so the order does not depend on where batches end, and none has to wait.
/// A lane that is idle holds back the events from its watermark on, or all if it has none.
pub struct Merger {
    lanes: Vec<Position>,
    queue: Tournament,
    /// The lanes whose next event is not known yet. The last is read first.
    unread: Vec<Lane>,
    timebases: Vec<Timebase>,
}

/// Aligned, so that it shares no cache line with what another thread changes.
#[derive(Default)]
#[repr(align(64))]
struct Position {
    batch: Batch,
    /// The key of each of its events. Working them out in one pass keeps that out of the merge's chain of loads.
    keys: Vec<Key>,
    event: usize,
    /// The next event that has a mark before it, or else the end of the batch.
    stop: usize,
    mark: usize,
    /// Whether its place in the queue is that of a watermark, and not of an event.
    is_idle: bool,
    /// Held back until the intact events before the damage are merged.
    failure: Option<Error>,
}

impl Merger {
    /// A merger of `lanes` series.
    pub fn new(lanes: usize) -> Self {
        let unread = (0..lanes).rev().collect();
        let queue = Tournament::new(lanes);
        let lanes = std::iter::repeat_with(Position::default).take(lanes).collect();
        Self { lanes, queue, unread, timebases: Vec::new() }
    }

    /// How many lanes it has had.
    #[doc(hidden)]
    pub fn lanes(&self) -> usize {
        self.lanes.len()
    }

    /// Adds a lane, whose first event is looked for before any other is passed on.
    #[doc(hidden)]
    pub fn add_lane(&mut self) {
        self.unread.push(self.lanes.len());
        self.lanes.push(Position::default());
        self.queue.grow(self.lanes.len());
    }

    /// Has every idle lane asked again, whatever its watermark.
    #[doc(hidden)]
    pub fn wake(&mut self) {
        for (lane, position) in self.lanes.iter().enumerate() {
            if position.is_idle && self.queue.remove(lane) {
                self.unread.push(lane);
            }
        }
    }

    /// Fills `out` as [`crate::Source::read`] does, but for its schema. `refill` reads the next
    /// batch of a lane in the same way; the ids in all lanes must point into one growing schema.
    pub fn read(
        &mut self,
        out: &mut Batch,
        mut refill: impl FnMut(Lane, &mut Batch) -> Result<bool>,
    ) -> Result<bool> {
        let polled = self.poll(out, |lane, batch, _| refill(lane, batch).map(Polled::of_read))?;
        Ok(polled == Polled::Batch)
    }

    /// Like [`Merger::read`], for lanes that can be idle. The last argument of `refill` says whether
    /// it is worth waiting, which it is not while `out` has events to pass on.
    #[doc(hidden)]
    pub fn poll(
        &mut self,
        out: &mut Batch,
        mut refill: impl FnMut(Lane, &mut Batch, bool) -> Result<Polled>,
    ) -> Result<Polled> {
        out.clear();
        let mut questions = 0;
        while !out.is_full() {
            if let Some(lane) = self.unread.pop() {
                self.read_lane(lane, out, &mut refill)?;
                continue;
            }
            let Some((_, lane)) = self.queue.first() else { break };
            if !self.lanes[lane].is_idle {
                self.take_events(out);
                continue;
            }
            // Lanes with ever later watermarks must not keep the caller waiting.
            if questions == self.lanes.len() {
                return Ok(self.pause(out));
            }
            questions += 1;
            self.queue.remove(lane);
            self.read_lane(lane, out, &mut refill)?;
            let is_still_first = self.queue.first().is_some_and(|(_, first)| first == lane);
            if self.lanes[lane].is_idle && is_still_first {
                return Ok(self.pause(out));
            }
        }
        Ok(Polled::of_read(!out.is_empty()))
    }

    /// The answer when an idle lane comes first.
    fn pause(&self, out: &Batch) -> Polled {
        let watermark = self.queue.first().map(|(time, _)| time).filter(|&time| time != NO_TIME);
        if out.is_empty() { Polled::Idle { watermark } } else { Polled::Batch }
    }

    /// Passes on events until `out` is full, or the next one is not at hand.
    fn take_events(&mut self, out: &mut Batch) {
        let Some((_, mut lane)) = self.queue.first() else { return };
        while !out.is_full() {
            let position = &mut self.lanes[lane];
            if position.is_idle {
                return;
            }
            out.push_from(&position.batch, position.event);
            position.event += 1;
            if position.event == position.stop {
                return self.arrive(lane, out);
            }
            lane = self.queue.set(lane, position.keys[position.event]);
        }
    }

    /// Passes on the marks before the next event of `lane`, and queues that, or the lane for its next batch.
    #[cold]
    fn arrive(&mut self, lane: Lane, out: &mut Batch) {
        let position = &mut self.lanes[lane];
        let marks = position.batch.marks();
        while let Some((_, mark)) = marks.get(position.mark).filter(|(before, _)| *before == position.event) {
            out.push_mark(mark.clone());
            position.mark += 1;
        }
        position.stop = marks.get(position.mark).map_or(position.keys.len(), |&(before, _)| before);
        match position.keys.get(position.event) {
            Some(&key) => _ = self.queue.set(lane, key),
            None => {
                self.queue.remove(lane);
                self.unread.push(lane);
            }
        }
    }

    #[cold]
    fn read_lane(
        &mut self,
        lane: Lane,
        out: &mut Batch,
        refill: &mut impl FnMut(Lane, &mut Batch, bool) -> Result<Polled>,
    ) -> Result<()> {
        let position = &mut self.lanes[lane];
        position.failure.take().map_or(Ok(()), Err)?;
        let outcome = refill(lane, &mut position.batch, out.is_empty());
        position.is_idle = matches!(outcome, Ok(Polled::Idle { .. }));
        match outcome {
            Ok(Polled::End) => {
                *position = Position::default();
                return Ok(());
            }
            Ok(Polled::Idle { watermark }) => {
                self.queue.set_clamped(lane, watermark.unwrap_or(NO_TIME));
                return Ok(());
            }
            Ok(Polled::Batch) | Err(_) => position.failure = outcome.err(),
        }
        position.event = 0;
        position.mark = 0;
        let schema = position.batch.schema();
        let new_streams = self.timebases.len()..schema.streams().len();
        self.timebases.extend(new_streams.map(|stream| schema.timebase(StreamId(stream as u32))));
        let time_of =
            |head: Head| head.time.map_or(NO_TIME, |raw| self.timebases[head.stream.index()].nanos(raw));
        position.keys.clear();
        position.keys.extend(position.batch.heads().map(|head| key_of(time_of(head), lane)));
        self.arrive(lane, out);
        Ok(())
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

    #[test]
    fn an_idle_lane_holds_back_only_what_it_could_precede() {
        let mut schema = Schema::default();
        schema.add_stream(Stream::new("", None));
        let schema = Arc::new(schema);
        let mut busy = Some([1, 5, 9]);
        let mut merger = Merger::new(2);
        let mut poll = |slow: Polled| {
            let mut out = Batch::default();
            let polled = merger.poll(&mut out, |lane, batch, _| {
                batch.clear();
                batch.set_schema(&schema);
                if lane == 0 {
                    return Ok(slow);
                }
                for time in busy.take().into_iter().flatten() {
                    batch.push(Head::new(ClassId(0), StreamId(0), Some(time)), &[]);
                }
                Ok(Polled::of_read(!batch.is_empty()))
            });
            (polled.unwrap(), out.events().filter_map(|event| event.head.time).collect::<Vec<_>>())
        };
        let idle = |watermark| Polled::Idle { watermark };
        assert_eq!(poll(idle(None)), (idle(None), vec![]));
        assert_eq!(poll(idle(Some(5))), (Polled::Batch, vec![1]));
        assert_eq!(poll(idle(Some(5))), (idle(Some(5)), vec![]));
        assert_eq!(poll(idle(Some(6))), (Polled::Batch, vec![5]));
        assert_eq!(poll(Polled::End), (Polled::Batch, vec![9]));
        assert_eq!(poll(Polled::End), (Polled::End, vec![]));
    }
}
