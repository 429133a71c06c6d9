//! Runs the command as a user would. One binary holds all these tests, to link only once.

mod archives;
mod cdt;
mod comparing;
mod ctf_draft;
mod ctf_read;
mod ctrace;
mod filters;
mod folders;
mod frozen;
mod generate;
mod heph;
mod limits;
mod long;
mod manual;
mod migration;
mod origin;
mod output_rules;
mod packed;
mod random;
mod replacing;
mod streams;
mod support;
mod text_flags;
mod usage;
