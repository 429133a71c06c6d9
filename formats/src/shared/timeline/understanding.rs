//! Finds threads and spans on the pool, a batch ahead of the drawing.

use std::sync::Arc;

use tracebridge_core::{Batch, Relay, Result, Stage, Understand, model::Schema};

/// The stage, until it fails.
pub(super) struct Understanding(Relay<Result<Box<Understand>>, Batch>);

impl Understanding {
    pub fn new(stage: Understand, threads: usize) -> Self {
        Self(Relay::new(threads, Ok(Box::new(stage)), process))
    }

    /// Takes `batch`, and leaves in its place what the one before it gave, which may be nothing.
    pub fn exchange(&mut self, batch: &mut Batch) -> Result<()> {
        self.0.state().as_ref().map_err(Clone::clone)?;
        self.0.exchange(batch);
        Ok(())
    }

    /// Shows `take` all that is left after the last batch.
    pub fn finish(self, schema: &Arc<Schema>, mut take: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        let (stage, mut batch) = self.0.finish();
        let mut stage = stage?;
        take(&batch)?;
        stage.adapt(schema)?;
        loop {
            batch.clear();
            stage.drain(&mut batch)?;
            if batch.is_empty() {
                return stage.finish();
            }
            batch.set_schema(stage.schema());
            take(&batch)?;
        }
    }
}

fn process(state: &mut Result<Box<Understand>>, batch: &mut Batch) {
    let Ok(stage) = state else { return };
    match stage.adapt(batch.schema()).and_then(|_| stage.process(batch)) {
        Ok(_) => batch.set_schema(stage.schema()),
        Err(error) => *state = Err(error),
    }
}
