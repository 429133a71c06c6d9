//! Recognises CTF by its content.

use std::{fs::File, io::Read, path::Path};

use tracebridge_core::{Confidence, Input, Probe};

use super::{
    folders::{METADATA, Walk},
    packet::starts_with_magic,
};
use crate::ctf::metadata::tree::Dialect;

/// How much of a `metadata` file shows its dialect.
const START_BYTES: u64 = 4096;
/// What starts each fragment of CTF 2 metadata.
const RECORD_SEPARATOR: u8 = 0x1e;

/// How sure the format of `dialect` is of an input. Every dialect's source reads the others too.
pub(crate) fn probe(probe: Probe<'_>, dialect: Dialect) -> Confidence {
    let rate = |metadata: &Path, confidence| match guess_dialect(metadata) {
        Some(found) if found == dialect => confidence,
        Some(_) => Confidence::Possible,
        None if !is_ruined(metadata) => Confidence::Unlikely,
        None if dialect == Dialect::V1 => confidence,
        None => Confidence::Possible,
    };
    match probe {
        Probe::Folder(path) if path.join(METADATA).is_file() => {
            rate(&path.join(METADATA), Confidence::Certain)
        }
        Probe::Folder(path) => {
            let first = Walk::new(&Input::new(path)).flatten().find_map(|folder| folder.metadata);
            // No other format is a folder, so opening it gives the best account of what is missing.
            first.map_or(Confidence::Unlikely, |metadata| rate(&metadata.path, Confidence::Contains))
        }
        Probe::File(path, start) => {
            let metadata = path.with_file_name(METADATA);
            match (starts_with_magic(start), metadata.is_file()) {
                (true, true) => rate(&metadata, Confidence::Certain),
                (false, true) if path == metadata => rate(&metadata, Confidence::Contains),
                (false, false) => Confidence::No,
                (false, true) => Confidence::Unlikely,
                (true, false) => Confidence::Possible,
            }
        }
        _ => Confidence::No,
    }
}

/// Whether a file that is no metadata used to be some: it lies beside a stream, or it is blank, as after
/// a crash or on a full disk, and has any file beside it.
fn is_ruined(metadata: &Path) -> bool {
    let is_blank =
        start_of(metadata).is_some_and(|start| start.iter().all(|byte| b"\0 \t\r\n".contains(byte)));
    let entries = metadata.with_file_name(".").read_dir().into_iter().flatten().flatten();
    let mut others =
        entries.filter(|entry| entry.file_name() != METADATA).filter_map(|entry| start_of(&entry.path()));
    others.any(|start| is_blank || starts_with_magic(&start))
}

fn start_of(file: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::with_capacity(START_BYTES as usize);
    File::open(Some(file).filter(|file| file.is_file())?)
        .ok()?
        .take(START_BYTES)
        .read_to_end(&mut start)
        .ok()?;
    Some(start)
}

fn guess_dialect(metadata: &Path) -> Option<Dialect> {
    let start = start_of(metadata)?;
    if starts_with_magic(&start) {
        return Some(Dialect::Draft);
    }
    // Other programs have files of this name too.
    if !start.contains(&b'{') && memchr::memmem::find(&start, b"/*").is_none() {
        return None;
    }
    let is_json =
        start.contains(&RECORD_SEPARATOR) && memchr::memmem::find(&start, b"\"preamble\"").is_some();
    Some(if is_json { Dialect::V2 } else { Dialect::V1 })
}
