//! The `tracebridge` command.

mod babeltrace;
mod cli;
mod commands;
mod edit_summary;
mod help;
mod input;
mod signals;
mod status;
mod terminal;
mod text_flags;

use std::{io, panic, process::ExitCode, thread};

use tracebridge::{ErrorKind, Limits, request::values};

use crate::{
    cli::{Cli, Command},
    status::Status,
};

fn main() -> ExitCode {
    // The first thread's stack is too small for the deepest types that `--max nesting` allows.
    match thread::Builder::new().name("command".into()).stack_size(Limits::STACK_SIZE).spawn(run) {
        Ok(command) => command.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
        Err(_) => run(),
    }
}

fn run() -> ExitCode {
    allow_many_files();
    keep_freed_memory();
    signals::clean_up_on_signals();
    let status = babeltrace::arguments().map_or_else(run_command, babeltrace::run);
    tracebridge::remove_scratch_folders();
    ExitCode::from(status as u8)
}

fn run_command() -> Status {
    let command = Cli::from_arguments().command;
    let on_error = if matches!(command, Command::Diff(_)) { Status::Trouble } else { Status::Failed };
    command.run().unwrap_or_else(|error| match error.kind() {
        // The reader of our output has all that it wants, as with `| head`.
        ErrorKind::Io(io::ErrorKind::BrokenPipe) => Status::Done,
        kind => {
            terminal::say(format_args!("error: {error}"));
            if kind != ErrorKind::Usage {
                return on_error;
            }
            babeltrace::hint::for_output().inspect(|hint| terminal::say(format_args!("{hint}")));
            Status::Trouble
        }
    })
}

/// Has glibc reuse freed buffers, where it would give them back to the system and fault them in again.
///
/// It keeps up to twice the largest block that was ever freed: see `M_MMAP_THRESHOLD` in mallopt(3).
/// This block is never touched, so it costs no memory. Writing Parquet gains a tenth.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20)));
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
