//! Finds threads and spans on the pool, a batch ahead of the drawing.

use std::{mem, sync::Arc};

use tracebridge_core::{Batch, Result, Stage, Understand, Workers, model::Schema};

/// The stage travels with each batch, since it has to take them in order.
type Job = (Box<Understand>, Batch);

pub(super) struct Understanding {
    workers: Workers<Job, (Job, Result<()>)>,
    /// None while a worker has it.
    at_home: Option<Box<Understand>>,
}

impl Understanding {
    pub fn new(stage: Understand, threads: usize) -> Self {
        Self { workers: Workers::new(threads, || process), at_home: Some(Box::new(stage)) }
    }

    /// Takes `batch`, and leaves in its place what the one before it gave, which may be nothing.
    pub fn exchange(&mut self, batch: &mut Batch) -> Result<()> {
        let (stage, given) = self.fetch()?;
        self.workers.submit((stage, mem::replace(batch, given)));
        Ok(())
    }

    /// Shows `take` all that is left after the last batch.
    pub fn finish(mut self, schema: &Arc<Schema>, mut take: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        let (mut stage, mut batch) = self.fetch()?;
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

    fn fetch(&mut self) -> Result<Job> {
        if let Some(stage) = self.at_home.take() {
            return Ok((stage, Batch::default()));
        }
        match self.workers.next_result().expect("the stage is at home or at work") {
            (job, Ok(())) => Ok(job),
            ((stage, _), Err(error)) => {
                self.at_home = Some(stage);
                Err(error)
            }
        }
    }
}

fn process((mut stage, mut batch): Job) -> (Job, Result<()>) {
    let outcome = stage.adapt(batch.schema()).and_then(|_| stage.process(&mut batch)).map(drop);
    batch.set_schema(stage.schema());
    ((stage, batch), outcome)
}
