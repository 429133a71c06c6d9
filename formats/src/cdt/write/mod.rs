//! Writing: rows that came from CDT go back as they were, and other traces become foreign events.

mod chunks;
pub mod encode;
mod events;
mod rows;

use std::{io::Write, num::NonZeroU32, sync::Arc};

use tracebridge_core::{
    Capacity, Error, Fit, OptionInfo, Result, Sink, WriteContext, codes,
    model::{Clock, Schema},
};

use super::{NAME, fixture, layout::Version, meta::Meta, required::Misfit};

pub const OPTIONS: &[OptionInfo] = &[
    OptionInfo::new("compression", "zstd|none", "How chunks are stored (default: zstd; none in container 2)"),
    OptionInfo::new("level", "N", "The zstd level (default: 3 for the game's rows, 1 for foreign events)"),
    OptionInfo::new("chunk-rows", "N", "The most rows in a chunk (default: as in the input, or else 256)"),
];

/// What the game's writer uses.
const USUAL_CHUNK_ROWS: u64 = 256;
const ROW_LEVEL: i32 = 3;
/// Foreign events repeat their keys so much that higher levels gain little.
const EVENT_LEVEL: i32 = 1;
/// Keeps every chunk of foreign events far below what a reader's default limits allow.
const MOST_EVENT_BYTES: usize = 16 << 20;

/// The user's options, for one container version.
#[derive(Clone, Copy)]
struct Settings {
    /// The zstd level, or none to store chunks as they are.
    level: Option<i32>,
    chunk_rows: Option<u64>,
}

impl Settings {
    /// The settings for the rows of `meta`, or without one for foreign events.
    fn new(context: &WriteContext, meta: Option<&Meta>) -> Result<Self> {
        let options = &context.options;
        let may_compress = meta.is_none_or(|meta| meta.version == Version::One);
        let compress = options.choice("compression", &[("zstd", true), ("none", false)])?;
        if compress == Some(true) && !may_compress {
            let cause = "this trace is in container 2, whose chunks cannot be compressed";
            return Err(Error::usage(cause).remedy("name the output `.cdt.zst` to compress the whole file"));
        }
        let level = options.number("level")?.unwrap_or(if meta.is_some() { ROW_LEVEL } else { EVENT_LEVEL });
        let levels = zstd::compression_level_range();
        if !levels.contains(&level) {
            let (low, high) = levels.into_inner();
            return Err(Error::usage(format!("option `level` is {level}, but takes {low} to {high}")));
        }
        let chunk_rows = options.number::<NonZeroU32>("chunk-rows")?.map(|rows| rows.get().into());
        Ok(Self { level: compress.unwrap_or(may_compress).then_some(level), chunk_rows })
    }
}

pub fn fit(schema: &Schema, context: &WriteContext) -> Result<Fit> {
    let meta = native_meta(schema, context);
    Settings::new(context, meta.as_ref())?;
    if meta.is_some() {
        return Ok(Fit::Exact);
    }
    let mut capacity = Capacity::default();
    (capacity.ends, capacity.nul_in_text, capacity.event_bytes) = (true, true, MOST_EVENT_BYTES);
    Ok(Fit::Lowered(capacity))
}

pub fn create(
    out: Box<dyn Write + Send>,
    schema: &Arc<Schema>,
    fit: &Fit,
    context: &WriteContext,
) -> Result<Box<dyn Sink>> {
    let meta = native_meta(schema, context).filter(|_| *fit == Fit::Exact);
    let settings = Settings::new(context, meta.as_ref())?;
    Ok(match meta {
        Some(meta) => Box::new(rows::RowSink::new(out, meta, changed_clock(schema), settings, context)),
        None => Box::new(events::EventSink::new(out, schema, settings, context)?),
    })
}

/// The META of a trace that its rows and that META hold exactly.
///
/// A trace whose environment or stream disagrees with META is carried as a foreign one instead.
fn native_meta(schema: &Schema, context: &WriteContext) -> Option<Meta> {
    if context.made_up {
        return fixture::made_up_meta(schema);
    }
    let meta = Meta::of(schema.traces().first()?)?;
    let own = meta.schema(changed_clock(schema));
    // A source may name a clock or a stream only with the first event that needs it.
    let is_same = own.traces() == schema.traces()
        && own.clocks().starts_with(schema.clocks())
        && own.streams().starts_with(schema.streams());
    is_same.then_some(meta)
}

/// The clock that the footer has to state, because a stage may have changed it.
fn changed_clock(schema: &Schema) -> Option<Clock> {
    let has_format = schema.traces().iter().any(|trace| !trace.format.is_empty());
    schema.clocks().first().filter(|_| !has_format).map(|clock| Clock::clone(clock))
}

/// Warns if rows of the game are not written as rows.
pub fn warn_of_misfit(schema: &Schema, fit: &Fit, context: &WriteContext) {
    let misfit = schema.traces().iter().find_map(|trace| trace.hints.get::<Misfit>(NAME).ok()?);
    let rows = schema.traces().iter().filter(|trace| Meta::of(trace).is_some()).count();
    let cause = match misfit {
        Some(Misfit { dropped }) => format!("a row needs its `{dropped}`"),
        None if rows > 0 && schema.traces().len() > 1 && *fit != Fit::Exact => {
            "a file holds the rows of one recording only".to_owned()
        }
        None => return,
    };
    let cause = format!("the game will see only empty rows, though tracebridge reads all events: {cause}");
    context.report.warn(Error::invalid(codes::NOT_NATIVE, cause));
}

fn bad_hint(cause: &str) -> Error {
    Error::invalid(codes::BAD_HINT, format!("a stored cdt hint is malformed: {cause}"))
        .remedy("restore the hint")
}
