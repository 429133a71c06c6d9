//! The parts of a trace, so that a made-up one can be damaged.

use std::{ops::Range, path::Path};

use tracebridge_core::{
    Batch, Entry, Error, Input, Order, ReadContext, Result,
    generate::{Part, Purpose},
    model::{MarkKind, Schema, StreamId},
};

use super::{
    hints::{Hint, PacketHint, StreamHint, TraceHint},
    metadata::{
        self, MetadataText,
        tree::{FieldClass, Kind, Length, Role, TraceClass},
    },
    read,
};

/// Visits the packets as the source finds them: a mark starts each, and says its size.
pub(super) fn parts(path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
    let mut context = ReadContext::default();
    context.as_stored = true;
    let mut source = read::open(&Input::new(path), &context)?;
    source.set_order(Order::PerStream);
    let (tree, has_packets) = tree_of(source.schema(), &context)?;
    let mut metadata = Part::new(Purpose::Header, "metadata", 0..path.join("metadata").metadata()?.len());
    metadata.magic = metadata.field(0, 4).filter(|_| has_packets);
    (metadata.file, metadata.guarded) = ("metadata".into(), Some(0));
    visit(metadata);

    let (mut open, mut batch) = (vec![None::<Part>; source.schema().streams().len()], Batch::default());
    while source.read(&mut batch)? {
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    open[event.head.stream.index()].iter_mut().for_each(|part| part.events += 1)
                }
                Entry::Mark(mark) if mark.kind == MarkKind::Boundary => {
                    let (Some(stream), Some(hint)) = (mark.stream, PacketHint::from_hints(&mark.hints)?)
                    else {
                        continue;
                    };
                    let start = open[stream.index()].as_ref().map_or(0, |last| last.bytes.end);
                    let packet = packet(&tree, batch.schema(), stream, start..start + hint.size)?;
                    open[stream.index()].replace(packet).into_iter().for_each(&mut *visit);
                }
                Entry::Mark(_) => {}
            }
        }
    }
    open.into_iter().flatten().for_each(visit);
    Ok(())
}

/// The type tree, and whether its metadata is in packets.
fn tree_of(schema: &Schema, context: &ReadContext) -> Result<(TraceClass, bool)> {
    let hint =
        schema.traces().first().map(|trace| TraceHint::from_hints(&trace.hints)).transpose()?.flatten();
    let stored = hint.and_then(|hint| hint.metadata.into_iter().next()).ok_or_else(not_ours)?;
    let text = MetadataText { dialect: stored.dialect, text: stored.text, packets: None, damage: None };
    Ok((metadata::parse(&text, &context.limits, &context.report)?, stored.packets.is_some()))
}

fn packet(tree: &TraceClass, schema: &Schema, stream: StreamId, bytes: Range<u64>) -> Result<Part> {
    let hint = StreamHint::from_hints(&schema[stream].hints)?.ok_or_else(not_ours)?;
    let ([file], Some(class)) = (&hint.files[..], tree.streams.iter().find(|class| class.id == hint.class))
    else {
        return Err(not_ours());
    };
    let mut part = Part::new(Purpose::Events, "packet", bytes);
    let head = [&tree.packet_header, &class.packet_context];
    let field = |role| locate(head, role).and_then(|(offset, length)| part.field(offset, length));
    let (magic, uuid) = (field(Role::PacketMagic), field(Role::MetadataUuid));
    part.size = field(Role::PacketTotalLength).or_else(|| field(Role::PacketContentLength));
    part.guarded = uuid.or(magic.clone()).map(|bytes| bytes.start);
    (part.magic, part.stream, part.keeps_first_events) = (magic, Some(stream), true);
    part.file = String::from_utf8_lossy(&file.name).into_owned().into();
    Ok(part)
}

/// The offset and length in bytes of the field with `role`, if all before it have a fixed size.
fn locate(scopes: [&Option<FieldClass>; 2], role: Role) -> Option<(u64, u64)> {
    let mut position = 0u64;
    for scope in scopes.into_iter().flatten() {
        position = position.next_multiple_of(scope.alignment());
        for class in scope.members().iter().map(|member| &member.class) {
            let (start, bits) = (position.next_multiple_of(class.alignment()), fixed_bits(class)?);
            if class.roles.contains(&role) {
                return Some((start / 8, bits / 8));
            }
            position = start + bits;
        }
    }
    None
}

fn fixed_bits(class: &FieldClass) -> Option<u64> {
    let times = |length: &Length, bits: u64| {
        if let Length::Static(count) = length { Some(count * bits) } else { None }
    };
    match &class.kind {
        Kind::Integer(integer) => integer.fixed.map(|bits| bits.size.into()),
        Kind::Blob(blob) => times(&blob.length, 8),
        Kind::Array(array) => times(&array.length, fixed_bits(&array.element)?),
        _ => None,
    }
}

fn not_ours() -> Error {
    Error::unsupported("only a single trace with one file for each stream can be damaged")
}
