//! Runs the command as a user would. One binary holds all these tests, to link only once.

mod archives;
#[cfg(unix)]
mod babeltrace;
mod cancelling;
#[cfg(unix)]
mod captures;
mod cdt;
mod chrome;
mod comparing;
mod ctf_draft;
mod ctf_read;
mod ctf_write;
mod ctrace;
#[cfg(all(unix, feature = "debug-info"))]
mod debug_info;
mod edits;
mod filters;
mod folders;
mod frozen;
mod generate;
mod heph;
mod kernel;
mod library;
mod limits;
mod long;
mod manual;
mod meaning;
mod merging;
mod migrating_also;
mod migration;
mod origin;
mod output_rules;
mod packed;
mod parquet;
mod perfetto;
mod random;
mod replacing;
mod restoring;
mod retiring;
mod schemaless;
mod sharing;
mod stages;
mod streams;
mod support;
mod text_flags;
mod usage;
