//! Lowering a trace to what a sink can hold, and raising it again by the origin record.
//!
//! Specified in `spec/origin.md`. Field values live only in the sink's own events. The record
//! holds the rest: the schema, the marks, and for each event the few facts that put its values
//! back together.

mod facts;
mod index;
mod lower;
mod parts;
mod raise;
mod record;
mod retype;
mod segment;
mod shape;
mod text;
mod time;

use std::{collections::BTreeMap, path::Path, sync::Arc};

pub(crate) use self::parts::{fit_apart, open_parts};
use self::record::{Mode, Opening};
use crate::{
    data::Batch,
    diagnostics::{Error, Result, codes},
    format::{Fit, Format, Output, ReadContext, Source, Upstream, WriteContext},
    model::Schema,
};

/// What stands between a trace and its sink.
pub(crate) trait Adapter: Send {
    fn write(&mut self, batch: &mut Batch) -> Result<()>;

    fn flush(&mut self) -> Result<()>;

    fn finish(self: Box<Self>, schema: &Arc<Schema>) -> Result<Stored>;
}

/// What a sink was given.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) events: u64,
    pub(crate) dropped: BTreeMap<&'static str, u64>,
    /// The lowered schema, if the trace was lowered.
    pub(crate) schema: Option<Arc<Schema>>,
}

impl Stored {
    fn add_dropped(&mut self, other: &Self) {
        other.dropped.iter().for_each(|(kind, count)| *self.dropped.entry(kind).or_default() += count);
    }

    fn drop_some(&mut self, kind: &'static str, count: usize) {
        if count > 0 {
            *self.dropped.entry(kind).or_default() += count as u64;
        }
    }
}

/// Creates the sink of `format`, behind the adapters that `fit` calls for.
pub(crate) fn adapt(
    format: &Arc<dyn Format>,
    output: Output,
    schema: &Arc<Schema>,
    fit: &Fit,
    context: &WriteContext,
    plain: bool,
) -> Result<Box<dyn Adapter>> {
    let mut context = context.clone();
    context.has_origin = !plain && matches!(fit, Fit::Lowered(_) | Fit::Retyped { .. });
    Ok(match fit {
        Fit::Lowered(capacity) => Box::new(lower::Lowering::new(format, output, schema, capacity, &context)?),
        Fit::Apart { .. } => Box::new(parts::PartsWriter::new(format, output, schema, &context, plain)?),
        _ => {
            let sink = format.create(output, schema, fit, &context)?;
            Box::new(retype::PassThrough::new(sink, schema, fit, &context)?)
        }
    })
}

/// The steps of [`adapt`], for `--explain`.
pub(crate) fn describe(fit: &Fit, plain: bool) -> Vec<String> {
    let (mut steps, record) = match fit {
        Fit::Lowered(capacity) => (lower::describe(capacity), "store the origin record"),
        Fit::Retyped { .. } => (Vec::new(), "store the original schema in an origin record"),
        Fit::Apart { .. } => (
            vec!["give each input a folder, and lower the foreign ones".to_owned()],
            "store the origin records",
        ),
        Fit::Exact | Fit::Repacked | Fit::Reindexed { .. } | Fit::View => return Vec::new(),
    };
    steps.push(if plain { "drop what the format cannot hold (--plain)" } else { record }.to_owned());
    steps
}

/// The original trace of `stored`, which has an origin record.
pub(crate) fn raise(
    stored: Box<dyn Source>,
    name: &Path,
    context: &ReadContext,
) -> Result<Box<dyn Upstream>> {
    let mut carrier = raise::Carrier::new(stored, name, context);
    let Opening { mode, schema: additions, .. } = carrier.opening()?;
    carrier.check_metadata()?;
    let mut schema = Arc::default();
    additions.apply(&mut schema, &context.limits)?;
    Ok(match mode {
        Mode::Retyped => Box::new(retype::Restoring::new(carrier, schema)),
        Mode::Lowered(lowering) => Box::new(raise::Raising::new(carrier, schema, &lowering)),
    })
}

/// The error for a record and events that do not go together.
fn mismatch(cause: impl Into<String>) -> Error {
    Error::invalid(codes::ORIGIN_MISMATCH, cause)
        .salvage_remedy("pass --salvage to keep what is whole, or --as-stored to ignore the origin record")
}
