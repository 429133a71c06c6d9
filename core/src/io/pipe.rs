//! Waits for bytes that may be slow to come, without using the processor and with a deadline.
//!
//! A [`Read`] cannot time out, so a thread does the waiting. That also serves a decompressor on a
//! pipe, and a program's own reader, where `poll(2)` would not.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    replay::Spill,
    window::{READ_SIZE, read_uninterrupted},
};
use crate::{
    diagnostics::{Error, Result},
    format::ReadContext,
};

/// The bytes that the thread may be ahead.
const READ_AHEAD: usize = 1 << 20;
/// Opening an input that takes longer than this may be waiting for an earlier pipe to be emptied.
const SLOW_OPENING: Duration = Duration::from_millis(200);

/// The reading end. Once it is dropped, the thread ends as soon as its read returns.
pub(super) struct Pipe {
    shared: Arc<Shared>,
    /// Bytes that come before those of the queue.
    files: VecDeque<File>,
}

struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// What the thread has read, in the order `memory`, `overflow`, `ending`.
struct Queue {
    memory: VecDeque<u8>,
    overflow: Spill,
    has_overflow: bool,
    may_overflow: bool,
    ending: Option<Result<()>>,
    is_abandoned: bool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    /// The thread's work: moves `read` into the queue.
    fn pump(&self, mut read: Box<dyn Read + Send>) -> Result<()> {
        let mut buffer = vec![0; READ_SIZE];
        loop {
            let count = read_uninterrupted(&mut read, &mut buffer)?;
            let must_wait = |queue: &mut Queue| queue.is_full() && !queue.may_overflow && !queue.is_abandoned;
            let mut queue =
                self.changed.wait_while(self.lock(), must_wait).unwrap_or_else(PoisonError::into_inner);
            if count == 0 || queue.is_abandoned {
                return Ok(());
            }
            if queue.is_full() {
                queue.overflow.append(&buffer[..count])?;
                queue.has_overflow = true;
            } else {
                queue.memory.extend(&buffer[..count]);
            }
            drop(queue);
            self.changed.notify_all();
        }
    }
}

impl Queue {
    fn is_full(&self) -> bool {
        self.memory.len() >= READ_AHEAD || self.has_overflow
    }

    fn is_quiet(&self) -> bool {
        self.memory.is_empty() && !self.has_overflow && self.ending.is_none()
    }
}

impl Pipe {
    pub(super) fn start(read: Box<dyn Read + Send>, context: &ReadContext) -> io::Result<Self> {
        let queue = Queue {
            memory: VecDeque::new(),
            overflow: Spill::new(context),
            has_overflow: false,
            may_overflow: false,
            ending: None,
            is_abandoned: false,
        };
        let shared = Arc::new(Shared { queue: Mutex::new(queue), changed: Condvar::new() });
        context.pipes.add(&shared);
        let theirs = Arc::clone(&shared);
        thread::Builder::new().name("pipe".to_owned()).spawn(move || {
            // A program's own reader may panic, which must not leave us waiting.
            let pump = std::panic::AssertUnwindSafe(|| theirs.pump(read));
            let panicked = |_| Err(Error::from(io::Error::other("the reader of the input panicked")));
            let ending = std::panic::catch_unwind(pump).unwrap_or_else(panicked);
            theirs.change(|queue| queue.ending = Some(ending));
        })?;
        Ok(Self { shared, files: VecDeque::new() })
    }

    /// The same pipe, with `start` before its bytes.
    pub(super) fn after(mut self, start: File) -> Self {
        self.files.push_front(start);
        self
    }

    /// Reads as [`Read::read`] does. Gives `None` if nothing has come by `deadline`.
    pub(super) fn read(&mut self, out: &mut [u8], deadline: Option<Instant>) -> io::Result<Option<usize>> {
        while let Some(file) = self.files.front_mut() {
            match read_uninterrupted(file, out)? {
                0 => self.files.pop_front(),
                count => return Ok(Some(count)),
            };
        }
        let changed = &self.shared.changed;
        let is_quiet = |queue: &mut Queue| queue.is_quiet();
        let mut queue = match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            None => changed.wait_while(self.shared.lock(), is_quiet).unwrap_or_else(PoisonError::into_inner),
            Some(patience) => {
                let waited = changed.wait_timeout_while(self.shared.lock(), patience, is_quiet);
                waited.unwrap_or_else(PoisonError::into_inner).0
            }
        };
        changed.notify_all();
        if !queue.memory.is_empty() {
            return queue.memory.read(out).map(Some);
        }
        if std::mem::take(&mut queue.has_overflow) {
            self.files.extend(queue.overflow.take().map_err(io::Error::other)?);
            drop(queue);
            return self.read(out, deadline);
        }
        match &queue.ending {
            None => Ok(None),
            Some(Ok(())) => Ok(Some(0)),
            Some(Err(error)) => Err(io::Error::other(error.clone())),
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.shared.change(|queue| queue.is_abandoned = true);
    }
}

/// The pipes that were opened with one context.
#[derive(Clone, Debug, Default)]
pub(crate) struct OpenPipes(Arc<Mutex<Vec<Weak<Shared>>>>);

impl OpenPipes {
    fn lock(&self) -> MutexGuard<'_, Vec<Weak<Shared>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, pipe: &Arc<Shared>) {
        let mut pipes = self.lock();
        pipes.retain(|pipe| pipe.strong_count() > 0);
        pipes.push(Arc::downgrade(pipe));
    }

    /// Runs `open`. If that is slow, the pipes are emptied to disk meanwhile, because a program
    /// that writes one pipe after another never gets to the second while the first is full.
    pub(crate) fn drain_during<T>(&self, open: impl FnOnce() -> T) -> T {
        let pipes: Vec<_> = self.lock().iter().filter_map(Weak::upgrade).collect();
        if pipes.is_empty() {
            return open();
        }
        let allow = |may_overflow| {
            for pipe in &pipes {
                pipe.change(|queue| queue.may_overflow = may_overflow);
            }
        };
        thread::scope(|scope| {
            let (opening, opened) = mpsc::channel::<()>();
            scope.spawn(move || {
                if opened.recv_timeout(SLOW_OPENING) == Err(RecvTimeoutError::Timeout) {
                    allow(true);
                    _ = opened.recv();
                    allow(false);
                }
            });
            let result = open();
            drop(opening);
            result
        })
    }
}
