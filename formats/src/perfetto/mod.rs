//! Perfetto's protobuf traces, for viewing. Specified in `spec/perfetto.md`.

mod arguments;
mod interning;
mod layout;
mod packets;
mod proto;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tracebridge_core::{Fit, Format, FormatInfo, Output, Result, Sink, WriteContext, model::Schema};

use crate::shared::timeline;

/// Perfetto's protobuf traces.
pub struct Perfetto;

impl Format for Perfetto {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new("perfetto", "Perfetto's protobuf traces");
        info.holds = "one-way: a timeline of threads, slices, instants, counters and CPU scheduling";
        info.extensions = &["pftrace", "perfetto-trace", "perfetto"];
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
        timeline::sink(packets::Packets::default(), output.into_stream()?, context)
    }
}
