//! The packet that is being written, or the part of it that is still in memory.

use std::io;

use super::{Encoded, Misfit, quick::QuickEvent};
use crate::ctf::metadata::tree::{Bits, ByteOrder};

/// Bytes after the position that a store of a whole word may touch.
pub(crate) const SLACK: usize = 16;
const MOST_BYTES: u64 = 1 << 30;

/// Bits appended one field at a time.
///
/// Everything after the position is zero. So padding costs nothing, a bit field is one `or`, and a
/// narrow integer can be stored as a whole word.
#[derive(Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    /// In bits from the start of `bytes`.
    at: u64,
    /// The bits of the packet that lay before `bytes`.
    dropped: u64,
}

impl Buffer {
    /// The bits written since the packet's start.
    #[inline(always)]
    pub(crate) fn position(&self) -> u64 {
        self.dropped + self.at
    }

    /// The bytes in memory, with the one that is partly filled.
    pub(crate) fn filled(&self) -> &[u8] {
        &self.bytes[..self.at.div_ceil(8) as usize]
    }

    /// The memory that it takes.
    #[inline]
    pub(crate) fn footprint(&self) -> usize {
        self.bytes.len()
    }

    /// Starts a new packet, and keeps the memory.
    pub(crate) fn clear(&mut self) {
        self.bytes[..self.at.div_ceil(8) as usize].fill(0);
        (self.at, self.dropped) = (0, 0);
    }

    /// Gives the bytes in memory to `store`, and starts a new packet in the memory that it gives back.
    pub(crate) fn hand_over(&mut self, store: impl FnOnce(Vec<u8>) -> io::Result<Vec<u8>>) -> io::Result<()> {
        let (filled, footprint) = (self.filled().len(), self.footprint());
        let mut bytes = std::mem::take(self).bytes;
        bytes.truncate(filled);
        self.bytes = store(bytes)?;
        self.bytes.clear();
        // It may come from a stream of larger packets, and would take memory that nobody counts.
        self.bytes.shrink_to(2 * footprint);
        self.bytes.resize(footprint, 0);
        Ok(())
    }

    /// Gives up the bytes that are full, and their memory. The packet goes on.
    pub(crate) fn take_full_bytes(&mut self) -> Vec<u8> {
        let full = (self.at / 8) as usize;
        let rest = self.filled()[full..].to_vec();
        let mut taken = std::mem::replace(&mut self.bytes, rest);
        taken.truncate(full);
        (self.at, self.dropped) = (self.at % 8, self.dropped + 8 * full as u64);
        taken
    }

    /// What [`Buffer::rewind`] needs to come back here.
    #[inline(always)]
    pub(crate) fn checkpoint(&self) -> (u64, u8) {
        (self.at, if self.at.is_multiple_of(8) { 0 } else { self.bytes[(self.at / 8) as usize] })
    }

    pub(crate) fn rewind(&mut self, (at, partial): (u64, u8)) {
        if let [first, rest @ ..] = &mut self.bytes[(at / 8) as usize..self.at.div_ceil(8) as usize] {
            *first = partial;
            rest.fill(0);
        }
        self.at = at;
    }

    /// Aligns to `alignment` bits and steps over `bits` more. Returns where those start in memory.
    #[inline(always)]
    fn claim(&mut self, alignment: u64, bits: u64) -> Encoded<u64> {
        let start = self.at + (self.position().wrapping_neg() & (alignment - 1));
        let end = start.saturating_add(bits);
        if end / 8 + SLACK as u64 > self.bytes.len() as u64 {
            self.grow(end / 8)?;
        }
        self.at = end;
        Ok(start)
    }

    #[cold]
    fn grow(&mut self, bytes: u64) -> Encoded {
        if bytes > MOST_BYTES {
            return Err(Misfit::Size);
        }
        self.bytes.resize(bytes as usize * 5 / 4 + 256, 0);
        Ok(())
    }

    /// Whether a field of this `alignment` would start on a byte boundary.
    #[inline(always)]
    pub(super) fn starts_on_byte(&self, alignment: u64) -> bool {
        alignment >= 8 || self.at.next_multiple_of(alignment).is_multiple_of(8)
    }

    #[inline(always)]
    pub(super) fn align(&mut self, alignment: u64) -> Encoded {
        self.claim(alignment, 0).map(drop)
    }

    /// Steps over `length` zero bytes on a byte boundary, and lends them with some slack after.
    #[inline(always)]
    pub(crate) fn bytes(&mut self, alignment: u64, length: u64) -> Encoded<&mut [u8]> {
        let start = self.claim(alignment, length.saturating_mul(8))?;
        Ok(&mut self.bytes[(start / 8) as usize..])
    }

    /// Adds `events` with their times and values, up to the first that doesn't go the quick way, or that
    /// would end after `most_bits` or beyond the memory at hand. Returns how many it added.
    #[inline(always)]
    pub(crate) fn put_quickly<'a>(
        &mut self,
        events: impl Iterator<Item = (&'a QuickEvent, Option<u64>, &'a [u8])>,
        clock: &mut u64,
        most_bits: u64,
    ) -> usize {
        if !self.at.is_multiple_of(8) {
            return 0;
        }
        let (origin, room) = ((self.position() / 8) as usize, most_bits.saturating_sub(self.position()) / 8);
        let rest = &mut self.bytes[(self.at / 8) as usize..];
        let (mut count, mut written, mut last_time) = (0, 0, *clock);
        for (plan, time, values) in events {
            let Some(window) = rest[written..].first_chunk_mut() else { break };
            let time = time.unwrap_or(last_time);
            let size = plan.encode(window, origin.wrapping_add(written), (last_time, time), values);
            let Some(size) = size.filter(|size| (written + size) as u64 <= room) else {
                window.fill(0);
                break;
            };
            (count, written, last_time) = (count + 1, written + size, time);
        }
        (self.at, *clock) = (self.at + 8 * written as u64, last_time);
        count
    }

    /// Appends the low bits of `value`. Returns the field's position in the packet.
    #[inline(always)]
    pub(super) fn put_bits(&mut self, bits: Bits, value: u64) -> Encoded<u64> {
        let start = self.claim(bits.alignment_after(self.position()), bits.size.into())?;
        store_bits(&mut self.bytes, start, bits, value);
        Ok(self.dropped + start)
    }

    /// Appends `value` as LEB128 of `length` bytes. Returns the field's position in the packet.
    pub(super) fn put_varint(&mut self, value: i128, length: u8) -> Encoded<u64> {
        let start = self.claim(8, 8 * u64::from(length))?;
        store_varint(&mut self.bytes, start, value, length);
        Ok(self.dropped + start)
    }

    /// The packet's first bytes, for fields that are filled in at its end.
    pub(crate) fn start_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

/// Stores a field at bit `start`, where its bits are zero. At least 16 bytes must follow.
#[inline(always)]
pub(super) fn store_bits(bytes: &mut [u8], start: u64, bits: Bits, value: u64) {
    let unused = 64 - u32::from(bits.size);
    let value = if bits.reversed { value.reverse_bits() >> unused } else { value << unused >> unused };
    let offset = (start % 8) as u32;
    // A 64-bit field can touch nine bytes.
    let field = match bits.byte_order {
        ByteOrder::Little => u128::from(value) << offset,
        ByteOrder::Big => (u128::from(value << unused) << (64 - offset)).swap_bytes(),
    };
    let window: &mut [u8; SLACK] = bytes[(start / 8) as usize..].first_chunk_mut().expect("there is slack");
    if bits.size <= 56 || offset == 0 {
        let word: &mut [u8; 8] = window.first_chunk_mut().expect("a word is within the slack");
        *word = (u64::from_le_bytes(*word) | field as u64).to_le_bytes();
    } else {
        *window = (u128::from_le_bytes(*window) | field).to_le_bytes();
    }
}

pub(super) fn store_varint(bytes: &mut [u8], start: u64, value: i128, length: u8) {
    for (index, byte) in (0..length).zip(&mut bytes[(start / 8) as usize..]) {
        *byte = (value >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < length) << 7;
    }
}

/// The bytes of the shortest LEB128 that holds `value`.
pub(super) fn varint_length(value: i128, signed: bool) -> u8 {
    let magnitude = if value < 0 { !value } else { value };
    (128 - magnitude.leading_zeros() + u32::from(signed)).div_ceil(7).max(1) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_that_is_handed_over_starts_anew_in_as_much_memory() {
        let mut buffer = Buffer::default();
        buffer.bytes(8, 3).unwrap()[..3].copy_from_slice(b"abc");
        let footprint = buffer.footprint();
        let store = |bytes| {
            assert_eq!(bytes, b"abc");
            Ok(vec![0xff; 1 << 20])
        };
        buffer.hand_over(store).unwrap();
        assert_eq!(buffer.position(), 0);
        assert_eq!(buffer.bytes, vec![0; footprint]);
        assert!(buffer.bytes.capacity() <= 2 * footprint);
    }
}
