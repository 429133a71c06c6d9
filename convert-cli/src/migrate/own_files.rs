//! The names of the files that a migration keeps for itself in the destination.

use std::path::{Path, PathBuf};

use super::{path::RelativePath, shard::Shard};

/// The folder for locks, journals and unfinished outputs.
pub const FOLDER: &str = ".tracebridge";
pub const MANIFEST: &str = "tracebridge-manifest";
const CHECKSUMS: &str = "tracebridge-checksums";

pub fn manifest_name(shard: Shard) -> String {
    format!("{MANIFEST}{}.jsonl", shard.infix())
}

pub fn checksums_name(shard: Shard) -> String {
    format!("{CHECKSUMS}{}.b2", shard.infix())
}

pub fn journal(root: &Path, shard: Shard) -> PathBuf {
    root.join(FOLDER).join(format!("journal{}.jsonl", shard.infix()))
}

/// The shard's lock. Its content is the stamps of the sources that the shard last saw.
pub fn lock(root: &Path, shard: Shard) -> PathBuf {
    root.join(FOLDER).join(format!("shard{}.lock", shard.infix()))
}

/// Where the shard stages its outputs.
pub fn work_folder(root: &Path, shard: Shard) -> PathBuf {
    root.join(FOLDER).join(format!("work{}", shard.infix()))
}

/// Whether the migration needs this place for its own files.
pub fn is_reserved(place: &RelativePath) -> bool {
    str::from_utf8(place.bytes()).is_ok_and(|name| {
        name == FOLDER
            || Shard::of_file(name, MANIFEST, ".jsonl").is_some()
            || Shard::of_file(name, CHECKSUMS, ".b2").is_some()
    })
}

pub fn shards_with_manifest(root: &Path) -> Vec<Shard> {
    shards_in(root, MANIFEST)
}

/// The shards that have begun a run and not ended it.
pub fn shards_with_journal(root: &Path) -> Vec<Shard> {
    shards_in(&root.join(FOLDER), "journal")
}

/// The shards that have a manifest or a journal, each once.
pub fn known_shards(root: &Path) -> Vec<Shard> {
    let mut shards = [shards_with_manifest(root), shards_with_journal(root)].concat();
    shards.sort();
    shards.dedup();
    shards
}

fn shards_in(folder: &Path, prefix: &str) -> Vec<Shard> {
    let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut shards: Vec<_> =
        names.filter_map(|name| Shard::of_file(name.to_str()?, prefix, ".jsonl")).collect();
    shards.sort();
    shards
}
