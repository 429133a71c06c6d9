//! A whole trace in memory, for tests and for traces that a program builds.

use std::sync::Arc;

use crate::{data::Batch, diagnostics::Result, format::Source, model::Schema};

/// A small trace held as one batch. It is a [`Source`] that yields that batch.
#[derive(Clone, Debug)]
pub struct Recording {
    batch: Batch,
    unread: bool,
}

impl Recording {
    /// The trace of the events, marks and schema of `batch`.
    pub fn new(batch: Batch) -> Self {
        Self { unread: !batch.is_empty(), batch }
    }

    /// Reads `source` to its end.
    pub fn of(source: &mut dyn Source) -> Result<Self> {
        let (mut whole, mut batch) = (Batch::default(), Batch::default());
        while source.read(&mut batch)? {
            batch.entries().for_each(|entry| whole.push_entry(entry));
        }
        whole.set_schema(source.schema());
        Ok(Self::new(whole))
    }

    /// All events and marks.
    pub fn batch(&self) -> &Batch {
        &self.batch
    }
}

impl PartialEq for Recording {
    fn eq(&self, other: &Self) -> bool {
        self.schema() == other.schema() && self.batch.entries().eq(other.batch.entries())
    }
}

impl Source for Recording {
    fn schema(&self) -> &Arc<Schema> {
        self.batch.schema()
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        if std::mem::take(&mut self.unread) {
            batch.clone_from(&self.batch);
        }
        Ok(!batch.is_empty())
    }
}
