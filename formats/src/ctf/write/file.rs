//! One stream file and its index.
//!
//! A file is open only while it is written to, since a trace can have more streams than a process
//! may have open files. Small packets wait in memory so that this stays rare.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use super::{
    behind::{Append, Appender},
    encode::buffer::Buffer,
};

pub(super) const INDEX_FOLDER: &str = "index";
const INDEX_MAGIC: u32 = 0xC1F1_DCC1;
/// Writes of fewer bytes wait for more.
const WAITING_BYTES: usize = 128 << 10;

/// The words of a packet's entry in an index of version 1.1, after its offset.
pub(super) type IndexEntry = [u64; 8];

/// A file that only grows, and that is made when it gets its first byte.
pub(super) struct LazyFile {
    path: PathBuf,
    stored: u64,
    waiting: Vec<u8>,
    appender: Appender,
}

impl LazyFile {
    fn new(path: PathBuf, appender: &Appender) -> Self {
        Self { path, stored: 0, waiting: Vec::new(), appender: appender.clone() }
    }

    pub(super) fn len(&self) -> u64 {
        self.stored + self.waiting.len() as u64
    }

    /// Appends `bytes`, and then `zeros` zero bytes.
    pub(super) fn append(&mut self, bytes: &[u8], zeros: u64) -> io::Result<()> {
        let length = zeros.saturating_add((self.waiting.len() + bytes.len()) as u64);
        if length < WAITING_BYTES as u64 {
            self.waiting.extend_from_slice(bytes);
            self.waiting.resize(length as usize, 0);
            return Ok(());
        }
        self.waiting.extend_from_slice(bytes);
        let bytes = std::mem::take(&mut self.waiting);
        self.waiting = self.start_append(bytes, zeros)?;
        Ok(())
    }

    /// The same for the bytes in `buffer`, which is left empty. A large packet is not copied.
    pub(super) fn append_from(&mut self, buffer: &mut Buffer, zeros: u64) -> io::Result<()> {
        if self.waiting.is_empty() && buffer.filled().len() >= WAITING_BYTES {
            return buffer.hand_over(|bytes| self.start_append(bytes, zeros));
        }
        self.append(buffer.filled(), zeros)?;
        buffer.clear();
        Ok(())
    }

    /// Has `bytes` and then `zeros` zero bytes stored, while nothing is waiting. Returns a spare buffer.
    fn start_append(&mut self, bytes: Vec<u8>, zeros: u64) -> io::Result<Vec<u8>> {
        let is_new = self.stored == 0;
        self.stored = self.stored.saturating_add(zeros).saturating_add(bytes.len() as u64);
        let padded_length = (zeros > 0).then_some(self.stored);
        self.appender.start(Append { path: self.path.clone(), is_new, bytes, padded_length })
    }

    /// Stores what is waiting, and opens the file at its end.
    fn open(&mut self) -> io::Result<File> {
        self.appender.wait()?;
        let mut file =
            File::options().read(true).write(true).create_new(self.stored == 0).open(&self.path)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(&self.waiting)?;
        self.stored = self.len();
        self.waiting.clear();
        Ok(file)
    }

    fn open_at(&mut self, offset: u64) -> io::Result<File> {
        let mut file = self.open()?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    /// The `length` bytes at `offset`.
    pub(super) fn read(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.open_at(offset)?.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Removes the bytes from `offset` on, and returns them.
    pub(super) fn take_from(&mut self, offset: u64) -> io::Result<Vec<u8>> {
        if offset >= self.stored {
            return Ok(self.waiting.split_off((offset - self.stored) as usize));
        }
        let taken = self.read(offset, (self.len() - offset) as usize)?;
        if offset == 0 {
            fs::remove_file(&self.path)?
        } else {
            self.open()?.set_len(offset)?
        }
        self.stored = offset;
        Ok(taken)
    }

    pub(super) fn overwrite(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.open_at(offset)?.write_all(bytes)
    }

    fn release(&mut self) -> io::Result<()> {
        if !self.waiting.is_empty() {
            self.open()?;
        }
        self.waiting = Vec::new();
        Ok(())
    }
}

/// A file of packets.
pub(super) struct PacketFile {
    pub(super) data: LazyFile,
    index: Option<LazyFile>,
    /// The packets that it holds in full.
    pub(super) packets: u64,
}

impl PacketFile {
    pub(super) fn new(folder: &Path, name: &Path, indexed: bool, appender: &Appender) -> Self {
        let index = || folder.join(INDEX_FOLDER).join(name).with_added_extension("idx");
        Self {
            data: LazyFile::new(folder.join(name), appender),
            index: indexed.then(index).map(|path| LazyFile::new(path, appender)),
            packets: 0,
        }
    }

    /// Notes that the packet at `offset` is whole.
    pub(super) fn count_packet(&mut self, offset: u64, entry: &IndexEntry) -> io::Result<()> {
        self.packets += 1;
        let Some(index) = &mut self.index else { return Ok(()) };
        if index.len() == 0 {
            index.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let entry_size = size_of::<(u64, IndexEntry)>() as u32;
            index.append([INDEX_MAGIC, 1, 1, entry_size].map(u32::to_be_bytes).as_flattened(), 0)?;
        }
        index.append(&offset.to_be_bytes(), 0)?;
        index.append(entry.map(u64::to_be_bytes).as_flattened(), 0)
    }

    /// The memory that it takes.
    pub(super) fn footprint(&self) -> usize {
        self.data.waiting.capacity() + self.index.as_ref().map_or(0, |index| index.waiting.capacity())
    }

    /// Stores all that is waiting, and gives back its memory.
    pub(super) fn release(&mut self) -> io::Result<()> {
        self.data.release()?;
        self.index.as_mut().map_or(Ok(()), LazyFile::release)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_are_taken_back_from_memory_and_from_disk() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = LazyFile::new(folder.path().join("stream"), &Appender::new(3, false));
        file.append(b"abcd", 0).unwrap();
        file.release().unwrap();
        file.append(b"ef", 0).unwrap();
        assert_eq!([5, 2, 0].map(|offset| file.take_from(offset).unwrap()), [&b"f"[..], b"cde", b"ab"]);
        file.append(b"g", 0).unwrap();
        file.release().unwrap();
        assert_eq!(fs::read(&file.path).unwrap(), b"g");
    }
}
