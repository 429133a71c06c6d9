//! Perfetto's protobuf traces. Specified in `spec/perfetto.md`.

mod hints;
mod interning;
mod layout;
mod messages;
mod proto;
mod read;
#[cfg(test)]
mod tests;
mod view;
mod wire;
mod write;

use std::sync::Arc;

use tracebridge_core::{
    Access, Confidence, Fit, Format, FormatInfo, Input, Output, Patcher, Probe, ReadContext, Result, Sink,
    Source, WriteContext,
    model::{Schema, Trace},
};

use crate::shared::timeline;

const NAME: &str = "perfetto";

/// Perfetto's protobuf traces.
pub struct Perfetto;

impl Format for Perfetto {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "Perfetto's protobuf traces");
        info.holds = "a timeline of threads, slices, counters, flows and CPUs; its own comes back as Perfetto shows it";
        info.may_differ_in = "its encoding: sequences, interning, deltas and compression";
        info.extensions = &["pftrace", "perfetto-trace", "perfetto"];
        info.access = Access::Forwards;
        info.reads = true;
        info.writes = true;
        info.is_timeline = true;
        info.infers_types = true;
        info.derives_fields = true;
        info.write_options = timeline::OPTIONS;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        let Probe::File(_, start) = probe else { return Confidence::No };
        read::rate(start)
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::Reader::open(input, context)?))
    }

    fn fit(&self, schema: &Schema, context: &WriteContext) -> Result<Fit> {
        timeline::check_options(context)?;
        let is_exact = schema.is_native_to(NAME) && !self.draws(schema, context);
        Ok(if is_exact { Fit::Exact } else { Fit::View })
    }

    fn draws(&self, schema: &Schema, context: &WriteContext) -> bool {
        !is_one_recording(schema) || timeline::is_asked_for(context)
    }

    fn patcher(&self, _trace: &Trace) -> Option<Box<dyn Patcher>> {
        Some(Box::new(hints::PerfettoPatcher))
    }

    fn create(
        &self,
        output: Output,
        schema: &Arc<Schema>,
        _: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let output = output.into_stream()?;
        match self.draws(schema, context) {
            true => timeline::sink(view::Packets::default(), output, schema, context),
            false => Ok(Box::new(write::Writer::new(output, context))),
        }
    }
}

/// Whether the traces are one of this format, or the parts of one. Those share the nanosecond of their start.
fn is_one_recording(schema: &Schema) -> bool {
    let mut clocks = schema.clocks().iter().filter(|clock| clock.name == read::TRACE_CLOCK);
    let are_parts = clocks.next().is_some_and(|first| first.unix_epoch && clocks.all(|other| other == first));
    schema.traces().iter().all(|trace| trace.format == NAME && trace.timeline)
        && (schema.traces().len() == 1 || are_parts)
}
