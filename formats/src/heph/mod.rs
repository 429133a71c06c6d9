//! The traces of the Heph actor runtime. Specified in `spec/heph.md`.

mod ahead;
mod catalog;
mod chunk;
mod fixture;
mod framer;
mod layout;
mod mapping;
mod own_tool;
mod packets;
mod patch;
mod read;
mod shape;
#[cfg(test)]
mod tests;
mod write;

use std::{path::Path, sync::Arc};

use tracebridge_core::{
    Access, Capacity, Confidence, Fit, Format, FormatInfo, Input, Output, Part, Patcher, Probe, ReadContext,
    Result, Sink, Source, WriteContext,
    model::{Class, Schema, Trace},
};

const NAME: &str = "heph";

/// The traces of the Heph actor runtime.
pub struct Heph;

impl Format for Heph {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "The traces of the Heph actor runtime");
        info.holds = "spans in nanoseconds; 64-bit numbers, texts and arrays of them";
        info.may_differ_in = "padding";
        info.extensions = &["heph"];
        info.access = Access::Forwards;
        (info.reads, info.writes) = (true, true);
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        let Probe::File(_, start) = probe else { return Confidence::No };
        match layout::find_magic(start) {
            Some(0) => Confidence::Certain,
            Some(_) => Confidence::Possible,
            None => Confidence::No,
        }
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::Reader::open(input, context).map_err(|error| error.in_file(&input.name))?))
    }

    fn fit(&self, schema: &Schema, _context: &WriteContext) -> Result<Fit> {
        if schema.is_native_to(NAME) && write::holds_exactly(schema) {
            return Ok(Fit::Exact);
        }
        let mut capacity = Capacity::default();
        (capacity.ends, capacity.nanoseconds, capacity.nul_in_text) = (true, true, true);
        capacity.event_bytes = framer::BUFFER - layout::SMALLEST_EVENT;
        // A trace has no format once its clock is changed.
        if schema
            .traces()
            .iter()
            .any(|trace| trace.format == NAME || (trace.format.is_empty() && trace.hints.is_empty()))
        {
            capacity.own_context = mapping::CONTEXT;
        }
        Ok(Fit::Lowered(capacity))
    }

    fn holds_class(&self, class: &Class) -> bool {
        write::holds_class(class)
    }

    fn warn_of_misfit(&self, schema: &Schema, fit: &Fit, context: &WriteContext) {
        if context.made_up && *fit != Fit::Exact {
            context.warn_of_recipe(NAME, &fixture::misfit(schema));
        }
    }

    fn patcher(&self, _trace: &Trace) -> Option<Box<dyn Patcher>> {
        Some(Box::new(patch::HephPatcher))
    }

    fn create(
        &self,
        output: Output,
        schema: &Arc<Schema>,
        fit: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let out = output.into_stream()?;
        Ok(Box::new(write::Writer::new(out, schema, fit, context)?))
    }

    fn parts(&self, path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
        fixture::parts(path, visit)
    }
}
