//! The source of every dialect. Specified in `spec/ctf.md`.
//!
//! Opening goes from [`folders`] to [`traces`] to the [`catalog`] of streams. Reading has three
//! layers, each of which knows only the one below:
//! 1. [`walk`] finds each [`packet`] of a file, [`strand`] those of each stream in it, and [`stream`]
//!    orders those of several files.
//! 2. A [`job`] decodes some packets into batches, by the [`program`] of [`fields`] for the trace.
//! 3. [`lanes`] runs jobs on threads, and the [`source`] merges their batches.
//!
//! A [`live`] input has another third layer.

mod catalog;
mod delivery;
mod draft;
mod fast_path;
mod fields;
mod file;
mod folders;
mod index;
mod intersection;
mod job;
mod lanes;
mod live;
mod number_field;
mod ownership;
mod packet;
mod placing;
mod probe;
mod program;
mod resync;
mod senders;
mod settings;
mod source;
mod strand;
mod stray;
mod stream;
#[cfg(test)]
mod tests;
mod time_key;
mod traces;
mod walk;
mod zeros;

pub(super) use self::{
    live::{list, replay_relay},
    ownership::own_files,
    probe::probe,
    settings::OPTIONS,
    source::open,
};
