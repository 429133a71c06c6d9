//! Raises one run, knowing nothing of the others. That makes it a worker's job.

use std::{ops::Range, sync::Arc};

use super::{
    align::{Span, align},
    stored::StoredEvents,
    values,
};
use crate::{
    data::{Batch, Head, check_values, values::Cursor},
    diagnostics::{Error, ErrorKind, Result},
    format::{Limits, ReadContext},
    model::{Mark, Schema},
    origin::{
        facts::{EventFacts, Facts, NOT_LOWERED, Run, Varints},
        mismatch,
        record::{Lowered, from_json},
        shape::Shapes,
        time::TimeMap,
    },
};

/// A run with its stored events on the way to a worker, and its entries on the way back.
#[derive(Default)]
pub(super) struct Job {
    pub(super) payload: Vec<u8>,
    pub(super) stored: Vec<(Arc<Batch>, Range<usize>)>,
    /// Whether the source had failed by the time that `stored` was read.
    pub(super) has_source_failed: bool,
    /// It comes with the run's schema.
    pub(super) raised: Batch,
    /// The original position of each entry.
    pub(super) positions: Vec<u64>,
}

pub(super) struct RunRaiser {
    pub(super) stored: StoredEvents,
    shapes: Shapes,
    times: TimeMap,
    has_ends: bool,
    own_context: Vec<String>,
    limits: Limits,
    is_salvaging: bool,
}

impl RunRaiser {
    /// A function that makes raisers, which share their shapes.
    pub(super) fn maker(lowered: &Lowered, context: &ReadContext) -> impl Fn() -> Self + Send + use<> {
        let shapes = Shapes::new(lowered.nested, lowered.variants);
        let times = TimeMap::new(&lowered.clock);
        let has_ends = lowered.ends;
        let own_context = lowered.own_context.clone();
        let limits = context.limits;
        let is_salvaging = context.report.is_salvaging();
        move || Self {
            stored: StoredEvents::new(!own_context.is_empty()),
            shapes: shapes.clone(),
            times: times.clone(),
            has_ends,
            own_context: own_context.clone(),
            limits,
            is_salvaging,
        }
    }

    /// Raises the entries up to the first that is not as stored. Returns the damage, if there is any.
    pub(super) fn raise_job(&mut self, job: &mut Job) -> Result<Option<Error>> {
        let run = Run::read(&job.payload)?;
        self.stored.clear();
        job.stored.iter().for_each(|(batch, events)| self.stored.take_events(batch, events.clone()));
        if self.stored.len() < run.stored_events {
            self.stored.end();
        }
        let mut spans = self.find(&run);
        let is_whole = is_whole(&run, &spans);
        spans.retain(|span| span.expected.start == 0 && span.found == 0);
        let lost = self.raise_entries(&run, &spans, &mut job.raised, &mut job.positions)?;
        // The batches are only used again once nothing else holds them.
        self.stored.clear();
        Ok(damage(&run, lost, is_whole))
    }

    /// Where the run's events are among those at hand.
    pub(super) fn find(&self, run: &Run<'_>) -> Vec<Span> {
        align(&run.checks, run.stored_events, &self.stored.found())
    }

    /// Adds to `batch`, which has the run's schema. Returns how many events could not be raised.
    pub(super) fn raise_entries(
        &mut self,
        run: &Run<'_>,
        mut spans: &[Span],
        batch: &mut Batch,
        positions: &mut Vec<u64>,
    ) -> Result<u64> {
        let schema = Arc::clone(batch.schema());
        let mut entries = Varints(run.entries);
        let mut position = run.position;
        let mut expected = 0usize;
        let mut lost = 0;
        let mut in_gap = false;
        self.times.follow(&schema);
        positions.clear();
        // The stored events from the expected one on, as far as they are known to be in a row.
        let mut ahead = 0..0;
        while !entries.0.is_empty() {
            let before = entries;
            if !ahead.is_empty()
                && let Some(event) = EventFacts::read_usual(&mut entries)
                && self.raise_event(&event, ahead.start, &schema, batch)?
            {
                positions.push(position);
                position = position.wrapping_add(1);
                ahead.start += 1;
                expected += 1;
                in_gap = false;
                continue;
            }
            entries = before;
            let facts = Facts::read(&mut entries)?;
            let (Facts::Event(EventFacts { jump, .. }) | Facts::Mark { jump, .. }) = facts;
            position = position.wrapping_add(jump).wrapping_add(1);
            let raised = match facts {
                Facts::Mark { json, .. } => self.raise_mark(json, batch),
                Facts::Event(event) => {
                    let wanted = expected..expected.saturating_add(event.stored_events as usize);
                    expected = wanted.end;
                    while let [span, later @ ..] = spans
                        && span.expected.end < wanted.end
                    {
                        spans = later;
                    }
                    ahead = 0..0;
                    match spans.first().filter(|span| span.expected.start <= wanted.start) {
                        Some(span) => {
                            let first = span.found + wanted.start - span.expected.start;
                            ahead = first + wanted.len()..span.found + span.expected.len();
                            self.raise_event(&event, first, &schema, batch)?
                        }
                        None => false,
                    }
                }
            };
            if !raised {
                lost += 1;
                if !self.is_salvaging {
                    return Ok(run.stored_events.saturating_sub(batch.len()).max(1) as u64);
                } else if in_gap {
                    continue;
                }
                batch.push_mark(Mark::gap(None, self.stored.take_skipped()));
            }
            in_gap = !raised;
            positions.push(position.wrapping_sub(1));
        }
        Ok(lost)
    }

    fn raise_mark(&self, json: &[u8], batch: &mut Batch) -> bool {
        let mark = from_json(json, &self.limits).ok().filter(|mark| batch.schema().check_mark(mark).is_ok());
        mark.map(|mark| batch.push_mark(mark)).is_some()
    }

    /// Raises the event whose first stored event is `first`. Returns false if they do not fit.
    /// Always in line, so that most of its tests fall away for the usual facts.
    #[inline(always)]
    fn raise_event(
        &mut self,
        facts: &EventFacts<'_>,
        first: usize,
        schema: &Schema,
        batch: &mut Batch,
    ) -> Result<bool> {
        if facts.class.index() >= schema.classes().len() || facts.stream.index() >= schema.streams().len() {
            return Ok(false);
        }
        let has_duration = facts.has_end && !self.has_ends;
        let stored = (&self.stored, first);
        let first_event = self.stored.get(first);
        let out = batch.values_mut();
        let start = out.len();
        let shape = self.shapes.get(facts.class, schema);
        let raised = if facts.shape == NOT_LOWERED {
            values::copy(&schema[facts.class], stored, &self.own_context, out).map(|()| None)
        } else {
            values::raise(facts, shape, stored, first_event.cursor(), has_duration, &self.limits, out)
        };
        let mut values = &out[start..];
        if values::is_stored_unchanged(facts, shape) {
            // The same bytes, which can be read without waiting for their copy.
            values = &first_event.values[first_event.values.len() - values.len()..];
        }
        // A carrier may store a number in a wider type than its own, and so lets a changed one out of its range.
        let checked = match (raised, &shape.check) {
            (Ok(duration), Some(check)) if check.holds(values) => Ok(duration),
            (Ok(duration), _) => check_values(&schema[facts.class], Cursor::new(values)).map(|()| duration),
            (Err(error), _) => Err(error),
        };
        let duration = match checked {
            Ok(duration) => duration,
            Err(error) => {
                batch.rollback();
                return if error.kind() == ErrorKind::Limit { Err(error) } else { Ok(false) };
            }
        };
        let stored = first_event.head;
        let back = |stored: Option<u64>, error| {
            self.times.back(facts.stream, stored.unwrap_or(0)).wrapping_add(error)
        };
        let time = facts.has_time.then(|| back(stored.time, facts.time_error));
        let end = match duration {
            Some(duration) => Some(time.unwrap_or(0).wrapping_add(duration)),
            None => facts.has_end.then(|| back(stored.end.or(stored.time), facts.end_error)),
        };
        batch.commit(Head::new(facts.class, facts.stream, time).until(end));
        Ok(true)
    }
}

/// Whether all the run's events were found, and just where they were expected.
pub(super) fn is_whole(run: &Run<'_>, spans: &[Span]) -> bool {
    run.stored_events == 0 || spans == [Span { expected: 0..run.stored_events, found: 0 }]
}

pub(super) fn damage(run: &Run<'_>, lost: u64, is_whole: bool) -> Option<Error> {
    (lost > 0 || !is_whole).then(|| {
        let cause = format!(
            "the file was cut or changed: {lost} events near entry {} are not as stored",
            run.position
        );
        mismatch(cause).skipping(0, lost)
    })
}
