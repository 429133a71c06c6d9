//! The file system side of the graph: temporary folders, packed input and atomic output.

mod archive;
mod behind;
mod guard;
mod pack;
mod scratch;
pub(crate) mod spool;
mod staged;
mod store;
mod unpack;

pub(crate) use behind::WriteBehind;
pub(crate) use guard::check_replaceable;
pub(crate) use pack::{Packer, Packing};
pub use scratch::{Scratch, remove_scratch_folders};
pub use staged::Staged;
pub use unpack::Unpacked;

use std::path::Path;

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
