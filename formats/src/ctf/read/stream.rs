//! Puts the packets of a stream's files in order, and drops repeated ones.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    sync::Arc,
};

use tracebridge_core::{
    Result, Section, Window,
    model::{ClockId, StreamId},
};

use super::{
    fields::Reading,
    file::Buffer,
    packet::Packet,
    placing::{Counters, Placed, Step},
    program::Program,
    strand::Strand,
    walk::{Note, Scanner},
};

/// A file, with its next packet and the notes before that.
#[derive(Clone, Debug)]
pub(super) struct Peeked {
    pub(super) walk: Strand,
    pub(super) notes: Vec<Note>,
    pub(super) packet: Option<Packet>,
}

impl Peeked {
    pub(super) fn new(mut walk: Strand, scanner: &mut Scanner) -> Result<Self> {
        let mut notes = Vec::new();
        let packet = walk.next(scanner, &mut notes)?;
        Ok(Self { walk, notes, packet })
    }
}

/// A position in a stream.
#[derive(Clone, Debug)]
pub(super) struct StreamWalk {
    pub(super) program: Arc<Program>,
    pub(super) id: StreamId,
    pub(super) clock: Option<ClockId>,
    /// Packets are not decoded if they lie outside one of these.
    pub(super) windows: Vec<Arc<Window>>,
    /// If there are any, nor are those whose numbers lie outside these.
    pub(super) sections: Option<Arc<[Section]>>,
    thorough: bool,
    files: Vec<Peeked>,
    /// The files that have another packet, by its place.
    queue: BinaryHeap<Reverse<((u64, u64), usize)>>,
    counters: Counters,
}

impl StreamWalk {
    pub(super) fn new(
        program: &Arc<Program>,
        id: StreamId,
        clock: Option<ClockId>,
        files: Vec<Peeked>,
        thorough: bool,
    ) -> Self {
        let places = files.iter().enumerate();
        let queue =
            places.filter_map(|(index, file)| Some(Reverse((place(file.packet.as_ref()?), index)))).collect();
        let (program, counters) = (Arc::clone(program), Counters::default());
        Self { program, id, clock, windows: Vec::new(), sections: None, thorough, files, queue, counters }
    }

    /// Appends the next packet with the notes around it, and returns its size. None at the end.
    pub(super) fn next(&mut self, scanner: &mut Scanner, steps: &mut VecDeque<Step>) -> Result<Option<u64>> {
        let Some((file, packet)) = self.pop(steps) else { return Ok(None) };
        let mut copies = Vec::new();
        while self.upcoming().map_or(Ok(false), |other| is_copy(other, &packet))? {
            copies.extend(self.pop(steps).map(|(file, _)| file));
        }
        let mut last_notes = Vec::new();
        for &index in [file].iter().chain(&copies) {
            let file = &mut self.files[index];
            file.packet = file.walk.next(scanner, &mut file.notes)?;
            match &file.packet {
                Some(packet) => self.queue.push(Reverse((place(packet), index))),
                None => last_notes.append(&mut file.notes),
            }
        }
        let size = if packet.is_sized { packet.size } else { (packet.events.end - packet.events.start) / 8 };
        let is_last = self.files[file].packet.is_none() && !packet.stretch.goes_on;
        let is_wanted = self.is_wanted(&packet);
        let placed = self.counters.place(packet, self.thorough, steps);
        let placed = Placed { file, copies, is_last, is_wanted, ..placed };
        steps.push_back(Step::Packet(Box::new(placed)));
        steps.extend(last_notes.into_iter().map(Step::Note));
        Ok(Some(size))
    }

    /// The size of the widest timestamp of its events. Asked before the first packet is taken.
    pub(super) fn stamp_bits(&self) -> Option<u8> {
        self.program.streams[self.upcoming()?.class].stamp_bits
    }

    /// Whether no packet is left.
    pub(super) fn is_done(&self) -> bool {
        self.queue.is_empty()
    }

    fn pop(&mut self, steps: &mut VecDeque<Step>) -> Option<(usize, Packet)> {
        let Reverse((_, index)) = self.queue.pop()?;
        steps.extend(self.files[index].notes.drain(..).map(Step::Note));
        Some((index, self.files[index].packet.take()?))
    }

    fn upcoming(&self) -> Option<&Packet> {
        self.files[self.queue.peek()?.0.1].packet.as_ref()
    }

    fn is_wanted(&self, packet: &Packet) -> bool {
        if let Some(sections) = &self.sections {
            return Section::any_has(sections, packet.number);
        }
        let (Some(clock), Some((first, last))) = (self.clock, time_range(packet, self.upcoming())) else {
            return true;
        };
        self.windows.iter().all(|window| window.touches(clock, first, last))
    }
}

/// What orders the packets of different files. A narrow begin time can wrap, so it is the last resort.
fn place(packet: &Packet) -> (u64, u64) {
    let sequence = packet.sequence.map(|sequence| sequence.value);
    match packet.begin {
        Some(begin) if begin.is_whole() || sequence.is_none() => (begin.value, sequence.unwrap_or(0)),
        _ => (0, sequence.unwrap_or(0)),
    }
}

/// Two runs of a tracer with a fixed UUID can have packets that differ in nothing but their events.
fn is_copy(one: &Packet, other: &Packet) -> Result<bool> {
    const STEP: u64 = 1 << 20;
    let facts = |packet: &Packet| (packet.size, packet.begin, packet.end, packet.sequence);
    if facts(one) != facts(other) || (one.sequence.is_none() && one.events != other.events) {
        return Ok(false);
    }
    let end = one.events.end.min(other.events.end) / 8;
    let mut first = Buffer::default();
    let mut second = Buffer::default();
    for start in (one.events.start.div_ceil(8)..end).step_by(STEP as usize) {
        let length = STEP.min(end - start) as usize;
        let ones = first.get(&one.file, one.offset + start, length)?;
        let others = second.get(&other.file, other.offset + start, length)?;
        // A copy may be cut short.
        let common = ones.len().min(others.len());
        if ones[..common] != others[..common] {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The times that a packet's events can have, or none if only decoding it can tell.
///
/// Tracers get bounds wrong, so the range also reaches from the packet's first event to the first
/// event of the next one. That is right if either the bounds are, or the events are in order.
fn time_range(packet: &Packet, next: Option<&Packet>) -> Option<(u64, u64)> {
    let whole = |reading: Option<Reading>| Some(reading.filter(|reading| reading.is_whole())?.value);
    let (begin, first) = (whole(packet.begin)?, packet.first_time?);
    // A crash leaves an end time of 0.
    let end = whole(packet.end).filter(|&end| end != 0).unwrap_or(begin);
    let next_first = match next {
        Some(next) => whole(next.begin)?.max(next.first_time.or(whole(next.end))?),
        None => u64::MAX,
    };
    let is_in_order = begin <= end && begin.max(first) <= next_first;
    (is_in_order && packet.cut.is_none()).then_some((begin.min(first), end.max(next_first)))
}
