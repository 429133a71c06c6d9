//! Stops after a number of events.

use crate::{
    data::{Batch, Entry},
    diagnostics::Result,
    format::{Effects, Flow, Stage},
};

pub(crate) struct CountLimit {
    pub(crate) left: u64,
}

impl Stage for CountLimit {
    fn describe(&self) -> String {
        format!("stop after {} events", self.left)
    }

    fn effects(&self) -> Effects {
        Effects { drops_events: true, needs_trace_order: true, needs_history: true, ..Effects::default() }
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        if (batch.len() as u64) < self.left {
            self.left -= batch.len() as u64;
            return Ok(Flow::Continue);
        }
        // The marks after the last event belong to those that are cut off.
        let mut kept = Batch::default();
        for entry in batch.entries() {
            if self.left == 0 {
                break;
            }
            self.left -= u64::from(matches!(entry, Entry::Event(_)));
            kept.push_entry(entry);
        }
        *batch = kept;
        Ok(Flow::Stop)
    }
}
