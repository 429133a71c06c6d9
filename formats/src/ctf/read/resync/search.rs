//! Finds the next run: a row of events too long and too orderly to be chance.

use std::ops::Range;

use tracebridge_core::Result;

use super::{
    evidence::{Likeness, Pace, likeness},
    trial::{Place, Seen, Trial, Tried},
};
use crate::ctf::read::{fields::Counter, walk::More};

/// A longer event is taken for garbage in a search, which would else not be linear.
pub(super) const LONGEST_EVENT: u64 = 4096;

/// Why a run is believed, from the weakest reason to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    /// Its events can be decoded.
    Decodes,
    /// Their times rise calmly too.
    Calm,
    /// They also go on from the time of the last sound event.
    Near,
}

impl Grade {
    /// How many events make a run.
    pub(super) fn length(self) -> usize {
        match self {
            Self::Decodes => 24,
            Self::Calm => 12,
            Self::Near => 6,
        }
    }
}

#[derive(Debug)]
pub(super) struct Run {
    pub(super) grade: Grade,
    /// Where its first believable event starts, or would.
    pub(super) start: Place,
    pub(super) events: Vec<Seen>,
}

impl Run {
    /// Gives up its events that start before `bit`.
    pub(super) fn start_from(&mut self, bit: u64) {
        for event in self.events.extract_if(.., |event| event.start < bit) {
            self.start = event.next;
        }
    }

    /// The first place where an event ends in both it and `other`.
    pub(super) fn meeting(&self, other: &[Seen]) -> Option<u64> {
        let mut ends = self.events.iter().map(|event| event.next.bit);
        ends.find(|&end| other.iter().any(|event| event.next.bit == end))
    }
}

pub(super) enum Sought {
    Run(Run),
    /// Bytes that are still to come decide about the run from this byte.
    Undecided(u64),
    Nothing,
}

pub(super) struct Search<'a, 'b> {
    pub(super) trial: &'a mut Trial<'b>,
    pub(super) pace: Option<Pace>,
    /// That of the last sound event.
    pub(super) clock: Counter,
    pub(super) more: More,
    /// The bit from which there are no events: only zeros, or the file's end.
    pub(super) end: u64,
}

impl Search<'_, '_> {
    /// The first run that starts at one of `bytes`, and not where one of `known` does.
    pub(super) fn find(&mut self, bytes: Range<u64>, known: &[Seen]) -> Result<Sought> {
        let mut undecided = None;
        let mut byte = bytes.start;
        while byte < bytes.end.min(self.end.div_ceil(8)) {
            let is_known = known.iter().any(|event| event.start == 8 * byte);
            match if is_known { Sought::Nothing } else { self.run_at(byte)? } {
                Sought::Nothing => byte += 1,
                Sought::Undecided(_) if self.more == More::Coming => return Ok(Sought::Undecided(byte)),
                Sought::Undecided(_) => {
                    undecided.get_or_insert(byte);
                    byte += 1;
                }
                Sought::Run(run) => match self.against_rivals(run)? {
                    Ok(sought) => return Ok(sought),
                    Err(later) => byte = later,
                },
            }
        }
        let is_open = self.more != More::Never && byte < bytes.end;
        Ok(undecided.or(is_open.then_some(byte)).map_or(Sought::Nothing, Sought::Undecided))
    }

    /// What remains of `run` beside other ways to read its first bytes. Else the byte from which to look on.
    fn against_rivals(&mut self, mut run: Run) -> Result<Result<Sought, u64>> {
        let first = run.start.origin;
        let doubted = if run.grade == Grade::Decodes { 4 } else { 1 };
        let end_of = |events: &[Seen]| events.last().map_or(first, |last| last.next.bit / 8);
        let mut agreed = 0;
        for byte in first + 1..=end_of(&run.events[..doubted.min(run.events.len())]) {
            let is_own = run.events.iter().any(|event| event.next.bit == 8 * byte);
            match self.run_at(byte)? {
                Sought::Undecided(_) if self.more == More::Coming => return Ok(Ok(Sought::Undecided(first))),
                Sought::Run(rival) if rival.grade > run.grade => return Ok(Err(byte)),
                Sought::Run(rival) if rival.grade == run.grade && !is_own => match run.meeting(&rival.events)
                {
                    Some(meeting) => agreed = agreed.max(meeting),
                    None => return Ok(Err(end_of(&run.events).max(byte))),
                },
                _ => {}
            }
        }
        run.start_from(agreed);
        // Without times, garbage can pass for an event and end just where a real one starts.
        while run.grade == Grade::Decodes
            && let [first, others @ ..] = &run.events[..]
            && others.len() + 2 >= run.grade.length()
            && likeness(self.trial, first, others.iter())? < Likeness::Matches
        {
            run.start_from(first.next.bit);
        }
        Ok(Ok(Sought::Run(run)))
    }

    fn run_at(&mut self, byte: u64) -> Result<Sought> {
        self.run_from(Place { origin: byte, bit: 8 * byte, clock: self.clock })
    }

    /// The run that starts at `start`, if one does.
    pub(super) fn run_from(&mut self, start: Place) -> Result<Sought> {
        let (mut events, mut place) = (Vec::new(), start);
        let undecided = Sought::Undecided(start.bit / 8);
        loop {
            let grade = self.grade(&events);
            // That a row ends just where the data does is evidence too.
            let enough = match place.bit >= self.end || place.bit + 8 > 8 * self.trial.file.size {
                _ if events.len() >= grade.length() => 0,
                true if self.more == More::Coming => return Ok(undecided),
                true if grade == Grade::Near && self.more == More::Never => 1,
                true if grade == Grade::Decodes => 6,
                true => 2,
                false => match self.trial.event(place, LONGEST_EVENT)? {
                    Tried::Event(event) => {
                        place = event.next;
                        events.push(event);
                        continue;
                    }
                    Tried::Bad(_) => return Ok(Sought::Nothing),
                    Tried::Cut if self.more == More::Never => grade.length() / 2,
                    Tried::Cut => return Ok(undecided),
                },
            };
            return Ok(match events.first() {
                Some(first)
                    if self.pace.is_some() && self.trial.bytes(first)?.iter().all(|&byte| byte == 0) =>
                {
                    Sought::Nothing
                }
                _ if events.len() >= enough => Sought::Run(Run { grade, start, events }),
                _ if self.more == More::Never => Sought::Nothing,
                _ => undecided,
            });
        }
    }

    fn grade(&self, events: &[Seen]) -> Grade {
        let (Some(pace), [first, later @ ..]) = (self.pace, events) else { return Grade::Decodes };
        let steps = || later.iter().map(|event| event.step);
        if steps().any(|step| pace.is_wild(step)) || events.iter().all(|event| event.step == 0) {
            return Grade::Decodes;
        }
        if pace.is_near(first.step) {
            return Grade::Near;
        }
        // Garbage with a small number for its time shows in a first step unlike the others.
        let largest_other = steps().skip(1).max().unwrap_or(u64::MAX);
        let starts_alike = steps().next().is_some_and(|step| step <= largest_other.saturating_mul(16));
        if starts_alike && steps().any(|step| step > 0) { Grade::Calm } else { Grade::Decodes }
    }
}
