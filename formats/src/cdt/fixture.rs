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
    schemas::{RowSchema, empty_tick_range},
};

const SCHEMA_KEY: &str = "trace_schema_version";
/// Where a chunk's header has its stored size, and its checksum.
const STORED_SIZE_AT: u64 = 16;
const CHECKSUM_AT: u64 = 24;

/// The hint of a trace that has no META of its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BareHint {
    container: u32,
}

/// The schema of the rows that a recipe makes, going by its environment.
pub fn own_schema(schema: &Schema) -> Option<i128> {
    match schema.traces().first()?.env(SCHEMA_KEY) {
        Some(EnvValue::Integer(number)) => Some((*number).into()),
        Some(EnvValue::Text(_)) => None,
        None => Some(RowSchema::default() as i128),
    }
}

/// The META for rows that have none, or what keeps one from holding the trace's environment, clock and
/// stream. `wanted` replaces the schema that the recipe states.
pub fn made_up_meta(schema: &Schema, wanted: Option<RowSchema>) -> Result<Meta, String> {
    let trace = schema.traces().first().filter(|_| schema.is_native_to(NAME)).ok_or("it is no recording")?;
    let hint = trace.hints.get::<BareHint>(NAME).map_err(|error| error.finding().cause.clone())?;
    let container = hint.map_or(1, |hint| hint.container);
    let version = Version::ALL.into_iter().find(|&version| version as u32 == container);
    let version = version.ok_or(format!("there is no container {container}"))?;
    let rows = wanted.or(own_schema(schema).and_then(RowSchema::numbered)).unwrap_or_default();
    let mut meta = rows.meta(container);
    meta["tick_range"] = empty_tick_range();
    if let Some(rate) = schema.clocks().first().and_then(|clock| clock.frequency) {
        meta["source"]["tick_rate"] = rate.into();
    }
    for (key, value) in trace.environment.iter().filter(|(key, _)| wanted.is_none() || key != SCHEMA_KEY) {
        let slot = match key.split_once('_') {
            Some((part @ ("producer" | "source"), key)) => Some(&mut meta[part][key]),
            _ => meta.get_mut(key).filter(|slot| slot.is_string() || slot.is_number()),
        };
        *slot.ok_or(format!("META has no place for `{key}` of the environment"))? = serde_json::json!(value);
    }
    let meta = Meta::from_json(version, &meta);
    let own = meta.schema(None);
    if own.clocks() != schema.clocks() {
        return Err("it needs one clock, named `tick`, without an offset".to_owned());
    }
    if own.streams() != schema.streams() {
        return Err("it needs one stream, with an empty name".to_owned());
    }
    Ok(meta)
}

/// Turns the row of schema 7 at `start`, the last in `rows`, into one of `wanted`.
pub fn adapt_row(rows: &mut Vec<u8>, start: usize, wanted: RowSchema) -> Result<()> {
    // JSON's values hold less than MessagePack's, so a row that they would change is refused.
    let row = rmp_serde::from_slice::<Value>(&rows[start..]).ok();
    let mut row = row.filter(|row| msgpack::serialize(row) == rows[start..]).ok_or_else(|| {
        Error::unsupported("a row with blobs, 32-bit floats or NaN cannot be moved to another schema")
            .remedy(format!("write the recipe in that schema, and set its `{SCHEMA_KEY}`"))
    })?;
    wanted.adapt(&mut row);
    rows.truncate(start);
    rows.extend(msgpack::serialize(&row));
    Ok(())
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
