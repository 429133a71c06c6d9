//! Reads a stream that has no packets in stretches of whole events, and finds its way back after damage.
//!
//! Nothing marks where such events start. When bytes are lost, the event that they belonged to still decodes,
//! with bytes of the next one, and only a later one fails. So the latest few are held back, and an event is
//! kept only with [`evidence`] that it is real. Specified in `spec/ctf.md`.

mod evidence;
mod search;
mod trial;
mod verdicts;

use std::{collections::VecDeque, sync::Arc};

use tracebridge_core::{Error, ErrorKind, Result, codes};

pub(super) use self::trial::has_unknown_event;
use self::{
    evidence::Pace,
    search::{Search, Sought},
    trial::{Place, Seen, Trial, Tried},
};
use super::{
    file::{Buffer, DataFile},
    packet::{Packet, Stretch},
    program::Program,
    stray,
    walk::{More, Note},
};

/// A stretch ends after about so many bits.
const LONGEST_STRETCH: u64 = 8 << 20;
/// How many of the latest events are remembered, and how many of those can still be taken back.
const REMEMBERED: usize = 64;
const DOUBTED: usize = 4;
/// How far into a file its first sound event is looked for, just to name it in an error.
const LATEST_START: u64 = 1 << 20;

/// A position in a packet that has no size.
#[derive(Clone, Debug)]
pub(super) struct Stretches {
    pub(super) head: Packet,
    walk: Box<Walk>,
}

#[derive(Clone, Debug)]
struct Walk {
    /// Whether damage is stepped over. If not, it is left for the job that decodes it to report.
    mends: bool,
    /// Where the next event to try starts.
    place: Place,
    /// The bit up to which events were handed out or skipped.
    done: u64,
    latest: VecDeque<Seen>,
    /// The first event ever seen, whose step is from no time.
    first: u64,
    state: State,
    has_begun: bool,
}

#[derive(Clone, Debug)]
enum State {
    Reading,
    /// Nothing from `place` up to the byte `next` starts a run.
    Searching {
        cause: Error,
        next: u64,
    },
    /// The events up to `place` are sound, and then the run at `resume`.
    Skipping {
        cause: Error,
        resume: Place,
    },
    Done,
}

/// The end of a stretch.
enum Until {
    Bit(u64),
    FileEnd,
}

impl Stretches {
    pub(super) fn new(head: Packet, mends: bool) -> Self {
        let walk = Box::new(Walk::new(&head, mends));
        Self { head, walk }
    }

    /// The first byte that it may still have to read.
    pub(super) fn needed_from(&self) -> u64 {
        let Walk { done, place, latest, state, mends, .. } = &*self.walk;
        match state {
            State::Done => u64::MAX,
            State::Searching { next, .. } if *done == place.bit => *next,
            _ => latest.front().filter(|_| *mends).map_or(*done, |oldest| oldest.start.min(*done)) / 8,
        }
    }

    /// The next stretch as a packet of its own, or none for now. Damage before it goes to `notes`.
    pub(super) fn next(
        &mut self,
        program: &Program,
        file: &Arc<DataFile>,
        more: More,
        buffer: &mut Buffer,
        notes: &mut Vec<Note>,
    ) -> Result<Option<Packet>> {
        let walk = &mut *self.walk;
        let mut trial = Trial::new(program, &self.head, file, buffer);
        let Some(until) = walk.advance(&mut trial, more, notes)? else { return Ok(None) };
        let (origin, goes_on) = (walk.place.origin, matches!(until, Until::Bit(_)));
        let end = if let Until::Bit(end) = until { end } else { 8 * file.size };
        let events = std::mem::replace(&mut walk.done, end) - 8 * origin..end - 8 * origin;
        let continues = std::mem::replace(&mut walk.has_begun, true);
        let mut packet = self.head.clone();
        if continues {
            (packet.begin, packet.end, packet.sequence, packet.discarded) = (None, None, None, None);
        }
        let (file, size, stretch) = (Arc::clone(file), file.size - origin, Stretch { continues, goes_on });
        Ok(Some(Packet { file, offset: origin, size, events, stretch, ..packet }))
    }
}

/// The error for a packet whose first bytes are no event, if sound events start later.
pub(super) fn late_start(
    program: &Program,
    packet: &Packet,
    more: More,
    buffer: &mut Buffer,
) -> Result<Option<Error>> {
    let mut trial = Trial::new(program, packet, &packet.file, buffer);
    let mut walk = Walk::new(packet, true);
    let cause = loop {
        match trial.event(walk.place, u64::MAX)? {
            Tried::Event(event) if walk.latest.len() < DOUBTED => walk.accept(event),
            Tried::Bad(cause) if cause.kind() == ErrorKind::Invalid => break cause,
            Tried::Cut if more == More::Never => break cut_event(),
            _ => return Ok(None),
        }
    };
    let end = walk.end_of_events(&mut trial)?;
    walk.doubt_leaps(&trial);
    let bytes = walk.first_doubted_byte()..packet.offset + LATEST_START;
    let Sought::Run(mut run) = walk.search(&mut trial, More::Never, end).find(bytes, &walk.doubted())? else {
        return Ok(None);
    };
    walk.settle(&mut trial, Some(&mut run))?;
    // Skipping would lose sound events, or the packet's head.
    if !walk.latest.is_empty() || packet.events.start > 0 {
        return Ok(None);
    }
    let error = packet.blame(0, cause).skipping(packet.size, 0);
    stray::suggest_skip(error, &packet.file, packet.offset, Some(run.start.bit / 8), buffer).map(Some)
}

fn cut_event() -> Error {
    Error::invalid(codes::BAD_EVENT, "the event states a length that runs over those after it")
}

impl Walk {
    fn new(head: &Packet, mends: bool) -> Self {
        let place = Place::first_of(head);
        let (done, first) = (place.bit, place.bit);
        Self { mends, place, done, latest: VecDeque::new(), first, state: State::Reading, has_begun: false }
    }

    /// Goes on until there is a stretch to hand out, or until more bytes are needed.
    fn advance(&mut self, trial: &mut Trial<'_>, more: More, notes: &mut Vec<Note>) -> Result<Option<Until>> {
        let end = self.end_of_events(trial)?;
        loop {
            match std::mem::replace(&mut self.state, State::Reading) {
                State::Done => {
                    self.state = State::Done;
                    return Ok(None);
                }
                State::Reading => {
                    let until = self.read(trial, more, end)?;
                    if !matches!(self.state, State::Searching { .. } | State::Skipping { .. }) {
                        return Ok(until);
                    }
                }
                State::Searching { cause, next } => {
                    let is_settled = self.done == self.place.bit && next > self.place.bit / 8 + 1;
                    match self.search(trial, more, end).find(next..u64::MAX, &self.doubted())? {
                        Sought::Run(run) => self.skip_to(trial, run, cause)?,
                        Sought::Undecided(next) => {
                            self.state = State::Searching { cause, next };
                            if 8 * next <= self.place.bit {
                                return Ok(None);
                            }
                            self.settle(trial, None)?;
                            return Ok(self.until(self.place.bit));
                        }
                        Sought::Nothing if is_settled => {
                            let resume =
                                Place { origin: trial.file.size, bit: 8 * trial.file.size, ..self.place };
                            self.state = State::Skipping { cause, resume };
                        }
                        Sought::Nothing => return Ok(Some(self.finish())),
                    }
                }
                State::Skipping { cause, resume } => {
                    if let Some(until) = self.until(self.place.bit) {
                        self.state = State::Skipping { cause, resume };
                        return Ok(Some(until));
                    }
                    let start = self.place.bit / 8;
                    let skipped = (resume.bit / 8).saturating_sub(start);
                    notes.push(Note::Damage(trial.file.blame(start, cause).skipping(skipped, 0)));
                    self.first = if self.latest.is_empty() { resume.bit } else { self.first };
                    self.place = resume;
                    self.done = resume.bit;
                }
            }
        }
    }

    /// Takes events until a stretch is full, the bytes run out, or there is damage.
    fn read(&mut self, trial: &mut Trial<'_>, more: More, end: u64) -> Result<Option<Until>> {
        while self.place.bit - self.done < LONGEST_STRETCH || self.doubted().len() < DOUBTED {
            if self.place.bit >= end {
                return Ok(match more {
                    More::Never => Some(self.finish()),
                    More::Coming => self.until_doubted(),
                    More::Paused => self.until(self.place.bit),
                });
            }
            let cause = match trial.event(self.place, u64::MAX)? {
                Tried::Event(event) if self.mends && self.is_leap(trial, &event) => {
                    match self.detour(trial, more, end)? {
                        Sought::Nothing => self.accept(event),
                        Sought::Undecided(_) => return Ok(self.until_doubted()),
                        Sought::Run(run) => {
                            let cause = "the bytes here pass for an event, but its time fits no other";
                            self.skip_to(trial, run, Error::invalid(codes::BAD_EVENT, cause))?;
                            return Ok(None);
                        }
                    }
                    continue;
                }
                Tried::Event(event) => {
                    self.accept(event);
                    continue;
                }
                Tried::Cut if more != More::Never => {
                    self.step_over_false_length(trial, more, end)?;
                    let is_reading = matches!(self.state, State::Reading);
                    return Ok(self.until_doubted().filter(|_| is_reading));
                }
                _ if !self.mends => return Ok(Some(self.finish())),
                Tried::Cut => cut_event(),
                Tried::Bad(cause) => cause,
            };
            self.doubt_leaps(trial);
            self.state = State::Searching { cause, next: self.first_doubted_byte() };
            return Ok(None);
        }
        Ok(self.until_doubted())
    }

    fn accept(&mut self, event: Seen) {
        if self.latest.len() == REMEMBERED {
            self.latest.pop_front();
        }
        self.latest.push_back(event);
        self.place = event.next;
    }

    fn take_back(&mut self) {
        let Some(last) = self.latest.pop_back() else { return };
        let clock = self.latest.back().map(|event| event.next.clock).unwrap_or_default();
        self.place = Place { bit: last.start, clock, ..self.place };
    }

    /// The latest events, as far as they can still be taken back.
    fn doubted(&self) -> Vec<Seen> {
        let latest = self.latest.range(self.latest.len().saturating_sub(DOUBTED)..);
        latest.filter(|event| event.start >= self.done).copied().collect()
    }

    fn first_doubted_byte(&self) -> u64 {
        self.doubted().first().map_or(self.place.bit, |event| event.start) / 8 + 1
    }

    fn pace(&self, trial: &Trial<'_>) -> Option<Pace> {
        let latest = self.latest.iter().filter(|event| event.start != self.first);
        Pace::of(trial.program.streams[trial.head.class].stamp_bits, latest)
    }

    fn search<'a, 'b>(&self, trial: &'a mut Trial<'b>, more: More, end: u64) -> Search<'a, 'b> {
        // The very latest events may be the garbage.
        let clock = self.doubted().first().map_or(self.place.clock, |event| event.next.clock);
        Search { pace: self.pace(trial), trial, clock, more, end }
    }

    /// The bit from which no event starts. Zeros at the end are unused, unless events have no times.
    fn end_of_events(&self, trial: &mut Trial<'_>) -> Result<u64> {
        let is_stamped = trial.program.streams[trial.head.class].stamp_bits.is_some();
        Ok(8 * if is_stamped { trial.buffer.zero_tail(trial.file)? } else { trial.file.size })
    }

    fn until(&self, bit: u64) -> Option<Until> {
        (bit > self.done).then_some(Until::Bit(bit))
    }

    fn until_doubted(&self) -> Option<Until> {
        let doubted = self.doubted();
        self.until(doubted.first().filter(|_| self.mends).map_or(self.place.bit, |event| event.start))
    }

    fn finish(&mut self) -> Until {
        self.state = State::Done;
        Until::FileEnd
    }
}
