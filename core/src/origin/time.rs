//! Maps the times of all streams onto the one clock of a lowered trace, and back.

use crate::{
    data::Head,
    format::Capacity,
    model::{Clock, Schema, StreamId, Timebase},
};

/// The clock that stored times count, chosen so that as many as possible stay as they are.
pub(super) fn stored_clock(schema: &Schema, capacity: &Capacity) -> Clock {
    let Some(earliest) = schema.clocks().iter().min_by_key(|clock| clock.timebase().nanos(0)) else {
        return Clock::new("time", None);
    };
    let mut clock = Clock::clone(earliest);
    clock.hints = Default::default();
    if capacity.nanoseconds || schema.clocks().iter().any(|other| other.timebase() != earliest.timebase()) {
        clock.frequency = Some(1_000_000_000);
        clock.set_offset(earliest.timebase().nanos(0));
    }
    clock
}

/// `clock` as the sink gets it: without its offset, if the sink cannot take that.
pub(super) fn shown_clock(mut clock: Clock, capacity: &Capacity) -> Clock {
    let most = capacity.latest.map(|latest| latest / 4 * 3).or(capacity.nanoseconds.then_some(u64::MAX));
    if most.is_some_and(|most| !(0..=most.into()).contains(&clock.timebase().nanos(0))) {
        (clock.offset_seconds, clock.offset_cycles, clock.unix_epoch) = (0, 0, false);
    }
    clock
}

/// The highest raw value of `shown` that the sink takes.
fn latest_raw(shown: &Clock, capacity: &Capacity) -> u64 {
    let Some(latest) = capacity.latest else { return u64::MAX };
    let too_late = shown.timebase().first_raw_from(i128::from(latest) + 1);
    too_late.map_or(u64::MAX, |raw| raw.saturating_sub(1)).min(latest)
}

#[derive(Clone)]
pub(super) struct TimeMap {
    stored: Timebase,
    /// By stream; none where raw values carry over as they are.
    streams: Vec<Option<Timebase>>,
}

impl TimeMap {
    pub(super) fn new(stored: &Clock) -> Self {
        Self { stored: stored.timebase(), streams: Vec::new() }
    }

    /// Learns the streams that are new in `schema`.
    pub(super) fn follow(&mut self, schema: &Schema) {
        let timebases =
            schema.streams().iter().skip(self.streams.len()).map(|it| Some(schema[it.clock?].timebase()));
        self.streams.extend(timebases.map(|timebase| timebase.filter(|&timebase| timebase != self.stored)));
    }

    #[inline]
    pub(super) fn forward(&self, stream: StreamId, raw: u64) -> u64 {
        self.streams[stream.index()].map_or(raw, |own| self.stored.raw_near(own.nanos(raw)))
    }

    /// Near to what [`TimeMap::forward`] was given. The record holds the difference.
    #[inline]
    pub(super) fn back(&self, stream: StreamId, stored: u64) -> u64 {
        self.streams[stream.index()].map_or(stored, |own| own.raw_near(self.stored.nanos(stored)))
    }
}

/// The times that a sink gets for one event after another.
#[derive(Clone)]
pub(super) struct StoredTimes {
    map: TimeMap,
    latest: u64,
    /// That of the previous event, which an event without a time takes too.
    pub(super) previous: u64,
}

impl StoredTimes {
    pub(super) fn new(stored: &Clock, capacity: &Capacity) -> Self {
        let latest = latest_raw(&shown_clock(stored.clone(), capacity), capacity);
        Self { map: TimeMap::new(stored), latest, previous: 0 }
    }

    pub(super) fn follow(&mut self, schema: &Schema) {
        self.map.follow(schema);
    }

    /// The time of the next event.
    #[inline]
    pub(super) fn time_of(&mut self, head: Head) -> u64 {
        if let Some(time) = head.time {
            self.previous = self.map.forward(head.stream, time).min(self.latest);
        }
        self.previous
    }

    /// Whether the time `raw` of `stream` is stored as it is.
    #[inline(always)]
    pub(super) fn keeps(&self, stream: StreamId, raw: u64) -> bool {
        self.map.streams[stream.index()].is_none() && raw <= self.latest
    }

    /// The end of that event.
    #[inline]
    pub(super) fn end_of(&self, stream: StreamId, end: u64) -> u64 {
        self.map.forward(stream, end).clamp(self.previous, self.latest)
    }

    /// What has to be added to `stored`, mapped back, to get `original`.
    #[inline]
    pub(super) fn error(&self, stream: StreamId, original: Option<u64>, stored: Option<u64>) -> u64 {
        original
            .zip(stored)
            .map_or(0, |(original, stored)| original.wrapping_sub(self.map.back(stream, stored)))
    }
}
