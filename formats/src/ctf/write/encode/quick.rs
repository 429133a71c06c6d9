//! A second, quicker way to encode the events that make up most of any real trace: short ones with a
//! [`Stamp`] for a header, and only whole-byte numbers, rows of them and UTF-8 strings after it.
//!
//! An event that turns out not to fit is left to [`super::execute::Encoder`], as is every misfit.

use tracebridge_core::{
    short::{self, NOT_ZERO, ShortText},
    values::{WORD, narrow},
};

use super::{
    plan::{self, Cell, Count},
    stamp::Stamp,
};
use crate::ctf::metadata::tree::{Bits, Encoding};

/// The most bytes that an event may take.
const LONGEST: usize = u8::MAX as usize;

/// The zeros where an event goes. Two words can be stored at any `u8` offset without a check.
pub(crate) type Window = [u8; LONGEST + 2 * WORD];

/// The whole of an event of one class.
#[derive(Debug)]
pub(crate) struct QuickEvent {
    stamp: Stamp,
    steps: Vec<Step>,
}

/// Some plain numbers, and perhaps another field after them.
#[derive(Debug, Default)]
struct Step {
    /// The alignment in bytes, less one.
    padding: u8,
    size: u8,
    cells: Vec<Cell>,
    /// Whether its first number is the count for the tails from here on.
    starts_with_count: bool,
    tail: Option<Tail>,
}

#[derive(Clone, Copy, Debug)]
enum Tail {
    /// A string that takes so many bytes, or else is null-terminated.
    Text(Option<u8>),
    /// A float of 32 bits.
    Single(Cell),
    CountedText,
    CountedWords(Cell),
}

impl QuickEvent {
    pub(crate) fn of(stamp: Stamp, body: &[plan::Step]) -> Option<Self> {
        let (mut steps, mut count_slot, mut starts_with_count) = (Vec::<Step>::new(), None, false);
        for step in body {
            let tail = match *step {
                plan::Step::Run(ref run) => {
                    steps.push(Step {
                        padding: padding(run.alignment)?,
                        size: run.size.try_into().ok()?,
                        cells: run.cells.clone(),
                        starts_with_count: std::mem::take(&mut starts_with_count),
                        tail: None,
                    });
                    continue;
                }
                plan::Step::Save(slot) => {
                    (count_slot, starts_with_count) = (Some(slot), true);
                    continue;
                }
                plan::Step::String(Encoding::Utf8, None) => Tail::Text(None),
                plan::Step::String(Encoding::Utf8, Some(Count::Fixed(size))) => {
                    Tail::Text(Some(size.try_into().ok()?))
                }
                plan::Step::String(Encoding::Utf8, Some(Count::InSlot(slot))) if count_slot == Some(slot) => {
                    Tail::CountedText
                }
                plan::Step::Repeat { count: Count::InSlot(slot), is_stated: true, ref element }
                    if count_slot == Some(slot) =>
                {
                    Tail::CountedWords(packed_cell(element)?)
                }
                plan::Step::NarrowFloat(bits @ Bits { size: 32, alignment, reversed: false, .. }) => {
                    if let padding @ 1.. = padding(alignment)? {
                        steps.push(Step { padding, ..Step::default() });
                    }
                    Tail::Single(Cell::new(0, bits))
                }
                _ => return None,
            };
            match steps.last_mut() {
                Some(Step { tail: free @ None, .. }) => *free = Some(tail),
                _ => steps.push(Step { tail: Some(tail), ..Step::default() }),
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
        let mut count = 0;
        for step in &self.steps {
            // Most tracers never pad. `black_box` keeps this a branch, so that no store waits for the sum.
            if step.padding != 0 {
                std::hint::cold_path();
                at +=
                    offset.wrapping_add(at).wrapping_neg() & std::hint::black_box(usize::from(step.padding));
            }
            let words = values.split_off(..step.cells.len() * WORD)?;
            for (cell, word) in step.cells.iter().zip(words.as_chunks().0) {
                put(window, at + cell.offset as usize, cell.bytes(*word));
            }
            at += usize::from(step.size);
            if step.starts_with_count {
                count = u64::from_le_bytes(*words.first_chunk()?);
            }
            // Two tests are foreseen better than one jump through a table.
            if let Some(Tail::Text(size)) = step.tail {
                at = put_text(window, at, size, &mut values)?;
            } else if let Some(tail) = &step.tail {
                at = tail.encode(window, at, count, &mut values)?;
            }
        }
        (at <= LONGEST).then_some(at)
    }
}

impl Tail {
    /// Encodes the field at `at`, and returns its end.
    #[inline(always)]
    fn encode(&self, window: &mut Window, mut at: usize, count: u64, values: &mut &[u8]) -> Option<usize> {
        match *self {
            Self::Text(size) => put_text(window, at, size, values),
            Self::CountedText => put_text(window, at, Some(count.try_into().ok()?), values),
            Self::Single(cell) => {
                put(window, at, cell.bytes(u64::from(narrow(take_word(values)?)).to_le_bytes()));
                Some(at + size_of::<f32>())
            }
            Self::CountedWords(cell) => {
                let stated = take_word(values).filter(|&stated| stated == count)?;
                for word in values.split_off(..WORD * usize::from(u8::try_from(stated).ok()?))?.as_chunks().0
                {
                    put(window, at, cell.bytes(*word));
                    at += WORD - usize::from(cell.unused / 8);
                }
                Some(at)
            }
        }
    }
}

/// An alignment in bits as bytes, less one. Every step starts at a byte.
fn padding(alignment: u64) -> Option<u8> {
    (alignment.div_ceil(8) - 1).try_into().ok()
}

/// The cell of an element that is one number, and is followed at once by the next.
fn packed_cell(element: &[plan::Step]) -> Option<Cell> {
    let [plan::Step::Run(run)] = element else { return None };
    let [cell] = run.cells[..] else { return None };
    let bits = u64::from(64 - cell.unused);
    (8 * run.size == bits && bits.is_multiple_of(run.alignment)).then_some(cell)
}

#[inline(always)]
fn take_word(values: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*values.split_off(..WORD)?.first_chunk()?))
}

#[inline(always)]
fn put_text(window: &mut Window, at: usize, size: Option<u8>, values: &mut &[u8]) -> Option<usize> {
    let length = usize::try_from(take_word(values)?).ok()?;
    let short_text = ShortText::at(values, length);
    let text = values.split_off(..length)?;
    let size = size.map_or(length + 1, usize::from);
    match short_text {
        _ if length > size => return None,
        Some(text) if text.is_within(NOT_ZERO) => put(window, at, text.zero_padded()),
        _ if NOT_ZERO.has_all(text) => short::copy(window.get_mut(at..at + length)?, text),
        _ => return None,
    }
    Some(at + size)
}

#[inline(always)]
fn put<const N: usize>(window: &mut Window, at: usize, bytes: [u8; N]) {
    window[at as u8 as usize..][..N].copy_from_slice(&bytes);
}
