//! Tells the zeros that a crash leaves at the end of a file from events, for which they can pass.

use tracebridge_core::{Error, Result, codes};

use super::{
    fields::{Decoder, Registers, SLACK},
    file::{Buffer, DataFile},
    packet::Packet,
    program::Program,
};

/// Fewer zero bytes than this are not taken for unused space, as long as they could be meant.
pub(super) const LEAST: u64 = 32;

/// The bit of a file's last packet from which there are only zeros, if events with times lie there.
pub(super) fn start(program: &Program, packet: &Packet, buffer: &mut Buffer) -> Result<Option<u64>> {
    let Some(stamp_bits) = program.streams[packet.class].stamp_bits else { return Ok(None) };
    let start = 8 * buffer.zero_tail(&packet.file)?.saturating_sub(packet.offset);
    // Only the first event of a stream has a wide timestamp of 0.
    let has_earlier_events = start > packet.events.start || packet.stretch.continues;
    let least = if !packet.is_sized && stamp_bits >= 32 && has_earlier_events { 1 } else { LEAST };
    Ok((start + 8 * least <= packet.events.end).then_some(start))
}

/// Whether an event of nothing but zeros, coming next, would have a time within its packet's bounds.
pub(super) fn could_be_event(program: &Program, packet: &Packet, registers: &Registers) -> bool {
    let (mut registers, bytes) = (registers.clone(), [0; 64 + SLACK]);
    let mut decoder = Decoder::new(&bytes, 0..8 * 64, &mut registers, &program.limits);
    let header = decoder.decode_header(&program.streams[packet.class].event_header, 0, &mut Vec::new());
    let [begin, end] = [packet.begin, packet.end].map(|bound| bound.filter(|bound| bound.is_whole()));
    let bounds = begin.map_or(0, |begin| begin.value)..=end.map_or(u64::MAX, |end| end.value);
    header.is_err() || bounds.contains(&registers.clock.value())
}

/// The warning for a file that has only zeros from `offset` on.
pub(super) fn warning(file: &DataFile, offset: u64) -> Error {
    let cause = format!("the last {} bytes are zeros, and were skipped", file.size - offset);
    let remedy = "the tracer may have stopped before it filled them";
    file.blame(offset, Error::invalid(codes::ZERO_TAIL, cause).remedy(remedy))
}

/// The damage of a packet whose last `left` bits of content are zeros.
pub(super) fn damage(left: u64) -> Error {
    Error::invalid(codes::TRUNCATED, format!("the packet's last {} bytes of events are only zeros", left / 8))
}
