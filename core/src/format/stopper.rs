//! Ends a capture from outside, such as on a signal.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

/// How long an input that still has more to give is read after the stop.
const GRACE: Duration = Duration::from_secs(1);

/// Ends the inputs that have no end of their own: those that are followed, and those at a URL.
///
/// Each gives what has arrived, and then ends as if it were whole. Clones stop the same inputs.
#[derive(Clone, Debug, Default)]
pub struct Stopper(Arc<OnceLock<Instant>>);

impl Stopper {
    /// Asks the inputs to end. It returns at once, and they follow within about a second.
    pub fn stop(&self) {
        self.0.get_or_init(Instant::now);
    }

    /// Whether [`Stopper::stop`] was called. An input then ends as soon as it has nothing more.
    pub fn is_stopped(&self) -> bool {
        self.0.get().is_some()
    }

    /// Whether an input has to end now, even if it has more.
    #[doc(hidden)]
    pub fn is_overdue(&self) -> bool {
        self.0.get().is_some_and(|stopped| stopped.elapsed() > GRACE)
    }
}
