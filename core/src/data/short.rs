//! Searches, compares and copies the short byte strings that events are full of.
//!
//! For a few bytes, a library call or a loop over them costs more than the work. So these functions
//! take 16 bytes at a time, and read some of them twice where a string is shorter.

use std::ops::RangeInclusive;

use wide::u8x16;

const STEP: usize = 16;

/// The bytes of a range, but for a few. Made from constants, it costs nothing to build.
#[derive(Clone, Copy, Debug)]
pub struct ByteSet<const N: usize> {
    first: u8,
    last: u8,
    except: [u8; N],
}

/// The bytes that need no further test to be UTF-8.
pub const ASCII: ByteSet<0> = ByteSet::new(0..=0x7f, []);
/// The bytes of a null-terminated string.
pub const NOT_ZERO: ByteSet<0> = ByteSet::new(1..=0xff, []);

impl<const N: usize> ByteSet<N> {
    /// The bytes of `range` that are not in `except`.
    pub const fn new(range: RangeInclusive<u8>, except: [u8; N]) -> Self {
        Self { first: *range.start(), last: *range.end(), except }
    }

    /// Whether it has every byte of `text`.
    #[inline(always)]
    pub fn has_all(self, text: &[u8]) -> bool {
        let Some(&last) = text.last_chunk() else {
            return text.is_empty() || self.strangers(cover(text)) == 0;
        };
        let found = self.strangers(last);
        text.as_chunks().0.iter().fold(found, |found, &step| found | self.strangers(step)) == 0
    }

    /// The offset of the first byte of `text` from `start` on that it lacks, or else the end.
    #[inline(always)]
    pub fn run_end(self, text: &[u8], mut start: usize) -> usize {
        while let Some(&step) = text[start..].first_chunk() {
            match self.strangers(step) {
                0 => start += STEP,
                found => return start + found.trailing_zeros() as usize,
            }
        }
        let left = text.len() - start;
        let Some(&last) = text.last_chunk() else {
            return start + text[start..].iter().take_while(|&&byte| self.has(byte)).count();
        };
        let found = self.strangers(last) >> (STEP - left);
        start + (found | 1 << left).trailing_zeros() as usize
    }

    #[inline(always)]
    fn has(self, byte: u8) -> bool {
        (self.first..=self.last).contains(&byte) && !self.except.contains(&byte)
    }

    /// A bit for each of `bytes` that it lacks.
    #[inline(always)]
    fn strangers(self, bytes: [u8; STEP]) -> u32 {
        let bytes = u8x16::from(bytes);
        let from_first = bytes - u8x16::splat(self.first);
        let mut is_known = from_first.min(u8x16::splat(self.last - self.first)).simd_eq(from_first);
        for byte in self.except {
            is_known &= !bytes.simd_eq(u8x16::splat(byte));
        }
        is_known.to_bitmask() ^ 0xffff
    }
}

/// Every byte of `text` at least once, and no other. It has from 1 to 15 bytes.
#[inline(always)]
fn cover(text: &[u8]) -> [u8; STEP] {
    let length = text.len();
    let quarters = if length >= 4 {
        let inset = length / 8 * 4;
        [four(text, 0), four(text, inset), four(text, length - 4 - inset), four(text, length - 4)]
    } else {
        [u32::from_le_bytes([text[0], text[length / 2], text[length - 1], text[0]]); 4]
    };
    let quarters = quarters.map(u32::to_le_bytes);
    quarters.as_flattened().try_into().expect("four times four bytes")
}

#[inline(always)]
fn four(text: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*text[at..].first_chunk().expect("four bytes are left"))
}

/// Whether two strings are equal.
#[inline(always)]
pub fn same(one: &[u8], other: &[u8]) -> bool {
    if one.len() != other.len() {
        return false;
    }
    match one.len() {
        0 => true,
        1..STEP => cover(one) == cover(other),
        STEP..=32 => {
            one.first_chunk::<STEP>() == other.first_chunk() && one.last_chunk::<STEP>() == other.last_chunk()
        }
        _ => one == other,
    }
}

/// Whether `text` is UTF-8.
#[inline(always)]
pub fn is_utf8(text: &[u8]) -> bool {
    ASCII.has_all(text) || str::from_utf8(text).is_ok()
}

/// Copies `text` to the start of `room`, which has to be as long.
#[inline(always)]
pub fn copy(room: &mut [u8], text: &[u8]) {
    let length = text.len();
    let room = &mut room[..length];
    if (4..STEP).contains(&length) {
        let inset = length / 8 * 4;
        for at in [0, inset, length - 4 - inset, length - 4] {
            room[at..at + 4].copy_from_slice(&text[at..at + 4]);
        }
    } else {
        room.copy_from_slice(text);
    }
}

/// Appends `text`.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, text: &[u8]) {
    if !(4..STEP).contains(&text.len()) {
        return out.extend_from_slice(text);
    }
    let start = out.len();
    out.extend_from_slice(&[0; STEP]);
    copy(&mut out[start..], text);
    out.truncate(start + text.len());
}

/// Appends the first `length` bytes of `source`. If it has `N`, all those are copied and then cut.
#[inline(always)]
pub fn append_start<const N: usize>(out: &mut Vec<u8>, source: &[u8], length: usize) {
    match source.first_chunk::<N>() {
        Some(start) if length <= N => {
            let end = out.len() + length;
            out.extend_from_slice(start);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[..length]),
    }
}

/// Fixed bytes that are written, or expected, in many events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fragment {
    /// The first bytes, filled up with zeros.
    padded: [u8; 2 * STEP],
    bytes: Vec<u8>,
}

impl Fragment {
    /// The fragment of these bytes.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self { padded: std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)), bytes }
    }

    /// Changes its bytes, in the memory that it has.
    pub(crate) fn set(&mut self, bytes: &[u8]) {
        let mut own = std::mem::take(&mut self.bytes);
        bytes.clone_into(&mut own);
        *self = Self::new(own);
    }

    /// Its bytes.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Appends it to `out`.
    #[inline(always)]
    pub fn put(&self, out: &mut Vec<u8>) {
        if self.bytes.len() > self.padded.len() {
            return out.extend_from_slice(&self.bytes);
        }
        append_start::<{ 2 * STEP }>(out, &self.padded, self.bytes.len());
    }

    /// What follows it in `text`, if that starts with it.
    #[inline(always)]
    pub fn strip_from<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let length = self.bytes.len();
        let Some(start) = text.first_chunk::<{ 2 * STEP }>().filter(|_| length <= 2 * STEP) else {
            return text.strip_prefix(&*self.bytes);
        };
        let (own, other) = (self.padded.as_chunks::<STEP>().0, start.as_chunks::<STEP>().0);
        let equal = |half: usize| u8x16::from(own[half]).simd_eq(u8x16::from(other[half])).to_bitmask();
        ((equal(0) | equal(1) << STEP).trailing_ones() as usize >= length).then(|| &text[length..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Texts of every length up to 40 with one odd byte in each place, and that place.
    fn texts_with(odd: u8) -> impl Iterator<Item = (Vec<u8>, usize)> {
        (1..=40).flat_map(move |length| {
            (0..length).map(move |place| {
                let mut text = plain(length);
                text[place] = odd;
                (text, place)
            })
        })
    }

    fn plain(length: usize) -> Vec<u8> {
        (b'0'..).take(length).collect()
    }

    #[test]
    fn a_stranger_is_found_in_any_place() {
        let set = ByteSet::new(b' '..=b'~', *b"\"\\");
        for odd in 0..=255 {
            let is_stranger = !(b' '..=b'~').contains(&odd) || odd == b'"' || odd == b'\\';
            for (text, place) in texts_with(odd) {
                assert_eq!(set.has_all(&text), !is_stranger, "{text:?}");
                assert_eq!(set.run_end(&text, 0), if is_stranger { place } else { text.len() }, "{text:?}");
                assert_eq!(set.run_end(&text, place + 1), text.len(), "{text:?}");
            }
        }
        assert!(set.has_all(b""));
    }

    #[test]
    fn a_difference_is_found_in_any_place() {
        for (text, _) in texts_with(0) {
            let other = plain(text.len());
            assert!(same(&text, &text.clone()) && !same(&text, &other) && !same(&text, &text[1..]));
            for rest in [&[][..], &[0; 40]] {
                let fragment = Fragment::new(&text[..]);
                assert_eq!(fragment.strip_from(&[&text, rest].concat()), Some(rest));
                assert_eq!(fragment.strip_from(&[&other, rest].concat()), None);
                assert_eq!(fragment.strip_from(&text[..text.len() - 1]), None);
            }
        }
    }

    #[test]
    fn copies_have_just_the_bytes_of_the_text() {
        for text in (0..=40).map(plain) {
            let mut out = b"<".to_vec();
            append(&mut out, &text);
            append_start::<16>(&mut out, &plain(41), text.len());
            Fragment::new(&text[..]).put(&mut out);
            assert_eq!(out, [&b"<"[..], &text, &text, &text].concat());
        }
    }
}
