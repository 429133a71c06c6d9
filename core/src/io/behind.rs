//! Writes a large file on a thread of its own.
//!
//! Finding pages for new data costs the kernel about as much as encoding it costs us.

use std::{
    fs::File,
    io::{self, Write},
    sync::mpsc,
    thread::{self, JoinHandle},
};

const CHUNK: usize = 512 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;

/// A file whose errors come with a later write, or at the latest with `flush`.
pub(crate) struct WriteBehind {
    /// None while the thread has it.
    file: Option<File>,
    chunk: Vec<u8>,
    thread: Option<Thread>,
}

struct Thread {
    full: mpsc::SyncSender<Vec<u8>>,
    spare: mpsc::Receiver<Vec<u8>>,
    handle: JoinHandle<io::Result<File>>,
}

impl Thread {
    fn start(mut file: File) -> io::Result<Self> {
        let ((full, chunks), (written, spare)) =
            (mpsc::sync_channel::<Vec<u8>>(CHUNKS_IN_FLIGHT), mpsc::channel());
        let handle = thread::Builder::new().spawn(move || {
            for mut chunk in chunks {
                file.write_all(&chunk)?;
                chunk.clear();
                _ = written.send(chunk);
            }
            Ok(file)
        })?;
        Ok(Self { full, spare, handle })
    }
}

impl WriteBehind {
    pub(crate) fn new(file: File) -> Self {
        Self { file: Some(file), chunk: Vec::new(), thread: None }
    }

    /// Waits until the thread has written all that it was given, or has failed.
    fn catch_up(&mut self) -> io::Result<&mut File> {
        if let Some(Thread { full, handle, .. }) = self.thread.take() {
            drop(full);
            self.file = Some(handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        self.file.as_mut().ok_or_else(|| io::Error::other("an earlier write failed"))
    }
}

impl Write for WriteBehind {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() >= CHUNK {
            if let Some(file) = self.file.take() {
                self.thread = Some(Thread::start(file)?);
            }
            let pass_on = |thread: &Thread| {
                thread
                    .full
                    .send(std::mem::replace(&mut self.chunk, thread.spare.try_recv().unwrap_or_default()))
            };
            if self.thread.as_ref().map(pass_on).is_none_or(|sent| sent.is_err()) {
                self.catch_up()?;
            }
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
        let (file, bytes) = (
            tempfile::NamedTempFile::new().unwrap(),
            Vec::from_iter((0..3_000_000).map(|at| (at % 251) as u8)),
        );
        let write = |file| {
            let mut out = WriteBehind::new(file);
            bytes.chunks(700_001).try_for_each(|piece| out.write_all(piece)).and_then(|()| out.flush())
        };
        write(file.reopen().unwrap()).unwrap();
        assert!(std::fs::read(&file).unwrap() == bytes);
        assert!(write(File::open(&file).unwrap()).is_err());
    }
}
