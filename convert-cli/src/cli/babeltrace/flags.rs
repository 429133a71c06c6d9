//! The flags of `babeltrace2 convert`, and the general ones that may come before that word.

use std::{ffi::OsString, path::PathBuf};

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, ValueEnum, error::ErrorKind};
use tracebridge::{
    Error, Result,
    request::{debug_info_flags::DebugInfoFlags, wording::usage_error},
};

use super::NAME;
use crate::commands::print;

const AFTER_HELP: &str = "\
Components, with the parameters that Babeltrace 2.1 documents:
  source.ctf.fs, source.ctf.lttng-live, source.text.dmesg
  filter.utils.muxer, filter.utils.trimmer, filter.lttng-utils.debug-info
  sink.text.pretty, sink.ctf.fs, sink.utils.counter, sink.utils.dummy

Examples:
  tracebridge babeltrace run/ -o ctf -w out/ --begin 12:00:01
  tracebridge babeltrace -c source.text.dmesg -p 'path=\"boot.log\"'
  ln -s \"$(command -v tracebridge)\" ~/.local/bin/babeltrace2     scripts then run unchanged

Exit status: 0 done; 1 failed; 2 a signal ended a live session.";

/// The commands that we lack, each with our nearest one.
pub const OTHER_COMMANDS: [(&str, &str); 4] = [
    ("run", "give the components to `convert` with -c and -p, which connects them by itself"),
    ("query", "`tracebridge info --json` describes a trace, and `tracebridge cat net://HOST` lists sessions"),
    ("list-plugins", "`tracebridge formats` lists what is built in"),
    ("help", "`tracebridge babeltrace --help` lists the components"),
];

/// Take the arguments of babeltrace2, and do as it does
#[derive(Parser)]
#[command(name = NAME, bin_name = "tracebridge babeltrace", after_help = AFTER_HELP, max_term_width = 110)]
#[command(override_usage = "tracebridge babeltrace [convert] [OPTIONS] [PATH|URL]...")]
pub struct Flags {
    /// Folders with CTF traces at any depth, or the URL of an LTTng live session
    #[arg(value_name = "PATH|URL")]
    pub inputs: Vec<PathBuf>,
    /// Add a component
    #[arg(short, long, value_name = "[NAME:]TYPE.PLUGIN.CLASS")]
    component: Vec<String>,
    /// Give parameters to the last component, path or URL
    #[arg(short, long, value_name = "KEY=VALUE,...", allow_hyphen_values = true)]
    params: Vec<String>,
    /// Take paths only for stored traces, or only for a live session
    #[arg(short, long, value_name = "FORMAT")]
    pub input_format: Option<InputFormat>,
    /// What to make of the events [default: text]
    #[arg(short, long, value_name = "FORMAT")]
    pub output_format: Option<OutputFormat>,
    /// The file for text, or the folder for CTF
    #[arg(short = 'w', long, value_name = "PATH", allow_hyphen_values = true)]
    pub output: Option<PathBuf>,
    /// With 0, CTF 2 is refused, and CTF 1.8 is written
    #[arg(short = 'm', long, value_name = "VERSION", value_parser = ["0", "1"], overrides_with = "allowed_mip_versions")]
    allowed_mip_versions: Option<String>,

    /// Take every clock to count from 1970
    #[arg(long, overrides_with = "clock_force_correlate", help_heading = "Stored traces")]
    pub clock_force_correlate: bool,
    /// Add seconds to every clock's offset
    #[arg(long, value_name = "SECONDS", allow_hyphen_values = true, help_heading = "Stored traces")]
    pub clock_offset: Option<String>,
    /// Add nanoseconds to every clock's offset
    #[arg(long, value_name = "NANOSECONDS", allow_hyphen_values = true, help_heading = "Stored traces")]
    pub clock_offset_ns: Option<String>,
    /// Keep only the time in which all streams of a trace are active
    #[arg(long, overrides_with = "stream_intersection", help_heading = "Stored traces")]
    pub stream_intersection: bool,

    /// Drop events before this time: [YYYY-MM-DD ]HH:MM[:SS[.NANO]], or seconds from the clock's origin
    #[arg(short, long, value_name = "TIME", allow_hyphen_values = true, help_heading = "Trimming")]
    pub begin: Option<String>,
    /// Drop events after this time
    #[arg(short, long, value_name = "TIME", allow_hyphen_values = true, help_heading = "Trimming")]
    pub end: Option<String>,
    /// Both ends at once
    #[arg(short, long, value_name = "BEGIN,END", allow_hyphen_values = true, help_heading = "Trimming")]
    #[arg(conflicts_with_all = ["begin", "end"])]
    pub timerange: Option<String>,

    #[command(flatten)]
    pub text: TextFlags,
    #[command(flatten)]
    pub debug_info: DebugInfoFlags,
    #[command(flatten)]
    general: GeneralFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Text")]
pub struct TextFlags {
    /// Show times as raw clock values
    #[arg(long, overrides_with = "clock_cycles")]
    pub clock_cycles: bool,
    /// Show the date before the time of day
    #[arg(long, overrides_with = "clock_date")]
    pub clock_date: bool,
    /// Show and read times in UTC
    #[arg(long, overrides_with = "clock_gmt")]
    pub clock_gmt: bool,
    /// Show times as seconds from the clock's origin
    #[arg(long, overrides_with = "clock_seconds")]
    pub clock_seconds: bool,
    /// Leave out the time since the previous line
    #[arg(long, overrides_with = "no_delta")]
    pub no_delta: bool,
    /// never, auto or always. A pipe also needs BABELTRACE_TERM_COLOR=ALWAYS
    #[arg(long, value_name = "WHEN", overrides_with = "color")]
    pub color: Option<String>,
    /// Show before an event's name: all, trace, trace:hostname, trace:domain, trace:procname, trace:vpid, loglevel, emf
    #[arg(short, long, value_name = "LIST")]
    pub fields: Vec<String>,
    /// Show the names of: payload, context, scope, header, all or none
    #[arg(short, long, value_name = "LIST")]
    pub names: Vec<String>,
}

/// Most of them mean nothing here, and are taken so that scripts run.
#[derive(clap::Args)]
#[command(next_help_heading = "General")]
struct GeneralFlags {
    /// N, T, D, I, W, E or F. Before any component or path, N, E and F turn warnings off
    #[arg(short, long, value_name = "LEVEL", value_parser = shows_warnings)]
    log_level: Vec<bool>,
    /// Print the version
    #[arg(short = 'V', long)]
    version: bool,
    #[arg(short, long, hide = true, overrides_with = "verbose")]
    verbose: bool,
    #[arg(short, long, hide = true, overrides_with = "debug")]
    debug: bool,
    #[arg(long, hide = true)]
    plugin_path: Vec<OsString>,
    #[arg(long, hide = true, overrides_with = "omit_home_plugin_path")]
    omit_home_plugin_path: bool,
    #[arg(long, hide = true, overrides_with = "omit_system_plugin_path")]
    omit_system_plugin_path: bool,
    #[arg(long, hide = true)]
    retry_duration: Vec<u64>,
    #[arg(long, hide = true, alias = "run-args-0")]
    run_args: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum InputFormat {
    Ctf,
    LttngLive,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum OutputFormat {
    Text,
    Ctf,
    Dummy,
    CtfMetadata,
}

/// What `-p` can follow.
pub enum Subject {
    Component(String),
    Input(PathBuf),
}

pub struct Arguments {
    pub flags: Flags,
    /// In their order, each with its `-p`.
    pub subjects: Vec<(Subject, Vec<String>)>,
    /// By the last `-l` before any subject.
    shows_warnings: Option<bool>,
}

/// The description of this mode, for the help, completions and manual pages.
pub fn command() -> clap::Command {
    Flags::command()
}

fn shows_warnings(level: &str) -> Result<bool, &'static str> {
    match level {
        "T" | "TRACE" | "D" | "DEBUG" | "I" | "INFO" | "W" | "WARN" | "WARNING" => Ok(true),
        "E" | "ERROR" | "F" | "FATAL" | "N" | "NONE" => Ok(false),
        _ => Err("write N, T, D, I, W, E or F"),
    }
}

impl Flags {
    pub fn allows_ctf2(&self) -> bool {
        self.allowed_mip_versions.as_deref() != Some("0")
    }
}

impl Arguments {
    /// None if they only ask for the help or the version, which is then printed.
    pub fn parse(mut words: Vec<OsString>) -> Result<Option<Self>> {
        let at = general_words(&words);
        if let Some((name, nearest)) =
            OTHER_COMMANDS.iter().find(|(name, _)| words.get(at).is_some_and(|it| it == name))
        {
            return Err(Error::unsupported(format!("tracebridge has no command `{name}`")).remedy(*nearest));
        }
        if words.get(at).is_some_and(|word| word == "convert") {
            words.remove(at);
        }
        if words.is_empty() {
            words.push("--help".into());
        }
        let matches = match command().no_binary_name(true).try_get_matches_from(words) {
            Err(help) if help.kind() == ErrorKind::DisplayHelp => {
                return print(help.to_string()).map(|()| None);
            }
            other => other.map_err(refusal)?,
        };
        let flags = Flags::from_arg_matches(&matches).map_err(refusal)?;
        if flags.general.version {
            let version = env!("CARGO_PKG_VERSION");
            return print(format!("Babeltrace 2.1.1 as tracebridge {version} provides it\n")).map(|()| None);
        }
        if flags.general.run_args {
            let error = Error::unsupported("--run-args is for the command `run`, which tracebridge lacks");
            return Err(error.remedy("`tracebridge convert --explain` prints the steps of a conversion"));
        }
        Self::in_order(flags, &matches).map(Some)
    }

    fn in_order(flags: Flags, matches: &ArgMatches) -> Result<Self> {
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let components = places("component").zip(flags.component.iter().cloned().map(Subject::Component));
        let inputs = places("inputs").zip(flags.inputs.iter().cloned().map(Subject::Input));
        let mut subjects: Vec<_> = components.chain(inputs).map(|(at, it)| (at, it, Vec::new())).collect();
        subjects.sort_by_key(|&(at, ..)| at);
        for (place, text) in places("params").zip(&flags.params) {
            let Some((.., params)) = subjects.iter_mut().rfind(|(at, ..)| *at < place) else {
                return Err(Error::usage(format!("-p `{text}` follows no component or path"))
                    .remedy("put it after one"));
            };
            params.push(text.clone());
        }
        let first = subjects.first().map_or(usize::MAX, |&(at, ..)| at);
        let general = places("log_level").zip(&flags.general.log_level).filter(|&(at, _)| at < first);
        Ok(Self {
            shows_warnings: general.last().map(|(_, &shows)| shows),
            subjects: subjects.into_iter().map(|(_, subject, params)| (subject, params)).collect(),
            flags,
        })
    }

    pub fn shows_warnings(&self) -> bool {
        let by_variable = || shows_warnings(&std::env::var("BABELTRACE_CLI_LOG_LEVEL").ok()?).ok();
        let GeneralFlags { verbose, debug, .. } = self.flags.general;
        verbose || debug || self.shows_warnings.or_else(by_variable).unwrap_or(true)
    }
}

/// How many of the first `words` are general flags and their values. A command's name may follow only those.
fn general_words(words: &[OsString]) -> usize {
    let mut count = 0;
    while let Some(word) = words.get(count).and_then(|word| word.to_str()) {
        // Without the short flags that have no value.
        let short = word.strip_prefix('-').map(|letters| letters.trim_start_matches(['d', 'v']));
        count += match (word, short) {
            ("--log-level" | "--plugin-path", _) | (_, Some("l")) => 2,
            ("--debug" | "--verbose" | "--omit-home-plugin-path" | "--omit-system-plugin-path", _) => 1,
            _ if word.starts_with("--log-level=") || word.starts_with("--plugin-path=") => 1,
            (_, Some(rest)) if word != "-" && (rest.is_empty() || rest.starts_with('l')) => 1,
            _ => break,
        };
    }
    count
}

fn refusal(error: clap::Error) -> Error {
    usage_error(error).remedy("see `tracebridge babeltrace --help`")
}
