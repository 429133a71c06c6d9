//! The packets of one stream in a file, in their order.
//!
//! Most files are one strand. One that was captured from a board can hold those of several CPUs, and can be
//! a ring whose oldest packet lies in its middle. Only a look at every packet's head finds that out.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use tracebridge_core::{Error, Result, codes};

use super::{
    fields::Reading,
    packet::Packet,
    program::Program,
    senders::{Senders, has_risen},
    walk::{FileWalk, Note, Scanner},
};

/// Each strand reads all heads of its file, and so many senders are more likely damage.
const MOST_STRANDS: usize = 256;
const WHOLE_FILE: Range<u64> = 0..u64::MAX;

/// A position in a strand.
#[derive(Clone, Debug)]
pub(super) struct Strand {
    passes: VecDeque<Pass>,
    /// What is to be said before its first packet.
    opening: Option<Error>,
}

/// One walk through the file.
#[derive(Clone, Debug)]
struct Pass {
    walk: FileWalk,
    /// Where the packets lie that it takes.
    offsets: Range<u64>,
    /// Present if it takes those of one sender only.
    choice: Option<Choice>,
}

#[derive(Clone, Debug)]
struct Choice {
    program: Arc<Program>,
    senders: Senders,
    number: usize,
}

impl Strand {
    /// All packets of the file as they lie.
    pub(super) fn whole(walk: FileWalk) -> Self {
        Self { passes: [Pass { walk, offsets: WHOLE_FILE, choice: None }].into(), opening: None }
    }

    /// The strands of a file, in the order of their senders.
    pub(super) fn all_of(program: &Arc<Program>, walk: FileWalk, scanner: &mut Scanner) -> Result<Vec<Self>> {
        let mut shared = walk.clone();
        shared.takes_any_stream = true;
        let (mut senders, mut rows) = survey(program, shared.clone(), false, scanner)?;
        if senders.are_cpus {
            (senders, rows) = survey(program, shared.clone(), true, scanner)?;
        }
        if let [only] = &rows[..] {
            return Ok(vec![only.strand(walk, None)]);
        }
        // One packet with another id than its neighbours, among whom it counts on, has lost a bit.
        let has_several = rows.iter().filter(|row| row.packets > 1).count() > 1;
        if rows.is_empty()
            || rows.len() > MOST_STRANDS
            || !(has_several || senders.are_cpus || senders.count_apart)
        {
            return Ok(vec![Self::whole(walk)]);
        }
        let mut numbers: Vec<_> = (0..rows.len()).collect();
        numbers.sort_by_key(|&number| senders.known[number].sender);
        let strand = |number: usize| {
            let choice =
                Choice { program: Arc::clone(program), senders: Senders::new(senders.are_cpus), number };
            rows[number].strand(shared.clone(), Some(choice))
        };
        Ok(numbers.into_iter().map(strand).collect())
    }

    /// The next packet. What was noticed before it, or before the end, goes to `notes`.
    pub(super) fn next(&mut self, scanner: &mut Scanner, notes: &mut Vec<Note>) -> Result<Option<Packet>> {
        notes.extend(self.opening.take().map(Note::Warning));
        while let Some(Pass { walk, offsets, choice }) = self.passes.front_mut() {
            let known_notes = notes.len();
            let packet = walk.next(scanner, notes)?;
            let offset = packet.as_ref().map_or(WHOLE_FILE.end - 1, |packet| packet.offset);
            // Every pass over the file notices the same, and only one says it.
            if !offsets.contains(&offset) || choice.as_ref().is_some_and(|choice| choice.number > 0) {
                notes.truncate(known_notes);
            }
            let Some(mut packet) = packet.filter(|_| offset < offsets.end) else {
                self.passes.pop_front();
                continue;
            };
            let is_own =
                choice.as_mut().is_none_or(|it| it.senders.sort(&it.program, &mut packet) == it.number);
            if is_own && offsets.contains(&offset) {
                return Ok(Some(packet));
            }
        }
        Ok(None)
    }
}

/// What the heads of one sender's packets say about their order.
#[derive(Default)]
struct Row {
    packets: u64,
    /// The sequence number and time at its start and at its end.
    first: (Option<Reading>, Option<Reading>),
    last: (Option<Reading>, Option<Reading>),
    /// The packets whose number is not the next one, and those whose number falls.
    jumps: Breaks,
    falls: Breaks,
}

#[derive(Default)]
struct Breaks {
    count: u64,
    last_offset: u64,
}

fn survey(
    program: &Program,
    mut walk: FileWalk,
    are_cpus: bool,
    scanner: &mut Scanner,
) -> Result<(Senders, Vec<Row>)> {
    let (mut senders, mut rows) = (Senders::new(are_cpus), Vec::new());
    while rows.len() <= MOST_STRANDS
        && senders.are_cpus == are_cpus
        && let Some(mut packet) = walk.next(scanner, &mut Vec::new())?.filter(|packet| packet.is_sized)
    {
        let number = senders.sort(program, &mut packet);
        rows.resize_with(senders.known.len(), Row::default);
        rows[number].add(&packet);
    }
    Ok((senders, rows))
}

impl Row {
    fn add(&mut self, packet: &Packet) {
        let (before, now) = (self.last.0, packet.sequence);
        if self.packets == 0 {
            self.first = (now, packet.begin);
        }
        let is_jump = before.zip(now).is_some_and(|(before, now)| now.rise_since(before) != Some(1));
        for (breaks, is_one) in [(&mut self.jumps, is_jump), (&mut self.falls, !has_risen(before, now, 1))] {
            if is_one {
                *breaks = Breaks { count: breaks.count + 1, last_offset: packet.offset };
            }
        }
        self.packets += 1;
        self.last = (now, packet.end.or(packet.begin));
    }

    /// The offset of the oldest packet, if the file's first packets go on from its last.
    fn ring_start(&self) -> Option<u64> {
        let rise = self.first.0?.rise_since(self.last.0?)?;
        let times = self.first.1.zip(self.last.1).filter(|(first, _)| first.is_whole());
        let times_go_on = times.map(|(first, last)| last.value <= first.value);
        let only = |breaks: &Breaks| (breaks.count == 1).then_some(breaks.last_offset);
        match (rise, times_go_on) {
            (_, Some(false)) => None,
            (1, _) => only(&self.jumps).or(only(&self.falls)),
            (_, Some(true)) if has_risen(self.last.0, self.first.0, 1) => only(&self.falls),
            _ => None,
        }
    }

    fn strand(&self, walk: FileWalk, choice: Option<Choice>) -> Strand {
        let pass = |offsets| Pass { walk: walk.clone(), offsets, choice: choice.clone() };
        let Some(start) = self.ring_start() else {
            return Strand { passes: [pass(WHOLE_FILE)].into(), opening: None };
        };
        let cause = "the packets are a ring that has wrapped; they are read from the oldest, which is here";
        let warning = Error::invalid(codes::WRAPPED_RING, cause).remedy("earlier ones were overwritten");
        Strand {
            passes: [pass(start..WHOLE_FILE.end), pass(0..start)].into(),
            opening: Some(walk.file.blame(start, warning)),
        }
    }
}
