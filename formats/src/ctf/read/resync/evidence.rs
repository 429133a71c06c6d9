//! What speaks for an event being real: its time, and its likeness to others of its class.

use tracebridge_core::Result;

use super::trial::{Seen, Trial};

/// Hours at a gigahertz. Bytes that are no timestamp give a larger step all but once in a million.
const LARGEST_CALM_STEP: u64 = 1 << 44;
/// A step is near if it is at most so many times the largest of the latest ones.
const NEAR: u64 = 64;
/// So many events of a class show which of its bytes stay the same.
const SIBLINGS: usize = 8;

/// How a stream's time has moved of late.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    /// The bits of a timestamp.
    mask: u64,
    /// The largest of the latest steps that were not wild.
    largest: Option<u64>,
}

impl Pace {
    /// None if events have no timestamps.
    pub(super) fn of<'a>(stamp_bits: Option<u8>, latest: impl Iterator<Item = &'a Seen>) -> Option<Self> {
        let pace = Self { mask: u64::MAX >> (64 - stamp_bits?), largest: None };
        Some(Self {
            largest: latest.map(|event| event.step).filter(|&step| step <= pace.calm()).max(),
            ..pace
        })
    }

    fn calm(self) -> u64 {
        LARGEST_CALM_STEP.min(self.mask / 16)
    }

    /// Whether random bytes would be likely to give `step`. A slight fall is what an interrupt causes.
    pub(super) fn is_wild(self, step: u64) -> bool {
        step > self.calm() && !self.is_fall(step)
    }

    /// Whether `step` leads back a little.
    pub(super) fn is_fall(self, step: u64) -> bool {
        step > self.calm() && self.is_near(step.wrapping_neg() & self.mask)
    }

    /// Whether `step` is like the latest ones.
    pub(super) fn is_near(self, step: u64) -> bool {
        self.largest.is_some_and(|largest| step <= largest.saturating_mul(NEAR).min(self.calm()))
    }

    pub(super) fn stamp_bits(self) -> u64 {
        self.mask.count_ones().into()
    }
}

/// How an event compares with others of its class and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likeness {
    /// It lacks a byte that they all have.
    Differs,
    /// There are too few of them.
    Unknown,
    Matches,
    /// It also ends as they all do, in a way that other bytes would not.
    EndsAlike,
}

/// Compares `event` with the first of `others` that are of its class and size.
pub(super) fn likeness<'a>(
    trial: &mut Trial<'_>,
    event: &Seen,
    others: impl Iterator<Item = &'a Seen>,
) -> Result<Likeness> {
    let shape = |event: &Seen| (event.class, event.start % 8, event.next.bit - event.start);
    let first_held = 8 * trial.file.start();
    let siblings = others.filter(|other| shape(other) == shape(event) && other.start >= first_held);
    let siblings: Vec<_> = siblings.take(SIBLINGS).map(|other| trial.bytes(other)).collect::<Result<_>>()?;
    let [first, rest @ ..] = &siblings[..] else { return Ok(Likeness::Unknown) };
    if rest.is_empty() {
        return Ok(Likeness::Unknown);
    }
    let own = trial.bytes(event)?;
    let is_common = |at: &usize| rest.iter().all(|sibling| sibling[*at] == first[*at]);
    let tail: Vec<_> = (0..own.len()).rev().take_while(is_common).collect();
    if tail.iter().any(|&at| own[at] != first[at]) {
        return Ok(Likeness::Differs);
    }
    // Before the tail, a counter or a time may just have carried into its next byte.
    if (0..own.len()).filter(is_common).filter(|&at| own[at] != first[at]).count() > 1 {
        return Ok(Likeness::Unknown);
    }
    let is_telling = tail.len() >= 8 || tail.iter().any(|&at| own[at] != 0);
    Ok(if is_telling { Likeness::EndsAlike } else { Likeness::Matches })
}
