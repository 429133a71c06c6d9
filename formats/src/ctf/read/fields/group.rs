//! A few neighbouring fields of a run, which are decoded at once.
//!
//! A group is filled up with idle words, whose values are then cut off again. Decoding those too
//! costs less than a loop whose end the processor can't foresee.

use std::ops::Range;

use tracebridge_core::{short, values::WORD};
use wide::u64x4;

use super::{
    bits::{self, View, Word},
    text,
};
use crate::ctf::metadata::tree::Encoding;

pub(super) const WIDTH: usize = 4;

/// Some numbers, and perhaps a UTF-8 string of a fixed length after them.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub(super) numbers: Numbers,
    /// In bytes from the run's start.
    pub(super) text: Option<Range<u16>>,
}

/// Up to [`WIDTH`] numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Numbers {
    count: usize,
    /// Whether some number is big-endian or starts within a byte.
    needs_shifts: bool,
    /// If none is, these three say all.
    bytes: [u8; WIDTH],
    masks: u64x4,
    signs: u64x4,
    words: [Word; WIDTH],
}

impl Group {
    /// Appends a number to the groups of a run.
    pub(super) fn add_word(groups: &mut Vec<Self>, word: Word) {
        Self::last_if(groups, |group| group.numbers.count < WIDTH).numbers.add(word);
    }

    /// Appends a string to the groups of a run that starts at a byte.
    pub(super) fn add_text(groups: &mut Vec<Self>, bytes: Range<u16>) {
        Self::last_if(groups, |_| true).text = Some(bytes);
    }

    fn last_if(groups: &mut Vec<Self>, has_room: impl Fn(&Self) -> bool) -> &mut Self {
        if !groups.last().is_some_and(|group| group.text.is_none() && has_room(group)) {
            groups.push(Self::default());
        }
        groups.last_mut().expect("a group was just found or added")
    }

    /// Appends the values. The run starts with `run`, of which `view` is the start.
    #[inline(always)]
    pub(super) fn put(&self, view: &View, run: &[u8], out: &mut Vec<u8>) {
        short::append_with(out, |room| self.numbers.put(view, room));
        if let Some(Range { start, end }) = self.text {
            let (text, length) = (&run[start.into()..], end - start);
            if text::put_short(text, length.into(), out).is_none() {
                text::put_sized(&text[..length.into()], Encoding::Utf8, out);
            }
        }
    }
}

impl Numbers {
    fn add(&mut self, word: Word) {
        let index = self.count;
        (self.words[index], self.count) = (word, index + 1);
        match word.as_masks() {
            Some((byte, mask, sign)) => {
                self.bytes[index] = byte;
                self.masks.as_mut_array()[index] = mask;
                self.signs.as_mut_array()[index] = sign;
            }
            None => self.needs_shifts = true,
        }
    }

    /// The same numbers, with their offsets counted from the byte `start`.
    pub(super) fn counted_from(&self, start: u8) -> Self {
        let mut moved = Self::default();
        self.words().iter().for_each(|word| moved.add(word.counted_from(start)));
        moved
    }

    pub(super) fn words(&self) -> &[Word] {
        &self.words[..self.count]
    }

    /// The bytes of the values that count.
    #[inline(always)]
    pub(super) fn values_size(&self) -> usize {
        WORD * self.count
    }

    /// Writes the values of the run that starts with `view`, and returns the bytes of those that count.
    #[inline(always)]
    pub(super) fn put(&self, view: &View, room: &mut [u8; WIDTH * WORD]) -> usize {
        let room = room.as_chunks_mut().0;
        if self.needs_shifts {
            for (value, word) in room.iter_mut().zip(self.words()) {
                *value = word.get(view).to_le_bytes();
            }
        } else {
            let stored = u64x4::from(std::array::from_fn(|index| bits::load(view, self.bytes[index])));
            let words = ((stored & self.masks) ^ self.signs) - self.signs;
            room.copy_from_slice(&words.to_array().map(u64::to_le_bytes));
        }
        self.values_size()
    }
}
