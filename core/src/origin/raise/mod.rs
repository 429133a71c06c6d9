//! Turns a lowered trace back into the original one, run by run.
//!
//! In a sound file each run's events follow those of the run before, so runs are raised on the pool.
//! Salvage has to search for them, and goes through the runs one after another.

mod align;
mod carrier;
mod reorder;
mod run;
mod stored;
mod values;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub(super) use self::carrier::{Carrier, Next};
use self::{
    align::Span,
    reorder::Reorder,
    run::{Job, RunRaiser},
};
use super::{
    facts::Run,
    mismatch,
    record::{Additions, Closing, Lowered, from_json},
    segment::Kind,
};
use crate::{
    data::Batch,
    diagnostics::{Error, Result, codes},
    exec::Workers,
    format::{Order, Polled, Upstream, Window},
    model::{Mark, MarkKind, Schema},
};

/// How many events beyond its own a damaged run is looked for in: two whole runs.
const SEARCH_AHEAD: usize = 8192;

pub(super) struct Raising {
    carrier: Carrier,
    /// The schema of the entries that were passed on, and that of the runs that were read.
    schema: Arc<Schema>,
    schema_ahead: Arc<Schema>,
    workers: Workers<Job, (Job, Result<Option<Error>>)>,
    jobs_out: usize,
    /// The run that waits for its stored events, and how many it lacks.
    gathering: Option<(Job, usize)>,
    spare: Vec<Job>,
    /// Present under salvage.
    salvager: Option<RunRaiser>,
    reorder: Reorder,
    /// How the record ended. That is acted on when the runs before it have been passed on.
    ending: Option<Result<Option<Closing>>>,
    is_closed: bool,
    /// Present if a window reads only some sections: how many stored events are still to come.
    events_left: Option<u64>,
}

impl Raising {
    pub(super) fn new(carrier: Carrier, schema: Arc<Schema>, lowered: &Lowered) -> Self {
        let context = &carrier.context;
        let new_raiser = RunRaiser::maker(lowered, context);
        let salvager = context.report.is_salvaging().then(&new_raiser);
        let workers = Workers::new(context.threads, move || {
            let mut raiser = new_raiser();
            move |mut job: Job| {
                let damage = raiser.raise_job(&mut job);
                (job, damage)
            }
        });
        Self {
            reorder: Reorder::new(context),
            carrier,
            schema_ahead: Arc::clone(&schema),
            schema,
            workers,
            jobs_out: 0,
            gathering: None,
            spare: Vec::new(),
            salvager,
            ending: None,
            is_closed: false,
            events_left: None,
        }
    }

    fn fill(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        let start = Instant::now();
        while batch.is_empty() && !self.is_closed {
            while self.ending.is_none() && !self.workers.is_busy() && batch.is_empty() {
                // Waiting for input must not hold back the runs that are ready.
                let patience =
                    if self.jobs_out > 0 { Duration::ZERO } else { patience.saturating_sub(start.elapsed()) };
                match self.read_on(batch, patience) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) if self.jobs_out == 0 => return Err(error),
                    Err(error) => self.ending = Some(Err(error)),
                }
            }
            if let Some((job, damage)) = self.workers.next_result() {
                self.deliver(job, damage, batch)?;
            } else if let Some(ending) = self.ending.take() {
                let closing = ending?;
                // A pipe may stay open after the record's end, and the events so far must not wait for it.
                if closing.is_some() && self.events_left.is_none() && !self.carrier.read_to_end(patience) {
                    self.ending = Some(Ok(closing));
                    return Ok(if batch.is_empty() {
                        Polled::Idle { watermark: None }
                    } else {
                        Polled::Batch
                    });
                }
                self.close(closing, batch)?;
            } else if batch.is_empty() {
                return Ok(Polled::Idle { watermark: None });
            }
        }
        if batch.is_empty() {
            self.reorder.give(batch)?;
        }
        Ok(Polled::of_read(!batch.is_empty()))
    }

    /// Takes one step through the record. Returns false if the input is idle.
    fn read_on(&mut self, batch: &mut Batch, patience: Duration) -> Result<bool> {
        if let Some((mut job, mut lacking)) = self.gathering.take() {
            if !self.carrier.gather(&mut job.stored, &mut lacking, patience) {
                self.gathering = Some((job, lacking));
                return Ok(false);
            }
            job.has_source_failed = self.carrier.has_failed();
            self.workers.submit(job);
            self.jobs_out += 1;
            return Ok(true);
        }
        match self.carrier.segment(patience)? {
            Next::Idle => return Ok(false),
            Next::Segment(Kind::Run, payload) => self.start_run(payload, batch)?,
            Next::Segment(Kind::Closing, payload) => {
                self.ending = Some(from_json(&payload, &self.carrier.context.limits).map(Some));
            }
            // The first section starts with the opening.
            Next::Segment(Kind::Opening | Kind::Parts, _) if self.events_left.is_some() => {}
            Next::Segment(Kind::Opening | Kind::Parts, _) => {
                self.carrier.damage(mismatch("the origin record starts over"))?
            }
            Next::Missing => self.ending = Some(Ok(None)),
        }
        Ok(true)
    }

    fn start_run(&mut self, payload: Vec<u8>, batch: &mut Batch) -> Result<()> {
        let run = Run::read(&payload)?;
        match &mut self.events_left {
            Some(left) => *left = left.wrapping_sub(run.stored_events as u64),
            None if run.additions.is_empty() => {}
            None => self.extend_schema(from_json(run.additions, &self.carrier.context.limits)?)?,
        }
        if self.salvager.is_some() {
            return self.salvage_run(&run, batch);
        }
        let lacking = run.stored_events;
        let mut job = self.spare.pop().unwrap_or_default();
        job.payload = payload;
        job.raised.clear();
        job.raised.set_schema(&self.schema_ahead);
        self.gathering = Some((job, lacking));
        Ok(())
    }

    fn deliver(&mut self, mut job: Job, damage: Result<Option<Error>>, batch: &mut Batch) -> Result<()> {
        self.jobs_out -= 1;
        self.schema = Arc::clone(job.raised.schema());
        std::mem::swap(batch, &mut job.raised);
        job.stored.drain(..).for_each(|(stored, _)| self.carrier.recycle(stored));
        self.reorder.take(batch, &job.positions)?;
        match damage? {
            Some(damage) if job.has_source_failed => self.carrier.damage(damage)?,
            Some(damage) => self.carrier.own_damage(damage)?,
            None => {}
        }
        self.spare.push(job);
        Ok(())
    }

    fn salvage_run(&mut self, run: &Run<'_>, batch: &mut Batch) -> Result<()> {
        let raiser = self.salvager.as_mut().expect("only salvage comes here");
        self.schema = Arc::clone(&self.schema_ahead);
        raiser.stored.fill(run.stored_events, &mut self.carrier);
        let mut spans = raiser.find(run);
        let is_whole = run::is_whole(run, &spans);
        if !is_whole {
            raiser.stored.fill(run.stored_events + SEARCH_AHEAD, &mut self.carrier);
            spans = raiser.find(run);
        }
        let mut positions = Vec::new();
        batch.set_schema(&self.schema);
        let lost = raiser.raise_entries(run, &spans, batch, &mut positions)?;
        raiser.stored.consume(spans.last().map_or(0, Span::found_end));
        self.reorder.take(batch, &positions)?;
        run::damage(run, lost, is_whole).map_or(Ok(()), |damage| self.carrier.damage(damage))
    }

    fn close(&mut self, closing: Option<Closing>, batch: &mut Batch) -> Result<()> {
        self.is_closed = true;
        match (self.events_left, closing) {
            (Some(0), _) => self.carrier.pass_on_failure()?,
            (Some(_), _) => {
                self.carrier.damage(mismatch("the file was changed: it no longer fits its index"))?
            }
            (None, Some(closing)) => {
                self.carrier.close(&closing)?;
                self.extend_schema(closing.schema)?;
            }
            (None, None) => {
                self.carrier.damage_of_missing_end()?;
                while !self.carrier.read_to_end(Duration::from_secs(1)) {}
                batch.push_mark(Mark::new(MarkKind::Gap, None));
            }
        }
        self.schema = Arc::clone(&self.schema_ahead);
        Ok(())
    }

    /// Salvage can step over additions that do not fit, and over no other error.
    fn extend_schema(&mut self, additions: Additions) -> Result<()> {
        match additions.apply(&mut self.schema_ahead, &self.carrier.context.limits) {
            Err(error) if error.finding().code == codes::ORIGIN_MISMATCH => self.carrier.damage(error),
            outcome => outcome,
        }
    }

    /// Goes by the index from here on, if the record has one and the carrier can seek.
    fn use_index(&mut self, window: &Window) -> Option<()> {
        let index = self.carrier.find_closing()?.index?;
        let (sections, stored_events) = index.sections_for(window)?;
        let mut schema = Arc::clone(&self.schema);
        index.schema.apply(&mut schema, &self.carrier.context.limits).ok()?;
        self.carrier.read_only(&sections).then(|| {
            self.schema_ahead = Arc::clone(&schema);
            self.schema = schema;
            self.events_left = Some(stored_events);
            self.reorder.is_needless = index.in_order;
        })
    }
}

impl Upstream for Raising {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        let outcome = self.fill(batch, patience);
        batch.set_schema(&self.schema);
        outcome
    }

    /// The record holds one order only.
    fn set_order(&mut self, _order: Order) {}

    /// Salvage trusts no index.
    fn narrow(&mut self, window: &Window) {
        if self.salvager.is_none() && self.events_left.is_none() {
            self.use_index(window);
        }
    }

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
