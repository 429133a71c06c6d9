//! Brings the times of all clocks into the range that a viewer takes, and counts what that bends.

use tracebridge_core::{
    Error, Report, codes,
    model::{Schema, StreamId, Timebase},
};

/// Viewers keep times in signed 64 bits, and use the highest value for "never".
const LATEST: u64 = i64::MAX as u64 - 1;
/// How far apart events without a time are drawn.
const UNTIMED_STEP: u64 = 1000;
/// How long before the earliest known event time starts, if earlier ones may yet come.
const HEADROOM: i128 = 3600 * 1_000_000_000;

/// The conversion of each stream's times to nanoseconds.
#[derive(Debug, Default)]
pub(super) struct Timebases(Vec<Timebase>);

impl Timebases {
    #[inline]
    pub fn nanos(&mut self, schema: &Schema, stream: StreamId, raw: u64) -> i128 {
        while self.0.len() <= stream.index() {
            self.0.push(schema.timebase(StreamId(self.0.len() as u32)));
        }
        self.0[stream.index()].nanos(raw)
    }
}

/// The times that the survey saw.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    earliest: i128,
    latest: i128,
    /// The earliest time that the clocks can tell.
    floor: i128,
    has_fallen: bool,
}

impl Extent {
    /// Widens `extent` by a time of a clock whose raw 0 is at `floor`.
    pub fn widen(extent: &mut Option<Self>, nanos: i128, floor: i128) {
        let extent = extent.get_or_insert(Self { earliest: nanos, latest: nanos, floor, has_fallen: false });
        extent.has_fallen |= nanos < extent.latest;
        extent.earliest = extent.earliest.min(nanos);
        extent.latest = extent.latest.max(nanos);
        extent.floor = extent.floor.min(floor);
    }

    /// Says that events are not in the order of their times.
    pub fn expect_earlier(&mut self) {
        self.has_fallen = true;
    }

    /// A time that no event is likely to precede. `is_whole` says that there are no others.
    fn start(&self, is_whole: bool) -> i128 {
        if is_whole || !self.has_fallen { self.earliest } else { self.floor.max(self.earliest - HEADROOM) }
    }
}

/// Turns raw times into drawn ones.
#[derive(Debug, Default)]
pub(super) struct Times {
    timebases: Timebases,
    /// The nanoseconds that are drawn as 0.
    pub origin: i128,
    /// The latest time drawn.
    pub latest: u64,
    is_shift_a_surprise: bool,
    has_real_time: bool,
    untimed: u64,
    out_of_range: u64,
    backwards: u64,
}

impl Times {
    /// Times that count from the trace's start if `relative`, or else only if they have to.
    pub fn new(extent: Option<Extent>, is_whole: bool, relative: bool) -> Self {
        let Some(extent) = extent else { return Self::default() };
        let fits = extent.start(is_whole) >= 0 && extent.latest <= LATEST.into();
        let origin = if relative || !fits { extent.start(is_whole) } else { 0 };
        let latest = (extent.earliest - origin).clamp(0, LATEST.into()) as u64;
        Self {
            origin,
            latest,
            is_shift_a_surprise: !relative && origin != 0,
            has_real_time: true,
            ..Self::default()
        }
    }

    /// The drawn time, and the true nanoseconds if they are out of range.
    #[inline]
    pub fn drawn(&mut self, schema: &Schema, stream: StreamId, raw: u64) -> (u64, Option<i128>) {
        let nanos = self.timebases.nanos(schema, stream, raw);
        let time = (nanos - self.origin).clamp(0, LATEST.into());
        let is_moved = time != nanos - self.origin;
        self.out_of_range += u64::from(is_moved);
        self.latest = self.latest.max(time as u64);
        (time as u64, is_moved.then_some(nanos))
    }

    /// The drawn time for the end of a span, and the true nanoseconds if they differ.
    pub fn end(&mut self, schema: &Schema, stream: StreamId, raw: u64, start: u64) -> (u64, Option<i128>) {
        let (end, truth) = self.drawn(schema, stream, raw);
        if end >= start {
            return (end, truth);
        }
        self.backwards += 1;
        (start, truth.or(Some(self.origin + i128::from(end))))
    }

    /// The drawn time for an event that has none.
    pub fn untimed(&mut self) -> u64 {
        if !self.has_real_time && self.untimed > 0 {
            self.latest = (self.latest + UNTIMED_STEP).min(LATEST);
        }
        self.untimed += 1;
        self.latest
    }

    pub fn warn(&self, report: &Report) {
        let warn = |happened: bool, code, cause: String| {
            if happened {
                report.warn(Error::invalid(code, cause));
            }
        };
        let Self { origin, untimed, out_of_range, backwards, .. } = *self;
        let cause = format!("times below 0 or from 2^63 ns cannot be shown, so they count from {origin} ns");
        warn(self.is_shift_a_surprise, codes::TIME_SHIFTED, cause);
        let place = if self.has_real_time { "at the latest time before it" } else { "1 µs after the last" };
        warn(untimed > 0, codes::NO_TIME, format!("events without a time: {untimed}; each is drawn {place}"));
        let cause = format!(
            "times outside the timeline: {out_of_range}; each is drawn at its edge, and kept as `@time` or `@end`"
        );
        warn(out_of_range > 0, codes::TIME_OUT_OF_RANGE, cause);
        let cause =
            format!("spans that end before they start: {backwards}; each has no length, and keeps `@end`");
        warn(backwards > 0, codes::END_BEFORE_START, cause);
    }
}
