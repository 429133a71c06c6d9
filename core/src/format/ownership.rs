//! Tells the files of a trace from whatever else lies in its folder, before the folder is deleted.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use crate::{
    diagnostics::Result,
    format::{FormatInfo, Registry, Storage},
    io::files_below,
};

impl Registry {
    /// The first file or link below `folder` that is no part of the trace in it.
    ///
    /// With none, deleting the folder deletes one trace and nothing else.
    #[doc(hidden)]
    pub fn foreign_file(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let files = files_below(folder)?;
        // One format has to account for all of them. The best one says which file is foreign.
        let mut foreign: Vec<_> = files.iter().collect();
        for format in self.formats().iter().filter(|format| format.info().storage == Storage::Folder) {
            if foreign.is_empty() {
                break;
            }
            let own: HashSet<_> = format.own_files(folder)?.into_iter().collect();
            let others: Vec<_> =
                files.iter().filter(|file| !own.contains(*file) || file.is_symlink()).collect();
            if others.len() < foreign.len() {
                foreign = others;
            }
        }
        Ok(foreign.first().map(|&file| file.clone()))
    }
}

/// The files in `folder` and in the format's subfolders that have one of the format's extensions.
pub(super) fn files_by_extension(folder: &Path, format: &FormatInfo) -> Result<Vec<PathBuf>> {
    let is_own_folder =
        |parent: &Path| parent == folder || format.subfolders.iter().any(|name| parent == folder.join(name));
    let mut files = files_below(folder)?;
    files.retain(|file| {
        let extension = file.extension().unwrap_or_default();
        format.extensions.iter().any(|own| extension == *own) && file.parent().is_some_and(is_own_folder)
    });
    Ok(files)
}
