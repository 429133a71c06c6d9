//! Decodes some packets of a stream into batches. A job can stop after any event and go on later,
//! on any thread, so a packet need not fit into memory.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use tracebridge_core::{
    Batch, Error, ErrorKind, Head, Limit, Result, Seal, codes,
    model::{Mark, MarkKind, StreamId},
};

use super::{
    draft::{self, Opened},
    fast_path::{FastPath, Share},
    fields::{Counter, Decoder, Fault, Registers},
    file::{Buffer, DataFile},
    packet::Packet,
    placing::{Placed, Step},
    program::Program,
    stray,
    walk::Note,
    zeros,
};
use crate::ctf::{
    hints::{Hint, PACKET_SIZE_PATH, PacketHint},
    origin::{SEAL_CHUNK, seal_chunk},
};

/// The least that a packet counts for towards a batch, because its mark takes memory too.
pub(super) const PACKET_COST: u64 = 512;
/// What is read beyond a batch's share, for the event that straddles its end.
const OVERHANG: usize = 512;

/// What is the same for all jobs of a source.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rules {
    /// How many bytes of input make a batch.
    pub(super) batch_bytes: u64,
    pub(super) salvage: bool,
    pub(super) seals: bool,
}

/// An event's time and place.
#[derive(Clone, Debug)]
pub(super) struct Sighting {
    pub(super) time: u64,
    pub(super) file: Arc<DataFile>,
    pub(super) offset: u64,
}

/// A batch, and what was noticed while it was made.
#[derive(Default)]
pub(super) struct Output {
    pub(super) batch: Batch,
    /// Damage ends the batch.
    pub(super) notes: Vec<Note>,
    /// What stops reading even when salvaging.
    pub(super) failure: Option<Error>,
    pub(super) bytes_done: u64,
    pub(super) seal: Seal,
    pub(super) first: Option<Sighting>,
    /// The first event that is earlier than the one before it, and the time of that one.
    pub(super) fall: Option<(Sighting, u64)>,
    pub(super) last_time: u64,
    /// How much of [`Rules::batch_bytes`] is used up.
    cost: u64,
}

/// Some consecutive steps of a stream, and how far they are done.
pub(super) struct Job {
    program: Arc<Program>,
    stream: StreamId,
    rules: Rules,
    steps: VecDeque<Step>,
    /// The events that remain of the first step, once its packet has been begun.
    remaining: Option<Range<u64>>,
    /// Where the unused end of that packet starts, in bits.
    zeros: Option<u64>,
    /// That packet in memory, if it had to be verified or decompressed.
    opened: Option<Arc<Opened>>,
    registers: Registers,
}

impl Job {
    pub(super) fn new(
        program: &Arc<Program>,
        stream: StreamId,
        rules: Rules,
        steps: VecDeque<Step>,
        clock: Counter,
    ) -> Self {
        let registers = program.registers(clock);
        Self {
            program: Arc::clone(program),
            stream,
            rules,
            steps,
            remaining: None,
            zeros: None,
            opened: None,
            registers,
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.steps.is_empty()
    }

    /// The stream's clock after the events so far.
    pub(super) fn clock(&self) -> Counter {
        self.registers.clock
    }

    /// Makes the next batch, in the memory of `batch`.
    pub(super) fn next(&mut self, mut batch: Batch, buffer: &mut Buffer) -> Output {
        batch.clear();
        let mut out = Output { batch, ..Output::default() };
        while out.cost < self.rules.batch_bytes {
            match self.steps.pop_front() {
                None => break,
                Some(Step::Note(note)) => self.note(note, &mut out),
                Some(Step::Packet(placed)) => match self.packet(&placed, buffer, &mut out) {
                    Ok(()) if self.remaining.is_some() => self.steps.push_front(Step::Packet(placed)),
                    Ok(()) => {}
                    Err(failure) => {
                        out.failure = Some(failure);
                        self.steps.clear();
                    }
                },
            }
        }
        out
    }

    fn note(&self, note: Note, out: &mut Output) {
        if let Note::Damage(error) = &note {
            if self.rules.salvage {
                out.batch.push_mark(Mark::gap(Some(self.stream), error.finding().skipped_bytes));
            }
            out.cost = u64::MAX;
        }
        out.notes.push(note);
    }

    /// Goes on with a packet until it is done, or the batch is.
    fn packet(&mut self, placed: &Placed, buffer: &mut Buffer, out: &mut Output) -> Result<()> {
        let mut events = match self.remaining.take() {
            Some(events) => events,
            None => self.begin(placed, buffer, out)?,
        };
        let opened = self.opened.clone();
        let packet = opened.as_ref().map_or(&placed.packet, |opened| &opened.packet);
        let (start, mut least) = (events.start, 1);
        let fault = loop {
            if events.start >= self.zeros.unwrap_or(events.end) {
                if !packet.is_sized || packet.draft.is_some() || events.is_empty() {
                    break None;
                }
                if !zeros::could_be_event(&self.program, packet, &self.registers) {
                    break Some(Fault::Bad(zeros::damage(events.end - events.start)));
                }
                self.zeros = None;
            }
            if out.cost >= self.rules.batch_bytes {
                out.bytes_done += events.start / 8 - start / 8;
                self.remaining = Some(events);
                return Ok(());
            }
            let (share, before) = (self.rules.batch_bytes - out.cost, events.start);
            let offset = packet.offset + events.start / 8;
            let bytes = match &opened {
                Some(opened) => &opened.bytes[(events.start / 8) as usize..],
                None => buffer.padded(&packet.file, offset, least, share as usize + OVERHANG)?,
            };
            let stop = (events.start / 8 + share).saturating_mul(8).min(self.zeros.unwrap_or(events.end));
            let fault = self.events(packet, bytes, &mut events, stop, out);
            out.cost = out.cost.saturating_add(events.start / 8 - before / 8);
            match fault {
                None => {}
                Some(Fault::Short(needed)) if needed <= events.end => {
                    let size = needed.div_ceil(8) - events.start / 8;
                    if let Err(error) =
                        self.program.limits.check(Limit::BlockSize, size, "the size of an event")
                    {
                        break Some(Fault::Bad(error));
                    }
                    least = 2 * size as usize;
                }
                fault => break fault,
            }
        };
        out.bytes_done += (if packet.stretch.goes_on { events.end / 8 } else { packet.size }) - start / 8;
        if let Some(note) = self.ending(packet, events.start, fault, buffer)? {
            self.note(note, out);
        }
        Ok(())
    }

    /// Adds the marks that come before a packet's events, and returns the events to decode.
    fn begin(&mut self, placed: &Placed, buffer: &mut Buffer, out: &mut Output) -> Result<Range<u64>> {
        let (packet, registers) = (&placed.packet, &mut self.registers);
        registers.slots.fill(0);
        registers.slots[..packet.slots.len()].copy_from_slice(&packet.slots);
        let previous_end = placed.previous_end.map(|end| registers.clock.at(end).value());
        registers.clock = packet.begin.map_or(registers.clock, |begin| registers.clock.at(begin));
        let begin = packet.begin.map(|_| registers.clock.value());
        let end = packet.end.map(|end| registers.clock.at(end).value());
        let mark = |kind, time, end, count| {
            let mut mark = Mark::new(kind, Some(self.stream));
            (mark.time, mark.end, mark.count) = (time, end, count);
            mark
        };
        // The 2010 proposal counts the events that were lost before a packet, not up to its end.
        let counted_until = if packet.draft.is_some() { begin } else { end };
        let losses = [
            (MarkKind::LostEvents, placed.lost_events, counted_until),
            (MarkKind::LostPackets, placed.lost_packets, begin),
        ];
        for (kind, count, until) in losses.into_iter().filter(|&(_, count, _)| count > 0) {
            let (from, until) = previous_end.zip(until).map(|(from, until)| (from, until.max(from))).unzip();
            out.batch.push_mark(mark(kind, from, until, Some(count)));
        }
        if placed.is_wanted && !packet.stretch.continues {
            let mut boundary = mark(MarkKind::Boundary, begin, end, None);
            boundary.hints = hint(placed).to_hints();
            // We write the shortest event headers, and only padding could make up for longer ones.
            if !packet.can_pad {
                boundary = boundary.with_incidental_hint(PACKET_SIZE_PATH);
            }
            out.batch.push_mark(boundary);
        }
        out.cost += PACKET_COST;
        if self.rules.seals {
            out.seal += seal(packet, buffer)?;
        }
        self.opened = match draft::open(packet, buffer, &self.program.limits)? {
            Ok(opened) => opened.map(Arc::new),
            Err(damage) => {
                self.note(Note::Damage(damage), out);
                Some(Arc::new(Opened::empty(packet)))
            }
        };
        let packet = self.opened.as_ref().map_or(packet, |opened| &opened.packet);
        self.zeros = match packet.draft {
            // Its content is counted in bytes, so up to seven bits of it are unused.
            Some(_) => Some(packet.events.end - 7),
            None if placed.is_last => zeros::start(&self.program, packet, buffer)?,
            None => None,
        };
        let start = if placed.is_wanted { packet.events.start } else { packet.events.end };
        out.bytes_done += if packet.stretch.continues { 0 } else { start / 8 };
        Ok(start..packet.events.end)
    }

    /// The hot loop. Decodes the `events` that start before `stop`, and takes them off the range.
    #[inline(never)]
    fn events(
        &mut self,
        packet: &Packet,
        bytes: &[u8],
        events: &mut Range<u64>,
        stop: u64,
        out: &mut Output,
    ) -> Option<Fault> {
        let program = &*self.program;
        let stream = &program.streams[packet.class];
        let mut decoder = Decoder::new(bytes, events.clone(), &mut self.registers, &program.limits);
        // Small events and bit fields take many times their size as values.
        let bytes = self.rules.batch_bytes as usize;
        let share = Share { stop, events: bytes / 16, values: bytes * 8 };
        let mut fast_path = FastPath::new(stream, self.stream, &packet.context, share);
        while events.start < stop {
            let clock = decoder.registers.clock;
            let fault =
                match program.decode_event(stream, &mut decoder, &packet.context, out.batch.values_mut()) {
                    Ok(class) if decoder.position > events.start => {
                        let time = decoder.registers.clock.value();
                        if time < out.last_time || out.first.is_none() {
                            out.sight(packet, events.start, time);
                        }
                        out.batch.commit(Head::new(class, self.stream, stream.clock.map(|_| time)));
                        if let Some(fast_path) = &mut fast_path {
                            fast_path.run(&mut decoder, &mut out.batch);
                        }
                        (out.last_time, events.start) = (decoder.registers.clock.value(), decoder.position);
                        if out.batch.len() >= share.events || out.batch.values_mut().len() >= share.values {
                            out.cost = u64::MAX;
                            break;
                        }
                        continue;
                    }
                    Ok(_) => Fault::Bad(Error::invalid(
                        codes::BAD_EVENT,
                        "data remains, but its events take no room",
                    )),
                    Err(fault) => *fault,
                };
            out.batch.rollback();
            decoder.registers.clock = clock;
            return Some(fault);
        }
        None
    }

    /// What to say about a packet whose events ended at `position`, for the reason `fault` if any.
    fn ending(
        &self,
        packet: &Packet,
        position: u64,
        fault: Option<Fault>,
        buffer: &mut Buffer,
    ) -> Result<Option<Note>> {
        let (offset, left) = (packet.offset + position / 8, packet.events.end - position);
        let least = if fault.is_some() { 1 } else { zeros::LEAST };
        let is_unused = !packet.is_sized && left >= 8 * least && buffer.is_zero_from(&packet.file, offset)?;
        let mut error = match (fault, &packet.cut) {
            _ if is_unused => return Ok(Some(Note::Warning(zeros::warning(&packet.file, offset)))),
            (None, None) if left < 8 => return Ok(None),
            (None, None) => return Ok(Some(Note::Warning(zeros::warning(&packet.file, offset)))),
            (Some(Fault::Bad(error)), _) => error,
            (_, Some(cut)) => cut.clone(),
            // A file has whole bytes, so bit fields can leave some of the last one unused.
            (Some(Fault::Short(_)), None) if !packet.is_sized && left < 8 => return Ok(None),
            (Some(Fault::Short(needed)), None) => overrun(packet, needed - position, left),
        };
        if !packet.is_sized && position == 0 && error.kind() == ErrorKind::Invalid {
            error = stray::suggest_skip(error, &packet.file, packet.offset, None, buffer)?;
        }
        Ok(Some(Note::Damage(packet.blame(position, error).skipping(left.div_ceil(8), 0))))
    }
}

impl Output {
    #[cold]
    fn sight(&mut self, packet: &Packet, position: u64, time: u64) {
        let sighting =
            || Sighting { time, file: Arc::clone(&packet.file), offset: packet.offset + position / 8 };
        match self.first {
            None => self.first = Some(sighting()),
            Some(_) => _ = self.fall.get_or_insert_with(|| (sighting(), self.last_time)),
        }
    }
}

fn overrun(packet: &Packet, needed: u64, left: u64) -> Error {
    let (code, whole) =
        if packet.is_sized { (codes::BAD_EVENT, "packet's content") } else { (codes::TRUNCATED, "file") };
    Error::invalid(code, format!("the event needs at least {needed} bits, but the {whole} ends after {left}"))
}

fn hint(Placed { packet, file, copies, .. }: &Placed) -> PacketHint {
    PacketHint {
        file: *file,
        copies: copies.clone(),
        // Padding and compression are no part of a draft trace.
        size: if packet.draft.is_some() { 0 } else { packet.size },
        sequence: packet.sequence.map(|sequence| sequence.value),
        discarded: packet.discarded.map(|discarded| discarded.value),
        header: packet.header.clone(),
        context: packet.context.clone(),
    }
}

fn seal(packet: &Packet, buffer: &mut Buffer) -> Result<Seal> {
    let (mut seal, size) = (Seal::default(), packet.events.end.div_ceil(8));
    for (index, start) in (0..).zip((0..size).step_by(SEAL_CHUNK)) {
        let length = (size - start).min(SEAL_CHUNK as u64) as usize;
        seal += seal_chunk(packet.number, index, buffer.get(&packet.file, packet.offset + start, length)?);
    }
    Ok(seal)
}
