//! A stream's clock, of which a timestamp gives the low bits.

/// The value of an unsigned field, and its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ctf) struct Reading {
    pub(in crate::ctf) value: u64,
    /// From 1 to 64.
    pub(in crate::ctf) size: u8,
}

impl Reading {
    /// Whether it is a whole clock value, which needs no earlier one.
    pub(in crate::ctf) fn is_whole(self) -> bool {
        self.size == 64
    }

    /// How far a counter rose since `earlier`, also across a wrap. None if it fell.
    pub(in crate::ctf) fn rise_since(self, earlier: Reading) -> Option<u64> {
        let wrapped = self.value.wrapping_sub(earlier.value) & self.mask();
        // A narrow counter wraps all the time. A wide one that seems to leap has more likely started again.
        let is_wrap = self.size < 32 || (!self.is_whole() && wrapped <= self.mask() / 2);
        (self.value >= earlier.value || is_wrap).then_some(wrapped)
    }

    #[inline(always)]
    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.size)
    }
}

/// The clock of one stream.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::ctf) struct Counter {
    value: u64,
    /// Where the user says that the tracer's own counter starts again, or 0.
    period: u64,
    /// The whole periods in `value`.
    laps: u64,
}

impl Counter {
    pub(in crate::ctf) fn new(period: Option<u64>) -> Self {
        Self { period: period.unwrap_or(0), ..Self::default() }
    }

    #[inline(always)]
    pub(in crate::ctf) fn value(self) -> u64 {
        self.value
    }

    /// Its value, if that is all its state: the user gave no period.
    pub(in crate::ctf) fn plain_value(&mut self) -> Option<&mut u64> {
        (self.period == 0).then_some(&mut self.value)
    }

    /// Moves on to a timestamp.
    #[inline(always)]
    pub(in crate::ctf) fn advance(&mut self, stamp: Reading) {
        if self.period == 0 {
            self.value = forward(self.value, stamp.value, stamp.mask())
        } else {
            self.advance_by_period(stamp)
        }
    }

    /// The clock once it has moved on to a timestamp.
    #[must_use]
    pub(in crate::ctf) fn at(mut self, stamp: Reading) -> Self {
        self.advance(stamp);
        self
    }

    #[inline(never)]
    fn advance_by_period(&mut self, stamp: Reading) {
        let before = self.value.wrapping_sub(self.laps);
        let holds_period = stamp.mask() >= self.period - 1;
        let after = if holds_period { stamp.value } else { forward(before, stamp.value, stamp.mask()) };
        if after < before {
            self.laps = self.laps.wrapping_add(self.period);
        }
        self.value = self.laps.wrapping_add(after);
    }
}

/// The first value from `clock` on that has `stamp` as its low `bits`. A whole stamp can go back.
#[inline(always)]
pub(super) fn forward(clock: u64, stamp: u64, bits: u64) -> u64 {
    clock.wrapping_add(stamp.wrapping_sub(clock) & bits)
}
