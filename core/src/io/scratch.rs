//! Temporary folders that go away when dropped, and also when a signal ends the process.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::diagnostics::{Error, Result};

/// Global because signals are: their handler cannot reach the owners of the folders.
static LIVE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub(super) fn live() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A hidden temporary folder.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// How the name of each starts. Only a kill or a power cut leaves one behind.
    pub const PREFIX: &str = ".tracebridge-partial-";

    /// Makes one inside `parent`.
    pub fn new(parent: &Path) -> Result<Self> {
        let mut live = live();
        let made = tempfile::Builder::new().prefix(Self::PREFIX).tempdir_in(parent);
        let folder =
            made.map_err(|error| Error::from(std::io::Error::from(error.kind())).in_file(parent))?.keep();
        live.insert(folder.clone());
        Ok(Self(folder))
    }

    /// Makes one inside the temporary folder.
    pub fn in_temp_dir(folder: &Path) -> Result<Self> {
        Self::new(folder).map_err(|error| error.remedy(super::temporary::REMEDY))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
        live().remove(&self.0);
    }
}

/// Removes every [`Scratch`] folder, for a process that is about to end without dropping them.
///
/// From then on, making or committing an output blocks for good.
pub fn remove_scratch_folders() {
    let live = live();
    for folder in live.iter() {
        // Other threads may still be adding files.
        _ = (0..100).any(|_| fs::remove_dir_all(folder).is_ok() || !folder.exists());
    }
    std::mem::forget(live);
}
