//! Runs a [`Stage`] behind a source, and does what its [`Effects`] call for.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    data::Batch,
    diagnostics::{Error, Result},
    format::{Effects, Flow, Order, Polled, ReadContext, Stage, Upstream, Window},
    model::{Hints, Schema},
};

/// A source whose batches have passed through a stage.
pub(super) struct StageRunner {
    source: Box<dyn Upstream>,
    stage: Box<dyn Stage>,
    effects: Effects,
    schema_before: Arc<Schema>,
    schema_after: Arc<Schema>,
    phase: Phase,
    /// Whether the source may keep us waiting.
    pub(super) is_live: bool,
}

enum Phase {
    Processing,
    /// No more input is taken. With the error that ended it, which follows the events held back.
    Draining(Option<Error>),
    Finished,
}

impl StageRunner {
    pub(super) fn new(
        source: Box<dyn Upstream>,
        mut stage: Box<dyn Stage>,
        context: &ReadContext,
    ) -> Result<Self> {
        stage.start(context)?;
        let schema = Arc::clone(source.schema());
        let mut runner = Self {
            source,
            effects: stage.effects(),
            stage,
            schema_before: Arc::default(),
            schema_after: Arc::default(),
            phase: Phase::Processing,
            is_live: false,
        };
        runner.follow(&schema)?;
        Ok(runner)
    }

    fn follow(&mut self, schema: &Arc<Schema>) -> Result<()> {
        if Arc::ptr_eq(schema, &self.schema_before) {
            return Ok(());
        }
        self.schema_before = Arc::clone(schema);
        let mut adapted = self.stage.adapt(schema)?;
        if self.effects.changes_classes {
            Arc::make_mut(&mut adapted).clear_formats();
        }
        self.schema_after = adapted;
        Ok(())
    }

    /// Passes the source's next batch through the stage. None if nothing is left of it.
    fn process_next(&mut self, batch: &mut Batch, patience: Duration) -> Result<Option<Polled>> {
        let outcome = self.source.poll(batch, patience);
        let mut flow = Flow::Continue;
        if !batch.is_empty() {
            self.follow(batch.schema())?;
            flow = self.stage.process(batch)?;
            self.pass_on(batch);
        }
        match outcome {
            // Damage beyond the last event that matters is no concern.
            _ if flow == Flow::Stop => self.phase = Phase::Draining(None),
            Err(failure) => self.phase = Phase::Draining(Some(failure)),
            Ok(Polled::Batch) => {}
            Ok(Polled::Idle { watermark }) => {
                let watermark = watermark.filter(|_| !self.effects.holds_events);
                return Ok(Some(Polled::Idle { watermark }));
            }
            Ok(Polled::End) => {
                self.follow(&Arc::clone(self.source.schema()))?;
                self.phase = Phase::Draining(None);
            }
        }
        Ok((!batch.is_empty()).then_some(Polled::Batch))
    }

    fn drain_next(&mut self, batch: &mut Batch) -> Result<Polled> {
        batch.set_schema(&self.schema_after);
        self.stage.drain(batch)?;
        if !batch.is_empty() {
            self.pass_on(batch);
            return Ok(Polled::Batch);
        }
        match std::mem::replace(&mut self.phase, Phase::Finished) {
            Phase::Draining(Some(failure)) => Err(failure),
            _ => self.stage.finish().map(|()| Polled::End),
        }
    }

    fn pass_on(&mut self, batch: &mut Batch) {
        if let Some(schema) = self.stage.grown_schema() {
            self.schema_after = schema;
        }
        if self.effects.changes_values {
            batch.marks_mut().for_each(|mark| mark.hints = Hints::default());
        }
        batch.set_schema(&self.schema_after);
    }

    fn next(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        let start = Instant::now();
        while matches!(self.phase, Phase::Processing) {
            if let Some(polled) = self.process_next(batch, patience.saturating_sub(start.elapsed()))? {
                return Ok(polled);
            }
            // A busy input of which nothing passes is as good as idle.
            if self.is_live && start.elapsed() >= patience {
                return Ok(Polled::Idle { watermark: None });
            }
        }
        match self.phase {
            Phase::Finished => Ok(Polled::End),
            _ => self.drain_next(batch),
        }
    }
}

impl Upstream for StageRunner {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema_after
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        self.next(batch, patience).inspect_err(|_| batch.clear())
    }

    fn set_order(&mut self, order: Order) {
        if !self.effects.needs_trace_order {
            self.source.set_order(order);
        }
    }

    /// The window is in the terms of this stage's output, so it only holds before it if the times
    /// and the clocks stay.
    fn narrow(&mut self, window: &Window) {
        let keeps_clocks = self.schema_before.clocks() == self.schema_after.clocks();
        if keeps_clocks && !self.effects.needs_history && !self.effects.drops_events {
            self.source.narrow(window);
        }
    }

    fn is_thinned(&self) -> bool {
        self.effects.drops_events || self.source.is_thinned()
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.source.facts()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.stage.metadata_text(self.source.metadata_text())
    }
}
