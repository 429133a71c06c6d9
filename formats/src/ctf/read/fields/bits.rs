//! Takes integers of any width and byte order out of bytes, by whole-word loads.

use crate::ctf::metadata::tree::{Bits, ByteOrder};

/// How many bytes of any value must follow the data, so that a [`WideView`] can run past its end.
pub(in crate::ctf) const SLACK: usize = 256 + size_of::<View>();

/// The bytes from the start of a run on. No [`Word`] can lie outside, so loads need no check.
pub(in crate::ctf) type View = [u8; 256 + 16];

/// The bytes from the start of an event on. It has a [`View`] at any `u8` offset.
pub(in crate::ctf) type WideView = [u8; SLACK];

/// An integer within 8 bytes that start at most 255 bytes into its run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Word {
    /// Clears the sign extension of an unsigned value.
    mask: u64,
    byte: u8,
    /// The bits of that byte that come before it.
    phase: u8,
    /// The shifts that drop the bits above the value and below it.
    left: u8,
    right: u8,
    big: bool,
}

impl Word {
    /// The field that lies `offset` bits into a run, unless that is too far or it touches 9 bytes.
    pub(super) fn new(offset: u32, bits: Bits, signed: bool) -> Option<Self> {
        let (right, big) = (64 - bits.size, bits.byte_order == ByteOrder::Big);
        let mask = if signed { u64::MAX } else { u64::MAX >> right };
        Self { mask, right, big, ..Self::default() }.moved(offset)
    }

    /// The same field, `bits` further on.
    pub(super) fn moved(self, bits: u32) -> Option<Self> {
        let offset = self.offset() + u64::from(bits);
        let (byte, phase) = (u8::try_from(offset / 8).ok()?, (offset % 8) as u8);
        let spare = self.right.checked_sub(phase)?;
        Some(Self { byte, phase, left: if self.big { phase } else { spare }, ..self })
    }

    pub(super) fn size(&self) -> u8 {
        64 - self.right
    }

    /// Its first byte, its bits and its sign bit, if it is little-endian and starts at a byte.
    pub(super) fn as_masks(&self) -> Option<(u8, u64, u64)> {
        let bits = u64::MAX >> self.right;
        let sign = if self.mask == bits { 0 } else { 1 << (self.size() - 1) };
        (!self.big && self.phase == 0).then_some((self.byte, bits, sign))
    }

    fn offset(&self) -> u64 {
        8 * u64::from(self.byte) + u64::from(self.phase)
    }

    /// Its value in a run that starts with the first bit of `run`.
    #[inline(always)]
    pub(super) fn get(&self, run: &View) -> u64 {
        let word = load(run, self.byte);
        let word = if self.big { word.swap_bytes() } else { word };
        ((word << self.left) as i64 >> self.right) as u64 & self.mask
    }

    /// It, if it is unsigned and little-endian.
    pub(super) fn as_little(&self) -> Option<Little> {
        let bits = u64::MAX >> self.right;
        (!self.big && self.mask == bits).then_some(Little { byte: self.byte, phase: self.phase, bits })
    }

    /// The same field with its offset counted from the byte `start`, modulo 256.
    pub(super) fn counted_from(self, start: u8) -> Self {
        Self { byte: self.byte.wrapping_sub(start), ..self }
    }

    /// Its value in a run that starts `phase` bits into `run`.
    pub(super) fn get_shifted(&self, run: &View, phase: u64) -> u64 {
        extend_sign(read(run, phase + self.offset(), self.size(), self.big), self.size()) & self.mask
    }
}

/// An unsigned little-endian [`Word`], which takes half the instructions. The default has no bits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Little {
    pub(super) bits: u64,
    byte: u8,
    phase: u8,
}

impl Little {
    #[inline(always)]
    pub(super) fn get(&self, run: &View) -> u64 {
        load(run, self.byte) >> self.phase & self.bits
    }
}

/// The 8 bytes from `byte` on, as a little-endian number.
#[inline(always)]
pub(super) fn load(run: &View, byte: u8) -> u64 {
    u64::from_le_bytes(*run[byte.into()..].first_chunk().expect("a view has 8 bytes more than 255"))
}

/// The bytes from `at` on, which is at most the end of the data in `bytes`.
#[inline(always)]
pub(super) fn view(bytes: &[u8], at: usize) -> &View {
    bytes[at..at + size_of::<View>()].try_into().expect("the slack follows the data")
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
