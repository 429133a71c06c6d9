//! Parses a function's keywords as the flags of a command. No flag that does work is named here.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Args, Command, FromArgMatches};
use pyo3::prelude::*;
use tracebridge::{Error, Result, did_you_mean, request::wording::usage_error};

/// The flags that only choose what a command prints.
const PRINTING_FLAGS: [&str; 4] = ["explain", "json", "print", "quiet"];

/// A keyword's value, as `_keywords.py` spells it.
#[derive(FromPyObject)]
pub enum Setting {
    Switch(bool),
    Values(Vec<OsString>),
}

pub type Keywords = Vec<(String, Setting)>;

/// The flags for `keywords`, with `paths` as the command's positional arguments.
pub fn parse<F: Args + FromArgMatches>(paths: Vec<OsString>, keywords: Keywords) -> Result<F> {
    let command = command::<F>();
    let mut words = Vec::new();
    for (keyword, setting) in keywords {
        words.extend(spell(find(&command, &keyword)?, &keyword, setting)?);
    }
    words.push("--".into());
    words.extend(paths);
    command.try_get_matches_from(words).and_then(|matches| F::from_arg_matches(&matches)).map_err(usage_error)
}

/// A line for each keyword, for `help()`.
pub fn help<F: Args>() -> Vec<String> {
    let line = |(keyword, flag): (String, &Arg)| {
        let value = match flag.get_value_names() {
            Some([name, ..]) if flag.get_action().takes_values() => name.as_str(),
            _ => "True",
        };
        format!("{keyword}={value}: {}", flag.get_help().map(ToString::to_string).unwrap_or_default())
    };
    keywords(&command::<F>()).map(line).collect()
}

fn command<F: Args>() -> Command {
    let mut command =
        F::augment_args(Command::new("tracebridge").no_binary_name(true).disable_help_flag(true));
    command.build();
    command
}

/// Each flag with its keyword. `from` is reserved in Python.
fn keywords(command: &Command) -> impl Iterator<Item = (String, &Arg)> {
    command.get_arguments().filter_map(|flag| {
        let name = flag.get_long().filter(|name| !PRINTING_FLAGS.contains(name))?;
        Some((if name == "from" { "from_".to_owned() } else { name.replace('-', "_") }, flag))
    })
}

fn find<'a>(command: &'a Command, keyword: &str) -> Result<&'a Arg> {
    let found = keywords(command).find(|(known, _)| known == keyword);
    found.map(|(_, flag)| flag).ok_or_else(|| {
        let known: Vec<_> = keywords(command).map(|(known, _)| known).collect();
        let remedy = did_you_mean(keyword, known.iter().map(String::as_str));
        Error::usage(format!("there is no keyword `{keyword}`")).remedy(remedy)
    })
}

/// The words of the command line that give `flag` its `setting`.
fn spell(flag: &Arg, keyword: &str, setting: Setting) -> Result<Vec<OsString>> {
    let name = format!("--{}", flag.get_long().unwrap_or_default());
    let needs_value = flag.get_num_args().is_some_and(|count| count.min_values() > 0);
    let wrong = |what: &str| Err(Error::usage(format!("`{keyword}` takes {what}")));
    match setting {
        Setting::Switch(_) if needs_value => wrong("a value, not True or False"),
        Setting::Switch(is_on) => Ok(Vec::from_iter(is_on.then(|| name.into()))),
        Setting::Values(_) if !flag.get_action().takes_values() => wrong("True or False"),
        Setting::Values(values) if values.len() > 1 && !matches!(flag.get_action(), ArgAction::Append) => {
            wrong("one value")
        }
        Setting::Values(values) => {
            // With `=`, no value can be taken for a flag.
            let word = |value| OsString::from_iter([OsString::from(format!("{name}=")), value]);
            Ok(values.into_iter().map(word).collect())
        }
    }
}
