//! What made-up traces need: a META that no file gave, and the parts of a file to damage.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tracebridge_core::{
    Error, Input, Part, Purpose, ReadContext, Result, codes,
    model::{EnvValue, Schema},
};

use super::{
    NAME, block, foreign,
    layout::{HEADER_SIZE, Header, Kind, MAGIC_STEM, PREAMBLE_SIZE, Version},
    meta::Meta,
    msgpack::{self, DEEPEST},
    read::file::{Chunk, ChunkFile, Unpacker},
    record::Record,
};

/// Where a chunk's header has its stored size, and its checksum.
const STORED_SIZE_AT: u64 = 16;
const CHECKSUM_AT: u64 = 24;

/// The hint of a trace that has no META of its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BareHint {
    container: u32,
}

/// The META for rows that have none, if one can hold the trace's environment, clock and stream.
pub fn made_up_meta(schema: &Schema) -> Option<Meta> {
    let trace = schema.traces().first().filter(|_| schema.is_native_to(NAME))?;
    let container = trace.hints.get::<BareHint>(NAME).ok()?.map_or(1, |hint| hint.container);
    let version = Version::ALL.into_iter().find(|&version| version as u32 == container)?;
    let mut meta: Value =
        rmp_serde::from_slice(Meta::neutral(version, &serde_json::Map::new()).payload()).ok()?;
    meta["tick_range"] = serde_json::json!({"start_tick": 0, "end_tick": 0, "tick_count": 0});
    if let Some(rate) = schema.clocks().first()?.frequency {
        meta["source"]["tick_rate"] = rate.into();
    }
    for (key, value) in &trace.environment {
        let slot = match key.split_once('_') {
            Some((part @ ("producer" | "source"), key)) => {
                meta[part].as_object_mut()?.entry(key).or_insert(Value::Null)
            }
            _ => meta.get_mut(key).filter(|slot| slot.is_string() || slot.is_number())?,
        };
        *slot = match value {
            EnvValue::Integer(number) => (*number).into(),
            EnvValue::Text(text) => text.as_str().into(),
        };
    }
    let meta = Meta::new(version, msgpack::serialize(&meta))?;
    let own = meta.schema(None);
    (own.clocks() == schema.clocks() && own.streams() == schema.streams()).then_some(meta)
}

pub fn parts(path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
    let file = ChunkFile::open(&Input::new(path), &ReadContext::default())?;
    let mut preamble = Part::new(Purpose::Header, "preamble", 0..PREAMBLE_SIZE as u64);
    (preamble.magic, preamble.guarded) = (preamble.field(0, MAGIC_STEM.len() as u64), Some(0));
    visit(preamble);

    let (mut chunk, mut unpacker, mut offset) = (Chunk::default(), Unpacker::default(), PREAMBLE_SIZE as u64);
    let mut is_foreign = false;
    while chunk.header.kind != Kind::Footer {
        file.load(offset, &mut chunk)?;
        unpacker.unpack(&mut chunk)?;
        let mut part = chunk_part(&chunk.header, offset);
        match chunk.header.kind {
            Kind::Meta => is_foreign = foreign::Config::of(&meta_of(&chunk)?)?.is_some(),
            Kind::Tick => part.events = events_of(&chunk, is_foreign)?,
            Kind::Footer => {}
        }
        offset = chunk.end();
        visit(part);
    }
    visit(Part::new(Purpose::Footer, "trailer", offset..file.size()));
    Ok(())
}

fn chunk_part(header: &Header, offset: u64) -> Part {
    let (purpose, noun) = match header.kind {
        Kind::Meta => (Purpose::Header, "META chunk"),
        Kind::Tick => (Purpose::Events, "TICK chunk"),
        Kind::Footer => (Purpose::Footer, "FOTR chunk"),
    };
    let mut part = Part::new(purpose, noun, offset..offset + header.chunk_size());
    (part.magic, part.size, part.checksum) =
        (part.field(0, 4), part.field(STORED_SIZE_AT, 4), part.field(CHECKSUM_AT, 8));
    part.guarded = Some((offset + HEADER_SIZE as u64).midpoint(part.bytes.end));
    part
}

fn meta_of(chunk: &Chunk) -> Result<Meta> {
    Meta::new(Version::One, chunk.payload.clone())
        .ok_or_else(|| Error::invalid(codes::BAD_METADATA, "META is no map"))
}

/// A row is one event, unless it carries those of a foreign trace.
fn events_of(chunk: &Chunk, is_foreign: bool) -> Result<u64> {
    let mut events = 0;
    let counted = block::split(&chunk.payload, DEEPEST, |reader| {
        let row = reader.value(DEEPEST)?;
        let carried = || Some(Record::parse(row)?.items(foreign::EVENTS)?.len() as u64);
        events += if is_foreign { carried().unwrap_or(0) } else { 1 };
        Ok(())
    });
    counted.map(|_| events).map_err(|_| Error::invalid(codes::BAD_EVENT, "a TICK chunk holds no rows"))
}
