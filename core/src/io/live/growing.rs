//! A file that another program is still writing.

use std::{
    fs::{File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use crate::io::window::read_uninterrupted;

/// Bytes that must be as they were, before those after them count as added.
const COMPARED: usize = 256;

/// Reads what is added to a file. It stays with the file if that is renamed.
#[derive(Debug)]
#[doc(hidden)]
pub struct GrowingFile {
    file: File,
    path: PathBuf,
    offset: u64,
    /// The last bytes that were read, by which a file that was written anew is known.
    last: Vec<u8>,
}

impl GrowingFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: File::open(path)?, path: path.to_owned(), offset: 0, last: Vec::new() })
    }

    /// What tells the file at `path` from all others, under whatever name.
    pub fn identity_at(path: &Path) -> io::Result<FileIdentity> {
        Ok(identity(&path.metadata()?, path))
    }

    /// Reads what has been added. Gives 0 if nothing has, and fails if the file was cut back.
    pub fn read_new(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = if self.has_grown()? { read_uninterrupted(&mut self.file, out)? } else { 0 };
        self.advance(&out[..count]);
        Ok(count)
    }

    /// Appends up to `most` bytes that have been added, and gives their number.
    pub fn append_new(&mut self, out: &mut Vec<u8>, most: u64) -> io::Result<usize> {
        let count = if self.has_grown()? { (&mut self.file).take(most).read_to_end(out)? } else { 0 };
        self.advance(&out[out.len() - count..]);
        Ok(count)
    }

    fn has_grown(&mut self) -> io::Result<bool> {
        let length = self.file.metadata()?.len();
        if length == self.offset {
            return Ok(false);
        }
        let mut now = vec![0; self.last.len()];
        self.file.seek(SeekFrom::Start(self.offset - now.len() as u64))?;
        if length < self.offset || self.file.read_exact(&mut now).is_err() || now != self.last {
            return Err(io::Error::other("the file was cut back or written anew while it was followed"));
        }
        Ok(true)
    }

    fn advance(&mut self, read: &[u8]) {
        self.offset += read.len() as u64;
        self.last.extend_from_slice(&read[read.len().saturating_sub(COMPARED)..]);
        self.last.drain(..self.last.len().saturating_sub(COMPARED));
    }

    /// Whether no folder has it any more, so that nothing is likely to be added.
    pub fn is_deleted(&self) -> bool {
        #[cfg(unix)]
        return self.file.metadata().is_ok_and(|facts| std::os::unix::fs::MetadataExt::nlink(&facts) == 0);
        #[cfg(not(unix))]
        return !self.path.exists();
    }

    /// Whether another file has taken its name.
    pub(super) fn is_replaced(&self) -> bool {
        let [own, other] = [self.file.metadata(), self.path.metadata()];
        own.ok()
            .zip(other.ok())
            .is_some_and(|(own, other)| identity(&own, &self.path) != identity(&other, &self.path))
    }
}

#[cfg(unix)]
fn identity(facts: &Metadata, _path: &Path) -> FileIdentity {
    use std::os::unix::fs::MetadataExt;
    FileIdentity((facts.dev(), facts.ino()))
}

#[cfg(not(unix))]
fn identity(_facts: &Metadata, path: &Path) -> FileIdentity {
    FileIdentity(path.to_owned())
}

/// What tells a file from all others. Where the system gives nothing better, that is its path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct FileIdentity(#[cfg(unix)] (u64, u64), #[cfg(not(unix))] PathBuf);
