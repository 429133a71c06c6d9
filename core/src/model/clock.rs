//! Clocks, and the step from their raw values to nanoseconds.

use serde::{Deserialize, Serialize};

use super::{Hints, is_default};

const GIGA: u64 = 1_000_000_000;

/// What the raw times of a stream count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Clock {
    /// Any text.
    pub name: String,
    /// Cycles per second. With none, a cycle counts as one nanosecond.
    #[serde(skip_serializing_if = "is_default")]
    pub frequency: Option<u64>,
    /// Whole seconds from the origin to the raw value 0.
    #[serde(skip_serializing_if = "is_default")]
    pub offset_seconds: i64,
    /// Cycles from the origin to the raw value 0, beyond `offset_seconds`.
    #[serde(skip_serializing_if = "is_default")]
    pub offset_cycles: u64,
    /// Whether the origin is the start of 1970 in UTC.
    #[serde(skip_serializing_if = "is_default")]
    pub unix_epoch: bool,
    /// Names any other origin. Clocks with the same one can be compared.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<String>,
    /// What only one format knows about it.
    #[serde(skip_serializing_if = "is_default")]
    pub hints: Hints,
    #[serde(skip)]
    pub(crate) frequency_is_implied: UncomparedFlag,
}

/// A flag that is no part of the trace: not stored, and always equal.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub(crate) struct UncomparedFlag(pub(crate) bool);

impl PartialEq for UncomparedFlag {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::hash::Hash for UncomparedFlag {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl Clock {
    /// Says that the frequency is only its format's default, so that the user's may take its place.
    #[doc(hidden)]
    #[must_use]
    pub fn with_implied_frequency(self) -> Self {
        Self { frequency_is_implied: UncomparedFlag(true), ..self }
    }

    /// A clock with no offset and an unknown origin.
    pub fn new(name: impl Into<String>, frequency: Option<u64>) -> Self {
        Self { name: name.into(), frequency, ..Self::default() }
    }

    /// Whether times of the two clocks count from the same moment.
    pub fn relates_to(&self, other: &Clock) -> bool {
        (self.unix_epoch && other.unix_epoch) || (self.origin.is_some() && self.origin == other.origin)
    }

    /// Moves the raw value 0 to `nanos` after the origin, to the nearest cycle below.
    pub fn set_offset(&mut self, nanos: i128) {
        let giga = i128::from(GIGA);
        self.offset_seconds = nanos.div_euclid(giga).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        self.offset_cycles = (nanos.rem_euclid(giga) * i128::from(self.rate()) / giga) as u64;
    }

    /// The conversion to nanoseconds, ready for use on every event.
    pub fn timebase(&self) -> Timebase {
        let frequency = self.rate();
        let seconds = i128::from(self.offset_seconds) + i128::from(self.offset_cycles / frequency);
        let rest = Timebase { frequency, offset: 0 }.nanos(self.offset_cycles % frequency);
        Timebase { frequency, offset: seconds * i128::from(GIGA) + rest }
    }

    /// A raw value for people: a date in UTC, seconds from the origin, or a cycle.
    pub fn moment(&self, raw: u64) -> String {
        let (nanos, giga) = (self.timebase().nanos(raw), u128::from(GIGA));
        let seconds = i64::try_from(nanos.div_euclid(GIGA.into())).ok().filter(|_| self.unix_epoch);
        let date = seconds.and_then(|it| jiff::Timestamp::new(it, nanos.rem_euclid(GIGA.into()) as i32).ok());
        match date {
            Some(date) => format!("{date:.9}"),
            None if self.frequency.is_none() => format!("cycle {raw}"),
            None => {
                let sign = if nanos < 0 { "-" } else { "" };
                format!("{sign}{}.{:09} s", nanos.unsigned_abs() / giga, nanos.unsigned_abs() % giga)
            }
        }
    }

    fn rate(&self) -> u64 {
        self.frequency.filter(|&hertz| hertz > 0).unwrap_or(GIGA)
    }
}

/// Turns raw clock values into nanoseconds from the clock's origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timebase {
    frequency: u64,
    offset: i128,
}

impl Default for Timebase {
    fn default() -> Self {
        Self { frequency: GIGA, offset: 0 }
    }
}

impl Timebase {
    /// Nanoseconds from the origin. They never fall as `raw` rises.
    ///
    /// Away from 1 GHz this rounds through doubles, as Babeltrace does, because scripts compare
    /// our times with its times to the last digit.
    #[inline]
    pub fn nanos(&self, raw: u64) -> i128 {
        if self.frequency == GIGA {
            return self.offset + i128::from(raw);
        }
        let nanos = 1e9 * raw as f64 / self.frequency as f64;
        // The conversion to 64 bits is one instruction; the wide one is a library call.
        self.offset + if nanos < 9e18 { i128::from(nanos as i64) } else { nanos as i128 }
    }

    /// The raw value nearest to `nanos` by exact arithmetic, held within 64 bits.
    #[inline]
    pub fn raw_near(&self, nanos: i128) -> u64 {
        let mut cycles = nanos.saturating_sub(self.offset);
        if self.frequency != GIGA {
            let giga = i128::from(GIGA);
            cycles = cycles.saturating_mul(self.frequency.into()).saturating_add(giga / 2) / giga;
        }
        cycles.clamp(0, u64::MAX.into()) as u64
    }

    /// The lowest raw value that is at `nanos` or later, if there is one.
    pub fn first_raw_from(&self, nanos: i128) -> Option<u64> {
        let (mut low, mut high) = (0, u64::MAX);
        while low < high {
            let middle = low.midpoint(high);
            if self.nanos(middle) >= nanos { high = middle } else { low = middle + 1 }
        }
        (self.nanos(low) >= nanos).then_some(low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_seconds_move_out_of_the_cycle_offset() {
        let clock = Clock { offset_seconds: -1, offset_cycles: 2_500, ..Clock::new("", Some(1000)) };
        assert_eq!(clock.timebase().nanos(3), 1_503_000_000);
        assert_eq!(clock.timebase().raw_near(1_503_000_001), 3);
    }

    #[test]
    fn first_raw_value_of_a_moment() {
        let timebase = Clock::new("", Some(60)).timebase();
        assert_eq!(timebase.first_raw_from(-5), Some(0));
        assert_eq!(timebase.first_raw_from(16_666_666), Some(1));
        assert_eq!(timebase.first_raw_from(16_666_667), Some(2));
        assert_eq!(timebase.first_raw_from(i128::MAX), None);
    }
}
