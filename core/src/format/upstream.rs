//! The form of a source inside the graph, where one source wraps another.

use std::{sync::Arc, time::Duration};

use crate::{
    data::Batch,
    diagnostics::Result,
    format::{Order, Polled, Source, Window},
    model::Schema,
};

/// A trace on its way through the graph. The methods mean what those of [`Source`] mean.
///
/// None has a default, so a wrapper has to decide on each and cannot forget to forward one.
pub(crate) trait Upstream: Send {
    fn schema(&self) -> &Arc<Schema>;

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled>;

    fn set_order(&mut self, order: Order);

    fn narrow(&mut self, window: &Window);

    fn facts(&self) -> Vec<(&'static str, String)>;

    fn metadata_text(&self) -> Option<Vec<u8>>;

    fn is_thinned(&self) -> bool;
}

impl dyn Upstream {
    /// Waits for the next batch, however long it takes. Returns false at the end.
    pub(crate) fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }
}

/// Brings `source` into the graph.
pub(crate) fn upstream(source: Box<dyn Source>) -> Box<dyn Upstream> {
    Box::new(FromSource(source))
}

struct FromSource(Box<dyn Source>);

impl Upstream for FromSource {
    fn schema(&self) -> &Arc<Schema> {
        self.0.schema()
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        self.0.poll(batch, patience)
    }

    fn set_order(&mut self, order: Order) {
        self.0.set_order(order);
    }

    fn narrow(&mut self, window: &Window) {
        self.0.narrow(window);
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.0.facts()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.0.metadata_text()
    }

    fn is_thinned(&self) -> bool {
        self.0.is_thinned()
    }
}
