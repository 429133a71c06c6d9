//! Chrome's Trace Event JSON. Specified in `spec/chrome.md`.

mod hints;
mod numbers;
mod patch;
mod read;
#[cfg(test)]
mod tests;
mod view;
mod write;

use std::sync::Arc;

use tracebridge_core::{
    Access, Confidence, Fit, Format, FormatInfo, Input, Output, Patcher, Probe, ReadContext, Result, Sink,
    Source, WriteContext,
    model::{Schema, Trace, TraceId},
};

use crate::{
    shared::terminal::{self, Syntax},
    shared::timeline,
};

const NAME: &str = "chrome";

/// Chrome's Trace Event JSON.
pub struct Chrome;

impl Format for Chrome {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "Chrome's Trace Event JSON");
        info.holds = "a timeline of threads, slices, instants, counters and flows; its own comes back as the same JSON values";
        info.may_differ_in = "white space, escapes and the spelling of numbers";
        info.extensions = &["json"];
        info.access = Access::Forwards;
        info.reads = true;
        info.writes = true;
        info.is_timeline = true;
        info.infers_types = true;
        info.payload_name = Some("args");
        info.write_options = timeline::OPTIONS;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        let Probe::File(path, start) = probe else { return Confidence::No };
        read::rate(path, start)
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::Reader::open(input, context)?))
    }

    fn fit(&self, schema: &Schema, context: &WriteContext) -> Result<Fit> {
        timeline::check_options(context)?;
        Ok(if self.draws(schema, context) { Fit::View } else { Fit::Exact })
    }

    fn draws(&self, schema: &Schema, context: &WriteContext) -> bool {
        !schema.is_native_to(NAME) || !schema.is_timeline(TraceId(0)) || timeline::is_asked_for(context)
    }

    fn patcher(&self, _trace: &Trace) -> Option<Box<dyn Patcher>> {
        Some(Box::new(patch::ChromePatcher))
    }

    fn create(
        &self,
        output: Output,
        schema: &Arc<Schema>,
        fit: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let output = terminal::guarded(output, Syntax::Json, context)?;
        match fit {
            Fit::View => timeline::sink(view::Events::default(), output, schema, context),
            _ => Ok(Box::new(write::Writer::new(output, schema, context)?)),
        }
    }
}
