//! CDT, the debug traces of the game rewrite crimson. Bytes and mapping: `spec/cdt.md`.
//!
//! A file is a series of checksummed chunks of MessagePack. It holds either the game's own rows,
//! one for each tick, or the events of a foreign trace, many to a row.

mod block;
mod diff;
mod fixture;
mod footer;
mod foreign;
mod layout;
mod meta;
mod msgpack;
mod patch;
mod read;
mod record;
mod required;
mod schemas;
#[cfg(test)]
mod tests;
mod write;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tracebridge_core::{
    Access, Confidence, Fit, Format, FormatInfo, Input, Output, Part, Patcher, Probe, ReadContext, Result,
    Sink, Source, WriteContext,
    model::{Schema, Trace},
};

pub use self::diff::{TickReport, diff_by_tick, diff_by_tick_with};

const NAME: &str = "cdt";

/// The debug traces of the game rewrite crimson.
pub struct Cdt;

impl Format for Cdt {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "The debug traces of the game rewrite crimson");
        info.holds = "one row of nested game state for each tick";
        info.may_differ_in = "compression";
        info.extensions = &["cdt"];
        info.access = Access::Offsets;
        info.infers_types = true;
        (info.reads, info.writes) = (true, true);
        info.write_options = write::OPTIONS;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        match probe {
            Probe::File(_, start) => layout::probe(start),
            _ => Confidence::No,
        }
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        read::open(input, context).map_err(|error| error.in_file(&input.name))
    }

    fn fit(&self, schema: &Schema, context: &WriteContext) -> Result<Fit> {
        write::fit(schema, context)
    }

    fn warn_of_misfit(&self, schema: &Schema, fit: &Fit, context: &WriteContext) {
        write::warn_of_misfit(schema, fit, context);
    }

    fn advice(&self, schema: &Schema, fit: &Fit, context: &WriteContext) -> Option<String> {
        write::advice(schema, fit, context)
    }

    fn patcher(&self, trace: &Trace) -> Option<Box<dyn Patcher>> {
        Some(Box::new(patch::CdtPatcher::new(trace)))
    }

    fn options_like(
        &self,
        facts: &[(&str, String)],
        _files: &[PathBuf],
    ) -> Vec<(&'static str, &'static str)> {
        // Its facts are spelled as its options are.
        let options = [("compression", "none")];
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
        write::create(output.into_stream()?, schema, fit, context)
    }

    fn parts(&self, path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
        fixture::parts(path, visit)
    }
}
