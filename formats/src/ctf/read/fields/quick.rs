//! A second, quicker way through the events that make up most of any real trace: those that are
//! short, start and end at a byte, and have only numbers and UTF-8 strings after a little-endian header.
//!
//! Every offset is a `u8` into a window that is a little longer than 256 bytes, so nothing is checked
//! along the way. An event that turns out not to fit is left to [`super::Decoder`], as is every fault.

use tracebridge_core::values::WORD;

use super::{
    HeaderPlan,
    bits::{Little, View, Word},
    counter,
    group::{Numbers, WIDTH},
    header::Form,
    plan::{Case, Op, Plan},
    text,
};
use crate::ctf::metadata::tree::Encoding;

/// The most bytes that an event may take, in its packet and as values.
pub(in crate::ctf) const LONGEST: usize = u8::MAX as usize;

/// Where an event's values go. What lies beyond them is left in any state.
pub(in crate::ctf) type Room = [u8; LONGEST + WIDTH * WORD];

/// An event header that has a short form, and perhaps a long one.
#[derive(Clone, Copy, Debug)]
pub(in crate::ctf) struct QuickHeader {
    /// The alignment in bytes, less one.
    padding: usize,
    selector: Little,
    forms: [QuickForm; 2],
}

/// A field that it lacks has no bits.
#[derive(Clone, Copy, Debug)]
struct QuickForm {
    case: Case,
    size: usize,
    id: Little,
    default_id: u64,
    time: Little,
}

/// The contexts and the payload of a class.
#[derive(Debug)]
pub(in crate::ctf) struct QuickBody(Vec<Step>);

/// A few numbers, and perhaps a string after them.
#[derive(Debug, Default)]
struct Step {
    numbers: Numbers,
    /// The alignment in bytes, less one.
    padding: usize,
    /// From its start to the string, or else to the next step.
    size: usize,
    text: Option<Text>,
}

#[derive(Clone, Copy, Debug)]
enum Text {
    Terminated,
    Sized(usize),
}

/// How far an event has been decoded.
#[derive(Clone, Copy)]
pub(in crate::ctf) struct Progress {
    /// The event's offset in its packet, which alignment counts from.
    origin: usize,
    /// The bytes of the event so far, and of its values.
    pub(in crate::ctf) read: usize,
    pub(in crate::ctf) written: usize,
}

impl Progress {
    #[inline(always)]
    fn align(&mut self, padding: usize) {
        // Most tracers never pad. The branch keeps the next load from waiting for this sum.
        if padding != 0 {
            std::hint::cold_path();
            self.read += self.origin.wrapping_add(self.read).wrapping_neg() & padding;
        }
    }
}

impl QuickHeader {
    pub(in crate::ctf) fn of(plan: &HeaderPlan, default_id: u64) -> Option<Self> {
        let little = |word: Option<Word>| word.map_or(Some(Little::default()), |word| word.as_little());
        let quick = |&(case, form): &(Case, Form)| {
            let (id, time) = (little(form.id)?, little(form.time)?);
            let default_id = if form.id.is_some() { 0 } else { default_id };
            (form.size % 8 == 0).then_some(QuickForm {
                case,
                size: form.size as usize / 8,
                id,
                default_id,
                time,
            })
        };
        if plan.general.0.is_empty() {
            let only = quick(&(Case::always(0), Form::default()))?;
            return Some(Self { padding: 0, selector: Little::default(), forms: [only; 2] });
        }
        let shortcut = plan.shortcut.as_ref()?;
        let first = quick(shortcut.forms.first()?)?;
        Some(Self {
            padding: padding(shortcut.alignment)?,
            selector: little(shortcut.selector.map(|(word, _)| word))?,
            forms: [first, shortcut.forms.get(1).and_then(quick).unwrap_or(first)],
        })
    }

    /// The bytes between `offset` in a packet and the next event.
    #[inline(always)]
    pub(in crate::ctf) fn padding_at(&self, offset: usize) -> usize {
        let mut at = Progress { origin: offset, read: 0, written: 0 };
        at.align(self.padding);
        at.read
    }

    /// Decodes the header at `offset` in its packet, and gives the id of the event's class and its time.
    #[inline(always)]
    pub(in crate::ctf) fn decode(
        &self,
        event: &View,
        offset: usize,
        clock: u64,
    ) -> Option<(u64, u64, Progress)> {
        let selector = self.selector.get(event);
        let form = self.forms.iter().find(|form| form.case.holds(selector))?;
        let time = counter::forward(clock, form.time.get(event), form.time.bits);
        Some((
            form.id.get(event) | form.default_id,
            time,
            Progress { origin: offset, read: form.size, written: 0 },
        ))
    }
}

impl QuickBody {
    pub(in crate::ctf) fn of(plan: &Plan) -> Option<Self> {
        let mut steps = Vec::<Step>::new();
        for op in &plan.0 {
            match op {
                Op::Run(run) if run.used.is_empty() && run.size % 8 == 0 => {
                    // A step's offsets count from the end of the string before it, or else from the run.
                    let (mut padding, mut start) = (padding(run.alignment)?, 0);
                    for group in &run.values {
                        let text = group.text.as_ref().map(|text| usize::from(text.start)..text.end.into());
                        let size = text.as_ref().map_or(0, |text| text.start - start);
                        steps.push(Step {
                            numbers: group.numbers.counted_from(start as u8),
                            padding: std::mem::take(&mut padding),
                            size,
                            text: text.as_ref().map(|text| Text::Sized(text.len())),
                        });
                        start = text.map_or(start, |text| text.end);
                    }
                    let rest = run.size as usize / 8 - start;
                    match steps.last_mut() {
                        Some(last) if last.text.is_none() && padding == 0 => last.size += rest,
                        _ if rest == 0 && padding == 0 => {}
                        _ => steps.push(Step { padding, size: rest, ..Step::default() }),
                    }
                }
                Op::Text(None, Encoding::Utf8) => match steps.last_mut() {
                    Some(Step { text: free @ None, .. }) => *free = Some(Text::Terminated),
                    _ => steps.push(Step { text: Some(Text::Terminated), ..Step::default() }),
                },
                _ => return None,
            }
        }
        let size =
            |step: &Step| step.size + if let Some(Text::Sized(length)) = step.text { length } else { 0 };
        let values_size = steps.iter().map(|step| step.numbers.values_size()).sum::<usize>();
        (steps.iter().map(size).sum::<usize>().max(values_size) <= LONGEST).then_some(Self(steps))
    }

    /// Goes on to the end of the event, unless it is longer than [`LONGEST`].
    #[inline(always)]
    pub(in crate::ctf) fn decode(&self, event: &View, room: &mut Room, mut at: Progress) -> Option<Progress> {
        for step in &self.0 {
            at.align(step.padding);
            put(room, at.written, step.numbers.get(event, at.read as u8).as_flattened());
            at.read += step.size;
            at.written += step.numbers.values_size();
            if let Some(text) = step.text {
                at = copy_text(text, event, room, at)?;
            }
        }
        (at.read.max(at.written) <= LONGEST).then_some(at)
    }
}

/// An alignment in bits as bytes, less one. Every step starts at a byte.
fn padding(alignment: u64) -> Option<usize> {
    u8::try_from(alignment.div_ceil(8) - 1).ok().map(usize::from)
}

#[inline(always)]
fn put(room: &mut Room, at: usize, bytes: &[u8]) {
    room[at as u8 as usize..][..bytes.len()].copy_from_slice(bytes);
}

#[inline(always)]
fn copy_text(text: Text, event: &View, room: &mut Room, mut at: Progress) -> Option<Progress> {
    let most = if let Text::Sized(length) = text { length } else { LONGEST };
    let mut length = 0;
    loop {
        let piece = event[(at.read + length) as u8 as usize..].first_chunk()?;
        put(room, at.written + WORD + length, piece);
        let end = text::first_zero(piece);
        length += end;
        if end < piece.len() || length >= most {
            break;
        }
    }
    length = length.min(most);
    put(room, at.written, &(length as u64).to_le_bytes());
    at.read += if let Text::Sized(size) = text { size } else { length + 1 };
    at.written += WORD + length;
    Some(at)
}
