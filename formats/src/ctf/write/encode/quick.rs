//! A second, quicker way to encode the events that make up most of any real trace: short ones with a
//! [`Stamp`] for a header, and only whole-byte numbers and UTF-8 strings after it.
//!
//! An event that turns out not to fit is left to [`super::execute::Encoder`], as is every misfit.

use tracebridge_core::values::WORD;

use super::{
    execute::has_zero,
    plan::{self, Cell, Count},
    stamp::Stamp,
};
use crate::ctf::metadata::tree::Encoding;

/// The most bytes that an event may take.
const LONGEST: usize = u8::MAX as usize;

/// The zeros where an event goes. A word can be stored at any `u8` offset without a check.
pub(crate) type Window = [u8; LONGEST + WORD];

/// The whole of an event of one class.
#[derive(Debug)]
pub(crate) struct QuickEvent {
    stamp: Stamp,
    steps: Vec<Step>,
}

/// Some numbers, and perhaps a string after them.
#[derive(Debug, Default)]
struct Step {
    /// The alignment in bytes, less one.
    padding: u8,
    size: u8,
    cells: Vec<Cell>,
    text: Option<Text>,
}

#[derive(Clone, Copy, Debug)]
enum Text {
    Terminated,
    Sized(u8),
}

impl QuickEvent {
    pub(crate) fn of(stamp: Stamp, body: &[plan::Step]) -> Option<Self> {
        let mut steps = Vec::<Step>::new();
        for step in body {
            let text = match step {
                plan::Step::Run(run) => {
                    let padding = (run.alignment.div_ceil(8) - 1).try_into().ok()?;
                    let (size, cells) = (run.size.try_into().ok()?, run.cells.clone());
                    steps.push(Step { padding, size, cells, text: None });
                    continue;
                }
                plan::Step::String(Encoding::Utf8, None) => Text::Terminated,
                plan::Step::String(Encoding::Utf8, Some(Count::Fixed(size))) => {
                    Text::Sized((*size).try_into().ok()?)
                }
                _ => return None,
            };
            match steps.last_mut() {
                Some(Step { text: free @ None, .. }) => *free = Some(text),
                _ => steps.push(Step { text: Some(text), ..Step::default() }),
            }
        }
        Some(Self { stamp, steps })
    }

    /// Encodes an event at `offset` in its packet, and returns its size. With none, the window is spoiled.
    #[inline(always)]
    pub(crate) fn encode(
        &self,
        window: &mut Window,
        offset: usize,
        (clock, time): (u64, u64),
        mut values: &[u8],
    ) -> Option<usize> {
        let (header, mut at) = self.stamp.bytes(clock, time)?;
        put(window, 0, header);
        for step in &self.steps {
            if step.padding != 0 {
                std::hint::cold_path();
                at += offset.wrapping_add(at).wrapping_neg() & usize::from(step.padding);
            }
            let words = values.split_off(..step.cells.len() * WORD)?;
            for (cell, word) in step.cells.iter().zip(words.as_chunks().0) {
                put(window, at + cell.offset as usize, cell.bytes(*word));
            }
            at += usize::from(step.size);
            if let Some(form) = step.text {
                let length = u64::from_le_bytes(*values.split_off(..WORD)?.first_chunk()?);
                let text = values.split_off(..usize::try_from(length).ok()?)?;
                let size = if let Text::Sized(size) = form { size.into() } else { text.len() + 1 };
                if text.len() > size || has_zero(text) {
                    return None;
                }
                window.get_mut(at..at + text.len())?.copy_from_slice(text);
                at += size;
            }
        }
        (at <= LONGEST).then_some(at)
    }
}

#[inline(always)]
fn put(window: &mut Window, at: usize, word: [u8; WORD]) {
    window[at as u8 as usize..][..WORD].copy_from_slice(&word);
}
