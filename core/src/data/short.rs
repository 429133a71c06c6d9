//! Searches, compares and copies the short byte strings that events are full of.
//!
//! For a few bytes, a library call or a loop over them costs more than the work. So these functions
//! take 16 bytes at a time, and read some of them twice where a string is shorter.
//!
//! None puts bytes together on the stack to copy them from there: a load that spans several stores has to wait for them.

use std::ops::RangeInclusive;

use wide::u8x16;

use super::values::WORD;

const STEP: usize = 16;

/// The bytes of a range, but for a few. Made from constants, it costs nothing to build.
#[derive(Clone, Copy, Debug)]
pub struct ByteSet<const N: usize> {
    first: u8,
    last: u8,
    except: [u8; N],
}

/// Every byte.
pub const ANY: ByteSet<0> = ByteSet::new(0..=0xff, []);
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

/// A text of up to 16 bytes, with the bytes that happened to follow it. So it is tested and copied in one step.
#[derive(Clone, Copy, Debug)]
pub struct ShortText {
    bytes: [u8; STEP],
    length: usize,
}

impl ShortText {
    /// The most bytes that it has, and the room that it needs.
    pub const LONGEST: usize = STEP;

    /// The first `length` bytes of `source`, if they are few, and `source` has enough to fill it up.
    #[inline(always)]
    pub fn at(source: &[u8], length: usize) -> Option<Self> {
        source.first_chunk().filter(|_| length <= STEP).map(|&bytes| Self { bytes, length })
    }

    /// The null-terminated string at the start of `source`, on the same terms.
    #[inline(always)]
    pub fn until_zero(source: &[u8]) -> Option<Self> {
        let bytes = *source.first_chunk()?;
        let zeros = NOT_ZERO.strangers(bytes);
        (zeros != 0).then(|| Self { bytes, length: zeros.trailing_zeros() as usize % STEP })
    }

    /// The number of its bytes.
    #[inline(always)]
    pub fn length(self) -> usize {
        self.length
    }

    /// Whether `set` has all its bytes.
    #[inline(always)]
    pub fn is_within<const N: usize>(self, set: ByteSet<N>) -> bool {
        (set.strangers(self.bytes) | 1 << STEP).trailing_zeros() as usize >= self.length
    }

    /// Copies it to the start of `room`, and spoils up to 16 bytes there. Returns its length.
    #[inline(always)]
    pub fn copy_to(self, room: &mut [u8]) -> usize {
        room[..STEP].copy_from_slice(&self.bytes);
        self.length
    }

    /// Its bytes, filled up with zeros.
    #[inline(always)]
    pub fn zero_padded(self) -> [u8; STEP] {
        const MASKS: &[u8] = [[0xff; STEP], [0; STEP]].as_flattened();
        let mask: [u8; STEP] = *MASKS[STEP - self.length..].first_chunk().expect("the zeros follow");
        (u8x16::from(self.bytes) & u8x16::from(mask)).to_array()
    }

    /// Appends it to `out`.
    #[inline(always)]
    pub fn put(self, out: &mut Vec<u8>) {
        append_start::<STEP>(out, &self.bytes, self.length);
    }

    /// Appends it to an event's values.
    #[inline(always)]
    pub fn put_value(self, values: &mut Vec<u8>) {
        append_with::<{ WORD + STEP }>(values, |room| {
            room[..WORD].copy_from_slice(&(self.length as u64).to_le_bytes());
            WORD + self.copy_to(&mut room[WORD..])
        });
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
        1..4 => cover(one) == cover(other),
        4..8 => has_same_ends::<4>(one, other),
        8..STEP => has_same_ends::<8>(one, other),
        STEP..=32 => has_same_ends::<STEP>(one, other),
        _ => one == other,
    }
}

#[inline(always)]
fn has_same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
    one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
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
    append_with::<STEP>(out, |room| {
        copy(room, text);
        text.len()
    });
}

/// Appends up to `N` bytes, which `fill` writes over zeros and counts. So several values share one test of capacity.
#[inline(always)]
pub fn append_with<const N: usize>(out: &mut Vec<u8>, fill: impl FnOnce(&mut [u8; N]) -> usize) {
    let start = out.len();
    out.extend_from_slice(&[0; N]);
    let length = fill(out.last_chunk_mut().expect("the zeros were just appended"));
    debug_assert!(length <= N);
    out.truncate(start + length);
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

    /// Appends it, and then up to `N` bytes, which `fill` writes and counts. The two share one test of capacity.
    ///
    /// `N` is at most 32, and the bytes that `fill` gets are in any state.
    #[inline(always)]
    pub fn put_before<const N: usize>(&self, out: &mut Vec<u8>, fill: impl FnOnce(&mut [u8; N]) -> usize) {
        let mut length = self.bytes.len();
        if length > self.padded.len() - N {
            self.put(out);
            length = 0;
        }
        let start = out.len();
        out.extend_from_slice(&self.padded);
        let room = &mut out[start..][..self.padded.len()];
        length += fill(room[length..].first_chunk_mut().expect("the room follows any length"));
        out.truncate(start + length);
    }

    /// What follows it in `text`, if that starts with it.
    #[inline(always)]
    pub fn strip_from<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let length = self.bytes.len();
        let own = self.padded.as_chunks::<STEP>().0;
        if let Some(start) = ShortText::at(text, length) {
            let equal = u8x16::from(own[0]).simd_eq(u8x16::from(start.bytes)).to_bitmask();
            return (equal.trailing_ones() as usize >= length).then(|| &text[length..]);
        }
        let Some(start) = text.first_chunk::<{ 2 * STEP }>().filter(|_| length <= 2 * STEP) else {
            return text.strip_prefix(&*self.bytes);
        };
        let other = start.as_chunks::<STEP>().0;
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
    fn a_short_text_ignores_what_follows_it() {
        for (source, place) in texts_with(0) {
            let found = ShortText::until_zero(&source).map(ShortText::length);
            assert_eq!(found, (source.len() >= STEP && place < STEP).then_some(place));
            for length in 0..=source.len() {
                let short = ShortText::at(&source, length);
                assert_eq!(short.is_some(), source.len() >= STEP && length <= STEP);
                let Some(short) = short else { continue };
                assert_eq!(short.is_within(NOT_ZERO), place >= length);
                assert_eq!(short.zero_padded()[..], [&source[..length], &[0; STEP][length..]].concat());
                let mut values = Vec::new();
                short.put_value(&mut values);
                short.put(&mut values);
                assert_eq!(
                    values,
                    [&(length as u64).to_le_bytes(), &source[..length], &source[..length]].concat()
                );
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
            Fragment::new(&text[..]).put_before::<4>(&mut out, |room| {
                room.fill(b'>');
                1
            });
            assert_eq!(out, [&b"<"[..], &text, &text, &text, &text, b">"].concat());
        }
    }
}
