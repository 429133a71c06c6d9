//! Moves the outputs of one source into place, in an order that a kill may cut anywhere.
//!
//! At every moment each trace is whole in the destination, at a place that the manifest or the
//! journal names. So what is in the way first moves aside, and goes only once its successor is there.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use tracebridge_core::Result;

use super::{
    destination::{Destination, checkpoint},
    entry::Entry,
    files::files_below,
    path::RelativePath,
};

/// The changes to the destination for one source, in the order in which they are made.
#[derive(Default)]
pub struct Moves {
    /// Links and empty folders that are in the way.
    pub cleared: Vec<RelativePath>,
    /// From where to where the things go that are in the way.
    pub aside: Vec<(RelativePath, RelativePath)>,
    /// Those things, at their new places.
    pub meanwhile: Vec<Entry>,
    pub new: Vec<NewOutput>,
    pub removed: Vec<RelativePath>,
    /// What the manifest says once all is done.
    pub entry: Entry,
}

pub struct NewOutput {
    /// Its name in the staging folder.
    pub staged: String,
    pub place: RelativePath,
    /// Whether it is a file that takes the place of a file that it holds all of.
    pub overwrites: bool,
}

impl Moves {
    /// The lines for the journal, which name every place where an output may be left.
    pub fn announcements(&self) -> Vec<Entry> {
        let mut lines = Vec::new();
        if !self.meanwhile.is_empty() {
            lines.push(Entry::holder(&self.entry.source, self.meanwhile.clone()));
        }
        lines.push(self.entry.clone());
        lines
    }

    /// Makes the moves. What is removed ends up in `staging`.
    pub fn make(&self, destination: &Destination, staging: &Path) -> Result<()> {
        let root = destination.root();
        // A power cut must not find the old output gone and the new one unwritten.
        let touches_earlier =
            !self.aside.is_empty() || !self.removed.is_empty() || self.new.iter().any(|it| it.overwrites);
        if touches_earlier {
            destination.sync_journal()?;
            for file in files_below(staging, &RelativePath::default())? {
                File::options().write(true).open(file.below(staging))?.sync_all()?;
            }
        }
        for (number, place) in self.cleared.iter().enumerate() {
            checkpoint();
            fs::rename(place.below(root), staging.join(format!("cleared-{number}")))?;
        }
        for (from, to) in &self.aside {
            rename_to_free_name(&from.below(root), &to.below(root))?;
        }
        for output in &self.new {
            let from = staging.join(&output.staged);
            let to = output.place.below(root);
            let folder = to.parent().unwrap_or(root);
            fs::create_dir_all(folder)?;
            if output.overwrites {
                checkpoint();
                fs::rename(from, &to)?;
            } else {
                rename_to_free_name(&from, &to)?;
            }
            if touches_earlier {
                // Not every system can sync a folder, so failure is no error.
                _ = File::open(folder).and_then(|folder| folder.sync_all());
            }
        }
        // One rename each, so that a kill leaves no half of a folder.
        for (number, place) in self.removed.iter().enumerate() {
            checkpoint();
            fs::rename(place.below(root), staging.join(format!("removed-{number}")))?;
            destination.note_vacated(place);
        }
        Ok(())
    }
}

/// Fails if something has come to be at `to`, by another shard's hand or the user's.
pub fn rename_to_free_name(from: &Path, to: &Path) -> io::Result<()> {
    checkpoint();
    #[cfg(target_os = "linux")]
    {
        use rustix::{
            fs::{CWD, RenameFlags, renameat_with},
            io::Errno,
        };
        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // The file system cannot do it in one step, as NFS cannot.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            outcome => return Ok(outcome?),
        }
    }
    if to.symlink_metadata().is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    fs::rename(from, to)
}
