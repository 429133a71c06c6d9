//! Steps through one of the two traces, an entry at a time.

use crate::{
    data::{Batch, Event},
    diagnostics::Result,
    format::Source,
    model::{Mark, Schema},
};

/// One of the two traces, at one of its events or marks.
pub(super) struct Side<'a> {
    source: &'a mut dyn Source,
    batch: Batch,
    passed_events: usize,
    passed_marks: usize,
    ended: bool,
}

impl<'a> Side<'a> {
    pub(super) fn new(source: &'a mut dyn Source) -> Result<Self> {
        let mut side =
            Self { source, batch: Batch::default(), passed_events: 0, passed_marks: 0, ended: false };
        side.refill()?;
        Ok(side)
    }

    /// The mark that it is at, unless it is at an event or at the end.
    pub(super) fn mark(&self) -> Option<&Mark> {
        let (events_before, mark) = self.batch.marks().get(self.passed_marks)?;
        (*events_before <= self.passed_events).then_some(mark)
    }

    /// The next event of the batch at hand.
    pub(super) fn event(&self) -> Option<Event<'_>> {
        (self.passed_events < self.batch.len()).then(|| self.batch.event(self.passed_events))
    }

    pub(super) fn schema(&self) -> &Schema {
        self.source.schema()
    }

    /// Passes the mark that it is at, if any.
    pub(super) fn pass_mark(&mut self) -> Result<()> {
        self.passed_marks += usize::from(self.mark().is_some());
        self.refill()
    }

    pub(super) fn pass_event(&mut self) -> Result<()> {
        self.passed_events += 1;
        self.refill()
    }

    fn refill(&mut self) -> Result<()> {
        while !self.ended && self.event().is_none() && self.mark().is_none() {
            self.ended = !self.source.read(&mut self.batch)?;
            self.passed_events = 0;
            self.passed_marks = 0;
        }
        Ok(())
    }
}
