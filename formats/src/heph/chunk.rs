//! A worker's job: decodes a stretch of packets in which nothing unusual happens.
//!
//! That is events, and repeats of the epoch that holds already. Any other packet, and any fault, is
//! left to the source's own loop.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Head, Limits, Seal,
    model::{ClassId, StreamId},
    values::PutValues,
};

use super::{
    catalog::Catalog,
    layout::{self, EVENT_MAGIC, EventHeader, OPTION_MAGIC, PREFIX, SMALLEST_EVENT, Setting},
    mapping::Note,
};

/// The most bytes and packets of a chunk.
pub const CHUNK_BYTES: usize = 512 << 10;
const CHUNK_PACKETS: usize = 4096;
/// A worker starts again with no shapes once it has this many, and those of one more chunk.
const MOST_SHAPES: usize = 4096;

/// Packets on their way to a worker, and what they hold on the way back.
#[derive(Default)]
pub struct Chunk {
    pub buffer: Vec<u8>,
    /// Where the packets lie in the buffer, and where they start in the file.
    pub packets: Range<usize>,
    pub offset: u64,
    /// The events before it, and in it.
    pub events_before: u64,
    pub events: u64,
    /// Its ids are positions in `classes` and `streams`.
    pub batch: Batch,
    /// The body of the first event of each shape, in the buffer.
    pub classes: Vec<Range<usize>>,
    pub streams: Vec<u32>,
    pub record: Vec<u8>,
    pub seal: Seal,
}

/// How many bytes at the start of `ahead` make a chunk, and how many events they have.
pub fn measure(ahead: &[u8], epoch: Option<u64>, largest_packet: u64) -> (usize, u64) {
    let ahead = &ahead[..ahead.len().min(CHUNK_BYTES)];
    let mut length = 0;
    let mut events = 0;
    for _ in 0..CHUNK_PACKETS {
        let Some(packet) = first_packet(&ahead[length..]).filter(|it| it.len() as u64 <= largest_packet)
        else {
            break;
        };
        let is_event = packet.starts_with(&EVENT_MAGIC) && packet.len() >= SMALLEST_EVENT;
        // Only what follows an option shows that its size is right.
        let is_same_epoch = || {
            packet.starts_with(&OPTION_MAGIC)
                && matches!(Setting::parse(packet), Ok(Setting::Epoch(value, _)) if Some(value) == epoch)
                && layout::starts_with_magic(&ahead[length + packet.len()..])
        };
        if !is_event && !is_same_epoch() {
            break;
        }
        length += packet.len();
        events += u64::from(is_event);
    }
    (length, events)
}

#[inline]
fn first_packet(bytes: &[u8]) -> Option<&[u8]> {
    let [_, _, _, _, size @ ..] = *bytes.first_chunk::<PREFIX>()?;
    bytes.get(..u32::from_be_bytes(size) as usize).filter(|packet| packet.len() >= PREFIX)
}

impl Chunk {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.packets.clone()]
    }

    /// The header of each event, and its offset in the file.
    pub fn headers(&self) -> impl Iterator<Item = (EventHeader, u64)> {
        let events = packets_of(self.bytes()).filter(|(_, packet)| packet.starts_with(&EVENT_MAGIC));
        events.filter_map(|(at, packet)| Some((EventHeader::split(packet)?.0, self.offset + at as u64)))
    }
}

/// Each packet with its offset in `bytes`.
#[inline]
fn packets_of(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let packet = first_packet(&bytes[at..])?;
        at += packet.len();
        Some((at - packet.len(), packet))
    })
}

pub struct ChunkDecoder {
    catalog: Catalog,
    limits: Limits,
    has_origin: bool,
    wants_origin: bool,
    /// By the ids of `catalog`, and by Heph's: the ids in the present chunk.
    classes: Vec<Option<ClassId>>,
    streams: FxHashMap<u32, StreamId>,
}

impl ChunkDecoder {
    pub fn new(limits: Limits, has_origin: bool, wants_origin: bool) -> Self {
        let catalog = Catalog::new(None, false, limits);
        Self { catalog, limits, has_origin, wants_origin, classes: Vec::new(), streams: FxHashMap::default() }
    }

    /// Gives none at any fault.
    pub fn decode(&mut self, chunk: &mut Chunk) -> Option<()> {
        if self.catalog.schema().classes().len() > MOST_SHAPES {
            self.catalog = Catalog::new(None, false, self.limits);
        }
        self.classes.clear();
        self.streams.clear();
        let Chunk { buffer, packets, events_before, batch, classes, streams, record, seal, .. } = chunk;
        batch.clear();
        classes.clear();
        streams.clear();
        record.clear();
        *seal = Seal::default();
        for (at, packet) in packets_of(&buffer[packets.clone()]) {
            if !packet.starts_with(&EVENT_MAGIC) {
                let setting = Setting::parse(packet).ok()?;
                match self.wants_origin {
                    true => record.extend_from_slice(setting.origin().unwrap_or_default()),
                    false => batch.push_mark(Note::in_file(setting, self.has_origin).to_mark()),
                }
                continue;
            }
            let (header, body) = EventHeader::split(packet)?;
            let values = batch.values_mut();
            values.put_word(header.counter.into());
            values.put_word(header.substream);
            let known = self.catalog.decode(body, values).ok()?.index();
            if self.classes.len() <= known {
                self.classes.resize(known + 1, None);
            }
            let class = *self.classes[known].get_or_insert_with(|| {
                let end = packets.start + at + packet.len();
                classes.push(end - body.len()..end);
                ClassId(classes.len() as u32 - 1)
            });
            let stream = *self.streams.entry(header.stream).or_insert_with(|| {
                streams.push(header.stream);
                StreamId(streams.len() as u32 - 1)
            });
            if self.wants_origin {
                *seal += Seal::of(*events_before + batch.len() as u64, packet);
            }
            batch.commit(Head::new(class, stream, Some(header.start)).until(Some(header.end)));
        }
        (!self.catalog.is_full()).then_some(())
    }
}
