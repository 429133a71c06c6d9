//! What made-up traces need: why one is not native, and the parts of a file to damage.

use std::path::Path;

use tracebridge_core::{
    Input, Part, Purpose, ReadContext, Result,
    model::{Class, Field, Schema},
};

use super::{
    layout::{EVENT_HEADER, EVENT_MAGIC, PREFIX},
    mapping,
    packets::Packets,
    write,
};

/// What keeps a made-up trace from having the shape of Heph's own.
pub fn misfit(schema: &Schema) -> String {
    let of_class = |class: &Class| {
        let is_attribute = |field: &&Field| {
            mapping::kind_of(&field.ty).is_some_and(|kind| {
                mapping::class("", &[(&field.name, kind)]).payload() == std::slice::from_ref(*field)
            })
        };
        let own = mapping::class(&class.name, &[]);
        let fault = match class.payload().iter().find(|field| !is_attribute(field)) {
            Some(field) => {
                format!("has the field `{}`, which is no u64, i64, f64, text or list of them", field.name)
            }
            None if class.scopes.len() != own.scopes.len() || class.scopes[0] != own.scopes[0] => {
                "needs a `stream` context of only `counter` (u32) and `substream` (u64)".to_owned()
            }
            None if !write::holds_natively(class) => "has more than a name and fields".to_owned(),
            None => return None,
        };
        Some(format!("the class `{}` {fault}", class.name))
    };
    let rest = "its streams need numbers as names, and one clock of 1 GHz named `monotonic`";
    schema.classes().iter().find_map(|class| of_class(class)).unwrap_or(rest.to_owned())
}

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
