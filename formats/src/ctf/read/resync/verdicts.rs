//! Decides which of the events around a fault, or around a leap in time, are real.

use tracebridge_core::{Error, Result};

use super::{
    DOUBTED, State, Walk, cut_event,
    evidence::{Likeness, Pace, likeness},
    search::{Grade, LONGEST_EVENT, Run, Sought},
    trial::{Seen, Trial, Tried},
};
use crate::ctf::read::walk::More;

impl Walk {
    /// The run that shows the event at `place`, whose time leaps, to be garbage.
    pub(super) fn detour(&self, trial: &mut Trial<'_>, more: More, end: u64) -> Result<Sought> {
        let (mut onward, mut place) = (Vec::new(), self.place);
        while onward.len() < 6 * DOUBTED
            && place.bit < end
            && let Tried::Event(event) = trial.event(place, LONGEST_EVENT)?
        {
            place = event.next;
            onward.push(event);
        }
        let is_calm = |pace: Pace| onward.iter().skip(1).all(|event| !pace.is_wild(event.step));
        let goes_on_calmly = onward.len() >= 3 * DOUBTED && self.pace(trial).is_some_and(is_calm);
        if goes_on_calmly || more != More::Coming && place.bit >= end {
            return Ok(Sought::Nothing);
        }
        let mut search = self.search(trial, more, end);
        if more == More::Coming && matches!(search.run_from(self.place)?, Sought::Undecided(_)) {
            return Ok(Sought::Undecided(self.place.bit / 8));
        }
        let last = onward.get(DOUBTED).or(onward.last()).map_or(self.place.bit, |event| event.next.bit);
        let known = [&self.doubted()[..], &onward[..onward.len().min(1)]].concat();
        let run = match search.find(self.first_doubted_byte()..last / 8 + 1, &known)? {
            Sought::Run(run) if run.grade > Grade::Decodes && run.events.len() >= Grade::Near.length() => run,
            Sought::Run(_) => return Ok(Sought::Nothing),
            other => return Ok(other),
        };
        // If the events lead to the run anyway, a wrong time may be all that is wrong with them.
        let is_off_row = onward.iter().all(|event| event.start != run.start.bit);
        let is_garbage = is_off_row && (run.grade == Grade::Near || run.meeting(&onward).is_none());
        Ok(if is_garbage { Sought::Run(run) } else { Sought::Nothing })
    }

    /// Does not wait for the end of a long event if sound ones go on inside it.
    pub(super) fn step_over_false_length(
        &mut self,
        trial: &mut Trial<'_>,
        more: More,
        end: u64,
    ) -> Result<()> {
        let start = self.place.bit / 8;
        if self.mends && (more == More::Paused || trial.file.size - start > LONGEST_EVENT) {
            let bytes = self.first_doubted_byte()..start + LONGEST_EVENT;
            let sought = self.search(trial, More::Paused, end).find(bytes, &self.doubted())?;
            if let Sought::Run(run @ Run { grade: Grade::Near, .. }) = sought {
                self.skip_to(trial, run, cut_event())?;
            }
        }
        Ok(())
    }

    pub(super) fn skip_to(&mut self, trial: &mut Trial<'_>, mut run: Run, cause: Error) -> Result<()> {
        self.settle(trial, Some(&mut run))?;
        // A first event that is out of order has lost the low bytes of its timestamp.
        if let (Some(pace), [first, second, ..]) = (self.pace(trial), &run.events[..]) {
            let is_early = run.grade == Grade::Near && first.next.clock.value() < self.place.clock.value();
            if is_early || pace.is_fall(second.step) {
                run.start_from(second.start);
            }
        }
        self.state = State::Skipping { cause, resume: run.start };
        Ok(())
    }

    /// Takes back the events next to the damage that it may have touched, before it and in the `run` after it.
    pub(super) fn settle(&mut self, trial: &mut Trial<'_>, run: Option<&mut Run>) -> Result<()> {
        let resume = run.as_ref().map_or(u64::MAX, |run| run.start.bit);
        while self.doubted().last().is_some_and(|last| last.start >= resume) {
            self.take_back();
        }
        let Some(&last) = self.doubted().last() else { return Ok(()) };
        let pace = self.pace(trial);
        let likeness = likeness(trial, &last, self.latest.iter().rev().skip(1))?;
        let is_sound = match (last.next.bit.saturating_sub(resume), run) {
            (0, _) => {
                let step = trial.header_step(last.next)?;
                let has_next_time = pace.zip(step).is_some_and(|(pace, step)| pace.is_near(step));
                let is_only_time = !last.has_values && pace.is_some_and(|pace| pace.is_near(last.step));
                last.next.bit == resume || has_next_time || is_only_time || likeness == Likeness::EndsAlike
            }
            // The lost bytes may as well be the first of the run's event, whose header then is not its own.
            (overlap, Some(run))
                if overlap < pace.map_or(16, Pace::stamp_bits) && likeness != Likeness::Differs =>
            {
                run.start_from(last.next.bit);
                likeness == Likeness::EndsAlike
            }
            _ => false,
        };
        if !is_sound {
            self.take_back();
        }
        Ok(())
    }

    /// Whether the time of `event` is wild after times that were not.
    pub(super) fn is_leap(&self, trial: &Trial<'_>, event: &Seen) -> bool {
        let is_wild = |pace: Option<Pace>, event: &Seen| {
            event.start != self.first && pace.is_some_and(|pace| pace.is_wild(event.step))
        };
        // Most steps are calm at any pace, which is costly to work out.
        let stream = &trial.program.streams[trial.head.class];
        if stream.has_mixed_stamps || !is_wild(Pace::of(stream.stamp_bits, std::iter::empty()), event) {
            return false;
        }
        let pace = self.pace(trial);
        let mut earlier =
            self.latest.iter().rev().filter(|earlier| earlier.start < event.start).take(DOUBTED);
        is_wild(pace, event) && !earlier.any(|earlier| is_wild(pace, earlier))
    }

    /// Takes back the latest events from a leap on, now that damage follows them.
    pub(super) fn doubt_leaps(&mut self, trial: &Trial<'_>) {
        let leap = self.doubted().into_iter().find(|event| self.is_leap(trial, event));
        while leap.is_some_and(|leap| self.place.bit > leap.start) {
            self.take_back();
        }
    }
}
