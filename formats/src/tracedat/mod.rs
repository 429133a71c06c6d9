//! The `trace.dat` files of `trace-cmd`, versions 6 and 7. Specified in `spec/tracedat.md`.

mod compression;
mod events;
mod lane;
mod options;
mod outline;
mod page;
mod read;
mod recover;
#[cfg(test)]
mod tests;

use tracebridge_core::{
    Access, Confidence, Format, FormatInfo, Input, Probe, ReadContext, Result, Source, model::Trace,
};

use crate::shared::tracepoints::metadata::MAGIC;

const NAME: &str = "tracedat";

/// The `trace.dat` files of `trace-cmd`.
pub struct TraceDat;

impl Format for TraceDat {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "The trace.dat files of trace-cmd, versions 6 and 7");
        info.holds = "the Linux kernel's tracepoints, function calls and markers, for each CPU";
        info.access = Access::Offsets;
        info.reads = true;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        match probe {
            Probe::File(_, start) if start.starts_with(MAGIC) => Confidence::Certain,
            _ => Confidence::No,
        }
    }

    fn harmless_entry(&self, trace: &Trace, name: &str) -> Option<String> {
        crate::shared::tracepoints::harmless_entry("ftrace", trace, name)
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::Reader::open(input, context).map_err(|error| error.in_file(&input.name))?))
    }
}
