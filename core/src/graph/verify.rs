//! Reads an output back from disk, and compares it with the trace that went into it.

use std::path::Path;

use super::{Reader, Target};
use crate::{
    compare::{Census, Digest, Digester},
    data::Batch,
    diagnostics::{Error, Result, codes},
    format::{Fit, Limits, ReadContext, Source},
};

/// What the output turned out to hold.
pub(super) struct Found {
    events: u64,
    pub(super) digest: Digest,
    pub(super) nanos: Option<(i128, i128)>,
}

/// Compares as much as `fit` and the target promise. The sink was given `stored_events`.
pub(super) fn verify(
    target: &Target,
    fit: &Fit,
    path: &Path,
    wanted: &Digest,
    stored_events: u64,
) -> Result<Found> {
    let failed = |cause: &str| {
        Error::invalid(codes::VERIFY_FAILED, format!("the output does not read back as written: {cause}"))
            .in_file(target.name())
            .remedy("keep the original, and check the disk")
    };
    let found = read_back(target, path).map_err(|error| failed(&error.finding().cause))?;
    if target.plain && (*fit != Fit::Exact || target.context.made_up) {
        let cause = format!("it has {} events, not {stored_events}", found.events);
        return if found.events == stored_events { Ok(found) } else { Err(failed(&cause)) };
    }
    // A format's own indexes and counters follow what is left of a thinned trace.
    let whole = !target.context.thinned;
    let (same_marks, same_schema) = match fit {
        Fit::Lowered(_) => (true, true),
        Fit::Retyped { keeps_boundaries } => (whole && *keeps_boundaries, true),
        Fit::Repacked => (false, whole),
        Fit::Exact | Fit::View => (whole, whole),
    };
    let parts = [
        ("its events differ", found.digest.events != wanted.events),
        ("its marks differ", same_marks && found.digest.marks != wanted.marks),
        ("its schema differs", same_schema && found.digest.schema != wanted.schema),
    ];
    parts.iter().find(|(_, differs)| *differs).map_or(Ok(found), |(cause, _)| Err(failed(cause)))
}

fn read_back(target: &Target, path: &Path) -> Result<Found> {
    let mut context = ReadContext::default();
    context.format = Some(target.format.info().name.to_owned());
    (context.threads, context.temp_dir) = (target.context.threads, target.context.temp_dir.clone());
    context.limits = Limits::none();
    let mut reader = Reader::open(&target.registry, path, &context)?;
    let mut digester = Digester::on_threads(context.threads);
    let mut census = Census::default();
    let mut batch = Batch::default();
    while reader.read(&mut batch)? {
        census.add(&batch);
        digester.add(&batch);
    }
    let schema = reader.schema();
    let nanos = census
        .range(schema)
        .map(|range| range.map(|(stream, raw)| schema.timebase(stream).nanos(raw)).into());
    Ok(Found { events: census.events, digest: digester.finish(schema), nanos })
}
