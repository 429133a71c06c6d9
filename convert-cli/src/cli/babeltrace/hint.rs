//! Points to this mode when Babeltrace's arguments are given to another command.

use super::flags::{OTHER_COMMANDS, command};

/// The values of `-o` that are formats to Babeltrace, and would be files to us.
const OUTPUT_FORMATS: [&str; 4] = ["text", "ctf", "dummy", "ctf-metadata"];

/// The hint for a `word` that a command does not know, if Babeltrace does.
pub fn for_word(word: &str) -> Option<String> {
    let flag = word.split_once('=').map_or(word, |(flag, _)| flag);
    let is_spelt = |known: &clap::Arg| match flag.strip_prefix("--") {
        Some(long) => known.get_long() == Some(long),
        None => known.get_short().is_some_and(|short| flag.starts_with(&format!("-{short}"))),
    };
    // A missing `run` is more likely a folder.
    match OTHER_COMMANDS.iter().find(|(name, _)| *name == word && word != "run") {
        Some((_, nearest)) => Some(format!("hint: `{word}` is a command of Babeltrace; {nearest}")),
        None => command().get_arguments().any(is_spelt).then(|| hint(flag)),
    }
}

/// The hint for a command that was refused, if it has something like `-o dummy`.
pub fn for_output() -> Option<String> {
    let words: Vec<_> = std::env::args_os().collect();
    let format = words.array_windows().find_map(|[flag, value]| {
        OUTPUT_FORMATS.into_iter().find(|format| flag == "-o" && value == format)
    })?;
    Some(hint(&format!("-o {format}")))
}

fn hint(words: &str) -> String {
    format!("hint: `{words}` is Babeltrace's; `tracebridge babeltrace ARGS` takes its command line")
}
