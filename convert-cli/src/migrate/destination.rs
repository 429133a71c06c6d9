//! The locked destination: its journal during a run, and its lists at the end.
//!
//! New outputs are not synced until the manifest is written. The journal only says where to look:
//! what it lists is hashed again before it counts.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::SystemTime,
};

use tracebridge_core::{Error, Result, Scratch, Staged, codes};

use super::{
    entry::Entry,
    files::FileRecord,
    manifest,
    own_files::{self, FOLDER},
    path::RelativePath,
    shard::Shard,
};

/// Linux can sync a whole file system in one call, which is many times quicker for small traces.
pub const SYNCS_EACH_FILE: bool = !cfg!(target_os = "linux");

/// Marks a moment between two changes to the destination. The model test ends runs at these.
pub fn checkpoint() {
    #[cfg(test)]
    kill_switch::pass_checkpoint();
}

/// The destination, locked for one shard.
pub struct Destination {
    root: PathBuf,
    shard: Shard,
    /// By the destination's own clock, which may not be this machine's.
    began: SystemTime,
    journal: Mutex<File>,
    /// Where outputs were removed. Folders that this leaves empty go at the end, when no job needs them.
    vacated: Mutex<Vec<RelativePath>>,
    shard_lock: File,
    _all_lock: File,
}

impl Destination {
    pub fn lock(root: &Path, shard: Shard) -> Result<Self> {
        Self::open(root, shard).map_err(|error| error.in_file(root))
    }

    fn open(root: &Path, shard: Shard) -> Result<Self> {
        refuse_link(&root.join(FOLDER))?;
        fs::create_dir_all(root.join(FOLDER))?;
        let all_lock = open_own(&root.join(FOLDER).join("all.lock"))?;
        if shard == Shard::WHOLE { all_lock.try_lock() } else { all_lock.try_lock_shared() }.map_err(busy)?;
        let shard_lock = open_own(&own_files::lock(root, shard))?;
        shard_lock.try_lock().map_err(busy)?;

        // The journal comes first, so that two runs that split differently see each other.
        let journal_path = own_files::journal(root, shard);
        let was_there = journal_path.exists();
        let mut journal = open_own(&journal_path)?;
        let other_split = own_files::known_shards(root).into_iter().find(|other| other.count != shard.count);
        if let Some(other) = other_split.filter(|_| shard != Shard::WHOLE) {
            if !was_there {
                _ = fs::remove_file(journal_path);
            }
            let cause = format!("this destination is split into {} shards, not {}", other.count, shard.count);
            return Err(Error::invalid(codes::OTHER_SHARDS, cause)
                .remedy("use the same split, or none, or another destination"));
        }
        // Ends any line that a kill left unfinished.
        journal.write_all(b"\n")?;

        let work_folder = own_files::work_folder(root, shard);
        remove(&work_folder)?;
        fs::create_dir(work_folder)?;
        Ok(Self {
            root: root.to_owned(),
            shard,
            began: journal.metadata()?.modified()?,
            journal: Mutex::new(journal),
            vacated: Mutex::default(),
            shard_lock,
            _all_lock: all_lock,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where this shard stages its outputs.
    pub fn work_folder(&self) -> PathBuf {
        own_files::work_folder(&self.root, self.shard)
    }

    /// Moves the finished outputs in `scratch` out of the reach of a signal's clean-up, and says where to.
    ///
    /// A clean-up that ran beside the moves could empty a new output while it replaces an old one.
    pub fn take_over(&self, scratch: Scratch) -> Result<PathBuf> {
        let folder = scratch.path().with_extension("ready");
        fs::rename(scratch.path(), &folder).map_err(|error| Error::from(error).in_file(&self.root))?;
        // This blocks for good if a clean-up has begun.
        drop(scratch);
        Ok(folder)
    }

    /// Notes `entry` before its outputs are moved into place, so that a later run knows them as ours.
    pub fn note(&self, entry: &Entry) -> Result<()> {
        checkpoint();
        let written = self.journal().write_all(&manifest::to_line(entry));
        written.map_err(|error| Error::from(error).in_file(&self.root))
    }

    pub fn sync_journal(&self) -> io::Result<()> {
        self.journal().sync_all()
    }

    pub fn note_vacated(&self, place: &RelativePath) {
        self.vacated.lock().unwrap_or_else(PoisonError::into_inner).push(place.clone());
    }

    /// Makes the outputs durable, and then lists them.
    pub fn finish(&self, entries: &[Entry]) -> Result<()> {
        let steps = || {
            self.remove_empty_folders();
            self.sync_outputs()?;
            self.write_lists(entries)?;
            self.write_stamps(entries)?;
            if self.shard == Shard::WHOLE {
                self.remove_joined_shards()?;
            }
            remove(&self.work_folder())?;
            Ok(remove(&own_files::journal(&self.root, self.shard))?)
        };
        steps().map_err(|error: Error| error.in_file(&self.root))
    }

    fn journal(&self) -> MutexGuard<'_, File> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remove_empty_folders(&self) {
        for place in self.vacated.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            _ = place.folders().iter().rev().try_for_each(|folder| fs::remove_dir(folder.below(&self.root)));
        }
    }

    fn sync_outputs(&self) -> io::Result<()> {
        // The model test makes thousands of runs, and cuts no power.
        #[cfg(all(target_os = "linux", not(test)))]
        if self.journal().metadata()?.len() > 1 {
            rustix::fs::syncfs(File::open(&self.root)?)?;
        }
        Ok(())
    }

    fn write_lists(&self, entries: &[Entry]) -> Result<()> {
        let name = own_files::manifest_name(self.shard);
        let path = self.root.join(&name);
        self.replace(&path, &manifest::to_text(self.shard, entries))?;
        File::options().write(true).open(&path)?.set_modified(self.began)?;
        let itself = FileRecord::read(&path, RelativePath::default().join(name.as_bytes()))?;
        let files = entries.iter().flat_map(Entry::all_output_files).chain([&itself]);
        self.replace(&self.root.join(own_files::checksums_name(self.shard)), &manifest::checksum_list(files))
    }

    /// Stamps stay out of the manifest, whose bytes are not to depend on where the sources lie.
    fn write_stamps(&self, entries: &[Entry]) -> io::Result<()> {
        let stamps = entries.iter().flat_map(|entry| &entry.source_files).filter_map(|file| file.stamp);
        let bytes: Vec<u8> = stamps.flatten().collect();
        if fs::read(own_files::lock(&self.root, self.shard)).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        self.shard_lock.set_len(0)?;
        (&self.shard_lock).write_all(&bytes)
    }

    fn remove_joined_shards(&self) -> io::Result<()> {
        let root = &self.root;
        for shard in own_files::known_shards(root).into_iter().filter(|&shard| shard != Shard::WHOLE) {
            // The two files by which a shard is known go last.
            remove(&root.join(own_files::checksums_name(shard)))?;
            remove(&own_files::work_folder(root, shard))?;
            remove(&own_files::lock(root, shard))?;
            remove(&root.join(own_files::manifest_name(shard)))?;
            remove(&own_files::journal(root, shard))?;
        }
        Ok(())
    }

    fn replace(&self, path: &Path, text: &[u8]) -> Result<()> {
        checkpoint();
        if !path.is_symlink() && fs::read(path).is_ok_and(|old| old == text) {
            return Ok(());
        }
        if path.is_dir() {
            let error = Error::invalid(codes::OUTPUT_EXISTS, "a folder has the name of this list");
            return Err(error.in_file(path).remedy("move it away"));
        }
        // Staged in the work folder, so that a kill leaves nothing beside the outputs.
        let staged = Staged::inside(&self.work_folder(), path)?;
        fs::write(staged.path(), text)?;
        staged.commit()
    }
}

fn open_own(path: &Path) -> Result<File> {
    refuse_link(path)?;
    Ok(File::options().read(true).append(true).create(true).open(path)?)
}

fn refuse_link(path: &Path) -> Result<()> {
    if path.is_symlink() {
        let error = Error::invalid(codes::LINK, "this is a link, and a migration needs the place for itself");
        return Err(error.in_file(path).remedy("remove the link"));
    }
    Ok(())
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

/// Removes one of the migration's own files or folders, if it is there.
fn remove(path: &Path) -> io::Result<()> {
    checkpoint();
    match path.symlink_metadata() {
        Ok(facts) if facts.is_dir() && path.parent().is_some_and(|it| it.ends_with(FOLDER)) => {
            fs::remove_dir_all(path)
        }
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Lets a test end a run on its own thread at a checkpoint, as a kill would.
#[cfg(test)]
pub mod kill_switch {
    use std::cell::Cell;

    /// What a killed run unwinds with.
    pub struct Killed;

    thread_local! {
        /// How many checkpoints the run may still pass. None for all.
        pub static CHECKPOINTS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    }

    pub fn pass_checkpoint() {
        match CHECKPOINTS_LEFT.take() {
            Some(0) => std::panic::resume_unwind(Box::new(Killed)),
            left => CHECKPOINTS_LEFT.set(left.map(|left| left - 1)),
        }
    }
}
