//! Reads parts of files. Only a [`Buffer`] holds a file open, so any number of streams needs few.

use std::{io::Read, ops::Range, path::PathBuf, sync::Arc};

use tracebridge_core::{Error, Input, ReadAt, Result};

use super::fields::SLACK;

/// How much is read at a time in a search.
const SEARCH_BYTES: usize = 64 << 10;

/// A file of the input. What a running tracer adds to it after we opened the trace is not read.
#[derive(Debug)]
pub(super) struct DataFile {
    pub(super) path: PathBuf,
    /// What the user calls it.
    pub(super) name: PathBuf,
    pub(super) size: u64,
    /// Of a stream that is still arriving: its latest bytes, which end at `size`. It has no path then.
    tail: Option<Vec<u8>>,
}

impl DataFile {
    pub(super) fn new(input: &Input, path: PathBuf, size: u64) -> Arc<Self> {
        Arc::new(Self { name: input.name_of(&path), path, size, tail: None })
    }

    /// The stream called `name`, of which we hold `bytes` from byte `start` on.
    pub(super) fn arriving(name: PathBuf, start: u64, bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { path: PathBuf::new(), name, size: start + bytes.len() as u64, tail: Some(bytes) })
    }

    /// The first byte that can be read.
    pub(super) fn start(&self) -> u64 {
        self.tail.as_ref().map_or(0, |tail| self.size - tail.len() as u64)
    }

    /// What we hold of an arriving stream from byte `offset` on.
    pub(super) fn held_from(&self, offset: u64) -> Option<&[u8]> {
        self.tail.as_ref()?.get(offset.checked_sub(self.start())? as usize..)
    }

    /// Says that `error` is at byte `offset` of this file.
    pub(super) fn blame(&self, offset: u64, error: Error) -> Error {
        error.in_file(&self.name).at_byte(offset)
    }
}

/// The part of a file that was read last.
#[derive(Default)]
pub(super) struct Buffer {
    open: Option<(Arc<DataFile>, Option<ReadAt>)>,
    held: Range<u64>,
    bytes: Vec<u8>,
}

impl Buffer {
    /// The file from `offset` on: `least` bytes or more, unless it ends before, and then [`SLACK`].
    /// If it has to be read, so are `ahead` further bytes.
    pub(super) fn padded(
        &mut self,
        file: &Arc<DataFile>,
        offset: u64,
        least: usize,
        ahead: usize,
    ) -> Result<&[u8]> {
        let offset = offset.min(file.size);
        let end_after = |length: usize| offset.saturating_add(length as u64).min(file.size);
        let is_open = self.open.as_ref().is_some_and(|(open, _)| Arc::ptr_eq(open, file));
        if !is_open || offset < self.held.start || end_after(least) > self.held.end {
            let loaded = self.load(file, is_open, offset..end_after(least.saturating_add(ahead)));
            loaded.map_err(|error| file.blame(offset, error))?;
        }
        Ok(&self.bytes
            [(offset - self.held.start) as usize..(self.held.end - self.held.start) as usize + SLACK])
    }

    /// The `length` bytes at `offset`, or as many as there are.
    pub(super) fn get(&mut self, file: &Arc<DataFile>, offset: u64, length: usize) -> Result<&[u8]> {
        let bytes = self.padded(file, offset, length, 0)?;
        Ok(&bytes[..length.min(bytes.len() - SLACK)])
    }

    fn load(&mut self, file: &Arc<DataFile>, is_open: bool, range: Range<u64>) -> Result<()> {
        self.held = 0..0;
        let handle = match self.open.take() {
            Some((_, handle)) if is_open => handle,
            _ => file.tail.is_none().then(|| ReadAt::open(&file.path)).transpose()?,
        };
        let length = (range.end - range.start) as usize;
        if self.bytes.len() < length + SLACK {
            self.bytes.resize(length + SLACK, 0);
        }
        match &handle {
            Some(handle) => handle.read_exact(range.start, &mut self.bytes[..length])?,
            None => file.held_from(range.start).unwrap_or_default().read_exact(&mut self.bytes[..length])?,
        }
        (self.open, self.held) = (Some((Arc::clone(file), handle)), range);
        Ok(())
    }

    /// The offset of the first match in `range`. `search` finds a match of `width` bytes in a slice.
    pub(super) fn find(
        &mut self,
        file: &Arc<DataFile>,
        range: Range<u64>,
        width: usize,
        search: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<u64>> {
        let mut offset = range.start;
        while offset < range.end && offset + width as u64 <= file.size {
            let bytes = self.padded(file, offset, width, SEARCH_BYTES)?;
            let starts = ((bytes.len() - SLACK - (width - 1)) as u64).min(range.end - offset);
            if let Some(found) = search(&bytes[..starts as usize + width - 1]) {
                return Ok(Some(offset + found as u64));
            }
            offset += starts;
        }
        Ok(None)
    }

    /// Whether the file has only zeros from `offset` on.
    pub(super) fn is_zero_from(&mut self, file: &Arc<DataFile>, offset: u64) -> Result<bool> {
        let search = |bytes: &[u8]| bytes.iter().position(|&byte| byte != 0);
        Ok(self.find(file, offset..file.size, 1, search)?.is_none())
    }

    /// Where the zeros at the end of the file start.
    pub(super) fn zero_tail(&mut self, file: &Arc<DataFile>) -> Result<u64> {
        let (mut end, mut length) = (file.size, 256);
        while end > file.start() {
            let start = end.saturating_sub(length).max(file.start());
            let bytes = self.get(file, start, (end - start) as usize)?;
            if let Some(last) = bytes.iter().rposition(|&byte| byte != 0) {
                return Ok(start + last as u64 + 1);
            }
            (end, length) = (start, SEARCH_BYTES as u64);
        }
        Ok(file.start())
    }
}
