//! Goes through a reader's events one by one.

use std::sync::Arc;

use super::Reader;
use crate::{
    data::{Batch, EventView},
    diagnostics::{Error, Result},
    format::Source,
};

impl Reader {
    /// Calls `visit` with each event, up to the end or the first error.
    pub fn for_each(&mut self, mut visit: impl FnMut(EventView<'_>)) -> Result<()> {
        let mut batch = Batch::default();
        loop {
            let outcome = self.read(&mut batch);
            batch.views().for_each(&mut visit);
            if !outcome? {
                return Ok(());
            }
        }
    }

    /// The events as an iterator. After the events before some damage it gives the error, and ends.
    ///
    /// Folded events come [unfolded](Batch::unfolded), so know a class by its name, not its id.
    pub fn events(self) -> Events {
        Events { reader: Some(self), batch: Arc::default(), next: 0, failure: None }
    }
}

/// The events of a trace. See [`Reader::events`].
pub struct Events {
    /// None once it has ended.
    reader: Option<Reader>,
    batch: Arc<Batch>,
    next: usize,
    /// What comes after the events of `batch`.
    failure: Option<Error>,
}

/// An event that can be kept. It holds on to its whole batch.
#[derive(Clone, Debug)]
pub struct OwnedEvent {
    batch: Arc<Batch>,
    index: usize,
}

impl OwnedEvent {
    /// Its name, time and fields.
    pub fn view(&self) -> EventView<'_> {
        EventView::new(self.batch.event(self.index), self.batch.schema())
    }
}

impl Events {
    /// Returns false if the reader had ended before.
    fn refill(&mut self) -> bool {
        let Some(reader) = &mut self.reader else { return false };
        // The buffers are used again, unless the caller has kept an event.
        let mut batch = Arc::into_inner(std::mem::take(&mut self.batch)).unwrap_or_default();
        let outcome = reader.read(&mut batch);
        if outcome != Ok(true) {
            self.reader = None;
        }
        self.failure = outcome.err();
        self.batch = Arc::new(batch.unfolded().unwrap_or(batch));
        self.next = 0;
        true
    }
}

impl Iterator for Events {
    type Item = Result<OwnedEvent>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.next == self.batch.len() {
            if !self.refill() {
                return self.failure.take().map(Err);
            }
        }
        self.next += 1;
        Some(Ok(OwnedEvent { batch: Arc::clone(&self.batch), index: self.next - 1 }))
    }
}
