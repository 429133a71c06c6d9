//! Appends to the files of a trace on the pool, one piece at a time, while the sink goes on encoding.
//!
//! Finding pages for new data costs the kernel about as much as encoding it costs us.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tracebridge_core::Workers;

/// Bytes for the end of a file.
pub(super) struct Append {
    pub(super) path: PathBuf,
    pub(super) is_new: bool,
    pub(super) bytes: Vec<u8>,
    /// The file's length afterwards, if zeros follow the bytes.
    pub(super) padded_length: Option<u64>,
}

/// One for all files of a sink. An error comes with a later call.
#[derive(Clone)]
pub(super) struct Appender(Arc<Mutex<Queue>>);

type Queue = Workers<Append, io::Result<Vec<u8>>>;

impl Appender {
    /// `has_light_reader` says that the thread that reads the trace only hands out jobs, and so may encode too.
    pub(super) fn new(threads: usize, has_light_reader: bool) -> Self {
        let queue = Workers::new(threads, || Append::run);
        Self(Arc::new(Mutex::new(if has_light_reader { queue.with_long_jobs() } else { queue })))
    }

    /// Starts `append` once the one before it is done. Returns an empty buffer to use again.
    pub(super) fn start(&self, append: Append) -> io::Result<Vec<u8>> {
        let spare = self.wait()?;
        self.queue().submit(append);
        Ok(spare)
    }

    /// Waits until the files have all that was appended.
    pub(super) fn wait(&self) -> io::Result<Vec<u8>> {
        self.queue().next_result().unwrap_or(Ok(Vec::new()))
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Append {
    fn run(mut self) -> io::Result<Vec<u8>> {
        let mut file = File::options().append(true).create_new(self.is_new).open(&self.path)?;
        file.write_all(&self.bytes)?;
        self.padded_length.map_or(Ok(()), |length| file.set_len(length))?;
        self.bytes.clear();
        Ok(self.bytes)
    }
}
