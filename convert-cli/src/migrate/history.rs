//! What earlier runs left in the destination, by their manifests and journals.
//!
//! A journal lists each output at every place where it may be, before it is moved there. After a
//! kill, hashing those places shows how far the moves got.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    path::Path,
    time::SystemTime,
};

use tracebridge_core::{Error, Result};

use super::{
    entry::Entry,
    files::{Stamp, changed},
    manifest, own_files,
    owners::Owners,
    parallel,
    path::RelativePath,
    shard::Shard,
};

#[derive(Default)]
pub struct History {
    /// By source. It has the sources of all shards, since each has to keep clear of the others' names.
    pub entries: BTreeMap<RelativePath, Known>,
    pub owners: Owners,
    /// Where a run that was cut short was about to put outputs.
    pub announced: HashSet<RelativePath>,
    /// Of the source files, as they were when last hashed.
    pub stamps: HashSet<Stamp>,
}

pub struct Known {
    pub entry: Entry,
    /// The run that listed it in a manifest, unless a later one was cut short while at it.
    pub listed: Option<RunTimes>,
    /// Whether it has outputs that an unbroken run might have removed.
    pub has_leftovers: bool,
}

#[derive(Clone, Copy)]
pub struct RunTimes {
    pub began: SystemTime,
    pub ended: SystemTime,
}

/// All that is written down about one source.
#[derive(Default)]
struct Versions {
    in_manifest: Option<Entry>,
    listed: Option<RunTimes>,
    /// Oldest first.
    in_journal: Vec<Entry>,
}

impl History {
    /// Reads what all shards did, and finds out what became of the unfinished work of `own` shard.
    pub fn read(root: &Path, own: Shard, jobs: usize) -> Result<Self> {
        let mut history = Self::default();
        let mut sources = BTreeMap::<RelativePath, Versions>::new();
        let mut shards = own_files::known_shards(root);
        // A run without shards may follow sharded ones, but never the reverse.
        shards.sort_by_key(|&shard| shard == Shard::WHOLE);
        for shard in shards {
            // The journal is read first: a shard that ends meanwhile removes it after it wrote its manifest.
            let journal = read_journal(&own_files::journal(root, shard))?;
            let path = root.join(own_files::manifest_name(shard));
            if path.symlink_metadata().is_ok() {
                let listed = run_times(&path);
                for entry in manifest::read(&path, jobs)? {
                    let source = entry.source.clone();
                    sources.insert(
                        source,
                        Versions { in_manifest: Some(entry), listed, in_journal: Vec::new() },
                    );
                }
            }
            for entry in journal {
                history.announced.extend(entry.outputs().map(|(output, _)| output.clone()));
                sources.entry(entry.source.clone()).or_default().in_journal.push(entry);
            }
            let stamps = fs::read(own_files::lock(root, shard)).unwrap_or_default();
            history.stamps.extend(stamps.as_chunks().0);
        }

        let mut unfinished = Vec::new();
        for (source, mut versions) in sources {
            if !versions.in_journal.is_empty() && own.owns(source.bytes()) {
                unfinished.push(versions);
                continue;
            }
            for entry in versions.in_manifest.iter().chain(&versions.in_journal) {
                history.owners.add_entry(entry);
            }
            if let Some(entry) = versions.in_journal.pop().or(versions.in_manifest) {
                history
                    .entries
                    .insert(source, Known { entry, listed: versions.listed, has_leftovers: false });
            }
        }
        let root = root.to_owned();
        let recover_one = move |it: Versions| Ok(recover(&root, it.in_manifest.as_ref(), &it.in_journal));
        for known in parallel::map(unfinished, jobs, 1, recover_one)?.into_iter().flatten() {
            history.owners.add_entry(&known.entry);
            history.entries.insert(known.entry.source.clone(), known);
        }
        Ok(history)
    }
}

fn run_times(manifest: &Path) -> Option<RunTimes> {
    let facts = manifest.metadata().ok()?;
    Some(RunTimes { began: facts.modified().ok()?, ended: changed(&facts)? })
}

fn read_journal(path: &Path) -> Result<Vec<Entry>> {
    let text = match fs::read(path) {
        Ok(text) => text,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(Error::from(error).in_file(path)),
    };
    // A line that was being written at a kill is no entry.
    Ok(text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
}

/// The entry that lists what is really there of a source whose moves may have stopped anywhere.
pub fn recover(root: &Path, listed: Option<&Entry>, journal: &[Entry]) -> Option<Known> {
    let newest_first = || journal.iter().rev().chain(listed);
    let mut present = BTreeMap::<&RelativePath, &Entry>::new();
    for (output, part) in newest_first().flat_map(Entry::outputs) {
        if !present.contains_key(output) && part.has_intact_output(root) {
            present.insert(output, part);
        }
    }
    // An output that was damaged before all this is still ours, and `verify` is to name it.
    for (output, part) in listed.into_iter().flat_map(Entry::outputs) {
        let has_moved = || present.values().any(|other| other.has_same_bytes(part));
        if !present.contains_key(output) && output.is_present(root) && !has_moved() {
            present.insert(output, part);
        }
    }

    let has_arrived = |entry: &&Entry| {
        entry.outputs().all(|(output, part)| present.get(output).is_some_and(|it| it.has_same_bytes(part)))
    };
    let mut entry = match newest_first().find(has_arrived) {
        Some(entry) => entry.clone(),
        None if present.is_empty() => listed?.clone(),
        None => Entry::holder(&journal.last()?.source, Vec::new()),
    };
    for (output, _) in entry.outputs() {
        present.remove(output);
    }
    entry.members.extend(present.values().map(|part| part.to_kept()));
    Some(Known { entry, listed: None, has_leftovers: !present.is_empty() })
}
