//! The binary part of the origin record: a run of entries, and the checks on its stored events.

use super::mismatch;
use crate::{
    diagnostics::{Error, Result},
    model::{ClassId, StreamId},
};

/// Stored events share one check in groups of this many.
pub(super) const GROUP: usize = 32;

/// The shape notes of an event that is stored as it is. No lowered event has them.
pub(super) const NOT_LOWERED: &[u8] = &[0];

/// What a stored event adds to the check of its group.
#[inline]
pub(super) fn fingerprint(time: u64, values: &[u8]) -> u32 {
    // Folding the time in afterwards spares XXH3 the cost of a seed on long values.
    let mixed = (twox_hash::XxHash3_64::oneshot(values) ^ time).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

#[inline(always)]
pub(super) fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Appends a wrapping difference, so that small ones of either sign are short.
fn put_difference(out: &mut Vec<u8>, difference: u64) {
    put_varint(out, difference << 1 ^ ((difference as i64) >> 63) as u64);
}

fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Reads what the `put_` functions wrote.
#[derive(Clone, Copy, Default)]
pub(super) struct Varints<'a>(pub(super) &'a [u8]);

#[cold]
fn cut_short() -> Error {
    mismatch("a run of the origin record is malformed")
}

impl<'a> Varints<'a> {
    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<u64> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let mut number = 0;
        for (index, &byte) in self.0.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(number);
            }
        }
        Err(cut_short())
    }

    fn difference(&mut self) -> Result<u64> {
        self.next().map(|number| number >> 1 ^ (number & 1).wrapping_neg())
    }

    fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        self.0.split_off(..length as usize).ok_or_else(cut_short)
    }

    fn sized(&mut self) -> Result<&'a [u8]> {
        self.next().and_then(|length| self.take(length))
    }
}

/// What the stored events of one original event do not say. Differences wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct EventFacts<'a> {
    pub(super) class: ClassId,
    pub(super) stream: StreamId,
    pub(super) has_time: bool,
    pub(super) has_end: bool,
    /// Whether all its fields are stored as one JSON text.
    pub(super) as_json: bool,
    /// From the stored time, mapped back, to the original one.
    pub(super) time_error: u64,
    pub(super) end_error: u64,
    /// From the position after the previous entry's to its own.
    pub(super) jump: u64,
    pub(super) stored_events: u64,
    pub(super) shape: &'a [u8],
}

impl EventFacts<'_> {
    /// Those of most events: it has a time and no end, and is stored as one event, as it is and in its place.
    #[inline(always)]
    pub(super) fn usual(class: ClassId, stream: StreamId) -> Self {
        Self {
            class,
            stream,
            has_time: true,
            has_end: false,
            as_json: false,
            time_error: 0,
            end_error: 0,
            jump: 0,
            stored_events: 1,
            shape: &[],
        }
    }

    /// Reads the next entry, if it is an event with the [usual](EventFacts::usual) facts.
    #[inline(always)]
    pub(super) fn read_usual(input: &mut Varints<'_>) -> Option<Self> {
        let mut rest = *input;
        let lead = rest.next().ok().filter(|lead| *lead >= 2 && lead & 1 == 0)?;
        let stream = rest.next().ok()?;
        *input = rest;
        Some(Self::usual(ClassId(((lead >> 1) - 1) as u32), StreamId(stream as u32)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Facts<'a> {
    Event(EventFacts<'a>),
    Mark { jump: u64, json: &'a [u8] },
}

impl<'a> Facts<'a> {
    #[inline(always)]
    pub(super) fn put(&self, out: &mut Vec<u8>) {
        let event = match self {
            Self::Event(event) => event,
            Self::Mark { jump, json } => {
                out.push(0);
                put_difference(out, *jump);
                return put_sized(out, json);
            }
        };
        let differences = [event.time_error, event.end_error, event.jump, event.stored_events - 1];
        let [time, end, jump, split] = differences.map(|difference| difference != 0);
        let flags =
            [!event.has_time, event.has_end, event.as_json, !event.shape.is_empty(), time, end, jump, split];
        let has_flags = flags.iter().fold(false, |any, &flag| any | flag);
        put_varint(out, (u64::from(event.class.0) + 1) << 1 | u64::from(has_flags));
        put_varint(out, event.stream.0.into());
        if has_flags {
            out.push(flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u8::from(flag)));
            differences
                .into_iter()
                .filter(|&it| it != 0)
                .for_each(|difference| put_difference(out, difference));
            if !event.shape.is_empty() {
                put_sized(out, event.shape);
            }
        }
    }

    #[inline(always)]
    pub(super) fn read(input: &mut Varints<'a>) -> Result<Self> {
        let lead = input.next()?;
        if lead < 2 {
            return Ok(Self::Mark { jump: input.difference()?, json: input.sized()? });
        }
        let (class, stream) = (ClassId(((lead >> 1) - 1) as u32), StreamId(input.next()? as u32));
        let flags = if lead & 1 == 0 { 0 } else { input.take(1)?[0] };
        let flag = |bit: u8| flags >> bit & 1 != 0;
        let mut difference = |bit| if flag(bit) { input.difference() } else { Ok(0) };
        Ok(Self::Event(EventFacts {
            class,
            stream,
            has_time: !flag(0),
            has_end: flag(1),
            as_json: flag(2),
            time_error: difference(4)?,
            end_error: difference(5)?,
            jump: difference(6)?,
            stored_events: difference(7)?.saturating_add(1),
            shape: if flag(3) { input.sized()? } else { &[] },
        }))
    }
}

/// The payload of a run segment.
pub(super) struct Run<'a> {
    /// The position that the first entry's jump counts from.
    pub(super) position: u64,
    pub(super) stored_events: usize,
    /// For each group, the wrapping sum of its fingerprints.
    pub(super) checks: Vec<u32>,
    /// JSON, or empty.
    pub(super) additions: &'a [u8],
    pub(super) entries: &'a [u8],
}

impl<'a> Run<'a> {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.entries.len() + 1024);
        put_varint(&mut out, self.position);
        put_varint(&mut out, self.stored_events as u64);
        out.extend(self.checks.iter().flat_map(|check| check.to_le_bytes()));
        put_sized(&mut out, self.additions);
        out.extend_from_slice(self.entries);
        out
    }

    pub(super) fn read(payload: &'a [u8]) -> Result<Self> {
        let mut input = Varints(payload);
        let (position, stored_events) = (input.next()?, input.next()?);
        let checks = input.take(stored_events.div_ceil(GROUP as u64) * 4)?;
        let checks = checks.as_chunks().0.iter().map(|&check| u32::from_le_bytes(check)).collect();
        Ok(Self {
            position,
            stored_events: stored_events as usize,
            checks,
            additions: input.sized()?,
            entries: input.0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_have_the_bytes_that_the_specification_gives() {
        let usual = EventFacts {
            class: ClassId(2),
            stream: StreamId(1),
            has_time: true,
            has_end: false,
            as_json: false,
            time_error: 0,
            end_error: 0,
            jump: 0,
            stored_events: 1,
            shape: &[],
        };
        let odd =
            EventFacts { has_end: true, time_error: u64::MAX, stored_events: 3, shape: &[0, 9], ..usual };
        let cases: [(Facts<'_>, &[u8]); 3] = [
            (Facts::Event(usual), &[6, 1]),
            (Facts::Event(odd), &[7, 1, 0b1001_1010, 1, 4, 2, 0, 9]),
            (Facts::Mark { jump: 100, json: b"{}" }, b"\x00\xc8\x01\x02{}"),
        ];
        for (facts, bytes) in cases {
            let mut out = Vec::new();
            facts.put(&mut out);
            assert_eq!((&out[..], Facts::read(&mut Varints(bytes))), (bytes, Ok(facts)));
        }
    }
}
