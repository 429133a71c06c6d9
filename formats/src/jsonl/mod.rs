//! JSON Lines, one event per line. Specified in `spec/jsonl.md`.

mod declared;
mod event;
mod fixture;
mod layout;
mod lines;
mod plain;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::{path::Path, sync::Arc};

use tracebridge_core::{
    Confidence, Fit, Format, FormatInfo, Input, Limits, OptionInfo, Output, Part, Probe, ReadContext, Result,
    Sink, Source, WriteContext, json::Reader, model::Schema,
};

use crate::terminal::{self, Syntax};

const NAME: &str = "jsonl";

const READ_OPTIONS: &[OptionInfo] = &[
    OptionInfo::new(
        "time-unit",
        "s|ms|us|ns",
        "The unit of times in plain lines (default: s if some have a fraction, else ns)",
    ),
    OptionInfo::new(
        "time-key",
        "KEY",
        "The key of the time in plain lines (default: time, timestamp, ts, ...)",
    ),
    OptionInfo::new("name-key", "KEY", "The key of the event's name in plain lines (default: name or event)"),
    OptionInfo::new("stream-key", "KEY", "The key of the stream's name in plain lines (default: stream)"),
];

const WRITE_OPTIONS: &[OptionInfo] = &[OptionInfo::new(
    "events-only",
    "true|false",
    "Write only the events, without the schema and marks that make the file exact (default: false)",
)];

/// JSON Lines, one event per line.
pub struct Jsonl;

impl Format for Jsonl {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new(NAME, "JSON Lines, one event per line");
        info.holds = "any trace, exactly; lines without a schema are read with inferred types";
        info.extensions = &["jsonl", "ndjson"];
        (info.reads, info.writes) = (true, true);
        info.read_options = READ_OPTIONS;
        info.write_options = WRITE_OPTIONS;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        let Probe::File(path, start) = probe else { return Confidence::No };
        let has_extension =
            |known: &&str| path.extension().is_some_and(|given| given.eq_ignore_ascii_case(known));
        let by_name = if self.info().extensions.iter().any(has_extension) {
            Confidence::Possible
        } else {
            Confidence::No
        };
        rate_start(start).unwrap_or(Confidence::No).max(by_name)
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::JsonlSource::open(input, context)?))
    }

    fn fit(&self, _schema: &Schema, context: &WriteContext) -> Result<Fit> {
        Ok(if context.options.flag("events-only")? == Some(true) { Fit::View } else { Fit::Exact })
    }

    fn create(
        &self,
        output: Output,
        schema: &Arc<Schema>,
        fit: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let out = terminal::guarded(output, Syntax::Json, context)?;
        Ok(match fit {
            Fit::View => Box::new(write::EventSink::new(out, context.threads)),
            _ => Box::new(write::TraceSink::new(out, schema, context.threads, context.thinned)?),
        })
    }

    fn parts(&self, path: &Path, visit: &mut dyn FnMut(Part)) -> Result<()> {
        fixture::parts(path, visit)
    }
}

/// Other JSON is `Unlikely`, so that the user learns how to make lines of it.
fn rate_start(start: &[u8]) -> Result<Confidence> {
    let limits = Limits::default();
    let mut lines = lines::Lines::new(std::io::Cursor::new(start.to_vec()), &limits)?;
    lines.advance()?;
    let mut reader = Reader::new(&lines.text, 1, &limits);
    let (in_array, in_object) = (reader.eat(b"["), reader.eat(b"{"));
    // One object without a time is more often a settings file.
    let has = |part: &&str| memchr::memmem::find(start, part.as_bytes()).is_some();
    let has_events = ["\n{", "\"kind\"", "\"time", "\"ts\""].iter().any(has);
    Ok(match reader.peek() {
        Some(b'"' | b'}') if in_object && !in_array && has_events => Confidence::Certain,
        Some(b'"' | b'}') if in_object => Confidence::Unlikely,
        None if in_array || in_object => Confidence::Unlikely,
        _ => Confidence::No,
    })
}
