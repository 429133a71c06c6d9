//! The bytes on either side of the graph: files, pipes, packed input and atomic output.

mod archive;
mod behind;
mod decompress;
mod guard;
mod incoming;
mod input;
pub(crate) mod live;
mod pack;
mod pipe;
mod read_at;
mod replay;
mod scratch;
pub mod spool;
mod staged;
mod store;
mod streamed;
mod temporary;
mod text;
mod unpack;
mod window;

pub(crate) use archive::Archive;
pub(crate) use behind::WriteBehind;
pub(crate) use guard::{Inputs, check_apart, check_replaceable, real_place};
pub(crate) use incoming::{Incoming, Stored, name_of};
pub(crate) use input::Capture;
pub use input::Input;
pub use live::{Datagrams, FileIdentity, GrowingFile, Url, is_made_up, is_url};
pub(crate) use pack::{Packer, Packing};
pub(crate) use pipe::OpenPipes;
pub use read_at::ReadAt;
pub use scratch::{Scratch, remove_scratch_folders};
pub use staged::Staged;
pub(crate) use streamed::Streamed;
pub use temporary::{LateTempFile, blame_temp_dir, temp_file};
pub use text::to_utf8;
pub use unpack::Unpacked;
pub use window::ByteWindow;

use std::path::{Path, PathBuf};

use crate::diagnostics::{Error, Result};

/// The bytes of the regular files at or below `path`, without following links below it.
pub(crate) fn size_of_tree(path: &Path) -> u64 {
    let Ok(entries) = path.read_dir() else { return path.metadata().map_or(0, |facts| facts.len()) };
    let size = |entry: std::fs::DirEntry| match entry.metadata() {
        Ok(facts) if facts.is_dir() => size_of_tree(&entry.path()),
        Ok(facts) if facts.is_file() => facts.len(),
        _ => 0,
    };
    entries.flatten().map(size).sum()
}

/// Everything below `folder` that is not a folder, sorted. Links are listed, and not followed.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        let blame = |error| Error::from(error).in_file(&folder);
        for entry in folder.read_dir().map_err(blame)? {
            let entry = entry.map_err(blame)?;
            let list = if entry.file_type().map_err(blame)?.is_dir() { &mut pending } else { &mut files };
            list.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// The error for a file that is packed as `kind`, in a build without the feature `archives`.
#[cfg(not(feature = "archives"))]
fn left_out(kind: &str) -> crate::diagnostics::Error {
    crate::diagnostics::Error::unsupported(format!("this build of tracebridge knows no {kind}"))
        .remedy("turn on its feature `archives`")
}
