//! Nameless files in the temporary folder, whose errors name that folder and not the output.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use tempfile::SpooledTempFile;

use crate::diagnostics::Error;

/// What to do about any fault of the temporary folder.
pub(super) const REMEDY: &str = "choose a --temp-dir that can be written and has room";

/// Makes a file in the temporary `folder`.
pub fn temp_file(folder: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder).map_err(|error| blame_temp_dir(error, folder))
}

/// Says that `error` came of a file in the temporary `folder`.
pub fn blame_temp_dir(error: io::Error, folder: &Path) -> io::Error {
    io::Error::new(error.kind(), Error::from(error).in_file(folder).remedy(REMEDY))
}

/// A temporary file that stays in memory for as long as it is small.
#[derive(Debug)]
pub struct LateTempFile {
    file: SpooledTempFile,
    folder: PathBuf,
}

impl LateTempFile {
    /// One that moves to the temporary `folder` once it has more than `in_memory` bytes.
    pub fn new(in_memory: usize, folder: &Path) -> Self {
        Self { file: SpooledTempFile::new_in(in_memory, folder), folder: folder.to_owned() }
    }
}

impl Write for LateTempFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| blame_temp_dir(error, &self.folder))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Read for LateTempFile {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.file.read(out)
    }
}

impl Seek for LateTempFile {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.file.seek(place)
    }
}
