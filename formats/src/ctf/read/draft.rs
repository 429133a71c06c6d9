//! Frames the packets of the 2010 proposal, whose header is fixed and whose content may be
//! compressed. Its events are decoded like any others.

use std::sync::Arc;

use tracebridge_core::{Error, Limit, Limits, Result, codes};

use super::{
    fields::{Reading, SLACK},
    file::{Buffer, DataFile},
    packet::{Head, Packet},
    program::Program,
};
use crate::ctf::draft::{
    layout::{section_of, session},
    packet::{HEADER, Header},
};

const HEADER_BITS: u64 = 8 * HEADER as u64;

/// Reads the header at `offset`, and `ahead` more bytes along. It fails only if the file can't be read.
pub(super) fn read_head(
    program: &Program,
    buffer: &mut Buffer,
    file: &Arc<DataFile>,
    offset: u64,
    ahead: usize,
) -> Result<Head> {
    let (tree, bytes) = (&program.tree, buffer.padded(file, offset, HEADER, ahead)?);
    let (header, class) =
        match Header::read(&bytes[..bytes.len() - SLACK]).and_then(|it| Ok((it, section(program, file)?))) {
            Ok(found) => found,
            Err(error) => return Ok(Head::Broken(file.blame(offset, error))),
        };
    let reading = |value, size| Reading { value, size };
    let packet = Packet {
        file: Arc::clone(file),
        offset,
        number: 0,
        size: header.packet_size.into(),
        is_sized: true,
        can_pad: true,
        events: HEADER_BITS..8 * u64::from(header.content_size),
        uuid: None,
        class,
        instance: None,
        begin: Some(reading(header.begin, 64)),
        end: Some(reading(header.end, 64)),
        sequence: header.significant_count().map(|count| reading(count.into(), header.count_bits)),
        discarded: Some(reading(header.discarded.into(), 32)),
        first_time: None,
        header: vec![header.count_bits],
        context: Vec::new(),
        slots: Vec::new(),
        cut: None,
        draft: Some(header),
        passed_over: 0,
        stretch: Default::default(),
    };
    let byte_order = tree.byte_order.unwrap_or_default();
    Ok(match header.check_identity(byte_order, session(tree)) {
        Ok(()) => Head::Sound(packet),
        // Salvage would read such a packet's numbers backwards.
        Err(error) if header.byte_order != byte_order => Head::Broken(file.blame(offset, error)),
        Err(error) => Head::Foreign(packet, file.blame(offset, error)),
    })
}

fn section(program: &Program, file: &DataFile) -> Result<usize> {
    section_of(&program.tree, &file.path.file_name().unwrap_or_default().to_string_lossy()).ok_or_else(|| {
        Error::invalid(codes::UNKNOWN_STREAM, "the file is named after no section of the metadata")
            .remedy("rename it to SECTION or SECTION_CPU")
    })
}

/// A packet in memory, as it would be stored without compression.
pub(super) struct Opened {
    pub(super) packet: Packet,
    /// From its header on, with [`SLACK`] after its events.
    pub(super) bytes: Vec<u8>,
}

impl Opened {
    /// `packet` without its events.
    pub(super) fn empty(packet: &Packet) -> Self {
        let packet = Packet { events: HEADER_BITS..HEADER_BITS, cut: None, ..packet.clone() };
        Self { packet, bytes: Vec::new() }
    }
}

/// Verifies and decompresses `packet`, unless its events can be read from the file as they are.
///
/// The inner error is damage that costs the whole packet.
pub(super) fn open(packet: &Packet, buffer: &mut Buffer, limits: &Limits) -> Result<Result<Option<Opened>>> {
    let Some(header) = packet.draft.filter(|header| !header.is_plain()) else { return Ok(Ok(None)) };
    let lost = |error| Ok(Err(packet.blame(0, error).skipping(packet.size, 0)));
    let size = u64::from(header.content_size);
    if let Some(cut) = packet.cut.as_ref().filter(|_| packet.size < size) {
        // The sum can't be checked, but events that are stored as they are can still be salvaged.
        return if header.is_compressed() || header.is_encrypted { lost(cut.clone()) } else { Ok(Ok(None)) };
    }
    if let Err(error) = limits.check(Limit::BlockSize, size, "the size of a packet's content") {
        return lost(error);
    }
    let mut bytes = vec![0; HEADER];
    let stored = buffer.get(&packet.file, packet.offset + HEADER as u64, size as usize - HEADER)?;
    if let Err(error) = header.open(stored, limits, &mut bytes) {
        return lost(error);
    }
    let size = bytes.len() as u64;
    bytes.resize(bytes.len() + SLACK, 0);
    let packet = Packet { size: size.max(packet.size), events: HEADER_BITS..8 * size, ..packet.clone() };
    Ok(Ok(Some(Opened { packet, bytes })))
}
