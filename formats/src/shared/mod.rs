//! What several formats use. Nothing here knows one of them.

#[cfg(any(feature = "cdt", feature = "ctrace", feature = "heph"))]
pub(crate) mod encoding;
#[cfg(any(feature = "jsonl", feature = "log", feature = "text"))]
pub(crate) mod listing;
#[cfg(any(feature = "chrome", feature = "perfetto"))]
pub(crate) mod phases;
pub(crate) mod profiles;
pub(crate) mod sequence;
#[cfg(any(feature = "chrome", feature = "perfetto"))]
#[cfg_attr(
    not(all(feature = "chrome", feature = "perfetto")),
    allow(dead_code, reason = "each format has only some kinds of field")
)]
pub(crate) mod sketch;
#[cfg(any(feature = "chrome", feature = "csv", feature = "jsonl", feature = "log", feature = "text"))]
pub(crate) mod terminal;
#[cfg(any(feature = "chrome", feature = "perfetto"))]
#[cfg_attr(
    not(all(feature = "chrome", feature = "perfetto")),
    allow(dead_code, reason = "each format needs only some of what it is told")
)]
pub(crate) mod timeline;
#[cfg(any(feature = "ftrace", feature = "perf", feature = "perfetto", feature = "tracedat"))]
#[cfg_attr(
    not(all(feature = "ftrace", feature = "perf", feature = "perfetto", feature = "tracedat")),
    allow(dead_code, reason = "each format needs only some of it")
)]
pub(crate) mod tracepoints;
