//! Gives up work from outside, for a program that lives on after Ctrl-C.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::{Order, Polled, Upstream, Window};
use crate::{
    data::Batch,
    diagnostics::{Error, Result},
    model::Schema,
};

/// Makes reading and writing fail at their next batch. No output is moved into place after that.
///
/// Clones cancel the same work. To end a capture and keep it, use a [`crate::Stopper`].
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// Asks the work to fail. It returns at once.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Fails if [`Canceller::cancel`] was called.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) {
            return Err(Error::from(io::Error::new(io::ErrorKind::Interrupted, "the work was cancelled")));
        }
        Ok(())
    }

    /// Has `source` fail once the work is cancelled. It goes below all stages, which may pass nothing for long.
    pub(crate) fn watch(&self, source: Box<dyn Upstream>) -> Box<dyn Upstream> {
        Box::new(Watched { source, canceller: self.clone() })
    }
}

struct Watched {
    source: Box<dyn Upstream>,
    canceller: Canceller,
}

impl Upstream for Watched {
    fn schema(&self) -> &Arc<Schema> {
        self.source.schema()
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        self.canceller.check().inspect_err(|_| batch.clear())?;
        self.source.poll(batch, patience)
    }

    fn set_order(&mut self, order: Order) {
        self.source.set_order(order);
    }

    fn narrow(&mut self, window: &Window) {
        self.source.narrow(window);
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.source.facts()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.source.metadata_text()
    }

    fn is_thinned(&self) -> bool {
        self.source.is_thinned()
    }
}
