//! The source of every dialect. Specified in `spec/ctf.md`.
//!
//! Opening goes from [`folders`] to [`traces`] to the [`catalog`] of streams. Reading has three
//! layers, each of which knows only the one below:
//! 1. [`walk`] finds each [`packet`] of a file, and [`stream`] orders those of several files.
//! 2. A [`job`] decodes some packets into batches, by the [`program`] of [`fields`] for the trace.
//! 3. [`lanes`] runs jobs on threads, and the [`source`] merges their batches.

mod catalog;
mod draft;
mod fast_path;
mod fields;
mod file;
mod folders;
mod index;
mod intersection;
mod job;
mod lanes;
mod ownership;
mod packet;
mod probe;
mod program;
mod settings;
mod source;
mod stray;
mod stream;
#[cfg(test)]
mod tests;
mod traces;
mod walk;
mod zeros;

pub(super) use self::{ownership::own_files, probe::probe, settings::OPTIONS, source::open};
