//! Reads a file, or bytes in memory, at any offset.

use std::{fs::File, io, ops::Range, path::Path, sync::Arc};

use super::ByteWindow;
use crate::diagnostics::Result;

/// An input that is read by position, from [`crate::Input::read_at`]. Clones can read at once.
///
/// Its size is fixed when it is opened: what a running tracer adds later is not read.
#[derive(Clone, Debug)]
pub struct ReadAt {
    bytes: Bytes,
    size: u64,
}

#[derive(Clone, Debug)]
enum Bytes {
    File(Arc<File>),
    Memory(Arc<[u8]>),
}

impl ReadAt {
    /// Opens the file at `path`, such as one in the folder of a trace.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        Ok(Self { size: file.metadata()?.len(), bytes: Bytes::File(Arc::new(file)) })
    }

    pub(super) fn of_memory(bytes: Arc<[u8]>) -> Self {
        Self { size: bytes.len() as u64, bytes: Bytes::Memory(bytes) }
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Fills `out` with the bytes from `offset` on. Fails if there are too few.
    pub fn read_exact(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        match &self.bytes {
            Bytes::File(file) => Ok(read_exact_at(file, offset, out)?),
            Bytes::Memory(bytes) => {
                Ok(io::Read::read_exact(&mut &bytes[offset.min(self.size) as usize..], out)?)
            }
        }
    }

    /// Appends to `out` the part of `range` that the input has.
    #[doc(hidden)]
    pub fn append(&self, range: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + self.length_of(&range)?, 0);
        self.read_exact(range.start, &mut out[start..])
    }

    /// Replaces the contents of `out` with `length` bytes from `offset` on, or as many as there are.
    #[doc(hidden)]
    pub fn load_into(&self, offset: u64, length: u64, out: &mut Vec<u8>) -> Result<()> {
        out.resize(self.length_of(&(offset..offset.saturating_add(length)))?, 0);
        self.read_exact(offset, out)
    }

    /// `length` bytes from `offset` on, or as many as there are.
    pub fn load(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.load_into(offset, length, &mut bytes).map(|()| bytes)
    }

    /// A window on the part of `range` that the input has. Its offsets count from the input's start.
    pub fn window(&self, range: Range<u64>) -> ByteWindow {
        let end = range.end.min(self.size);
        let unread = range.start.min(end)..end;
        ByteWindow::at(Part { input: self.clone(), unread: unread.clone() }, unread)
    }

    fn length_of(&self, range: &Range<u64>) -> io::Result<usize> {
        let length = range.end.min(self.size).saturating_sub(range.start);
        usize::try_from(length).map_err(|_| io::ErrorKind::OutOfMemory.into())
    }
}

struct Part {
    input: ReadAt,
    unread: Range<u64>,
}

impl io::Read for Part {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = (self.unread.end - self.unread.start).min(out.len() as u64) as usize;
        self.input.read_exact(self.unread.start, &mut out[..length]).map_err(io::Error::other)?;
        self.unread.start += length as u64;
        Ok(length)
    }
}

#[cfg(unix)]
fn read_exact_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

/// Threads take turns, because they share the file's position.
#[cfg(not(unix))]
fn read_exact_at(mut file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    use std::io::{Read, Seek};
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    if out.is_empty() {
        return Ok(());
    }
    let _turn = TURN.lock();
    file.seek(io::SeekFrom::Start(offset))?;
    file.read_exact(out)
}
