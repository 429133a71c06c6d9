//! Runs a [`Stage`] behind a source.

use std::{sync::Arc, time::Duration};

use crate::{
    data::Batch,
    diagnostics::Result,
    format::{Flow, Order, Polled, Stage, Upstream, Window},
    model::Schema,
};

/// A source whose batches have passed through a stage.
pub(super) struct Staging {
    source: Box<dyn Upstream>,
    stage: Box<dyn Stage>,
    schema_before: Arc<Schema>,
    schema_after: Arc<Schema>,
    flow: Flow,
    finished: bool,
}

impl Staging {
    pub(super) fn new(source: Box<dyn Upstream>, mut stage: Box<dyn Stage>) -> Result<Self> {
        let schema_before = Arc::clone(source.schema());
        let schema_after = stage.adapt(&schema_before)?;
        Ok(Self { source, stage, schema_before, schema_after, flow: Flow::Continue, finished: false })
    }

    fn follow(&mut self, schema: &Arc<Schema>) -> Result<()> {
        if !Arc::ptr_eq(schema, &self.schema_before) {
            self.schema_after = self.stage.adapt(schema)?;
            self.schema_before = Arc::clone(schema);
        }
        Ok(())
    }

    fn process(&mut self, batch: &mut Batch) -> Result<()> {
        self.follow(batch.schema())?;
        self.flow = self.stage.process(batch)?;
        batch.set_schema(&self.schema_after);
        Ok(())
    }
}

impl Upstream for Staging {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema_after
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        while self.flow == Flow::Continue {
            let outcome = self.source.poll(batch, patience);
            if !batch.is_empty() {
                self.process(batch).inspect_err(|_| batch.clear())?;
            }
            // Damage beyond the last event that matters is no concern.
            if self.flow == Flow::Continue {
                match outcome? {
                    Polled::Batch => {}
                    idle @ Polled::Idle { .. } => return Ok(idle),
                    Polled::End => {
                        self.follow(&Arc::clone(self.source.schema()))?;
                        break;
                    }
                }
            }
            if !batch.is_empty() {
                return Ok(Polled::Batch);
            }
        }
        if !std::mem::replace(&mut self.finished, true) {
            self.stage.finish()?;
        }
        Ok(Polled::End)
    }

    fn set_order(&mut self, order: Order) {
        if !self.stage.needs_trace_order() {
            self.source.set_order(order);
        }
    }

    /// A stage may depend on every event, so none is skipped for it.
    fn narrow(&mut self, _window: &Window) {}

    fn is_thinned(&self) -> bool {
        true
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.source.facts()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.source.metadata_text()
    }
}
