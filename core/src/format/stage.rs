//! What a stage implements to change a trace on its way through the graph.

use std::sync::Arc;

use crate::{data::Batch, diagnostics::Result, format::ReadContext, model::Schema};

/// Whether a [`Stage`] wants more input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// Go on.
    Continue,
    /// This batch was the last one that matters.
    Stop,
}

/// What a [`Stage`] does and needs. The default is a stage that only looks at each event on its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// It leaves out events or moves them in time. Sinks then trust no stored counter or short time.
    pub drops_events: bool,
    /// It changes values. The graph removes the hints of marks, which may hold copies of the old ones.
    pub changes_values: bool,
    /// It changes classes or clocks. The graph clears each trace's format, which may no longer hold it.
    pub changes_classes: bool,
    /// It keeps events for later. The graph then makes no promise about the times still to come.
    pub holds_events: bool,
    /// Its result depends on how the streams are mixed, so they are merged for it.
    pub needs_trace_order: bool,
    /// Its result depends on earlier events, so a later time window does not let the source skip any.
    pub needs_history: bool,
}

/// Changes a trace on its way from the sources to the sinks.
///
/// The calls come in this order: `start`, `adapt` and `process` in turn, `drain`, `finish`.
pub trait Stage: Send {
    /// What it does, in a line, for `--explain`.
    fn describe(&self) -> String;

    /// What it does and needs. The default is safe for any stage that passes events on at once, and
    /// sees to hints and the traces' format itself.
    fn effects(&self) -> Effects {
        let needs_trace_order = self.needs_trace_order();
        Effects { drops_events: true, needs_history: true, needs_trace_order, ..Effects::default() }
    }

    /// The same as [`Effects::needs_trace_order`], for a stage that keeps the default effects.
    fn needs_trace_order(&self) -> bool {
        true
    }

    /// Gives it the settings of the input: where findings go, the limits, and the number of threads.
    fn start(&mut self, _context: &ReadContext) -> Result<()> {
        Ok(())
    }

    /// The schema that it passes on for `schema`. Called before the first batch and whenever the
    /// schema has grown; the results must only grow, too.
    fn adapt(&mut self, schema: &Arc<Schema>) -> Result<Arc<Schema>> {
        Ok(Arc::clone(schema))
    }

    /// Changes a batch, which still has the schema from before this stage. It may take events out,
    /// and put them into a later batch.
    fn process(&mut self, batch: &mut Batch) -> Result<Flow>;

    /// Fills the empty `batch` with events that it has held back. Called when the input has ended or
    /// failed, or after [`Flow::Stop`], until it leaves the batch empty.
    fn drain(&mut self, _batch: &mut Batch) -> Result<()> {
        Ok(())
    }

    /// Called once after the last batch, unless the input has failed.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    /// The schema that it passes on, if [`Stage::process`] may add to that.
    #[doc(hidden)]
    fn grown_schema(&self) -> Option<Arc<Schema>> {
        None
    }

    /// What [`crate::Source::metadata_text`] gives after it.
    #[doc(hidden)]
    fn metadata_text(&self, before: Option<Vec<u8>>) -> Option<Vec<u8>> {
        before
    }
}
