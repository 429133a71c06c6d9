//! Reading: chunks are found, unpacked and checked, and then yield rows or foreign events.

mod classes;
mod events;
pub mod file;
mod rows;
mod shape;
mod walk;

use tracebridge_core::{Error, Input, ReadContext, Result, Source, codes};

use self::file::{Chunk, ChunkFile, Unpacker};
use super::{
    foreign::Config,
    layout::{Kind, MAGIC_STEM, PREAMBLE_SIZE, Version},
    meta::Meta,
    msgpack::{self, Fault},
    schemas::RowSchema,
};

/// A file whose preamble and META have been read.
struct Opened {
    file: ChunkFile,
    meta: Meta,
    /// Where the chunks after META start.
    offset: u64,
    /// The bytes that salvage skipped to get there, if it met damage.
    gap: Option<u64>,
}

pub fn open(input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
    let mut file = ChunkFile::open(input, context)?;
    let version = read_preamble(&mut file)?;
    let start = file.size().min(PREAMBLE_SIZE as u64);
    let opened = match read_meta(&mut file, version) {
        Ok((meta, offset)) => Opened { file, meta, offset, gap: None },
        Err(error) => {
            let offset = file.recover(start, error)?;
            let meta = replace_meta(&mut file, version, offset);
            Opened { file, meta, offset, gap: Some(offset - start) }
        }
    };
    context.advance(opened.offset);
    let config = if context.as_stored { None } else { Config::of(&opened.meta)? };
    Ok(match config {
        Some(config) => Box::new(events::EventSource::new(opened, config)),
        None => Box::new(rows::RowSource::new(opened)),
    })
}

fn read_preamble(file: &mut ChunkFile) -> Result<Version> {
    let mut found = Vec::new();
    file.read_at(0, PREAMBLE_SIZE, &mut found)?;
    // A cut preamble is reported once, as the META that is missing after it.
    if let Some(version) = Version::ALL.into_iter().find(|version| version.preamble().starts_with(&found)) {
        return Ok(version);
    }
    if let Some(&[digit @ b'3'..=b'9', b'\n', number, 0, 0, 0]) = found.strip_prefix(MAGIC_STEM)
        && digit == b'0'.wrapping_add(number)
    {
        return Err(Error::unsupported(format!("container version {number} is unknown; 1 and 2 are read")));
    }
    let cause = format!("the file starts with \"{}\", not with a CDT preamble", found.escape_ascii());
    file.damage(0, Error::invalid(codes::BAD_MAGIC, cause))?;
    let likeness = |version: &Version| version.preamble().iter().zip(&found).filter(|(a, b)| a == b).count();
    Ok(if likeness(&Version::Two) > likeness(&Version::One) { Version::Two } else { Version::One })
}

/// META, and the offset after it.
fn read_meta(file: &mut ChunkFile, version: Version) -> Result<(Meta, u64)> {
    let mut chunk = Chunk::default();
    file.load(PREAMBLE_SIZE as u64, &mut chunk)?;
    if chunk.header.kind != Kind::Meta {
        let cause = format!("the first chunk is {}, not META", chunk.header.kind.name());
        return Err(Error::invalid(codes::MISSING_METADATA, cause));
    }
    Unpacker::default().unpack(&mut chunk)?;
    let (limits, end) = (&file.context().limits, chunk.end());
    let meta = msgpack::validate(&chunk.payload, msgpack::depth_within(limits))
        .and_then(|()| Meta::new(version, chunk.payload).ok_or(Fault::Lacks("its keys")));
    Ok((meta.map_err(|fault| fault.error(codes::BAD_METADATA, "META", limits))?, end))
}

/// A META to stand in for a lost one, going by the block at `offset`.
fn replace_meta(file: &mut ChunkFile, version: Version, offset: u64) -> Meta {
    let (mut chunk, depth) = (Chunk::default(), msgpack::depth_within(&file.context().limits));
    let loaded = file.load(offset, &mut chunk).and_then(|()| Unpacker::default().unpack(&mut chunk));
    match loaded.ok().and_then(|()| events::config_from(&chunk.payload, depth)) {
        Some(config) => config.meta(RowSchema::default()),
        None => Meta::from_json(version, &RowSchema::default().meta(version as u32)),
    }
}
