//! The `-I` options.

use std::path::PathBuf;

use tracebridge_core::{Error, OptionInfo, Options, Result};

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
        Ok(Self {
            metadata: options.text("metadata").map(PathBuf::from).map(file_in),
            skip: options.size("skip")?.unwrap_or(0),
            period,
            intersect: options.flag("stream-intersection")?.unwrap_or(false),
            force_correlate: options.flag("force-correlate")?.unwrap_or(false),
        })
    }
}
