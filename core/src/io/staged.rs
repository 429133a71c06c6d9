//! Output that is whole or absent.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::scratch::{self, Scratch};
use crate::diagnostics::{Error, Result};

/// A file or folder that is built beside its target, and renamed to it only when committed.
#[derive(Debug)]
pub struct Staged {
    scratch: Scratch,
    target: PathBuf,
    name: PathBuf,
    /// Dropped after the scratch folder, which lies in them.
    _new_folders: NewFolders,
    pub(crate) sync: bool,
}

/// Folders that were made for an output, innermost first. They go again if it does.
#[derive(Debug, Default)]
struct NewFolders(Vec<PathBuf>);

impl Drop for NewFolders {
    fn drop(&mut self) {
        _ = self.0.iter().try_for_each(fs::remove_dir);
    }
}

impl Staged {
    /// Makes room beside `target`, and any missing folders above it.
    pub fn new(target: &Path) -> Result<Self> {
        Self::at(target, target)
    }

    /// The same for a `target` that messages call `name`.
    pub(crate) fn at(target: &Path, name: &Path) -> Result<Self> {
        let parent = parent_of(target);
        let blame = |error: Error| error.in_other_file(parent_of(name));
        let _new_folders =
            NewFolders(parent.ancestors().take_while(|it| !it.exists()).map(Path::to_owned).collect());
        fs::create_dir_all(parent).map_err(|error| blame(error.into()))?;
        Ok(Self { _new_folders, name: name.to_owned(), ..Self::inside(parent, target).map_err(blame)? })
    }

    /// Makes room in `folder`, which has to be on the same file system as `target`.
    pub fn inside(folder: &Path, target: &Path) -> Result<Self> {
        Ok(Self {
            scratch: Scratch::new(folder)?,
            target: target.to_owned(),
            name: target.to_owned(),
            _new_folders: NewFolders::default(),
            sync: true,
        })
    }

    /// The hidden folder that it is built in.
    pub(crate) fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// Where to create the file or folder.
    pub fn path(&self) -> PathBuf {
        self.scratch.path().join("new")
    }

    /// Syncs it to disk and moves it into place, over whatever is there.
    pub fn commit(self) -> Result<()> {
        self.replace().map_err(|error| Error::from(error).in_file(&self.name))
    }

    /// Aims it at another name in the same folder.
    pub(crate) fn rename(&mut self, name: &Path) {
        self.target.set_file_name(name.file_name().unwrap_or_default());
        self.name = name.to_owned();
    }

    fn replace(&self) -> io::Result<()> {
        let (new, old) = (self.path(), self.scratch.path().join("old"));
        if self.sync {
            sync_tree(&new)?;
        }
        {
            // Keeps a signal's clean-up from running between the two renames.
            let _live = scratch::live();
            // One rename can replace a file by a file, and nothing else.
            let in_the_way = self.target.symlink_metadata().is_ok_and(|there| there.is_dir() || new.is_dir());
            if in_the_way {
                fs::rename(&self.target, &old)?;
            }
            fs::rename(&new, &self.target).inspect_err(|_| _ = fs::rename(&old, &self.target))?;
        }
        if self.sync {
            sync_folder(parent_of(&self.target));
        }
        Ok(())
    }
}

pub(super) fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return File::options().write(true).open(path)?.sync_all();
    }
    for entry in path.read_dir()? {
        sync_tree(&entry?.path())?;
    }
    sync_folder(path);
    Ok(())
}

/// Not every system can sync a folder, so failure is no error.
fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}
