//! Runs the command as a user would. One binary holds all these tests, to link only once.

mod cdt;
mod ctf_draft;
mod ctf_read;
mod ctrace;
mod generate;
mod heph;
mod support;
mod text_flags;
mod usage;
