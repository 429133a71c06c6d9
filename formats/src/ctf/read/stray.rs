//! Tells data streams from what editors, desktops, consoles and people leave among them.

use std::{ffi::OsStr, sync::Arc};

use tracebridge_core::{Error, Result, codes};

use super::{
    file::{Buffer, DataFile},
    folders::{Folder, METADATA},
    program::Program,
    walk::{FileWalk, Scanner},
};

/// What editors and patch tools add to the name of a copy.
const COPY_SUFFIXES: &[&str] = &["~", ".bak", ".orig", ".old", ".swp", ".save", "#"];
const DESKTOP_FILES: &[&str] = &["thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"];
/// The first bytes of pictures, documents, archives and programs.
const SIGNATURES: &[&[u8]] = &[
    b"\x89PNG\r\n",
    b"\xff\xd8\xff\xe0\0\x10JFIF",
    b"%PDF-",
    b"PK\x03\x04",
    b"\x7fELF",
    b"SQLite format 3",
    b"\xfd7zXZ\0",
];
/// Extensions that make a file of text a stray one, however short it is.
const TEXT_EXTENSIONS: &[&str] =
    &["txt", "md", "log", "json", "yaml", "yml", "tsdl", "csv", "xml", "sh", "py"];
/// A stream without packets can be this many bytes of text by chance.
const TEXT_BY_CHANCE: u64 = 16;

/// Whether the name alone shows that a file is no stream of its own. A copy would repeat events.
pub(super) fn has_stray_name(name: &OsStr, folder: &Folder) -> bool {
    let name = name.to_string_lossy();
    let mut originals =
        COPY_SUFFIXES.iter().filter_map(|suffix| name.trim_start_matches('#').strip_suffix(suffix));
    originals.any(|original| original == METADATA || folder.files.contains_key(OsStr::new(original)))
        || DESKTOP_FILES.contains(&name.to_lowercase().as_str())
}

/// Whether the content of the file of `walk` shows that it is no stream.
pub(super) fn is_stray(program: &Program, walk: &FileWalk, scanner: &mut Scanner) -> Result<bool> {
    if program.has_magic() {
        return Ok(!walk.resembles_stream(scanner)?);
    }
    has_stray_content(&walk.file, &mut scanner.data)
}

/// Whether a file is text or of a well-known kind, for a trace with no magic number to go by.
fn has_stray_content(file: &Arc<DataFile>, buffer: &mut Buffer) -> Result<bool> {
    let start = buffer.get(file, 0, 16)?;
    if SIGNATURES.iter().any(|signature| start.starts_with(signature)) {
        return Ok(true);
    }
    if text_end(file, 0, buffer)? < file.size {
        return Ok(false);
    }
    let extension = file.name.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_lines = buffer.find(file, 0..file.size, 1, |bytes| memchr::memchr(b'\n', bytes))?.is_some();
    Ok(TEXT_EXTENSIONS.contains(&extension.as_str()) || (has_lines && file.size > TEXT_BY_CHANCE))
}

/// The warning for a file that is not read.
pub(super) fn warning(file: &DataFile) -> Error {
    Error::invalid(codes::STRAY_FILE, "this is not a data stream of the trace, and was skipped")
        .in_file(&file.name)
        .remedy("move it out of the trace's folder")
}

/// Adds a remedy to an error at the `start` of a stream, if something else may have come first.
pub(super) fn suggest_skip(
    error: Error,
    file: &Arc<DataFile>,
    start: u64,
    first_packet: Option<u64>,
    buffer: &mut Buffer,
) -> Result<Error> {
    let length = (text_end(file, start, buffer)? - start).min(1 << 20);
    let lines = memchr::memrchr(b'\n', buffer.get(file, start, length as usize)?).filter(|&last| last >= 4);
    Ok(match (first_packet, lines) {
        (Some(offset), Some(_)) => {
            error.remedy(format!("text comes before the trace: pass -I skip={offset}"))
        }
        (None, Some(last)) => error
            .remedy(format!("the file starts with lines of text: pass -I skip={}", start + last as u64 + 1)),
        (Some(offset), None) => {
            error.remedy(format!("if the capture starts in the middle, pass -I skip={offset}"))
        }
        (None, None) => error.remedy("if other bytes come before the stream, pass -I skip=N"),
    })
}

/// Where the text that starts at `start` ends. Escape and tab count as text, as on a console.
fn text_end(file: &Arc<DataFile>, start: u64, buffer: &mut Buffer) -> Result<u64> {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x0c\x1b".contains(byte);
    let end = buffer.find(file, start..file.size, 1, |bytes| bytes.iter().position(is_binary))?;
    Ok(end.unwrap_or(file.size))
}
