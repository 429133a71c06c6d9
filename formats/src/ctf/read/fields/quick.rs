//! A second, quicker way through the events that make up most of any real trace: those that are
//! short, start and end at a byte, and have only numbers, rows of them and UTF-8 strings after a
//! little-endian header.
//!
//! Every offset is a `u8` into a window that is long enough for any, so nothing is checked
//! along the way. An event that turns out not to fit is left to [`super::Decoder`], as is every fault.

use tracebridge_core::values::{WORD, widen};

use super::{
    HeaderPlan,
    bits::{self, Little, View, WideView, Word},
    counter,
    group::{Numbers, WIDTH},
    header::Form,
    plan::{Case, Count, Number, Op, Plan, Run, Scalar, Use, Words},
    text,
};
use crate::ctf::metadata::tree::Encoding;

/// The most bytes that an event may take, in its packet and as values.
pub(in crate::ctf) const LONGEST: usize = u8::MAX as usize;

/// Where an event's values go. What lies beyond them is left in any state.
pub(in crate::ctf) type Room = [u8; LONGEST + WIDTH * WORD];

/// The bytes of a string that are searched and copied at a time.
const PIECE: usize = 16;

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

/// Some scopes that follow each other, such as the contexts and the payload of a class.
#[derive(Debug)]
pub(in crate::ctf) struct QuickBody(Vec<Step>);

/// A few plain numbers, and perhaps another field after them.
#[derive(Debug, Default)]
struct Step {
    numbers: Numbers,
    /// The alignment in bytes, less one.
    padding: usize,
    /// From its start to the tail, or else to the next step.
    size: usize,
    tail: Option<Tail>,
}

#[derive(Clone, Copy, Debug)]
enum Tail {
    /// A string that takes so many bytes.
    SizedText(u8),
    TerminatedText,
    /// A float of 32 bits.
    Single(Word),
    /// A string that takes as many bytes as the value before it says.
    CountedText,
    /// As many numbers as the value before them says.
    CountedWords(Word),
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
    /// The progress after `read` bytes from the offset `origin` of a packet, with no values yet.
    #[inline(always)]
    pub(in crate::ctf) fn new(origin: usize, read: usize) -> Self {
        Self { origin, read, written: 0 }
    }

    #[inline(always)]
    fn align(&mut self, padding: usize) {
        // Most tracers never pad. `black_box` keeps this a branch, so that no load waits for the sum.
        if padding != 0 {
            std::hint::cold_path();
            self.read += self.origin.wrapping_add(self.read).wrapping_neg() & std::hint::black_box(padding);
        }
    }

    #[inline(always)]
    pub(super) fn view(self, event: &WideView) -> &View {
        bits::view(event, usize::from(self.read as u8))
    }

    #[inline(always)]
    fn put_word(&mut self, room: &mut Room, word: u64) {
        put(room, self.written, &word.to_le_bytes());
        self.written += WORD;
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

    /// Moves `at`, which is before an event, on to its start.
    #[inline(always)]
    pub(in crate::ctf) fn align(&self, at: &mut Progress) {
        at.align(self.padding);
    }

    /// Decodes the header that `event` starts with, and gives the id of its class, its time and its size.
    #[inline(always)]
    pub(in crate::ctf) fn decode(&self, event: &WideView, clock: u64) -> Option<(u64, u64, usize)> {
        let event = bits::view(event, 0);
        let selector = self.selector.get(event);
        let [short, long] = &self.forms;
        if short.case.holds(selector) {
            return Some(short.decode(event, clock));
        }
        std::hint::cold_path();
        long.case.holds(selector).then(|| long.decode(event, clock))
    }
}

impl QuickForm {
    #[inline(always)]
    fn decode(&self, event: &View, clock: u64) -> (u64, u64, usize) {
        let time = counter::forward(clock, self.time.get(event), self.time.bits);
        (self.id.get(event) | self.default_id, time, self.size)
    }
}

impl QuickBody {
    pub(in crate::ctf) fn of(plan: &Plan) -> Option<Self> {
        let (mut body, mut last_slot) = (Self(Vec::new()), None);
        for op in &plan.0 {
            let counts = |slot: u32| last_slot == Some(slot);
            match *op {
                Op::Run(ref run) => body.add_run(run)?,
                Op::Text(None, Encoding::Utf8) => body.add_tail(Tail::TerminatedText),
                Op::Text(Some(Count::Slot(slot)), Encoding::Utf8) if counts(slot) => {
                    body.add_tail(Tail::CountedText);
                }
                Op::Words(Words { count: Count::Slot(slot), element }) if counts(slot) => {
                    body.add_tail(Tail::CountedWords(element));
                }
                Op::Scalar(Scalar {
                    bits: Some(bits),
                    number: Number::Single,
                    has_value: true,
                    checks_order: false,
                    ..
                }) if !bits.reversed => {
                    body.add_padding(padding(bits.alignment)?, 0);
                    body.add_tail(Tail::Single(Word::new(0, bits, false)?));
                }
                _ => return None,
            }
            last_slot = match op {
                Op::Run(run) if run.size == 0 && run.values.is_empty() => last_slot,
                Op::Run(run) => slot_of_last_value(run),
                _ => None,
            };
        }
        let values_size = body.0.iter().map(|step| step.numbers.values_size()).sum::<usize>();
        (body.least_size().max(values_size) <= LONGEST).then_some(body)
    }

    /// The bytes of its numbers, and of its strings of a fixed size.
    fn least_size(&self) -> usize {
        let size = |step: &Step| match step.tail {
            Some(Tail::SizedText(length)) => step.size + usize::from(length),
            _ => step.size,
        };
        self.0.iter().map(size).sum()
    }

    /// The bytes that it takes, if they are the same wherever it lies and whatever it holds.
    pub(super) fn fixed_size(&self) -> Option<usize> {
        let is_fixed =
            |step: &Step| step.padding == 0 && matches!(step.tail, None | Some(Tail::SizedText(_)));
        self.0.iter().all(is_fixed).then(|| self.least_size())
    }

    /// Whether it has a string of a fixed size.
    pub(super) fn has_text(&self) -> bool {
        self.0.iter().any(|step| matches!(step.tail, Some(Tail::SizedText(_))))
    }

    /// Slots are left as they are: whatever reads one has to find its value among the event's.
    fn add_run(&mut self, run: &Run) -> Option<()> {
        if !run.size.is_multiple_of(8) || run.used.iter().any(|(_, usage)| !matches!(usage, Use::Slot(_))) {
            return None;
        }
        // A step's offsets count from the end of the string before it, or else from the run.
        let (mut padding, mut start) = (padding(run.alignment)?, 0);
        for group in &run.values {
            let text = group.text.as_ref().map(|text| usize::from(text.start)..text.end.into());
            let length = text.as_ref().map(|text| u8::try_from(text.len())).transpose().ok()?;
            self.0.push(Step {
                numbers: group.numbers.counted_from(start as u8),
                padding: std::mem::take(&mut padding),
                size: text.as_ref().map_or(0, |text| text.start - start),
                tail: length.map(Tail::SizedText),
            });
            start = text.map_or(start, |text| text.end);
        }
        self.add_padding(padding, run.size as usize / 8 - start);
        Some(())
    }

    /// Aligns, and then steps over `size` bytes.
    fn add_padding(&mut self, padding: usize, size: usize) {
        match self.0.last_mut() {
            Some(last) if last.tail.is_none() && padding == 0 => last.size += size,
            _ if size == 0 && padding == 0 => {}
            _ => self.0.push(Step { padding, size, ..Step::default() }),
        }
    }

    fn add_tail(&mut self, tail: Tail) {
        match self.0.last_mut() {
            Some(Step { tail: free @ None, .. }) => *free = Some(tail),
            _ => self.0.push(Step { tail: Some(tail), ..Step::default() }),
        }
    }

    /// Goes on to the end of the event, unless it is longer than [`LONGEST`].
    #[inline(always)]
    pub(in crate::ctf) fn decode(
        &self,
        event: &WideView,
        room: &mut Room,
        mut at: Progress,
    ) -> Option<Progress> {
        for step in &self.0 {
            at.align(step.padding);
            let values = room[usize::from(at.written as u8)..].first_chunk_mut()?;
            at.written += step.numbers.put(at.view(event), values);
            at.read += step.size;
            if let Some(tail) = &step.tail {
                at = tail.decode(event, room, at)?;
            }
        }
        (at.read | at.written <= LONGEST).then_some(at)
    }
}

impl Tail {
    #[inline(always)]
    fn decode(&self, event: &WideView, room: &mut Room, mut at: Progress) -> Option<Progress> {
        match *self {
            Self::SizedText(size) => return copy_text(Some(size), event, room, at),
            Self::TerminatedText => return copy_text(None, event, room, at),
            Self::CountedText => return copy_text(Some(last_value(room, at)?), event, room, at),
            Self::Single(word) => {
                at.put_word(room, widen(word.get(at.view(event)) as u32));
                at.read += size_of::<f32>();
            }
            Self::CountedWords(word) => {
                let count = last_value(room, at)?;
                at.put_word(room, count.into());
                for _ in 0..count {
                    at.put_word(room, word.get(at.view(event)));
                    at.read += usize::from(word.size() / 8);
                }
            }
        }
        Some(at)
    }
}

/// The slot that a run fills with its last value, if that is a number.
fn slot_of_last_value(run: &Run) -> Option<u32> {
    let last = run.values.last().filter(|group| group.text.is_none())?.numbers.words().last()?;
    run.used.iter().find_map(|&(word, usage)| match usage {
        Use::Slot(slot) if word == *last => Some(slot),
        _ => None,
    })
}

/// The number that was written last, if it is small.
#[inline(always)]
fn last_value(room: &Room, at: Progress) -> Option<u8> {
    u64::from_le_bytes(*room[(at.written - WORD) as u8 as usize..].first_chunk()?).try_into().ok()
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
fn copy_text(size: Option<u8>, event: &WideView, room: &mut Room, mut at: Progress) -> Option<Progress> {
    let mut copy_piece = |offset: usize| {
        let piece: &[u8; PIECE] = event[(at.read + offset) as u8 as usize..].first_chunk()?;
        put(room, at.written + WORD + offset, piece);
        Some(text::first_zero(piece))
    };
    let mut length = copy_piece(0)?;
    if length == PIECE {
        std::hint::cold_path();
        let (most, mut last) = (size.map_or(LONGEST, usize::from), PIECE);
        while last == PIECE && length < most {
            last = copy_piece(length)?;
            length += last;
        }
    }
    match size {
        Some(size) => {
            length = length.min(size.into());
            at.read += usize::from(size);
        }
        None => at.read += length + 1,
    }
    at.put_word(room, length as u64);
    at.written += length;
    Some(at)
}
