//! JSON Lines, one event per line. Specified in `spec/jsonl.md`.

mod ahead;
mod declared;
mod event;
mod fixture;
mod layout;
mod lines;
mod plain;
mod probe;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::{path::Path, sync::Arc};

use tracebridge_core::{
    Access, Confidence, Error, Fit, Format, FormatInfo, Input, OptionInfo, Output, Part, Patcher, Probe,
    ReadContext, Report, Result, Sink, Source, WriteContext, codes,
    model::{Schema, Trace},
};

use crate::shared::terminal::{self, Syntax};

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
        info.may_differ_in = "spelling, the keys and form of times, and lines that state the schema";
        info.extensions = &["jsonl", "ndjson"];
        info.access = Access::Forwards;
        (info.reads, info.writes) = (true, true);
        info.read_options = READ_OPTIONS;
        info.write_options = WRITE_OPTIONS;
        info
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        let Probe::File(path, start) = probe else { return Confidence::No };
        // A migration's list of its outputs lies among them, and is none of them.
        if start.starts_with(br#"{"kind":"tracebridge-manifest""#) {
            return Confidence::Unlikely;
        }
        let has_extension =
            |known: &&str| path.extension().is_some_and(|given| given.eq_ignore_ascii_case(known));
        let by_name = if self.info().extensions.iter().any(has_extension) {
            Confidence::Possible
        } else {
            Confidence::No
        };
        probe::rate(start).max(by_name)
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        Ok(Box::new(read::JsonlSource::open(input, context)?))
    }

    fn fit(&self, _schema: &Schema, context: &WriteContext) -> Result<Fit> {
        Ok(if context.options.flag("events-only")? == Some(true) { Fit::View } else { Fit::Exact })
    }

    fn patcher(&self, _trace: &Trace) -> Option<Box<dyn Patcher>> {
        Some(Box::new(NoHints))
    }

    fn warn_of_rewriting(&self, facts: &[(&str, String)], report: &Report) {
        if facts.contains(&("types", "inferred".to_owned())) {
            let cause = "these lines are kept as events, without the keys of their time and name, the time's zone, \
                         or digits beyond 64 bits";
            report.warn(Error::invalid(codes::NOT_KEPT, cause).remedy("if those matter, keep the original"));
        }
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

/// Plain lines leave no hints, and hold any trace after an edit too.
struct NoHints;

impl Patcher for NoHints {}
