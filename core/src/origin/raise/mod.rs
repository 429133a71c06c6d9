//! Turns a lowered trace back into the original one, run by run.

mod align;
mod carrier;
mod reorder;
mod stored;
mod values;

use std::{sync::Arc, time::Duration};

pub(super) use self::carrier::Carrier;
use self::{
    align::{Span, align},
    reorder::Reorder,
    stored::StoredEvents,
};
use super::{
    facts::{EventFacts, Facts, Run, Varints},
    mismatch,
    record::{Additions, Closing, Lowered, from_json},
    segment::Kind,
    shape::Shapes,
    time::TimeMap,
};
use crate::{
    data::{Batch, Head},
    diagnostics::{Error, Result, codes},
    format::{Order, Polled, Upstream, Window},
    model::{Mark, MarkKind, Schema},
};

/// How many events beyond its own a damaged run is looked for in: two whole runs.
const SEARCH_AHEAD: usize = 8192;

pub(super) struct Raising {
    carrier: Carrier,
    schema: Arc<Schema>,
    stored: StoredEvents,
    shapes: Shapes,
    times: TimeMap,
    has_ends: bool,
    reorder: Reorder,
    /// The original position of each entry of the run.
    positions: Vec<u64>,
    record_ended: bool,
}

impl Raising {
    pub(super) fn new(carrier: Carrier, schema: Arc<Schema>, lowered: &Lowered) -> Self {
        Self {
            reorder: Reorder::new(carrier.context.temp_dir.clone()),
            carrier,
            schema,
            stored: StoredEvents::default(),
            shapes: Shapes::new(lowered.nested, lowered.variants),
            times: TimeMap::new(&lowered.clock),
            has_ends: lowered.ends,
            positions: Vec::new(),
            record_ended: false,
        }
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<()> {
        while batch.is_empty() && !self.record_ended {
            match self.carrier.segment()? {
                Some((Kind::Run, payload)) => self.raise_run(&Run::read(&payload)?, batch)?,
                Some((Kind::Closing, payload)) => {
                    self.close(Some(from_json(&payload, &self.carrier.context.limits)?))?
                }
                Some((Kind::Opening, _)) => self.carrier.damage(mismatch("the origin record starts over"))?,
                None => {
                    self.close(None)?;
                    batch.push_mark(Mark::new(MarkKind::Gap, None));
                }
            }
        }
        if self.record_ended && batch.is_empty() { self.reorder.give(batch) } else { Ok(()) }
    }

    fn close(&mut self, closing: Option<Closing>) -> Result<()> {
        self.record_ended = true;
        let mut surplus = Batch::default();
        while self.carrier.read(&mut surplus) {}
        let Some(closing) = closing else { return Ok(()) };
        self.carrier.close(&closing)?;
        self.extend_schema(closing.schema)
    }

    fn extend_schema(&mut self, additions: Additions) -> Result<()> {
        additions
            .apply(&mut self.schema, &self.carrier.context.limits)
            .or_else(|error| self.pass_misfit(error))
    }

    /// Salvage can step over what does not fit, and over nothing else.
    fn pass_misfit(&mut self, error: Error) -> Result<()> {
        if error.finding().code == codes::ORIGIN_MISMATCH { self.carrier.damage(error) } else { Err(error) }
    }

    fn raise_run(&mut self, run: &Run<'_>, batch: &mut Batch) -> Result<()> {
        if !run.additions.is_empty() {
            self.extend_schema(from_json(run.additions, &self.carrier.context.limits)?)?;
        }
        self.times.follow(&self.schema);
        let mut spans = self.find_events(run, 0);
        let is_whole = run.stored_events == 0 || spans == [Span { expected: 0..run.stored_events, found: 0 }];
        if !is_whole && self.carrier.context.report.is_salvaging() {
            spans = self.find_events(run, SEARCH_AHEAD);
        } else if !is_whole {
            spans.retain(|span| span.expected.start == 0 && span.found == 0);
        }
        let lost = self.raise_entries(run, &spans, batch)?;
        self.stored.consume(spans.last().map_or(0, Span::found_end));
        self.reorder.take(batch, &self.positions)?;
        if lost > 0 || !is_whole {
            let cause = format!(
                "the file was cut or changed: {lost} events near entry {} are not as stored",
                run.position
            );
            self.carrier.damage(mismatch(cause).skipping(0, lost))?;
        }
        Ok(())
    }

    fn find_events(&mut self, run: &Run<'_>, ahead: usize) -> Vec<Span> {
        self.stored.fill(run.stored_events + ahead, &mut self.carrier);
        align(&run.checks, run.stored_events, &self.stored.found())
    }

    /// Returns how many events could not be raised.
    fn raise_entries(&mut self, run: &Run<'_>, mut spans: &[Span], batch: &mut Batch) -> Result<u64> {
        let (mut entries, mut position, mut expected) = (Varints(run.entries), run.position, 0usize);
        let (mut lost, mut in_gap) = (0, false);
        self.positions.clear();
        while !entries.0.is_empty() {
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
                    match spans.first().filter(|span| span.expected.start <= wanted.start) {
                        Some(span) => {
                            self.raise_event(&event, span.found + wanted.start - span.expected.start, batch)?
                        }
                        None => false,
                    }
                }
            };
            if !raised {
                lost += 1;
                if !self.carrier.context.report.is_salvaging() {
                    return Ok(run.stored_events.saturating_sub(batch.len()).max(1) as u64);
                } else if in_gap {
                    continue;
                }
                batch.push_mark(Mark::gap(None, self.stored.take_skipped()));
            }
            in_gap = !raised;
            self.positions.push(position.wrapping_sub(1));
        }
        Ok(lost)
    }

    fn raise_mark(&self, json: &[u8], batch: &mut Batch) -> bool {
        let mark = from_json(json, &self.carrier.context.limits).ok();
        mark.filter(|mark| self.schema.check_mark(mark).is_ok()).map(|mark| batch.push_mark(mark)).is_some()
    }

    /// Raises the event whose first stored event is `first`. Returns false if they do not fit.
    #[inline]
    fn raise_event(&mut self, facts: &EventFacts<'_>, first: usize, batch: &mut Batch) -> Result<bool> {
        if facts.class.index() >= self.schema.classes().len()
            || facts.stream.index() >= self.schema.streams().len()
        {
            return Ok(false);
        }
        let (shape, limits) = (self.shapes.get(facts.class, &self.schema), &self.carrier.context.limits);
        let has_duration = facts.has_end && !self.has_ends;
        let duration = match values::raise(
            facts,
            shape,
            (&self.stored, first),
            has_duration,
            limits,
            batch.values_mut(),
        ) {
            Ok(duration) => duration,
            Err(error) => {
                batch.rollback();
                return if error.kind() == crate::diagnostics::ErrorKind::Limit {
                    Err(error)
                } else {
                    Ok(false)
                };
            }
        };
        let stored = self.stored.get(first).head;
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

impl Upstream for Raising {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn poll(&mut self, batch: &mut Batch, _patience: Duration) -> Result<Polled> {
        batch.clear();
        let outcome = self.fill(batch);
        batch.set_schema(&self.schema);
        outcome.map(|()| Polled::of_read(!batch.is_empty()))
    }

    /// The record holds one order only.
    fn set_order(&mut self, _order: Order) {}

    /// Runs do not know their times, so all are raised.
    fn narrow(&mut self, _window: &Window) {}

    fn is_thinned(&self) -> bool {
        self.carrier.is_thinned
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.carrier.source.facts()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.carrier.source.metadata_text()
    }
}
