//! How far a migration has got, and what it did.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use serde::Serialize;
use tracebridge_core::ReadContext;

use super::entry::{Entry, Fate};

/// What a run of a [`Migration`](super::Migration) did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The entries of the manifest, in the order of their sources.
    pub entries: Vec<Entry>,
    /// Where the manifest is, or after a dry run would be.
    pub manifest: PathBuf,
    /// After a dry run.
    pub forecast: Option<Forecast>,
}

/// What the outputs that are still to be made would take, going by a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// The size of their sources.
    pub source_bytes: u64,
    /// Their own.
    pub output_bytes: u64,
}

impl Outcome {
    /// The worst that became of any source. Outputs that are kept from earlier runs do not count.
    pub fn worst(&self) -> Fate {
        let parts = self.entries.iter().flat_map(Entry::parts);
        parts.filter(|part| !part.kept).map(|part| part.status).max().unwrap_or(Fate::Skipped)
    }
}

/// How far a run has got, in bytes of source. Clones share the counts, so another thread can watch.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    total: Arc<AtomicU64>,
    done: Arc<AtomicU64>,
    /// The run reads with clones of this, which count their bytes together.
    pub(super) reading: ReadContext,
    read_before_start: Arc<AtomicU64>,
}

impl Progress {
    /// The size of the sources that need work; 0 until that is known.
    pub fn total(&self) -> u64 {
        self.total.load(Ordering::Relaxed)
    }

    /// About how much of that is done.
    pub fn done(&self) -> u64 {
        let read = self.reading.bytes_read().saturating_sub(self.read_before_start.load(Ordering::Relaxed));
        self.done.load(Ordering::Relaxed).max(read).min(self.total())
    }

    pub(super) fn start(&self, total: u64) {
        self.read_before_start.store(self.reading.bytes_read(), Ordering::Relaxed);
        self.done.store(0, Ordering::Relaxed);
        self.total.store(total, Ordering::Relaxed);
    }

    pub(super) fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Ordering::Relaxed);
    }
}
