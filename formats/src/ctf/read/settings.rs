//! The `-I` options.

use std::path::{Path, PathBuf};

use tracebridge_core::{Error, ErrorKind, OptionInfo, Options, Result, model::Clock};

use super::program::StreamProgram;
use crate::ctf::{metadata::tree::TraceClass, model};

/// The options of every dialect's source.
pub(crate) const OPTIONS: &[OptionInfo] = &[
    OptionInfo::new(
        "metadata",
        "PATH",
        "the metadata for folders that have none; if all have some, it replaces theirs",
    ),
    OptionInfo::new("skip", "SIZE", "bytes to ignore at the start of each stream file, such as console text"),
    OptionInfo::new(
        "unwrap",
        "BITS|CYCLES",
        "mends times from a counter that wraps: its width in bits (up to 64), or its period in cycles",
    ),
    OptionInfo::new("time-key", "FIELD", "takes each event's time, in cycles, from this integer field"),
    OptionInfo::new("seek", "now|start", "where to join a session on a relay [default: now]"),
    OptionInfo::new(
        "stream-intersection",
        "true|false",
        "keeps only the time in which all streams of a trace ran",
    ),
    OptionInfo::new("force-correlate", "true|false", "takes every clock as counting from the Unix epoch"),
];

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) metadata: Option<PathBuf>,
    pub(super) skip: u64,
    /// In cycles.
    pub(super) period: Option<u64>,
    pub(super) intersect: bool,
    pub(super) force_correlate: bool,
    pub(super) time_key: Option<String>,
    /// Whether a live session is read from its start.
    pub(super) seeks_start: bool,
}

impl Settings {
    pub(super) fn new(options: &Options) -> Result<Self> {
        let period = match options.number::<u64>("unwrap")? {
            Some(0) => {
                return Err(Error::usage("option `unwrap` is `0`, but takes a number of bits or cycles"));
            }
            Some(bits @ ..=64) => 1u64.checked_shl(bits as u32),
            cycles => cycles,
        };
        let file_in = |path: PathBuf| if path.is_dir() { path.join(super::folders::METADATA) } else { path };
        let seeks_start = match options.text("seek") {
            None | Some("now") => false,
            Some("start") => true,
            Some(other) => {
                return Err(Error::usage(format!("option `seek` is `{other}`, but takes now or start")));
            }
        };
        let intersect = options.flag("stream-intersection")?.unwrap_or(false);
        let time_key = options.text("time-key").map(str::to_owned);
        if intersect && time_key.is_some() {
            return Err(Error::usage(
                "`stream-intersection` goes by the times of packets, which `time-key` replaces",
            )
            .remedy("use --begin and --end"));
        }
        Ok(Self {
            time_key,
            seeks_start,
            metadata: options.text("metadata").map(PathBuf::from).map(file_in),
            skip: options.size("skip")?.unwrap_or(0),
            period,
            intersect,
            force_correlate: options.flag("force-correlate")?.unwrap_or(false),
        })
    }

    /// The clocks of a trace. Times from a field need one, even if the metadata has none.
    pub(super) fn clocks(&self, tree: &TraceClass) -> Vec<Clock> {
        let mut clocks = model::clocks(tree);
        if clocks.is_empty() && self.time_key.is_some() {
            clocks.push(model::implied_clock());
        }
        clocks.iter_mut().for_each(|clock| clock.unix_epoch |= self.force_correlate);
        clocks
    }

    /// Which of those clocks a stream has.
    pub(super) fn clock_of(&self, stream: &StreamProgram) -> Option<usize> {
        stream.clock.or(self.time_key.as_ref().map(|_| 0))
    }
}

/// `error`, for the file at `path` that `-I metadata=` names.
pub(super) fn unreadable_metadata(error: Error, path: &Path) -> Error {
    match error.kind() {
        ErrorKind::Io(_) => {
            error.in_file(path).remedy("-I metadata= takes the path of the trace's `metadata` file")
        }
        _ => error.in_file(path),
    }
}
