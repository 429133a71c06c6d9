//! Runs the command as a user would. One binary holds all these tests, to link only once.

mod cdt;
mod comparing;
mod ctf_draft;
mod ctf_read;
mod ctrace;
mod filters;
mod frozen;
mod generate;
mod heph;
mod manual;
mod migration;
mod origin;
mod output_rules;
mod packed;
mod random;
mod replacing;
mod support;
mod text_flags;
mod usage;
