//! Appends protobuf fields straight to a buffer, with no message objects in between.

use tracebridge_core::short::{self, Fragment};

const LONGEST_VARINT: usize = 10;

const VARINT: u32 = 0;
const FIXED_64: u32 = 1;
const SIZED: u32 = 2;

/// Appends protobuf fields, by number.
pub(super) trait PutProto {
    /// An integer, a bool or an enumeration. A negative number goes in as its two's complement.
    fn number(&mut self, field: u32, value: u64);

    /// Numbers below 128 in fields below 16, in one step.
    fn small_numbers<const N: usize>(&mut self, numbers: [(u32, u64); N]);

    fn double(&mut self, field: u32, bits: u64);

    fn text(&mut self, field: u32, text: &[u8]);

    /// A message, whose fields `fill` appends.
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self));
}

impl PutProto for Vec<u8> {
    #[inline(always)]
    fn number(&mut self, field: u32, value: u64) {
        if field >= 16 {
            tag(self, field, VARINT);
            return varint(self, value);
        }
        short::append_with::<{ 1 + LONGEST_VARINT }>(
            self,
            #[inline(always)]
            |room| {
                room[0] = (field << 3 | VARINT) as u8;
                1 + spell_varint(&mut room[1..], value)
            },
        );
    }

    #[inline(always)]
    fn small_numbers<const N: usize>(&mut self, numbers: [(u32, u64); N]) {
        debug_assert!(numbers.iter().all(|&(field, value)| field < 16 && value < 0x80));
        self.extend_from_slice(
            numbers.map(|(field, value)| [(field << 3 | VARINT) as u8, value as u8]).as_flattened(),
        );
    }

    #[inline(always)]
    fn double(&mut self, field: u32, bits: u64) {
        tag(self, field, FIXED_64);
        self.extend_from_slice(&bits.to_le_bytes());
    }

    #[inline]
    fn text(&mut self, field: u32, text: &[u8]) {
        tag(self, field, SIZED);
        varint(self, text.len() as u64);
        self.extend_from_slice(text);
    }

    #[inline(always)]
    fn message(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        // Nearly every message is short, so moving the long ones beats measuring them all first.
        if field < 16 {
            self.extend_from_slice(&[(field << 3 | SIZED) as u8, 0]);
        } else {
            tag(self, field, SIZED);
            self.push(0);
        }
        let start = self.len();
        fill(self);
        match self.len() - start {
            length @ ..0x80 => self[start - 1] = length as u8,
            length => insert_length(self, start, length),
        }
    }
}

#[inline(always)]
fn tag(out: &mut Vec<u8>, field: u32, wire_type: u32) {
    varint(out, (field << 3 | wire_type).into());
}

#[inline(always)]
pub(super) fn varint(out: &mut Vec<u8>, value: u64) {
    short::append_with::<LONGEST_VARINT>(
        out,
        #[inline(always)]
        |room| spell_varint(room, value),
    );
}

/// Spreads `value` over groups of 7 bits without a loop, in the first ten bytes of `room`. Returns how many count.
#[inline(always)]
fn spell_varint(room: &mut [u8], value: u64) -> usize {
    const CONTINUED: u64 = u64::from_le_bytes([0x80; 8]);
    let (low_room, high_room) = room[..LONGEST_VARINT].split_at_mut(8);
    if value < 0x80 {
        low_room[0] = value as u8;
        return 1;
    }
    let halves = (value & 0x0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
    let quarters = (halves & 0x0000_3fff_0000_3fff) | (halves & 0x0fff_c000_0fff_c000) << 2;
    let low = (quarters & 0x007f_007f_007f_007f) | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
    if value >> 56 != 0 {
        low_room.copy_from_slice(&(low | CONTINUED).to_le_bytes());
        // The top bit of the value is also the one that says that a tenth byte follows.
        high_room.copy_from_slice(&[(value >> 56) as u8, 1]);
        return 9 + (value >> 63) as usize;
    }
    let last = (low | 1).ilog2() / 8;
    low_room.copy_from_slice(&(low | CONTINUED & !(u64::MAX << (8 * last))).to_le_bytes());
    last as usize + 1
}

#[cold]
fn insert_length(out: &mut Vec<u8>, start: usize, length: usize) {
    let mut bytes = [0; LONGEST_VARINT];
    let size = spell_varint(&mut bytes, length as u64);
    out.resize(out.len() + size - 1, 0);
    out.copy_within(start..start + length, start + size - 1);
    out[start - 1..][..size].copy_from_slice(&bytes[..size]);
}

/// A message that is the same every time, but for the number at its end.
pub(super) struct NumberMessage(Fragment);

impl NumberMessage {
    /// The message in `field` that has the fields `fixed`, and then a number in `number_field`. None if it is long.
    pub(super) fn new(field: u32, fixed: &[u8], number_field: u32) -> Option<Self> {
        let mut bytes = vec![(field << 3 | SIZED) as u8, 0];
        bytes.extend_from_slice(fixed);
        tag(&mut bytes, number_field, VARINT);
        (field < 16 && bytes.len() + LONGEST_VARINT < 0x80).then(|| Self(Fragment::new(bytes)))
    }

    #[inline(always)]
    pub(super) fn put(&self, out: &mut Vec<u8>, number: u64) {
        let start = out.len();
        self.0.put_before::<LONGEST_VARINT>(
            out,
            #[inline(always)]
            |room| spell_varint(room, number),
        );
        out[start + 1] = (out.len() - start - 2) as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_take_seven_bits_a_byte() {
        for number in (0..64).flat_map(|bit| [1 << bit, u64::MAX >> bit]) {
            let mut wanted = Vec::from_iter((0..10).map(|group| (number >> (7 * group)) as u8 & 0x7f));
            while wanted.pop_if(|byte| *byte == 0).is_some() {}
            wanted.iter_mut().rev().skip(1).for_each(|byte| *byte |= 0x80);
            let mut out = Vec::new();
            NumberMessage::new(4, b"\x08\x01", 3).unwrap().put(&mut out, number);
            assert_eq!(out, [&[0x22, 3 + wanted.len() as u8, 0x08, 0x01, 0x18], &wanted[..]].concat());
        }
    }
}
