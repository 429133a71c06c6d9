//! Names the files that are part of a CTF trace, so that replacing it deletes no others.
//!
//! Reading takes any file for a stream unless it is clearly none. Deleting needs the opposite
//! rule: a file counts only if its content shows that it belongs.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use tracebridge_core::{Batch, Input, Limits, ReadContext, Report, Result, codes};

use super::{
    file::DataFile,
    folders::{Folder, Walk},
    index,
    packet::{MAGIC, starts_with_magic},
    source, stray,
};
use crate::ctf::dialects;

/// The files of the trace at `top`, or of the traces below it if it has no `metadata` itself.
pub(crate) fn own_files(top: &Path) -> Result<Vec<PathBuf>> {
    let input = Input::new(top);
    let mut own = Vec::new();
    let mut traces: Vec<PathBuf> = Vec::new();
    for folder in Walk::new(&input) {
        let folder = folder?;
        // A trace inside another's folder, or in a hidden one, is one that somebody put there.
        let is_nested = traces.last().is_some_and(|trace| folder.name.starts_with(trace));
        let is_hidden = folder.below.split(|&byte| byte == b'/').any(|name| name.starts_with(b"."));
        if is_nested || is_hidden {
            continue;
        }
        own.extend(folder.origin.iter().map(|origin| origin.path.clone()));
        let Some(metadata) = folder.metadata.as_ref().filter(|file| is_metadata(file)) else { continue };
        let streams = folder.files.iter().filter(|(name, file)| is_stream(name, file, &folder));
        let indexes = folder.indexes.values().filter(|index| is_index(index));
        let files = streams.map(|(_, file)| file).chain(indexes).chain([metadata]);
        own.extend(files.map(|file| file.path.clone()));
        traces.push(folder.name);
    }
    Ok(own)
}

/// Whether a file parses as metadata, or at least starts as only metadata does.
fn is_metadata(file: &DataFile) -> bool {
    let start = first_bytes(file);
    let has_signature = start.starts_with(b"/* CTF 1.")
        || (start.starts_with(b"\x1e") && memchr::memmem::find(&start, b"\"preamble\"").is_some());
    let parses = || {
        let limits = Limits::default();
        let text = dialects::unpack(&fs::read(&file.path).ok()?, &limits).ok()?;
        let is_valid = text.packets.is_some() || dialects::parse(&text, &limits, &Report::default()).is_ok();
        is_valid.then_some(())
    };
    has_signature || starts_with_magic(&start) || parses().is_some()
}

fn is_index(file: &DataFile) -> bool {
    first_bytes(file).starts_with(&index::MAGIC)
}

fn is_stream(name: &OsStr, file: &DataFile, folder: &Folder) -> bool {
    if folder.indexes.get(name).is_some_and(|index| is_index(index)) {
        return true;
    }
    if stray::has_stray_name(name, folder) {
        return false;
    }
    if file.size == 0 {
        // A stream without packets has only its name to go by, and tracers give it no extension.
        return file.path.extension().is_none();
    }
    let start = first_bytes(file);
    starts_with_magic(&start)
        || (has_stream_name(name) && has_damaged_magic(&start))
        || decodes_whole(file).unwrap_or(false)
}

/// Whether it is named as tracers name their streams: `stream_0`, `channel0_3`.
fn has_stream_name(name: &OsStr) -> bool {
    let parts = name.to_str().and_then(|name| name.rsplit_once('_'));
    parts.is_some_and(|(stem, number)| !stem.contains('.') && number.parse::<u32>().is_ok())
}

/// Whether it starts with a magic number that is zeroed, or wrong in one byte.
fn has_damaged_magic(bytes: &[u8]) -> bool {
    let Some(start) = bytes.first_chunk::<4>() else { return false };
    let is_near =
        |magic: [u8; 4]| start.iter().zip(magic).filter(|&(&byte, wanted)| byte != wanted).count() <= 1;
    *start == [0; 4] || is_near(MAGIC.to_le_bytes()) || is_near(MAGIC.to_be_bytes())
}

/// The only test for a stream that has no magic number.
fn decodes_whole(file: &DataFile) -> Result<bool> {
    let context = ReadContext::default();
    let mut source = source::open(&Input::new(&file.path), &context)?;
    let mut batch = Batch::default();
    while source.read(&mut batch)? {}
    Ok(context.report.findings().iter().all(|finding| finding.code != codes::STRAY_FILE))
}

/// Empty if the file cannot be read, so that it counts as foreign.
fn first_bytes(file: &DataFile) -> Vec<u8> {
    let mut start = Vec::new();
    _ = File::open(&file.path).and_then(|file| file.take(256).read_to_end(&mut start));
    start
}
