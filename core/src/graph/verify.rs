//! Reads an output back from disk, and compares it with the trace that went into it.

use std::{collections::BTreeMap, path::Path};

use blake2::{Blake2b512, Digest as _};

use super::{Reader, Target};
use crate::{
    compare::{Census, Digest, Digester, Wanted},
    data::{Batch, Event, Folding, Value, values::Cursor},
    diagnostics::{Error, Result, codes},
    format::{Fit, Limits, Source},
    model::{Role, Schema},
};

/// Sums up a trace, before it is written or when it is read back.
pub(super) struct Checker {
    digester: Digester,
    /// The marks alone, without the hint that a faithful copy may change, if the format has one.
    essential_marks: Option<(&'static str, Digester)>,
    has_incidental_hints: bool,
    /// The events without their types, where those may come back as others.
    untyped: Option<Blake2b512>,
}

struct Sums {
    digest: Digest,
    /// Of the events. Both sides are compared by it, so that only one has to pay for the digest.
    checksum: Option<u128>,
    untyped: Option<Vec<u8>>,
    essential_marks: Option<Digest>,
}

impl Checker {
    /// For the trace that is written.
    pub(super) fn new(target: &Target, fit: &Fit) -> Self {
        Self::of(target, fit, Wanted::Checksum)
    }

    fn of(target: &Target, fit: &Fit, wanted: Wanted) -> Self {
        let is_changed = target.is_edited || target.context.thinned;
        let may_retype = is_changed && *fit == Fit::Exact && target.format.info().infers_types;
        Self {
            untyped: may_retype.then(Blake2b512::default),
            digester: Digester::new(target.context.threads, wanted),
            essential_marks: target.format.info().incidental_hint.map(|path| (path, Digester::default())),
            has_incidental_hints: false,
        }
    }

    pub(super) fn add(&mut self, batch: &Batch) {
        let events_before = self.digester.events();
        self.digester.add(batch);
        if let Some(hasher) = &mut self.untyped {
            batch.events().for_each(|event| add_untyped(hasher, event, batch.schema()));
        }
        let Some((path, digester)) = &mut self.essential_marks else { return };
        for (index, mark) in batch.marks() {
            self.has_incidental_hints |= mark.incidental_hint().is_some();
            let mut mark = mark.clone();
            mark.hints.blank(path);
            digester.add_mark_after(events_before + *index as u64, &mark, batch.schema());
        }
    }

    fn finish(self, schema: &Schema) -> Sums {
        let (digest, checksum) = self.digester.finish_with_checksum(schema);
        Sums {
            digest,
            checksum,
            untyped: self.untyped.map(|hasher| hasher.finalize().to_vec()),
            essential_marks: self.essential_marks.map(|(_, digester)| digester.finish(&Schema::default())),
        }
    }
}

fn add_untyped(hasher: &mut Blake2b512, event: Event<'_>, schema: &Schema) {
    // With fewer events, fewer are folded.
    let unfolded = Folding::unfold_one(&schema[event.head.class], event);
    let (class, values) =
        unfolded.as_ref().map_or((&schema[event.head.class], event.values), |it| (&it.0, &it.1));
    hasher.update(format!("{:?}", (&class.name, event.head.time, event.head.end)));
    let mut values = Cursor::new(values);
    for (role, field) in class.fields() {
        let value = Value::next(&field.ty, &mut values);
        // A source that infers types works out hidden fields from the others.
        if role != Role::Hidden {
            hasher.update(format!("{:?}:{value}", field.name));
        }
    }
}

/// What the output turned out to hold.
pub(super) struct Found {
    events: u64,
    pub(super) digest: Digest,
    checksum: Option<u128>,
    untyped: Option<Vec<u8>>,
    /// Only if the output has incidental hints.
    essential_marks: Option<Digest>,
    pub(super) nanos: Option<(i128, i128)>,
    pub(super) names: Option<BTreeMap<String, u64>>,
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
    let found = read_back(target, fit, path).map_err(|error| failed(&error.finding().cause))?;
    if target.plain && (*fit != Fit::Exact || target.context.made_up) {
        let cause = format!("it has {} events, not {stored_events}", found.events);
        return if found.events == stored_events { Ok(found) } else { Err(failed(&cause)) };
    }
    // A format's own indexes and counters follow what is left of a thinned trace.
    let whole = !target.context.thinned;
    // A packet grows if its texts do.
    let keeps_packets = whole && !target.is_edited;
    let (same_marks, same_schema) = match fit {
        Fit::Lowered(_) => (true, true),
        Fit::Retyped { keeps_boundaries } | Fit::Apart { keeps_boundaries } => {
            (keeps_packets && *keeps_boundaries, true)
        }
        Fit::Repacked => (false, whole),
        Fit::Reindexed { keeps_boundaries } => (keeps_packets && *keeps_boundaries, false),
        Fit::Exact | Fit::View => (keeps_packets, whole && found.untyped.is_none()),
    };
    let Sums { digest: wanted, checksum, essential_marks, untyped } = written.finish(schema);
    let events_agree = found.checksum == checksum || (untyped.is_some() && untyped == found.untyped);
    let marks_agree = found.digest.marks == wanted.marks
        || found.essential_marks.is_some_and(|found| Some(found) == essential_marks);
    let parts = [
        ("its events differ", !events_agree),
        ("its marks differ", same_marks && !marks_agree),
        ("its schema differs", same_schema && found.digest.schema != wanted.schema),
    ];
    parts.iter().find(|(_, differs)| *differs).map_or(Ok(found), |(cause, _)| Err(failed(cause)))
}

fn read_back(target: &Target, fit: &Fit, path: &Path) -> Result<Found> {
    let context = target.read_back_context(Limits::none());
    let mut reader = Reader::open(&target.registry, path, &context)?;
    let mut checker = Checker::of(target, fit, Wanted::Both);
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
    let Sums { digest, checksum, essential_marks, untyped } = checker.finish(schema);
    Ok(Found {
        events: census.events,
        digest,
        checksum,
        untyped,
        essential_marks: essential_marks.filter(|_| has_incidental_hints),
        nanos,
        names: census.names(schema),
    })
}
