//! The text that tracefs and `trace-cmd report` print. Specified in `spec/ftrace.md`.
//!
//! A `line` is split into its columns and its body. The `body`, or a call of the `graph`, becomes
//! `fields`, whose shape gets a class in the `catalog`.

mod body;
mod catalog;
mod events;
mod fields;
mod graph;
mod header;
mod line;
mod lines;
mod pairs;
mod read;
mod scan;
mod templates;
#[cfg(test)]
mod tests;

use tracebridge_core::{
    Access, Confidence, Format, FormatInfo, Input, OptionInfo, Probe, ReadContext, Result, Source,
    model::Trace, to_utf8,
};

use self::line::Line;

const NAME: &str = "ftrace";
const CLOCK_OPTION: &str = "trace-clock";

const READ_OPTIONS: &[OptionInfo] = &[OptionInfo::new(
    CLOCK_OPTION,
    "NAME",
    "The `trace_clock` that it was recorded with, such as `mono`, which the text does not say",
)];

/// The text that tracefs and `trace-cmd report` print.
pub struct Ftrace;

impl Format for Ftrace {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "The text of tracefs, `trace_pipe` and `trace-cmd report`");
        info.holds = "the Linux kernel's tracepoints, function calls and markers, as they are printed";
        info.access = Access::Forwards;
        info.reads = true;
        info.read_options = READ_OPTIONS;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        let Probe::File(_, start) = probe else { return Confidence::No };
        let (text, _) = to_utf8(start);
        let lines = text.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        for line in lines.map(<[u8]>::trim_ascii_end) {
            match Line::parse(line) {
                Line::Comment(text) if text.starts_with(b"# tracer: ") => return Confidence::Certain,
                // Other formats may quote such a line, but only after more than a task's name.
                Line::Event(columns, _) if columns.comm.len() <= line::COMM_WIDTH => {
                    return Confidence::Certain;
                }
                Line::Graph(columns, _) if columns.cpu >= 0 && line.contains(&b'|') => {
                    return Confidence::Certain;
                }
                Line::Event(..) | Line::Graph(..) | Line::Other => break,
                _ => {}
            }
        }
        Confidence::No
    }

    fn harmless_entry(&self, trace: &Trace, name: &str) -> Option<String> {
        crate::shared::tracepoints::harmless_entry("ftrace", trace, name)
    }

    fn clock_remedy(&self) -> Option<&'static str> {
        Some("if the ftrace text was recorded on the clock `mono`, pass -I trace-clock=mono")
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::Reader::open(input, context).map_err(|error| error.in_file(&input.name))?))
    }
}
