//! The command line as a whole. Each subcommand has its flags in its own file.

use std::{ffi::OsString, path::Path};

use clap::{
    CommandFactory, FromArgMatches, Parser, Subcommand,
    error::{ContextKind, ErrorKind},
};
use tracebridge::Result;

use crate::{
    babeltrace, commands, help,
    status::Status,
    terminal::{printable, say},
};

const AFTER_HELP: &str = "\
Examples:
  tracebridge run/                          print a trace, as babeltrace2 does
  tracebridge convert run/ -o run.ctrace    convert it, losing nothing
  tracebridge diff run/ run.ctrace          prove that
  tracebridge convert -h                    a command's usual flags; --help has all

Exit status: 0 done; 1 failed, or the input is damaged; 2 wrong usage; 3 done with --salvage on damaged input.";

/// Converts traces between CTF, .ctrace, CDT, Heph, JSON Lines, Perfetto and more, without loss
#[derive(Parser)]
#[command(name = "tracebridge", version, after_help = AFTER_HELP, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Convert(commands::convert::Convert),
    Cat(commands::cat::Cat),
    Info(commands::info::Info),
    Check(commands::check::Check),
    Diff(commands::diff::Diff),
    Generate(commands::generate::Generate),
    Migrate(commands::migrate::Migrate),
    Verify(commands::verify::Verify),
    List(commands::list::List),
    Formats(commands::formats::Formats),
    Completions(commands::manual::Completions),
    Man(commands::manual::Man),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Convert(command) => command.run(),
            Self::Cat(command) => command.run(),
            Self::Info(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Generate(command) => command.run(),
            Self::Migrate(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::List(command) => command.run(),
            Self::Formats(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
        }
    }
}

impl Cli {
    /// Parses the process's arguments. As with Babeltrace, `tracebridge PATH` prints the trace.
    pub fn from_arguments() -> Self {
        let mut arguments: Vec<OsString> = std::env::args_os().collect();
        if arguments.get(1).is_some_and(means_cat) {
            arguments.insert(1, "cat".into());
        }
        let matches = command().try_get_matches_from(&arguments).unwrap_or_else(|error| refuse(&error));
        Self::from_arg_matches(&matches).unwrap_or_else(|error| refuse(&error))
    }
}

/// Prints what `clap` says, and what else the user may have meant, and exits.
fn refuse(error: &clap::Error) -> ! {
    let word_of = |kind| error.get(kind).map(ToString::to_string);
    let word = match error.kind() {
        ErrorKind::UnknownArgument => word_of(ContextKind::InvalidArg),
        ErrorKind::InvalidSubcommand => word_of(ContextKind::InvalidSubcommand),
        _ => error.exit(),
    };
    let word = word.unwrap_or_default();
    let is_first = std::env::args_os().nth(1).is_some_and(|first| first == *word);
    let may_be_path = error.kind() == ErrorKind::InvalidSubcommand && is_first;
    if may_be_path {
        say(format_args!("error: {}: no such file or folder, and no such command", printable(&word)));
        let similar = word_of(ContextKind::SuggestedSubcommand);
        similar.inspect(|names| say(format_args!("hint: did you mean '{}'?", names.replace(", ", "' or '"))));
    } else {
        _ = error.print();
    }
    babeltrace::hint::for_word(&word).inspect(|hint| say(format_args!("{hint}")));
    std::process::exit(Status::Trouble as i32)
}

fn means_cat(first: &OsString) -> bool {
    let word = first.to_string_lossy();
    let is_ours =
        ["help", "-h", "--help", "-V", "--version"].contains(&&*word) || Command::has_subcommand(&word);
    // Any other bare word that names no file is taken for a mistyped subcommand.
    !is_ours && (word.starts_with('-') || word.contains(['/', '.']) || Path::new(first).exists())
}

/// The description of the whole command line, for completions and manual pages.
pub fn command() -> clap::Command {
    // That mode reads its arguments by itself, and is only listed here.
    help::with_grouped_commands(Cli::command().subcommand(babeltrace::command()))
}
