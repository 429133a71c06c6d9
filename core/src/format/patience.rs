//! How long a source waits for more input while it fills a batch.

use std::time::{Duration, Instant};

use crate::data::Batch;

/// Long enough that a busy pipe gives full batches, and too short for a person to notice.
const LINGER: Duration = Duration::from_millis(10);
/// As good as for ever, and safe to add to the present time.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// The deadlines of one call of [`crate::Source::poll`], for [`crate::ByteWindow::wait`].
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    while_empty: Instant,
    once_begun: Instant,
}

impl Patience {
    /// Starts the wait that `poll` was allowed.
    pub fn new(patience: Duration) -> Self {
        let now = Instant::now();
        Self { while_empty: now + patience.min(LONGEST), once_begun: now + patience.min(LINGER) }
    }

    /// When to stop waiting and hand over `batch`: soon, if it has anything.
    #[inline]
    pub fn deadline(&self, batch: &Batch) -> Instant {
        if batch.is_empty() { self.while_empty } else { self.once_begun }
    }
}
