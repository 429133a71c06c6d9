//! A few neighbouring fields of a run, which are decoded at once.
//!
//! A group is filled up with idle words, whose values are then cut off again. Decoding those too
//! costs less than a loop whose end the processor can't foresee.

use std::{array, ops::Range};

use tracebridge_core::values::WORD;

use super::{
    bits::{self, View, Word},
    text,
};
use crate::ctf::metadata::tree::Encoding;

const WIDTH: usize = 4;

/// Up to [`WIDTH`] numbers, and perhaps a UTF-8 string of a fixed length after them.
#[derive(Debug, Default)]
pub(super) struct Group {
    count: usize,
    /// Whether some number is big-endian or starts within a byte.
    needs_shifts: bool,
    /// If none is, these three say all.
    bytes: [u8; WIDTH],
    masks: [u64; WIDTH],
    signs: [u64; WIDTH],
    /// In bytes from the run's start.
    text: Option<Range<u16>>,
    words: [Word; WIDTH],
}

impl Group {
    /// Appends a number to the groups of a run.
    pub(super) fn add_word(groups: &mut Vec<Self>, word: Word) {
        let group = Self::last_if(groups, |group| group.count < WIDTH);
        let index = group.count;
        (group.words[index], group.count) = (word, index + 1);
        match word.as_masks() {
            Some(masks) => (group.bytes[index], group.masks[index], group.signs[index]) = masks,
            None => group.needs_shifts = true,
        }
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
        let words: [u64; WIDTH] = if self.needs_shifts {
            array::from_fn(|index| self.words[index].get(view))
        } else {
            array::from_fn(|index| {
                let bits = bits::load(view, self.bytes[index]) & self.masks[index];
                (bits ^ self.signs[index]).wrapping_sub(self.signs[index])
            })
        };
        let kept = out.len() + WORD * self.count;
        out.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
        out.truncate(kept);
        if let Some(Range { start, end }) = self.text {
            let (text, length) = (&run[start.into()..], end - start);
            if text::put_short(text, length.into(), out).is_none() {
                text::put_sized(&text[..length.into()], Encoding::Utf8, out);
            }
        }
    }

    /// Its numbers, for a run that starts within a byte. Such a run has no strings.
    pub(super) fn words(&self) -> &[Word] {
        &self.words[..self.count]
    }
}
