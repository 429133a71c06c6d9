//! The time that a filter keeps.

use std::ops::RangeInclusive;

use super::{Filter, Moment};
use crate::{
    diagnostics::{Error, Result},
    model::Timebase,
};

#[derive(Clone, Debug)]
pub(crate) struct TimeWindow {
    nanos: RangeInclusive<i128>,
    cycles: RangeInclusive<u64>,
}

impl TimeWindow {
    /// `start` finds the nanoseconds of the trace's first event.
    pub(crate) fn new(filter: &Filter, mut start: impl FnMut() -> Result<i128>) -> Result<Self> {
        let mut resolve = |moment: &Option<Moment>| {
            moment.as_ref().map(|it| it.resolve(filter.utc, &mut start)).transpose()
        };
        let (begin, mut end) = (resolve(&filter.begin)?, resolve(&filter.end)?.unwrap_or(i128::MAX));
        if let Some(duration) = filter.duration {
            let nanos = i128::try_from(duration.as_nanos()).unwrap_or(i128::MAX);
            end = end.min(begin.map_or_else(start, Ok)?.saturating_add(nanos));
        }
        let window = Self {
            nanos: begin.unwrap_or(i128::MIN)..=end,
            cycles: filter.cycles.clone().unwrap_or(0..=u64::MAX),
        };
        if window.nanos.is_empty() || window.cycles.is_empty() {
            return Err(Error::usage("the time window ends before it begins").remedy("swap its two ends"));
        }
        Ok(window)
    }

    /// The raw times of a clock that lie in it.
    pub(crate) fn raw_range(&self, timebase: Timebase) -> RangeInclusive<u64> {
        let first = timebase.first_raw_from(*self.nanos.start());
        let last = timebase
            .first_raw_from(self.nanos.end().saturating_add(1))
            .map_or(Some(u64::MAX), |after| after.checked_sub(1));
        match first.zip(last) {
            Some((first, last)) => first.max(*self.cycles.start())..=last.min(*self.cycles.end()),
            None => RangeInclusive::new(1, 0),
        }
    }
}
