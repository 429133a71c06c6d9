//! Babeltrace's flags, which stand for options of the text format and of the CTF reader.

use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};

type Pair = (String, String);

#[derive(Args)]
#[command(next_help_heading = "Text, as in Babeltrace")]
pub struct TextFlags {
    /// Show times as seconds from the clock's origin
    #[arg(long)]
    clock_seconds: bool,
    /// Show times as raw clock values
    #[arg(long, hide_short_help = true)]
    clock_cycles: bool,
    /// Show the date before the time of day
    #[arg(long)]
    clock_date: bool,
    /// Show the time of day in UTC, not in the local zone
    #[arg(long)]
    pub clock_gmt: bool,
    /// Leave out the time since the previous line
    #[arg(long)]
    no_delta: bool,
    /// Add seconds to every clock's offset
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true, hide_short_help = true)]
    clock_offset: Option<i64>,
    /// Add nanoseconds to every clock's offset
    #[arg(long, value_name = "NANOSECONDS", allow_negative_numbers = true, hide_short_help = true)]
    clock_offset_ns: Option<i64>,
    /// Show the names of: payload, context, scope, header, all or none [default: payload,context]
    #[arg(short, long, value_name = "LIST", overrides_with = "names", hide_short_help = true)]
    names: Option<String>,
    /// Show before an event's name: trace, trace:hostname, trace:domain, trace:procname, trace:vpid,
    /// loglevel, emf, stream or all [default: trace:hostname,trace:procname,trace:vpid]
    #[arg(short, long, value_name = "LIST", overrides_with = "fields", hide_short_help = true)]
    fields: Option<String>,
    /// Spread each event over indented lines, a field on each
    #[arg(long)]
    indent: bool,
    /// When to use colours; `auto` does on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto", overrides_with = "color")]
    #[arg(hide_short_help = true)]
    color: When,
    /// Take every CTF clock to count from 1970, so that unrelated ones merge
    #[arg(long, hide_short_help = true)]
    clock_force_correlate: bool,
    /// Keep only the time in which all streams of a CTF trace are active
    #[arg(long, hide_short_help = true)]
    stream_intersection: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum When {
    Auto,
    Always,
    Never,
}

impl TextFlags {
    /// The `-I` options that the flags stand for.
    pub fn read_options(&self) -> impl Iterator<Item = Pair> {
        given([
            ("force-correlate", flag(self.clock_force_correlate)),
            ("stream-intersection", flag(self.stream_intersection)),
        ])
    }

    /// The `-O` options that the flags stand for. Only text has colours.
    pub fn write_options(&self, is_text: bool) -> impl Iterator<Item = Pair> {
        given([
            ("clock-seconds", flag(self.clock_seconds)),
            ("clock-cycles", flag(self.clock_cycles)),
            ("clock-date", flag(self.clock_date)),
            ("clock-gmt", flag(self.clock_gmt)),
            ("no-delta", flag(self.no_delta)),
            ("clock-offset", self.clock_offset.map(|seconds| seconds.to_string())),
            ("clock-offset-ns", self.clock_offset_ns.map(|nanos| nanos.to_string())),
            ("indent", flag(self.indent)),
            ("names", self.names.clone()),
            ("fields", self.fields.clone()),
            (
                "color",
                flag(
                    is_text && self.color.applies(io::stdout().is_terminal(), |key| std::env::var(key).ok()),
                ),
            ),
        ])
    }
}

impl When {
    fn applies(self, on_terminal: bool, variable: impl Fn(&str) -> Option<String>) -> bool {
        match self {
            Self::Always => true,
            Self::Never => false,
            Self::Auto => {
                on_terminal
                    && variable("NO_COLOR").is_none_or(|value| value.is_empty())
                    && variable("TERM").is_none_or(|name| name != "dumb")
            }
        }
    }
}

fn flag(is_set: bool) -> Option<String> {
    is_set.then(|| "true".to_owned())
}

fn given<const N: usize>(options: [(&'static str, Option<String>); N]) -> impl Iterator<Item = Pair> {
    options.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn automatic_colour_needs_a_willing_terminal() {
        let cases = [
            (true, ("TERM", "xterm"), true),
            (true, ("NO_COLOR", ""), true),
            (true, ("NO_COLOR", "1"), false),
            (true, ("TERM", "dumb"), false),
            (false, ("TERM", "xterm"), false),
        ];
        for (on_terminal, (name, value), wanted) in cases {
            let variable = |key: &str| (key == name).then(|| value.to_owned());
            assert_eq!(When::Auto.applies(on_terminal, variable), wanted, "{name}={value}");
        }
    }
}
