//! The parts of a trace, so that a made-up one can be damaged.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use tracebridge_core::{
    Batch, Entry, Error, Input, Order, Part, Purpose, ReadContext, Result,
    model::{MarkKind, Schema, StreamId},
};

use super::{
    dialects,
    draft::packet::{Checksum, HEADER, Header},
    hints::{Hint, Metadata, PacketHint, StreamHint, TraceHint},
    metadata::{
        MetadataText,
        tree::{Dialect, FieldClass, Kind, Length, Role, TraceClass},
    },
    read,
};

/// Visits the packets as the source finds them: a mark starts each, and says its size.
pub(super) fn parts(path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
    let mut context = ReadContext::default();
    context.as_stored = true;
    let mut source = read::open(&Input::new(path), &context)?;
    source.set_order(Order::PerStream);
    let stored = metadata_of(source.schema())?;
    visit(metadata_part(&stored));
    let text = MetadataText { dialect: stored.dialect, text: stored.text, packets: None, damage: None };
    // The proposal's packets have a fixed header, which its metadata does not describe.
    let parse = || dialects::parse(&text, &context.limits, &context.report);
    let tree = (text.dialect != Dialect::Draft).then(parse).transpose()?;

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
                    let (file, class) = file_of(batch.schema(), stream)?;
                    let mut packet = match &tree {
                        Some(tree) => packet(tree, class, start..start + hint.size)?,
                        None => draft_packet(&path.join(&file), start)?,
                    };
                    (packet.file, packet.stream) = (file, Some(stream));
                    open[stream.index()].replace(packet).into_iter().for_each(&mut *visit);
                }
                Entry::Mark(_) => {}
            }
        }
    }
    open.into_iter().flatten().for_each(visit);
    Ok(())
}

fn metadata_of(schema: &Schema) -> Result<Metadata> {
    let hint =
        schema.traces().first().map(|trace| TraceHint::from_hints(&trace.hints)).transpose()?.flatten();
    hint.and_then(|hint| hint.metadata.into_iter().next()).ok_or_else(not_ours)
}

/// It spans only as many bytes as the text has, so that no damage falls on a packet's padding.
fn metadata_part(stored: &Metadata) -> Part {
    let mut part = Part::new(Purpose::Header, "metadata", 0..stored.text.len() as u64);
    part.magic = part.field(0, 4).filter(|_| stored.packets.is_some());
    (part.file, part.guarded) = ("metadata".into(), Some(0));
    part
}

/// The one file of a stream, and the id of its class.
fn file_of(schema: &Schema, stream: StreamId) -> Result<(PathBuf, u64)> {
    let hint = StreamHint::from_hints(&schema[stream].hints)?.ok_or_else(not_ours)?;
    let [file] = &hint.files[..] else { return Err(not_ours()) };
    Ok((String::from_utf8_lossy(&file.name).into_owned().into(), hint.class))
}

fn packet(tree: &TraceClass, class: u64, bytes: Range<u64>) -> Result<Part> {
    let class = tree.streams.iter().find(|stream| stream.id == class).ok_or_else(not_ours)?;
    let head = [&tree.packet_header, &class.packet_context];
    let mut part = Part::new(Purpose::Events, "packet", bytes);
    let [magic, uuid, size, content_size] =
        [Role::PacketMagic, Role::MetadataUuid, Role::PacketTotalLength, Role::PacketContentLength]
            .map(|role| locate(head, role).and_then(|(offset, length)| part.field(offset, length)));
    part.guarded = uuid.or(magic.clone()).map(|bytes| bytes.start);
    (part.magic, part.size, part.keeps_first_events) = (magic, size.or(content_size), true);
    Ok(part)
}

/// The packet at `start` of a stream of the 2010 proposal, whose header is fixed.
fn draft_packet(path: &Path, start: u64) -> Result<Part> {
    const SESSION_AT: u64 = 4;
    const PACKET_SIZE_AT: u64 = 12;
    const SUM_AT: u64 = 16;
    let (mut file, mut bytes) = (File::open(path)?, [0; HEADER]);
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut bytes)?;
    let header = Header::read(&bytes)?;
    let mut part = Part::new(Purpose::Events, "packet", start..start + u64::from(header.packet_size));
    (part.magic, part.size) = (part.field(0, 4), part.field(PACKET_SIZE_AT, 4));
    part.checksum = part.field(SUM_AT, 4).filter(|_| header.checksum != Checksum::None);
    part.guarded = Some(start + if part.checksum.is_some() { HEADER as u64 } else { SESSION_AT });
    // Even a compressed one may lose only padding.
    part.keeps_first_events = true;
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
