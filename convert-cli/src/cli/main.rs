//! The `tracebridge` command.

mod cli;
mod clock_flags;
mod commands;
mod filter_flags;
#[path = "../finding.rs"]
mod finding;
mod input;
#[path = "../migrate/mod.rs"]
mod migrate;
mod signals;
mod terminal;
mod text_flags;

use std::{io, process::ExitCode};

use tracebridge::ErrorKind;

use crate::cli::{Cli, Command};

/// How a command ended. These numbers are a promise to scripts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Done = 0,
    /// It failed, the input is damaged, or `diff` found a difference.
    Failed = 1,
    /// The usage is wrong, or `diff` could not compare.
    Trouble = 2,
    /// It is done, and salvage stepped over damage.
    Salvaged = 3,
}

fn main() -> ExitCode {
    let command = Cli::from_arguments().command;
    let on_error = if matches!(command, Command::Diff(_)) { Status::Trouble } else { Status::Failed };
    signals::clean_up_on_signals();
    let status = command.run().unwrap_or_else(|error| match error.kind() {
        // The reader of our output has all that it wants, as with `| head`.
        ErrorKind::Io(io::ErrorKind::BrokenPipe) => Status::Done,
        kind => {
            terminal::say(format_args!("error: {error}"));
            if kind == ErrorKind::Usage { Status::Trouble } else { on_error }
        }
    });
    tracebridge::remove_scratch_folders();
    ExitCode::from(status as u8)
}
