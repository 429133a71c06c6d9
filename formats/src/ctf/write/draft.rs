//! What the sink does differently for the 2010 proposal: the frame of its packets, and metadata that
//! is printed first and then parsed, so that the encoder follows the very tree that a reader gets.

use tracebridge_core::{
    Error, Result, codes,
    model::{EnvValue, Schema},
};

use super::{
    hinted::{Described, parse_text},
    options::Settings,
    packet::Packet,
    print::draft::Printer,
};
use crate::ctf::{
    draft::{
        entries,
        layout::{SESSION_KEY, session},
        packet::{Checksum, Compression, Header, PAGE},
    },
    hints::{Metadata, MetadataPackets},
    metadata::tree::{Dialect, TraceClass},
};

/// What all packets of a draft trace have in common.
#[derive(Clone, Copy)]
pub(super) struct Envelope {
    header: Header,
    /// Packets are padded to a multiple of this many bytes.
    padding: usize,
}

impl Envelope {
    /// Sizes have 32 bits. Half of that leaves room for padding, and for compression that fails.
    pub(super) const MOST_BITS: u64 = 8 << 31;

    /// The envelope of `tree`, if it is a draft trace's.
    pub(super) fn of(tree: &TraceClass, settings: &Settings) -> Option<Self> {
        let header = Header {
            byte_order: tree.byte_order.unwrap_or_default(),
            session: session(tree),
            count_bits: 32,
            compression: settings.compression,
            checksum: settings.checksum,
            ..Header::default()
        };
        let size = settings.packet_size.map_or(PAGE, |size| size as usize);
        let padding = if header.is_compressed() { size.min(PAGE) } else { size };
        (tree.dialect == Dialect::Draft).then_some(Self { header, padding })
    }

    /// The stored form of `packet`, whose `events` end at `last_time`, and its size without padding.
    pub(super) fn wrap(self, packet: &Packet, last_time: u64, events: &[u8]) -> Result<(Vec<u8>, usize)> {
        let mut header = Header {
            count: packet.hint.sequence.unwrap_or(0) as u32,
            count_bits: packet.hint.header.first().map_or(32, |&bits| bits.min(32)),
            begin: packet.begin.unwrap_or(0),
            end: packet.end.unwrap_or(last_time),
            discarded: packet.hint.discarded.unwrap_or(0) as u32,
            ..self.header
        };
        header.count = header.significant_count().unwrap_or(0);
        Ok((header.pack(events, self.padding)?, header.content_size as usize))
    }

    /// The bytes of a `metadata` file. It is never compressed, so that people can read it.
    pub(super) fn metadata_file(self, metadata: &Metadata) -> Result<Vec<u8>> {
        entries::pack(&metadata.text, Header { compression: Compression::None, ..self.header })
    }
}

/// The warning for a foreign trace without an origin record.
pub(super) fn plain_losses() -> Error {
    let cause = "the 2010 proposal has no place for an environment, levels, display bases, variants' types \
                 or labels of long ranges, so any that the trace has are dropped";
    Error::invalid(codes::NOT_KEPT, cause).remedy("leave out --plain to keep them")
}

/// The tree and the metadata of a foreign trace, as yet without classes.
pub(super) fn preamble(schema: &Schema, settings: &Settings) -> Result<(TraceClass, Metadata)> {
    let (text, byte_order) =
        (Printer::new(settings).preamble(schema), settings.byte_order.unwrap_or_default());
    let packets =
        Some(MetadataPackets { byte_order, uuid: entries::uuid_of(session_for(schema, &text)), head: None });
    let metadata = Metadata { dialect: Dialect::Draft, text, packets };
    Ok((parse_text(&metadata, metadata.text.clone())?, metadata))
}

/// Appends the classes of `schema` that `trace` lacks. A class's id is its position.
pub(super) fn add_classes(trace: &mut Described, schema: &Schema, settings: &Settings) -> Result<()> {
    let (printer, events) = (Printer::new(settings), &mut trace.tree.streams[0].events);
    let mut added = String::new();
    for (id, class) in schema.classes().iter().enumerate().skip(events.len()) {
        added += &printer.event(id, class).ok_or_else(|| {
            Error::unsupported(format!(
                "the class `{}` was not lowered to what the proposal holds",
                class.name
            ))
        })?;
    }
    let metadata = &mut trace.hint.metadata[0];
    let parsed = parse_text(metadata, printer.preamble(schema) + &added)?;
    events.extend(parsed.streams.into_iter().flat_map(|section| section.events));
    metadata.text += &added;
    Ok(())
}

/// The trace's own session id, or else one that is the same for the same input.
fn session_for(schema: &Schema, preamble: &str) -> u32 {
    let environment = || schema.traces().iter().flat_map(|trace| &trace.environment);
    let own = environment().find_map(|(key, value)| match value {
        EnvValue::Integer(session) if key == SESSION_KEY => u32::try_from(*session).ok(),
        _ => None,
    });
    let facts =
        environment().fold(preamble.to_owned(), |facts, (key, value)| facts + key + &value.to_string());
    own.unwrap_or_else(|| Checksum::Md5.of(facts.as_bytes()))
}
