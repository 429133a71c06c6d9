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

use std::{io, panic, process::ExitCode, thread};

use tracebridge::{ErrorKind, Limits};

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
    // The first thread's stack is too small for the deepest types that `--max nesting` allows.
    match thread::Builder::new().name("command".into()).stack_size(Limits::STACK_SIZE).spawn(run) {
        Ok(command) => command.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
        Err(_) => run(),
    }
}

fn run() -> ExitCode {
    allow_many_files();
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

/// A folder of traces is opened all at once, and the usual soft limit is only 1,024 files.
fn allow_many_files() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}
