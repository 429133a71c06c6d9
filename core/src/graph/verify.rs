//! Reads an output back from disk, and compares it with the trace that went into it.

use std::path::Path;

use super::{Reader, Target};
use crate::{
    compare::{Census, Digest, Digester},
    data::Batch,
    diagnostics::{Error, Result, codes},
    format::{Fit, Limits, Source},
    model::Schema,
};

/// Sums up a trace, before it is written or when it is read back.
pub(super) struct Checker {
    digester: Digester,
    /// The marks alone, without the hint that a faithful copy may change, if the format has one.
    essential_marks: Option<(&'static str, Digester)>,
    has_incidental_hints: bool,
}

struct Sums {
    digest: Digest,
    essential_marks: Option<Digest>,
}

impl Checker {
    pub(super) fn new(target: &Target) -> Self {
        Self {
            digester: Digester::on_threads(target.context.threads),
            essential_marks: target.format.info().incidental_hint.map(|path| (path, Digester::default())),
            has_incidental_hints: false,
        }
    }

    pub(super) fn add(&mut self, batch: &Batch) {
        let events_before = self.digester.events();
        self.digester.add(batch);
        let Some((path, digester)) = &mut self.essential_marks else { return };
        for (index, mark) in batch.marks() {
            self.has_incidental_hints |= mark.incidental_hint().is_some();
            let mut mark = mark.clone();
            mark.hints.blank(path);
            digester.add_mark_after(events_before + *index as u64, &mark, batch.schema());
        }
    }

    fn finish(self, schema: &Schema) -> Sums {
        Sums {
            digest: self.digester.finish(schema),
            essential_marks: self.essential_marks.map(|(_, digester)| digester.finish(&Schema::default())),
        }
    }
}

/// What the output turned out to hold.
pub(super) struct Found {
    events: u64,
    pub(super) digest: Digest,
    /// Only if the output has incidental hints.
    essential_marks: Option<Digest>,
    pub(super) nanos: Option<(i128, i128)>,
}

/// Compares as much as `fit` and the target promise. The sink was given `stored_events`.
pub(super) fn verify(
    target: &Target,
    fit: &Fit,
    path: &Path,
    written: Checker,
    schema: &Schema,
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
        Fit::Retyped { keeps_boundaries } | Fit::Apart { keeps_boundaries } => {
            (whole && *keeps_boundaries, true)
        }
        Fit::Repacked => (false, whole),
        Fit::Exact | Fit::View => (whole, whole),
    };
    let Sums { digest: wanted, essential_marks } = written.finish(schema);
    let marks_agree = found.digest.marks == wanted.marks
        || found.essential_marks.is_some_and(|found| Some(found) == essential_marks);
    let parts = [
        ("its events differ", found.digest.events != wanted.events),
        ("its marks differ", same_marks && !marks_agree),
        ("its schema differs", same_schema && found.digest.schema != wanted.schema),
    ];
    parts.iter().find(|(_, differs)| *differs).map_or(Ok(found), |(cause, _)| Err(failed(cause)))
}

fn read_back(target: &Target, path: &Path) -> Result<Found> {
    let context = target.read_back_context(Limits::none());
    let mut reader = Reader::open(&target.registry, path, &context)?;
    let mut checker = Checker::new(target);
    let mut census = Census::default();
    let mut batch = Batch::default();
    while reader.read(&mut batch)? {
        census.add(&batch);
        checker.add(&batch);
    }
    let schema = reader.schema();
    let nanos = census
        .range(schema)
        .map(|range| range.map(|(stream, raw)| schema.timebase(stream).nanos(raw)).into());
    let has_incidental_hints = checker.has_incidental_hints;
    let Sums { digest, essential_marks } = checker.finish(schema);
    Ok(Found {
        events: census.events,
        digest,
        essential_marks: essential_marks.filter(|_| has_incidental_hints),
        nanos,
    })
}
