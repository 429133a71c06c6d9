//! Takes integers of any width and byte order out of bytes, by whole-word loads.

use crate::ctf::metadata::tree::{Bits, ByteOrder};

/// How many bytes of any value must follow the data, so that a load can run past its end.
pub(in crate::ctf) const SLACK: usize = 16;

/// An integer at a fixed distance from the start of its run, and within 8 bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word {
    /// Clears the sign extension of an unsigned value.
    mask: u64,
    /// In bits.
    offset: u32,
    /// The shifts that drop the bits above the value and below it.
    left: u8,
    right: u8,
    big: bool,
}

impl Word {
    /// The field that lies `offset` bits into a run, unless it touches 9 bytes.
    pub(super) fn new(offset: u32, bits: Bits, signed: bool) -> Option<Self> {
        let (phase, right, big) = ((offset % 8) as u8, 64 - bits.size, bits.byte_order == ByteOrder::Big);
        let spare = right.checked_sub(phase)?;
        let mask = if signed { u64::MAX } else { u64::MAX >> right };
        Some(Self { mask, offset, left: if big { phase } else { spare }, right, big })
    }

    pub(super) fn size(&self) -> u8 {
        64 - self.right
    }

    /// Its value in a run that starts with the first bit of `run`.
    #[inline(always)]
    pub(super) fn get(&self, run: &[u8]) -> u64 {
        let at = (self.offset / 8) as usize;
        let word = u64::from_le_bytes(run[at..at + 8].try_into().expect("8 bytes"));
        let word = if self.big { word.swap_bytes() } else { word };
        ((word << self.left) as i64 >> self.right) as u64 & self.mask
    }

    /// Its value in a run that starts `phase` bits into `run`.
    pub(super) fn get_shifted(&self, run: &[u8], phase: u64) -> u64 {
        let value = read(run, phase + u64::from(self.offset), self.size(), self.big);
        extend_sign(value, self.size()) & self.mask
    }
}

/// The `size` bits that start at bit `at` of `bytes`.
#[inline]
pub(super) fn read(bytes: &[u8], at: u64, size: u8, big: bool) -> u64 {
    let (byte, phase) = ((at / 8) as usize, at % 8);
    let wide = bytes[byte..byte + 16].try_into().expect("16 bytes");
    if big {
        (u128::from_be_bytes(wide) << phase >> 64) as u64 >> (64 - size)
    } else {
        (u128::from_le_bytes(wide) >> phase) as u64 & u64::MAX >> (64 - size)
    }
}

/// The word for a two's complement `value` of `size` bits.
#[inline]
pub(super) fn extend_sign(value: u64, size: u8) -> u64 {
    ((value << (64 - size)) as i64 >> (64 - size)) as u64
}
