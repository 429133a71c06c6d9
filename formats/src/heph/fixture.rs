//! The parts of a file, so that a made-up trace can be damaged.

use std::path::Path;

use tracebridge_core::{Input, Part, Purpose, ReadContext, Result};

use super::{
    layout::{EVENT_HEADER, EVENT_MAGIC, PREFIX},
    packets::Packets,
};

pub fn parts(path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
    let mut packets = Packets::open(&Input::new(path), &ReadContext::default())?;
    while !packets.is_at_end() {
        let (start, packet) = (packets.offset(), packets.peek()?);
        let (size, is_event) = (packet.len(), packet.starts_with(&EVENT_MAGIC));
        let (purpose, noun, name_at) = match is_event {
            true => (Purpose::Events, "event packet", EVENT_HEADER),
            false => (Purpose::Header, "option packet", PREFIX),
        };
        let mut part = Part::new(purpose, noun, start..start + size as u64);
        (part.events, part.magic, part.size) = (is_event.into(), part.field(0, 4), part.field(4, 4));
        // Nothing has a checksum, but this makes the name's length run past the packet.
        part.guarded = Some(start + name_at as u64);
        visit(part);
        packets.consume(size);
    }
    Ok(())
}
