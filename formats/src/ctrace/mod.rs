//! The binary traces of the Chronon simulator. Specified in `spec/ctrace.md`.

mod fixture;
mod flat;
mod index;
mod layout;
mod mapping;
mod patch;
mod read;
mod tables;
#[cfg(test)]
mod tests;
mod write;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tracebridge_core::{
    Access, Confidence, Fit, Format, FormatInfo, HintOwner, Input, Output, Part, Patcher, Probe, ReadContext,
    Result, Sink, Source, WriteContext,
    model::{Class, Hints, Schema, Trace},
};

const NAME: &str = "ctrace";

/// The binary traces of the Chronon simulator.
pub struct Ctrace;

impl Format for Ctrace {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "The binary traces of the Chronon simulator");
        info.holds = "messages by cycle and unit, with levels; numbers, bools and texts as arguments";
        info.may_differ_in = "compression";
        info.extensions = &["ctrace"];
        info.access = Access::Offsets;
        (info.reads, info.writes) = (true, true);
        info.write_options = write::OPTIONS;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        match probe {
            Probe::File(_, start) if start.starts_with(&layout::MAGIC) => Confidence::Certain,
            Probe::File(_, start)
                if start.get(layout::Header::SIZE..).is_some_and(tables::has_identifier) =>
            {
                Confidence::Possible
            }
            _ => Confidence::No,
        }
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::Reader::open(input, context).map_err(|error| error.in_file(&input.name))?))
    }

    fn fit(&self, schema: &Schema, context: &WriteContext) -> Result<Fit> {
        write::fit(schema, context)
    }

    fn holds_class(&self, class: &Class) -> bool {
        write::holds_class(class)
    }

    fn warn_of_misfit(&self, schema: &Schema, fit: &Fit, context: &WriteContext) {
        if context.made_up && matches!(fit, Fit::Lowered(_)) {
            context.warn_of_recipe(NAME, &fixture::misfit(schema));
        }
    }

    fn explain_hints(&self, owner: HintOwner, hints: &Hints) -> Vec<(&'static str, serde_json::Value)> {
        mapping::explain(owner, hints).unwrap_or_default()
    }

    fn patcher(&self, _trace: &Trace) -> Option<Box<dyn Patcher>> {
        Some(Box::new(patch::CtracePatcher))
    }

    fn options_like(
        &self,
        facts: &[(&str, String)],
        _files: &[PathBuf],
    ) -> Vec<(&'static str, &'static str)> {
        // Its facts are spelled as its options are.
        let options = [("compression", "none"), ("version", "1.0")];
        options
            .into_iter()
            .filter(|(key, value)| facts.iter().any(|fact| (fact.0, &*fact.1) == (key, value)))
            .collect()
    }

    fn create(
        &self,
        output: Output,
        schema: &Arc<Schema>,
        fit: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        Ok(Box::new(write::Writer::new(output.into_stream()?, schema, fit, context)?))
    }

    fn parts(&self, path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
        fixture::parts(path, visit)
    }
}
