//! What `perf record` writes: a file, a pipe or a folder. Specified in `spec/perf.md`.
//!
//! The `intake` cuts the input into records. Those of perf itself go to the `session`, and those of the
//! kernel through the `queue`, which sorts them, to `events`.

mod attr;
mod container;
mod events;
mod intake;
mod queue;
mod read;
mod record;
mod sample;
mod session;
mod side_band;
#[cfg(test)]
mod tests;

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use tracebridge_core::{
    Access, Confidence, Format, FormatInfo, Input, Probe, ReadContext, Result, Source, model::Trace,
};

const NAME: &str = "perf";

/// What `perf record` writes.
pub struct Perf;

impl Format for Perf {
    fn info(&self) -> FormatInfo {
        let mut info =
            FormatInfo::new(NAME, "The perf.data of `perf record`, also from a pipe or as a folder");
        info.holds = "samples with call chains, the Linux kernel's tracepoints, switches and mappings";
        info.access = Access::Forwards;
        info.reads = true;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        let is_own = match probe {
            Probe::File(_, start) => container::byte_order(start).is_some(),
            Probe::Folder(folder) => is_recording(folder),
            _ => false,
        };
        if is_own { Confidence::Certain } else { Confidence::No }
    }

    fn harmless_entry(&self, trace: &Trace, name: &str) -> Option<String> {
        crate::shared::tracepoints::harmless_entry("perf", trace, name)
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::Reader::open(input, context).map_err(|error| error.in_file(&input.name))?))
    }

    fn own_files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let threads = container::thread_files(folder)?.into_iter().map(|(_, path)| path);
        Ok([folder.join(container::MAIN_FILE)].into_iter().chain(threads).collect())
    }
}

/// Whether `perf record --threads` made the folder. In another, a file called `data` is a trace of its own.
fn is_recording(folder: &Path) -> bool {
    let path = folder.join(container::MAIN_FILE);
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(container::FILE_HEADER).read_to_end(&mut start)).is_ok()
        && container::has_thread_files(&start)
}
