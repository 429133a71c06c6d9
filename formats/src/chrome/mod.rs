//! Chrome's Trace Event JSON, for viewing. Specified in `spec/chrome.md`.

mod events;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tracebridge_core::{Fit, Format, FormatInfo, Output, Result, Sink, WriteContext, model::Schema};

use crate::{
    shared::terminal::{self, Syntax},
    shared::timeline,
};

/// Chrome's Trace Event JSON.
pub struct Chrome;

impl Format for Chrome {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new("chrome", "Chrome's Trace Event JSON");
        info.holds = "one-way: a timeline of threads, slices, instants and counters";
        info.extensions = &["json"];
        info.writes = true;
        info.is_timeline = true;
        info.write_options = timeline::OPTIONS;
        info
    }

    fn fit(&self, _schema: &Schema, context: &WriteContext) -> Result<Fit> {
        timeline::check_options(context).map(|()| Fit::View)
    }

    fn create(
        &self,
        output: Output,
        _: &Arc<Schema>,
        _: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        timeline::sink(events::Events::default(), terminal::guarded(output, Syntax::Json, context)?, context)
    }
}
