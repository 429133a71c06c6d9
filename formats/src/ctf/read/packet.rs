//! A packet as its head describes it. The head is the packet header and the packet context.

use std::sync::Arc;

use tracebridge_core::{Error, Limit, Result, codes};

use super::{
    fields::{Counter, Decoded, Decoder, Fault, Reading, Registers},
    file::{Buffer, DataFile},
    program::Program,
};
use crate::ctf::{
    draft,
    metadata::tree::{Dialect, Role},
};

/// The first field of a packet, in traces that have it.
pub(super) const MAGIC: u32 = 0xC1FC_1FC1;
/// What is read first of a packet. A longer head is read again.
pub(super) const HEAD_BYTES: usize = 256;

/// Whether `bytes` starts with the magic number, in either byte order.
pub(super) fn starts_with_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC.to_le_bytes()) || bytes.starts_with(&MAGIC.to_be_bytes())
}

/// A packet in a file.
#[derive(Clone, Debug)]
pub(super) struct Packet {
    pub(super) file: Arc<DataFile>,
    /// In bytes from the file's start.
    pub(super) offset: u64,
    /// How many packets come before it in its file.
    pub(super) number: u64,
    /// In bytes, with its padding.
    pub(super) size: u64,
    /// Whether it states its size. If not, it is the rest of the file.
    pub(super) is_sized: bool,
    /// Whether it states the size of its content too, without which it has no room for padding.
    pub(super) can_pad: bool,
    /// The bits that hold its events, counted from its start.
    pub(super) events: std::ops::Range<u64>,
    /// Its copy of the metadata's UUID.
    pub(super) uuid: Option<[u8; 16]>,
    /// An index into [`Program::streams`].
    pub(super) class: usize,
    pub(super) instance: Option<u64>,
    pub(super) begin: Option<Reading>,
    pub(super) end: Option<Reading>,
    pub(super) sequence: Option<Reading>,
    pub(super) discarded: Option<Reading>,
    /// The time of its first event, if it has one and its begin time is whole.
    pub(super) first_time: Option<u64>,
    /// The values of its header and of its context.
    pub(super) header: Vec<u8>,
    pub(super) context: Vec<u8>,
    /// The slots that its head fills.
    pub(super) slots: Vec<u64>,
    /// Why `size` and `events` are less than its head says.
    pub(super) cut: Option<Error>,
    /// Its header, if it is a packet of the 2010 proposal.
    pub(super) draft: Option<draft::packet::Header>,
    /// How many of the sequence numbers that are missing before it are no loss of the tracer's.
    pub(super) passed_over: u64,
    /// Which part it is of a packet without a size, if that is read in several.
    pub(super) stretch: Stretch,
}

/// Whether other parts of a packet come before and after this one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stretch {
    pub(super) continues: bool,
    pub(super) goes_on: bool,
}

/// What lies where a packet should start.
pub(super) enum Head {
    Sound(Packet),
    /// A packet that is sound but for its magic number or UUID.
    Foreign(Packet, Error),
    Broken(Error),
}

/// Reads the head at `offset`. It fails only if the file can't be read.
///
/// `ahead` more bytes are read along, for the heads of small packets that follow.
pub(super) fn read_head(
    program: &Program,
    buffer: &mut Buffer,
    file: &Arc<DataFile>,
    offset: u64,
    ahead: usize,
) -> Result<Head> {
    if program.tree.dialect == Dialect::Draft {
        return super::draft::read_head(program, buffer, file, offset, ahead);
    }
    let rest = (file.size - offset).saturating_mul(8);
    let mut least = HEAD_BYTES;
    loop {
        let mut registers = program.registers(Counter::default());
        let bytes = buffer.padded(file, offset, least, ahead)?;
        let mut decoder = Decoder::new(bytes, 0..rest, &mut registers, &program.limits);
        let packet = match decode_head(program, &mut decoder, file, offset).map_err(|fault| *fault) {
            Ok(packet) => Ok(packet),
            Err(Fault::Bad(error)) => Err(error),
            Err(Fault::Short(needed)) if needed > rest => {
                let cause = format!("the file ends {} bytes into a packet's header or context", rest / 8);
                Err(Error::invalid(codes::TRUNCATED, cause))
            }
            Err(Fault::Short(needed)) => {
                least = (needed.div_ceil(8) as usize).max(least * 2);
                match program.limits.check(Limit::BlockSize, needed / 8, "the size of a packet's head") {
                    Ok(()) => continue,
                    Err(error) => Err(error),
                }
            }
        };
        return Ok(match (packet, check_magic(&registers)) {
            (Ok(packet), Ok(())) => Head::Sound(packet),
            (Ok(packet), Err(error)) => Head::Foreign(packet, file.blame(offset, error)),
            (Err(_), Err(error)) | (Err(error), Ok(())) => Head::Broken(file.blame(offset, error)),
        });
    }
}

fn decode_head(
    program: &Program,
    decoder: &mut Decoder<'_>,
    file: &Arc<DataFile>,
    offset: u64,
) -> Decoded<Packet> {
    let (mut header, mut context) = (Vec::new(), Vec::new());
    decoder.decode(&program.packet_header, &mut header)?;
    let class = program.find_stream(decoder.registers.role(Role::StreamClassId).map(|id| id.value))?;
    decoder.decode(&program.streams[class].packet_context, &mut context)?;
    let registers = &*decoder.registers;
    let value = |role| registers.role(role).map(|reading| reading.value);
    let sizes = (value(Role::PacketTotalLength), value(Role::PacketContentLength));
    let (size, content) = check_sizes(sizes, decoder.position, file.size - offset)?;
    let mut packet = Packet {
        file: Arc::clone(file),
        offset,
        number: 0,
        size,
        is_sized: sizes != (None, None),
        can_pad: matches!(sizes, (Some(_), Some(_))),
        events: decoder.position..content,
        uuid: registers.uuid,
        class,
        instance: value(Role::StreamId),
        begin: registers.role(Role::ClockTimestamp),
        end: registers.role(Role::PacketEndTimestamp),
        sequence: registers.role(Role::PacketSequenceNumber),
        discarded: registers.role(Role::DiscardedEvents),
        first_time: None,
        header,
        context,
        slots: registers.slots[..program.slots.of_packet()].to_vec(),
        cut: None,
        draft: None,
        passed_over: 0,
        stretch: Stretch::default(),
    };
    if let Some(begin) = packet.begin.filter(|begin| begin.is_whole() && !packet.events.is_empty()) {
        decoder.registers.clock = Counter::default().at(begin);
        let decoded = decoder.decode_header(&program.streams[class].event_header, 0, &mut Vec::new());
        packet.first_time = decoded.ok().map(|_| decoder.registers.clock.value());
    }
    Ok(packet)
}

/// The packet's size in bytes and its content's in bits, from the two sizes in bits that it states.
fn check_sizes(stated: (Option<u64>, Option<u64>), head_bits: u64, rest: u64) -> Result<(u64, u64)> {
    let bad = |cause| Err(Error::invalid(codes::BAD_SIZE, cause));
    let (total, content) = match stated {
        (None, None) => return Ok((rest, rest.saturating_mul(8))),
        (Some(total), _) if total % 8 != 0 => {
            return bad(format!("the packet size of {total} bits is not a whole number of bytes"));
        }
        (Some(total), content) => (total, content.unwrap_or(total)),
        (None, Some(content)) => (content, content),
    };
    if content > total {
        return bad(format!("the content size of {content} bits is over the packet size of {total}"));
    }
    if content < head_bits {
        return bad(format!(
            "the content size of {content} bits is under the {head_bits} of the packet's head"
        ));
    }
    Ok((total.div_ceil(8), content))
}

fn check_magic(registers: &Registers) -> Result<()> {
    if let Some(magic) = registers.role(Role::PacketMagic).filter(|magic| magic.value != u64::from(MAGIC)) {
        let swapped = magic.value == u64::from(MAGIC.swap_bytes());
        let aside = if swapped { ", so its byte order is not the metadata's" } else { "" };
        let cause = format!("the packet's magic number is {:#010X}, not {MAGIC:#X}{aside}", magic.value);
        return Err(Error::invalid(codes::BAD_MAGIC, cause));
    }
    Ok(())
}

impl Packet {
    /// Where the next packet should start.
    pub(super) fn next_offset(&self) -> u64 {
        self.offset + self.size
    }

    /// Says that `error` is at the bit `position` of this packet.
    pub(super) fn blame(&self, position: u64, error: Error) -> Error {
        // What lies in compressed content has no place of its own in the file.
        let is_compressed = self.draft.is_some_and(|header| header.is_compressed());
        self.file.blame(self.offset + if is_compressed { 0 } else { position / 8 }, error)
    }

    /// Ends it at the byte `end` of its file, because the file ends or another packet starts there.
    pub(super) fn cut_at(&mut self, end: u64) {
        let (stated, size) = (self.size, end - self.offset);
        let what = if end == self.file.size { "the file ends" } else { "another packet starts" };
        let cause = format!("the packet has a size of {stated} bytes, but {what} after {size}");
        self.cut = Some(self.blame(0, Error::invalid(codes::TRUNCATED, cause)));
        self.size = size;
        self.events.end = self.events.end.min(size * 8);
    }
}
