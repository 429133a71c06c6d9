//! An input that its format reads as it comes, with no copy on disk.

use std::{
    fmt,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use super::{
    incoming::{Incoming, Stored},
    store::as_damage,
};
use crate::{
    diagnostics::{Error, Result},
    format::{Limits, ReadContext},
};

/// A pipe, a compressed file or bytes in memory. Clones are the same input.
#[derive(Clone)]
pub(crate) struct Streamed(Arc<Shared>);

struct Shared {
    /// The reading that recognised the format, until a window takes it over.
    first: Mutex<Option<Incoming>>,
    stored: Option<Stored>,
    /// Its very bytes, if they are in memory.
    memory: Option<Arc<[u8]>>,
    limits: Limits,
    /// The most that any reading has unpacked, and whether that was all.
    size: AtomicU64,
    is_measured: AtomicBool,
}

impl Streamed {
    pub(crate) fn new(incoming: Incoming, limits: Limits) -> Self {
        Self(Arc::new(Shared {
            stored: incoming.stored.clone(),
            memory: incoming.memory().cloned(),
            first: Mutex::new(Some(incoming)),
            limits,
            size: AtomicU64::new(0),
            is_measured: AtomicBool::new(false),
        }))
    }

    /// Whether it comes only once, and may keep us waiting.
    pub(crate) fn is_live(&self) -> bool {
        self.0.stored.is_none()
    }

    pub(super) fn memory(&self) -> Option<&Arc<[u8]>> {
        self.0.memory.as_ref()
    }

    /// Its size after unpacking. That of a pipe is what has come so far.
    pub(crate) fn size(&self) -> u64 {
        if let Some(stored) = self.0.stored.as_ref().filter(|_| !self.0.is_measured.load(Ordering::Relaxed)) {
            // Damage is for the real reading to report.
            if let Ok(Incoming { mut content, .. }) = stored.open(self.0.limits) {
                _ = io::copy(&mut content, &mut io::sink());
                self.0.size.store(content.offset(), Ordering::Relaxed);
            }
            self.0.is_measured.store(true, Ordering::Relaxed);
        }
        self.0.size.load(Ordering::Relaxed)
    }

    /// Starts a reading. All those for one window share `tally`, so that nothing counts twice.
    pub(super) fn read(&self, name: &Path, context: &ReadContext, tally: &Tally) -> Result<Reading> {
        let first = self.0.first.lock().unwrap_or_else(PoisonError::into_inner).take();
        let incoming = match (first, &self.0.stored) {
            (Some(first), _) => first,
            (None, Some(stored)) => stored.open(self.0.limits)?,
            (None, None) => return Err(Error::usage("a pipe can be read only once")),
        };
        Ok(Reading {
            incoming,
            input: self.clone(),
            name: name.to_owned(),
            context: context.clone(),
            tally: tally.clone(),
        })
    }
}

impl fmt::Debug for Streamed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Streamed").finish_non_exhaustive()
    }
}

/// What the user has been told of an input.
#[derive(Clone, Default)]
pub(super) struct Tally(Arc<Mutex<TallyState>>);

#[derive(Default)]
struct TallyState {
    expected_bytes: u64,
    damage: bool,
}

impl Tally {
    fn lock(&self) -> MutexGuard<'_, TallyState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The content of an input. Under salvage, it ends where its compression is damaged.
pub(super) struct Reading {
    incoming: Incoming,
    input: Streamed,
    name: PathBuf,
    context: ReadContext,
    tally: Tally,
}

impl Reading {
    /// Notes the size so far, and guesses the whole from it for the progress bar.
    fn measure(&self, is_at_end: bool) {
        let content = &self.incoming.content;
        let size = content.offset() + content.held().len() as u64;
        self.input.0.size.fetch_max(size, Ordering::Relaxed);
        self.input.0.is_measured.fetch_or(is_at_end, Ordering::Relaxed);
        let Some(packed_length) = self.incoming.packed_length else { return };
        let read = self.incoming.packed_read.load(Ordering::Relaxed).max(1);
        let share = read as f64 / packed_length.max(read) as f64;
        let expected = (size as f64 / share) as u64;
        self.context.expect(std::mem::replace(&mut self.tally.lock().expected_bytes, expected), expected);
    }

    fn pass_failure(&self, failure: Error) -> Result<()> {
        let damage = as_damage(failure, &self.incoming.layers).map_err(|error| error.in_file(&self.name))?;
        let mut told = self.tally.lock();
        if !told.damage {
            self.context.report.damage(damage.in_file(&self.name))?;
            told.damage = true;
        }
        Ok(())
    }
}

impl Read for Reading {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = match self.incoming.content.read_some(out) {
            Ok(count) => count,
            Err(failure) => self.pass_failure(failure).map(|()| 0).map_err(io::Error::other)?,
        };
        self.measure(count == 0 && !out.is_empty());
        Ok(count)
    }
}
