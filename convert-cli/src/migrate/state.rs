//! What a destination remembers: its manifests, and for a run that was cut short, a journal.
//!
//! Nothing is synced until the manifest is written. The journal only says where to look: what it
//! lists is hashed again before it counts.

use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use tracebridge::{Error, Result, Staged, codes};

use super::{
    files::{FileFacts, Relative, changed},
    manifest::{self, Entry},
    shard::Shard,
};

/// The folder in the destination for locks, journals and unfinished outputs.
pub const FOLDER: &str = ".tracebridge";
/// Linux can sync a whole file system in one call, which is many times quicker for small traces.
pub const SYNCS_EACH_FILE: bool = !cfg!(target_os = "linux");

/// What earlier runs did.
#[derive(Default)]
pub struct History {
    pub entries: BTreeMap<Relative, Known>,
    /// Outputs that were replaced in a run that was cut short, and may still be there.
    pub superseded: Vec<Entry>,
}

pub struct Known {
    pub entry: Entry,
    /// When the run that listed it in a manifest began and ended.
    pub listed: Option<(SystemTime, SystemTime)>,
}

/// The shards that have a file in `folder` whose name `parse` knows.
fn shards_in(folder: &Path, parse: impl Fn(&str) -> Option<Shard>) -> Vec<Shard> {
    let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut shards: Vec<_> = names.filter_map(|name| parse(name.to_str()?)).collect();
    shards.sort();
    shards
}

pub fn shards_with_manifest(root: &Path) -> Vec<Shard> {
    shards_in(root, manifest::shard_of_manifest)
}

/// The shards that have begun a run and not ended it.
pub fn shards_with_journal(root: &Path) -> Vec<Shard> {
    shards_in(&root.join(FOLDER), |name| Shard::of_file(name, "journal", ".jsonl"))
}

fn own_file(root: &Path, name: &str, shard: Shard, extension: &str) -> PathBuf {
    root.join(FOLDER).join(format!("{name}{}{extension}", shard.infix()))
}

impl History {
    /// Reads what all shards did, since each has to keep clear of the others' names.
    pub fn read(root: &Path, jobs: usize) -> Result<Self> {
        let mut history = Self::default();
        for shard in shards_with_manifest(root) {
            let path = root.join(manifest::manifest_name(shard));
            let listed = path.metadata().ok().and_then(|facts| facts.modified().ok().zip(changed(&facts)));
            manifest::read(&path, jobs)?.into_iter().for_each(|entry| history.add(Known { entry, listed }));
        }
        for shard in shards_with_journal(root) {
            let journal = fs::read(own_file(root, "journal", shard, ".jsonl")).unwrap_or_default();
            // A line that was being written at a kill is no entry.
            let entries =
                journal.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
            entries.for_each(|entry| history.add(Known { entry, listed: None }));
        }
        Ok(history)
    }

    fn add(&mut self, known: Known) {
        self.superseded.extend(self.entries.insert(known.entry.source.clone(), known).map(|old| old.entry));
    }

    /// Every output that a run ever made here, and so may replace.
    pub fn outputs(&self) -> HashSet<Relative> {
        let entries = self.entries.values().map(|known| &known.entry).chain(&self.superseded);
        entries.flat_map(Entry::parts).filter_map(|part| part.output.clone()).collect()
    }
}

/// The destination, locked for one shard.
pub struct Destination {
    root: PathBuf,
    shard: Shard,
    /// By the destination's own clock, which may not be this machine's.
    began: SystemTime,
    journal: Mutex<File>,
    _locks: [File; 2],
}

impl Destination {
    pub fn lock(root: &Path, shard: Shard) -> Result<Self> {
        Self::open(root, shard).map_err(|error| error.in_file(root))
    }

    fn open(root: &Path, shard: Shard) -> Result<Self> {
        fs::create_dir_all(root.join(FOLDER))?;
        let open = |path| File::options().read(true).append(true).create(true).open(path);
        let all = open(root.join(FOLDER).join("all.lock"))?;
        if shard == Shard::WHOLE { all.try_lock() } else { all.try_lock_shared() }.map_err(busy)?;
        let own = open(own_file(root, "shard", shard, ".lock"))?;
        own.try_lock().map_err(busy)?;
        let journal_path = own_file(root, "journal", shard, ".jsonl");
        let was_there = journal_path.exists();
        let mut journal = open(journal_path.clone())?;
        let mut others = [shards_with_manifest(root), shards_with_journal(root)].concat().into_iter();
        if let Some(other) = others.find(|other| other.count != shard.count && shard != Shard::WHOLE) {
            _ = (!was_there).then(|| fs::remove_file(journal_path));
            let cause = format!("this destination is split into {} shards, not {}", other.count, shard.count);
            return Err(Error::invalid(codes::OTHER_SHARDS, cause)
                .remedy("use the same split, or none, or another destination"));
        }
        // Ends any line that a kill left unfinished.
        journal.write_all(b"\n")?;
        let began = journal.metadata()?.modified()?;
        let destination =
            Self { root: root.to_owned(), shard, began, journal: Mutex::new(journal), _locks: [all, own] };
        remove(&destination.work_folder())?;
        fs::create_dir(destination.work_folder())?;
        Ok(destination)
    }

    /// Where this shard stages its outputs.
    pub fn work_folder(&self) -> PathBuf {
        own_file(&self.root, "work", self.shard, "")
    }

    /// Notes `entry` before its outputs are moved into place, so that a later run knows them as ours.
    pub fn note(&self, entry: &Entry) -> Result<()> {
        let written =
            self.journal.lock().unwrap_or_else(PoisonError::into_inner).write_all(&manifest::to_line(entry));
        written.map_err(|error| Error::from(error).in_file(&self.root))
    }

    /// Makes the outputs durable, and then lists them. `obsolete` ones go once that is done.
    pub fn finish(self, entries: &[Entry], obsolete: &[Relative]) -> Result<()> {
        self.write_lists(entries, obsolete).map_err(|error| error.in_file(&self.root))
    }

    fn write_lists(&self, entries: &[Entry], obsolete: &[Relative]) -> Result<()> {
        #[cfg(target_os = "linux")]
        if self.journal.lock().unwrap_or_else(PoisonError::into_inner).metadata()?.len() > 1 {
            rustix::fs::syncfs(File::open(&self.root)?).map_err(io::Error::from)?;
        }
        for output in obsolete {
            remove(&output.below(&self.root))?;
            let place = output.below(&self.root);
            _ = place
                .ancestors()
                .skip(1)
                .take_while(|&above| above != self.root)
                .try_for_each(fs::remove_dir);
        }
        let name = manifest::manifest_name(self.shard);
        self.replace(&name, &manifest::to_text(self.shard, entries))?;
        File::options().write(true).open(self.root.join(&name))?.set_modified(self.began)?;
        let itself = FileFacts::read(&self.root.join(&name), Relative::default().join(name.as_bytes()))?;
        let files = entries.iter().flat_map(Entry::all_output_files).chain([&itself]);
        self.replace(&manifest::checksums_name(self.shard), &manifest::checksum_list(files))?;
        let joined = [shards_with_manifest(&self.root), shards_with_journal(&self.root)].concat();
        for other in joined.into_iter().filter(|&other| other != self.shard && self.shard == Shard::WHOLE) {
            let lists = [manifest::manifest_name(other), manifest::checksums_name(other)]
                .map(|name| self.root.join(name));
            let own = [("work", ""), ("journal", ".jsonl"), ("shard", ".lock")]
                .map(|(name, end)| own_file(&self.root, name, other, end));
            lists.iter().chain(&own).try_for_each(|path| remove(path))?;
        }
        remove(&self.work_folder())?;
        Ok(remove(&own_file(&self.root, "journal", self.shard, ".jsonl"))?)
    }

    fn replace(&self, name: &str, text: &[u8]) -> Result<()> {
        let path = self.root.join(name);
        if fs::read(&path).is_ok_and(|old| old == text) {
            return Ok(());
        }
        // Staged in the work folder, so that a kill leaves nothing beside the outputs.
        let staged = Staged::inside(&self.work_folder(), &path)?;
        fs::write(staged.path(), text)?;
        staged.commit()
    }
}

fn busy(error: TryLockError) -> Error {
    match error {
        TryLockError::WouldBlock => {
            Error::invalid(codes::LOCKED, "another run is migrating into this destination")
                .remedy("wait for it to end")
        }
        TryLockError::Error(error) => Error::from(error).remedy("use a file system that has locks"),
    }
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(facts) if facts.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
