//! Decides where a split by time starts a new part.

/// Time has started anew only if it runs forwards for so many events for each step back.
const EVENTS_PER_FALL: u64 = 8;

/// The multiples of a span after the first event.
pub(super) struct Periods {
    span: i128,
    start: i128,
    current: i128,
    /// The latest time so far, and that of the last event.
    latest: i128,
    last: i128,
    behind: Behind,
}

/// The events in a row that are all before the latest time.
#[derive(Default)]
struct Behind {
    events: u64,
    falls: u64,
    /// The sum of their steps forwards.
    elapsed: i128,
}

/// What an event's time means for the parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Stays,
    NextPeriod,
    /// Time went back, as when a board reboots, and has run for a whole span since.
    Restart,
}

impl Periods {
    pub(super) fn new(span: u64, start: i128) -> Self {
        Self {
            span: span.max(1).into(),
            start,
            current: 0,
            latest: start,
            last: start,
            behind: Behind::default(),
        }
    }

    /// Whether the current period is over at `nanos`.
    pub(super) fn is_over_at(&self, nanos: i128) -> bool {
        self.period_of(nanos) > self.current
    }

    /// Takes in an event from `time` to `end`. Events are often stored when they end, so that tells if time went back.
    pub(super) fn step(&mut self, time: i128, end: i128) -> Step {
        let step = end - std::mem::replace(&mut self.last, end);
        if end < self.latest {
            self.behind.events += 1;
            self.behind.falls += u64::from(step < 0);
            self.behind.elapsed += step.max(0);
        } else {
            self.latest = end;
            self.behind = Behind::default();
        }
        if self.is_over_at(time) {
            self.current = self.period_of(time);
            self.behind = Behind::default();
            return Step::NextPeriod;
        }
        let Behind { events, falls, elapsed } = self.behind;
        if elapsed < self.span || events < EVENTS_PER_FALL * falls.max(1) {
            return Step::Stays;
        }
        *self = Self { start: time, current: 0, latest: end, behind: Behind::default(), ..*self };
        Step::Restart
    }

    fn period_of(&self, nanos: i128) -> i128 {
        nanos.saturating_sub(self.start).div_euclid(self.span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clock_that_runs_on_counts_as_restarted() {
        let cases: [(&str, Vec<i128>, &[usize]); 4] = [
            ("in order", (0..25).collect(), &[10, 20]),
            ("one reboot", (0..25).chain(0..25).collect(), &[10, 20, 35, 45]),
            ("late events", (0..15).chain([0, 12]).chain(15..25).collect(), &[10, 22]),
            ("no order", [0, 99].into_iter().chain((0..50).map(|it| it * 37 % 90)).collect(), &[1]),
        ];
        for (name, times, wanted) in cases {
            let mut periods = Periods::new(10, 0);
            let starts: Vec<_> =
                (0..times.len()).filter(|&at| periods.step(times[at], times[at]) != Step::Stays).collect();
            assert_eq!(starts, wanted, "{name}");
        }
    }
}
