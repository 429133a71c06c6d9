//! Writes CTF 1.8, CTF 2 and the proposal of 2010. Specified in `spec/ctf-writing.md`.
//!
//! [`layout`] settles on a type tree: the one in the trace's hints ([`hinted`]), that tree changed
//! ([`retype`]), a new one ([`lowered`]), or one for a fixture ([`made_up`]). From there all four go the
//! same way: [`program`] compiles the tree, the [`sink`] hands events to each [`stream`], [`packet`]
//! frames them, and [`print`] writes the metadata.

mod behind;
mod clashes;
mod draft;
mod encode;
mod field_classes;
mod file;
mod framing;
mod hinted;
mod layout;
mod lowered;
mod made_up;
mod mend;
mod names;
mod options;
mod packet;
mod patch;
mod paths;
mod print;
mod program;
mod retype;
mod sink;
mod stream;
#[cfg(test)]
mod tests;
mod uuid;
mod walk;

use tracebridge_core::{
    Error, Fit, Order, Output, Result, Sink, WriteContext, codes,
    model::{Role, Schema},
};

use self::{layout::Layout, options::Settings, sink::CtfSink};
pub(super) use self::{options::options, patch::CtfPatcher};
use super::{
    hints::{Hint, TraceHint},
    metadata::tree::Dialect,
};

/// How well `dialect` holds the trace of `schema`.
pub(super) fn fit(dialect: Dialect, schema: &Schema, context: &WriteContext) -> Result<Fit> {
    let settings = Settings::parse(&context.options)?;
    let layout = native_layout(schema, dialect, &settings, context);
    Ok(layout.map_or_else(|| Fit::Lowered(lowered::capacity(dialect)), |layout| layout.fit))
}

/// Warns of each CTF trace that an edit has cost its metadata, and of a recipe that lacks CTF's shape.
pub(super) fn warn_of_misfit(dialect: Dialect, schema: &Schema, context: &WriteContext) {
    if context.made_up
        && let Ok(settings) = Settings::parse(&context.options)
        && let Err(cause) = made_up::layout(schema, dialect, &settings, &context.layouts)
    {
        context.warn_of_recipe(dialect.name(), &cause);
    }
    let mut causes: Vec<_> = schema
        .traces()
        .iter()
        .filter_map(|trace| TraceHint::from_hints(&trace.hints).ok()??.misfit)
        .collect();
    causes.dedup();
    for cause in causes {
        let cause =
            format!("the trace is written with new metadata, and all its streams in one file: {cause}");
        context.report.warn(Error::invalid(codes::NOT_NATIVE, cause));
    }
}

/// Points to CTF 2 if a stream has times but no packet context. Babeltrace aborts on that in CTF 1.8.
pub(super) fn advice(dialect: Dialect, schema: &Schema, fit: &Fit, context: &WriteContext) -> Option<String> {
    // This rules out most traces without parsing their metadata again.
    let has_packet_fields =
        schema.classes().iter().any(|class| class.fields().any(|(role, _)| role == Role::Packet));
    if dialect != Dialect::V1 || matches!(fit, Fit::Lowered(_)) || has_packet_fields {
        return None;
    }
    let layout = native_layout(schema, dialect, &Settings::parse(&context.options).ok()?, context)?;
    let mut streams = layout.traces.iter().flat_map(|trace| &trace.tree.streams);
    let advice = "Babeltrace 2.1 aborts on CTF 1.8 that has times but no packets; for it, pass --to ctf2";
    streams.any(|stream| stream.clock.is_some() && stream.packet_context.is_none()).then(|| advice.to_owned())
}

/// Streams that stay apart need no merge.
pub(super) fn order(fit: &Fit) -> Order {
    if matches!(fit, Fit::Lowered(_)) { Order::Trace } else { Order::PerStream }
}

/// Starts writing, in the way that [`fit`] chose.
pub(super) fn create(
    dialect: Dialect,
    output: Output,
    schema: &Schema,
    fit: &Fit,
    context: &WriteContext,
) -> Result<Box<dyn Sink>> {
    let settings = Settings::parse(&context.options)?;
    if dialect == Dialect::Draft && matches!(fit, Fit::Lowered(_)) && !context.has_origin {
        context.report.warn(draft::plain_losses());
    }
    let layout = match fit {
        Fit::Lowered(_) => Layout::lowered(schema, dialect, settings)?,
        _ => native_layout(schema, dialect, &settings, context).ok_or_else(layout::stale_hints)?,
    };
    Ok(Box::new(CtfSink::new(output.into_folder()?, layout, schema, context)?))
}

fn native_layout(
    schema: &Schema,
    dialect: Dialect,
    settings: &Settings,
    context: &WriteContext,
) -> Option<Layout> {
    match context.made_up {
        true => made_up::layout(schema, dialect, settings, &context.layouts).ok(),
        false => Layout::from_hints(schema, dialect, settings, context.thinned),
    }
}
