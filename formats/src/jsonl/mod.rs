//! JSON Lines, one event per line. Specified in `spec/jsonl.md`.

mod event;
mod layout;
mod write;

use std::sync::Arc;

use tracebridge_core::{
    Fit, Format, FormatInfo, OptionInfo, Output, Result, Sink, WriteContext, model::Schema,
};

const NAME: &str = "jsonl";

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
        info.writes = true;
        info.write_options = WRITE_OPTIONS;
        info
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
        let out = output.into_stream()?;
        Ok(match fit {
            Fit::View => Box::new(write::EventSink::new(out, context.threads)),
            _ => Box::new(write::TraceSink::new(out, schema, context.threads)?),
        })
    }
}
