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

use super::{NAME, fixture, foreign, layout::Version, meta::Meta, required::Misfit, schemas::RowSchema};

pub const OPTIONS: &[OptionInfo] = &[
    OptionInfo::new("compression", "zstd|none", "How chunks are stored (default: zstd; none in container 2)"),
    OptionInfo::new("level", "N", "The zstd level (default: 3 for the game's rows, 1 for foreign events)"),
    OptionInfo::new("chunk-rows", "N", "The most rows in a chunk (default: as in the input, or else 256)"),
    OptionInfo::new(
        "schema",
        "5|7|10|12",
        "The rows of foreign traces and fixtures: 5, 10 and 12 open in crimson 0.8, 0.9 and 0.10 (default: 7)",
    ),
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
    schema: Option<RowSchema>,
    allows_empty: bool,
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
        Ok(Self {
            level: compress.unwrap_or(may_compress).then_some(level),
            chunk_rows,
            schema: wanted_schema(context)?,
            allows_empty: context.allows_empty,
        })
    }
}

fn wanted_schema(context: &WriteContext) -> Result<Option<RowSchema>> {
    context.options.choice("schema", &RowSchema::ALL)
}

/// The schema to which the rows of a recipe are moved, if the user wants another than theirs.
fn moved_schema(schema: &Schema, context: &WriteContext) -> Result<Option<RowSchema>> {
    let own = fixture::own_schema(schema);
    match wanted_schema(context)?.filter(|&wanted| context.made_up && Some(wanted as i128) != own) {
        Some(_) if own != Some(RowSchema::Seven as i128) => {
            Err(Error::usage("only a recipe of schema 7 can be written in another schema")
                .remedy("leave out -O schema"))
        }
        wanted => Ok(wanted),
    }
}

pub fn fit(schema: &Schema, context: &WriteContext) -> Result<Fit> {
    let meta = native_meta(schema, context);
    Settings::new(context, meta.as_ref())?;
    if meta.is_some() {
        moved_schema(schema, context)?;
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
        Some(meta) => {
            // Some of the rows that carry a foreign trace are only rows.
            let meta = foreign::without_config(&meta).filter(|_| context.thinned).unwrap_or(meta);
            let settings = Settings { schema: moved_schema(schema, context)?, ..settings };
            Box::new(rows::RowSink::new(out, meta, changed_clock(schema), settings, context))
        }
        None => Box::new(events::EventSink::new(out, schema, settings, context)?),
    })
}

/// The META of a trace that its rows and that META hold exactly.
///
/// A trace whose environment or stream disagrees with META is carried as a foreign one instead.
fn native_meta(schema: &Schema, context: &WriteContext) -> Option<Meta> {
    if context.made_up {
        return fixture::made_up_meta(schema, wanted_schema(context).ok()?).ok();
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

/// Says which option suits a released game, where the user has left us the choice.
pub fn advice(schema: &Schema, fit: &Fit, context: &WriteContext) -> Option<String> {
    let is_adaptable = context.made_up && fixture::own_schema(schema) == Some(RowSchema::Seven as i128);
    let has_choice = (*fit != Fit::Exact || is_adaptable) && context.options.text("schema").is_none();
    let advice = "no release of crimson opens schema 7; pass -O schema=5 for 0.8, 10 for 0.9, or 12 for 0.10";
    has_choice.then(|| advice.to_owned())
}

/// Warns if rows of the game are not written as rows, or not in the schema that was asked for.
pub fn warn_of_misfit(schema: &Schema, fit: &Fit, context: &WriteContext) {
    let wanted = wanted_schema(context).ok().flatten();
    if context.made_up {
        return fixture::made_up_meta(schema, wanted)
            .err()
            .into_iter()
            .for_each(|it| context.warn_of_recipe(NAME, &it));
    }
    let own = native_meta(schema, context).and_then(|meta| meta.schema_number());
    if let Some((own, wanted)) = own.zip(wanted).filter(|&(own, wanted)| own != wanted as i128) {
        let cause = format!("a recording keeps its schema {own}, and does not get schema {}", wanted as u32);
        let remedy = "`-O schema` is for traces of other formats, and for fixtures";
        context.report.warn(Error::invalid(codes::MISFIT, cause).remedy(remedy));
    }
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
