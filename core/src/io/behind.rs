//! Writes a large file on the pool, a chunk at a time.
//!
//! Finding pages for new data costs the kernel about as much as encoding it costs us.

use std::{
    fs::File,
    io::{self, Write},
};

use crate::exec::Relay;

const CHUNK: usize = 512 << 10;

/// A file whose errors come with a later write, or at the latest with `flush`.
pub(crate) struct WriteBehind {
    file: Relay<io::Result<File>, Vec<u8>>,
    chunk: Vec<u8>,
}

impl WriteBehind {
    pub(crate) fn new(file: File, threads: usize) -> Self {
        let write = |file: &mut io::Result<File>, chunk: &mut Vec<u8>| {
            if let Ok(open) = file
                && let Err(error) = open.write_all(chunk)
            {
                *file = Err(error);
            }
        };
        Self { file: Relay::new(threads, Ok(file), write), chunk: Vec::new() }
    }

    /// Waits until all that was passed on is written.
    fn catch_up(&mut self) -> io::Result<&mut File> {
        self.file.state().as_mut().map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}

impl Write for WriteBehind {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() >= CHUNK {
            self.catch_up()?;
            self.file.exchange(&mut self.chunk);
            self.chunk.clear();
        }
        let taken = bytes.len().min(CHUNK);
        self.chunk.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        let chunk = std::mem::take(&mut self.chunk);
        self.catch_up()?.write_all(&chunk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_arrive_in_order_and_a_failure_is_not_lost() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes = Vec::from_iter((0..3_000_000).map(|at| (at % 251) as u8));
        let write = |file| {
            let mut out = WriteBehind::new(file, 3);
            bytes.chunks(700_001).try_for_each(|piece| out.write_all(piece)).and_then(|()| out.flush())
        };
        write(file.reopen().unwrap()).unwrap();
        assert!(std::fs::read(&file).unwrap() == bytes);
        assert!(write(File::open(&file).unwrap()).is_err());
    }
}
