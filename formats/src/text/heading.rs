//! The part of a line between its time and its fields: where the event is from, and its name.
//!
//! Some separators are missing and some doubled here. They are Babeltrace's, and scripts match them.

use tracebridge_core::model::{Class, Stream, Trace};

use super::{
    escape::{bare, bare_but},
    settings::Settings,
};

/// In the order of [`tracebridge_core::model::Level`].
const LEVELS: [&str; 15] = [
    "EMERG",
    "ALERT",
    "CRIT",
    "ERR",
    "WARNING",
    "NOTICE",
    "INFO",
    "DEBUG_SYSTEM",
    "DEBUG_PROGRAM",
    "DEBUG_PROCESS",
    "DEBUG_MODULE",
    "DEBUG_UNIT",
    "DEBUG_FUNCTION",
    "DEBUG_LINE",
    "DEBUG",
];

/// The stream's name with its separator, if it is shown. `timed` says whether a time precedes it.
pub(super) fn stream_label(stream: &Stream, trace: &Trace, settings: &Settings, timed: bool) -> String {
    let is_shown = match &settings.fields {
        Some(fields) => fields.contains(&"stream") || (fields.contains(&"all") && !trace.streams_are_files),
        None => !trace.streams_are_files,
    };
    let (name, caption) = (bare(&stream.name), settings.palette.caption("stream"));
    match (settings.names.header, timed) {
        _ if !is_shown || name.is_empty() => String::new(),
        (false, _) => format!("{name} "),
        (true, true) => format!(", {caption}{name}"),
        (true, false) => format!("{caption}{name}, "),
    }
}

/// Everything from the trace's name to the separator after the event's name.
pub(super) fn heading(class: &Class, trace: &Trace, settings: &Settings, timed: bool) -> String {
    let palette = &settings.palette;
    let name = match class.name.as_str() {
        "" => palette.paint(palette.unknown, "<unknown>"),
        name => palette.paint(palette.event, &printable(name, trace)),
    };
    let (trace_name, facts) =
        (settings.shows("trace").then(|| trace_name(trace)), facts(class, trace, settings));
    if !settings.names.header {
        let facts: Vec<_> = facts.map(|(_, value)| value).collect();
        let space = if facts.is_empty() { "" } else { " " };
        return format!("{}{}{space}{name}: ", trace_name.unwrap_or_default(), facts.join(":"));
    }
    let parts = trace_name.map(|name| ("trace", name + ", ")).into_iter().chain(facts);
    let separator = if timed { ", " } else { "" };
    let captioned =
        |(caption, value): (&str, String)| format!("{separator}{}{value}", palette.caption(caption));
    parts.chain([("name", name + ", ")]).map(captioned).collect()
}

/// Babeltrace prints a heading raw. For the traces that it can read, which keep their streams in
/// files, the control characters that cannot drive a terminal therefore stay.
fn printable(text: &str, trace: &Trace) -> String {
    bare_but(text, if trace.streams_are_files { b"\t\n" } else { b"" })
}

/// The host and the trace's folder below the input.
fn trace_name(trace: &Trace) -> String {
    let host = trace.env("hostname").map(ToString::to_string);
    let parts: Vec<_> =
        host.into_iter().chain([trace.path.clone()]).filter(|part| !part.is_empty()).collect();
    printable(&parts.join("/"), trace)
}

/// The caption and value of each fact that is asked for and known.
fn facts(class: &Class, trace: &Trace, settings: &Settings) -> impl Iterator<Item = (&'static str, String)> {
    let env = |key| trace.env(key).map(ToString::to_string);
    let level = class.level.map(|level| format!("TRACE_{} ({})", LEVELS[level as usize], level as usize));
    let all = [
        ("trace:hostname", env("hostname")),
        ("trace:domain", env("domain")),
        ("trace:procname", env("procname")),
        ("trace:vpid", env("vpid").map(|vpid| format!("({vpid})"))),
        ("loglevel", level),
        ("emf", class.uri.clone()),
    ];
    let caption = |word| if word == "emf" { "model.emf.uri" } else { word };
    let shown = all.into_iter().filter(|(word, _)| settings.shows(word));
    shown.filter_map(move |(word, value)| Some((caption(word), printable(&value?, trace))))
}
