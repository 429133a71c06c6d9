//! The sink's `-O` options.

use tracebridge_core::{Error, OptionInfo, Options, Result};

use crate::ctrace::layout::{VERSION_1_0, VERSION_1_1};

/// Chronon's defaults.
/// On real traces Chronon's level 3 takes a third more time in all, and saves 6% of the size.
const LEVEL: i32 = 1;
pub const BLOCK_SIZE: usize = 64 << 10;
/// With the event that ends it, such a block is still within what we read by default.
pub const LARGEST_BLOCK_SIZE: usize = 255 << 20;

pub const OPTIONS: &[OptionInfo] = &[
    OptionInfo::new("compression", "zstd|none", "How blocks are stored; zstd by default"),
    OptionInfo::new("level", "N", "The zstd level, up to 22; 1 by default"),
    OptionInfo::new("block-size", "SIZE", "The plain bytes of a block; 64K, or a .ctrace input's own blocks"),
    OptionInfo::new(
        "index",
        "true|false",
        "The footer, without which trace_reader shows nothing; true, or as a .ctrace input has it",
    ),
    OptionInfo::new(
        "version",
        "1.1|1.0",
        "The format's version; 1.1 by default, the only one trace_reader reads",
    ),
];

#[derive(Clone, Copy)]
pub struct Settings {
    /// None for no compression.
    pub level: Option<i32>,
    pub block_size: Option<usize>,
    /// None to follow the trace.
    pub index: Option<bool>,
    pub version: (u16, u16),
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self> {
        let compresses = options.choice("compression", &[("zstd", true), ("none", false)])?.unwrap_or(true);
        let (level, levels) = (options.number("level")?.unwrap_or(LEVEL), zstd::compression_level_range());
        if !levels.contains(&level) {
            let cause =
                format!("option `level` is {level}, but takes {} to {}", levels.start(), levels.end());
            return Err(Error::usage(cause));
        }
        let block_size = options.size("block-size")?;
        if let Some(size) = block_size.filter(|size| !(1..=LARGEST_BLOCK_SIZE as u64).contains(size)) {
            return Err(Error::usage(format!("option `block-size` is {size}, but takes 1 to 255M")));
        }
        let version = options.choice("version", &[("1.1", VERSION_1_1), ("1.0", VERSION_1_0)])?;
        Ok(Self {
            level: compresses.then_some(level),
            block_size: block_size.map(|size| size as usize),
            index: options.flag("index")?,
            version: version.unwrap_or(VERSION_1_1),
        })
    }
}
