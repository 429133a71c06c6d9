//! Decodes events only to see whether they can be decoded, and where they end.

use std::sync::Arc;

use tracebridge_core::{Error, Limit, Result, codes, model::ClassId};

use crate::ctf::read::{
    fields::{Counter, Decoder, Fault, Registers},
    file::{Buffer, DataFile},
    packet::Packet,
    program::Program,
};

const READ_AHEAD: usize = 64 << 10;

/// A place where an event may start.
#[derive(Clone, Copy, Debug)]
pub(in crate::ctf::read) struct Place {
    /// The byte of the file from which alignment counts.
    pub(super) origin: u64,
    /// In bits from the file's start, as all positions here are.
    pub(super) bit: u64,
    pub(super) clock: Counter,
}

/// An event that could be decoded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub(super) start: u64,
    /// Where the next one would start.
    pub(super) next: Place,
    pub(super) class: ClassId,
    /// How far it moves the clock. A fall wraps around.
    pub(super) step: u64,
    pub(super) has_values: bool,
}

pub(super) enum Tried {
    Event(Seen),
    /// The file ends inside it.
    Cut,
    Bad(Error),
}

/// Tries events as if they lay in the packet `head`.
pub(super) struct Trial<'a> {
    pub(super) program: &'a Program,
    pub(super) head: &'a Packet,
    pub(super) file: &'a Arc<DataFile>,
    pub(super) buffer: &'a mut Buffer,
    registers: Registers,
    values: Vec<u8>,
}

impl Place {
    pub(super) fn first_of(packet: &Packet) -> Self {
        Self {
            origin: packet.offset,
            bit: 8 * packet.offset + packet.events.start,
            clock: Counter::default(),
        }
    }
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        program: &'a Program,
        head: &'a Packet,
        file: &'a Arc<DataFile>,
        buffer: &'a mut Buffer,
    ) -> Self {
        let mut registers = program.registers(Counter::default());
        registers.slots.iter_mut().zip(&head.slots).for_each(|(slot, &value)| *slot = value);
        Self { program, head, file, buffer, registers, values: Vec::new() }
    }

    /// The event at `place`, which counts as bad if it has more than `most` bytes.
    pub(super) fn event(&mut self, place: Place, most: u64) -> Result<Tried> {
        let (zero, stream) = (8 * place.origin, &self.program.streams[self.head.class]);
        let most = most.min(self.program.limits.get(Limit::BlockSize));
        let end = self.file.size.min(place.bit / 8 + most);
        let content = place.bit - zero..8 * end - zero;
        let mut least = 1;
        loop {
            let bytes = self.buffer.padded(self.file, place.bit / 8, least, READ_AHEAD)?;
            self.registers.clock = place.clock;
            self.values.clear();
            let mut decoder = Decoder::new(bytes, content.clone(), &mut self.registers, &self.program.limits);
            let outcome = self.program.decode_event(stream, &mut decoder, &[], &mut self.values);
            let next = Place { bit: zero + decoder.position, clock: self.registers.clock, ..place };
            let bad = |cause: &str| Ok(Tried::Bad(Error::invalid(codes::BAD_EVENT, cause)));
            return match outcome.map_err(|fault| *fault) {
                Ok(_) if next.bit == place.bit => bad("data remains, but its events take no room"),
                Ok(class) => {
                    let step = next.clock.value().wrapping_sub(place.clock.value());
                    Ok(Tried::Event(Seen {
                        start: place.bit,
                        next,
                        class,
                        step,
                        has_values: !self.values.is_empty(),
                    }))
                }
                Err(Fault::Bad(error)) => Ok(Tried::Bad(error)),
                Err(Fault::Short(needed)) if needed <= content.end => {
                    least = 2 * (needed.div_ceil(8) - content.start / 8) as usize;
                    continue;
                }
                Err(Fault::Short(needed)) if (needed - content.start) / 8 < most => Ok(Tried::Cut),
                Err(Fault::Short(_)) => bad("the event states a length that it cannot have"),
            };
        }
    }

    /// How far the header at `place` moves the clock, whatever follows it.
    pub(super) fn header_step(&mut self, place: Place) -> Result<Option<u64>> {
        let (zero, stream) = (8 * place.origin, &self.program.streams[self.head.class]);
        let bytes = self.buffer.padded(self.file, place.bit / 8, 256, READ_AHEAD)?;
        self.registers.clock = place.clock;
        let content = place.bit - zero..8 * self.file.size - zero;
        let mut decoder = Decoder::new(bytes, content, &mut self.registers, &self.program.limits);
        let is_decoded = decoder.decode_header(&stream.event_header, 0, &mut self.values).is_ok();
        Ok(is_decoded.then(|| self.registers.clock.value().wrapping_sub(place.clock.value())))
    }

    pub(super) fn bytes(&mut self, event: &Seen) -> Result<Vec<u8>> {
        let (start, end) = (event.start / 8, event.next.bit.div_ceil(8));
        Ok(self.buffer.get(self.file, start, (end - start) as usize)?.to_vec())
    }
}

/// Whether `packet` has an event of a class that the metadata lacks, before any other fault.
pub(in crate::ctf::read) fn has_unknown_event(
    program: &Program,
    packet: &Packet,
    buffer: &mut Buffer,
) -> Result<bool> {
    let mut trial = Trial::new(program, packet, &packet.file, buffer);
    let mut place = Place::first_of(packet);
    while place.bit < 8 * packet.offset + packet.events.end && packet.draft.is_none() {
        match trial.event(place, u64::MAX)? {
            Tried::Event(event) => place = event.next,
            Tried::Cut => break,
            Tried::Bad(error) => return Ok(error.finding().code == codes::UNKNOWN_EVENT),
        }
    }
    Ok(false)
}
