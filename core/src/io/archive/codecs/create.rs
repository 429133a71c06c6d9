//! Packs a folder as a tar or zip archive. Its bytes depend only on the files' names and contents.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use zip::write::SimpleFileOptions;

use super::TOP_COMMENT;
use crate::{diagnostics::Result, io::files_below};

/// Each file below `folder`, with its name below `top`.
fn members(folder: &Path, top: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let name_of = |file: &Path| top.join(file.strip_prefix(folder).unwrap_or(file));
    Ok(files_below(folder)?.into_iter().map(|file| (name_of(&file), file)).collect())
}

pub(super) fn write_tar(folder: &Path, top: &Path, out: impl Write) -> Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(1 << 18, out));
    // A record is its own length in two digits, a space, the key, `=`, the value and a line end.
    let record = format!(" comment={TOP_COMMENT}\n");
    let record = format!("{}{record}", record.len() + 2);
    let mut header = tar_header(tar::Header::new_ustar(), record.len() as u64);
    header.set_entry_type(tar::EntryType::XGlobalHeader);
    archive.append_data(&mut header, "pax_global_header", record.as_bytes())?;
    for (name, path) in members(folder, top)? {
        let file = File::open(path)?;
        archive.append_data(&mut tar_header(tar::Header::new_gnu(), file.metadata()?.len()), name, file)?;
    }
    Ok(archive.into_inner()?.flush()?)
}

fn tar_header(mut header: tar::Header, size: u64) -> tar::Header {
    /// The earliest time that zip has too: 1980. GNU tar warns of 0.
    const MODIFIED: u64 = 315_532_800;
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(MODIFIED);
    header
}

pub(super) fn write_zip(folder: &Path, top: &Path, out: File) -> Result<()> {
    /// From here on, a member may need sizes of 64 bits even after compression.
    const LARGE: u64 = 4_000_000_000;
    let mut archive = zip::ZipWriter::new(BufWriter::with_capacity(1 << 18, out));
    archive.set_comment(TOP_COMMENT);
    for (name, path) in members(folder, top)? {
        let mut file = File::open(path)?;
        let options = SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Deflated)
            .last_modified_time(zip::DateTime::default())
            .large_file(file.metadata()?.len() >= LARGE);
        archive.start_file_from_path(name, options).map_err(io::Error::from)?;
        io::copy(&mut file, &mut archive)?;
    }
    Ok(archive.finish().map_err(io::Error::from)?.flush()?)
}
