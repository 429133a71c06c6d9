//! Stops after a number of events.

use crate::{
    data::{Batch, Entry, Event},
    diagnostics::Result,
    format::{Effects, Flow, Stage},
    model::Phase,
};

pub(crate) struct CountLimit {
    pub(crate) left: u64,
    /// Whether declarations pass without being counted.
    pub(crate) spares_declarations: bool,
}

impl Stage for CountLimit {
    fn describe(&self) -> String {
        format!("stop after {} events", self.left)
    }

    fn effects(&self) -> Effects {
        Effects { drops_events: true, needs_trace_order: true, needs_history: true, ..Effects::default() }
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        let schema = batch.schema();
        let counts = |event: &Event<'_>| {
            !self.spares_declarations || schema[event.head.class].phase() != Phase::Declaration
        };
        let count = batch.events().filter(counts).count() as u64;
        if count < self.left {
            self.left -= count;
            return Ok(Flow::Continue);
        }
        // The marks after the last event belong to those that are cut off.
        let mut kept = Batch::default();
        for entry in batch.entries() {
            if self.left == 0 {
                break;
            }
            self.left -= u64::from(matches!(entry, Entry::Event(event) if counts(&event)));
            kept.push_entry(entry);
        }
        *batch = kept;
        Ok(Flow::Stop)
    }
}
