//! The source: takes records in until some are due, and passes those on as events.

use std::{path::PathBuf, sync::Arc, time::Duration};

use tracebridge_core::{
    Batch, Error, ErrorKind, Input, Patience, Polled, ReadContext, Result, Scratch, Source,
    model::{Mark, Schema},
};

use super::{
    NAME,
    container::Container,
    events::Events,
    intake::{Intake, Step},
    queue::{Budget, Queue},
};
use crate::shared::tracepoints;

pub struct Reader {
    /// By part.
    names: Vec<PathBuf>,
    files: Vec<PathBuf>,
    form: &'static str,
    context: ReadContext,
    intake: Intake,
    events: Events,
    /// The records up to this time can be passed on.
    due: Option<u64>,
    /// How the intake has ended, if it has. An error waits until the records before it are passed on.
    ending: Option<Result<()>>,
    /// The bytes that salvage has skipped since the last mark.
    gap: Option<u64>,
    _scratch: Option<Scratch>,
}

impl Reader {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        Self::with_budget(input, context, Budget::default())
    }

    pub fn with_budget(input: &Input, context: &ReadContext, budget: Budget) -> Result<Self> {
        let mut context = context.clone();
        context.report = context.report.for_file(&input.name);
        let Container { session, parts, form, files, scratch } =
            Container::open(input, &context).map_err(tracepoints::beyond_salvage)?;
        let queue = Queue::new(
            parts.iter().map(|part| part.file.clone()).collect(),
            context.temp_dir.clone(),
            budget,
        );
        let names = parts.iter().map(|part| part.name.clone()).collect();
        let mut intake = Intake::new(parts, session, queue, context.clone());
        // A pipe tells of its machine and its clock before the first record of the kernel.
        let mut gap = None;
        while form == "pipe" && !intake.queue.has_begun() {
            match intake.step(None)? {
                Step::Gap(bytes) => *gap.get_or_insert(0) += bytes,
                Step::End => break,
                Step::Records | Step::Idle => {}
            }
        }
        let mut schema = Schema::default();
        schema.add_trace(tracepoints::trace(NAME, "perf", intake.session.environment.clone()));
        schema.add_clock(intake.session.clock());
        let events = Events::new(schema, context.clone());
        Ok(Self {
            names,
            files,
            form,
            context,
            intake,
            events,
            due: None,
            ending: None,
            gap,
            _scratch: scratch,
        })
    }

    fn fill(&mut self, batch: &mut Batch, patience: Patience) -> Result<Polled> {
        loop {
            if let Some(bytes) = self.gap.take() {
                batch.push_mark(Mark::gap(None, bytes));
            }
            if batch.is_full() || self.pass_on(batch)? {
                return Ok(Polled::Batch);
            }
            if let Some(ending) = &self.ending {
                self.events.finish(batch);
                return ending.clone().map(|()| Polled::End);
            }
            let step = self.intake.step(Some(patience.deadline(batch)));
            // Only for somebody who is waiting may the order depend on when the records come.
            self.due = self.intake.queue.take_promise(step == Ok(Step::Idle) && self.context.prompt);
            match step {
                Ok(Step::Idle) if self.due.is_none() => return Ok(Polled::Idle { watermark: None }),
                Ok(Step::Records | Step::Idle) => {}
                Ok(Step::Gap(bytes)) => self.gap = Some(bytes),
                Ok(Step::End) | Err(_) => {
                    self.ending = Some(step.map(drop));
                    self.due = Some(u64::MAX);
                }
            }
        }
    }

    /// Appends the records that are due. Returns whether the batch got full first.
    fn pass_on(&mut self, batch: &mut Batch) -> Result<bool> {
        let Some(limit) = self.due else { return Ok(false) };
        let Intake { session, queue, .. } = &mut self.intake;
        self.events.follow(session)?;
        self.events.first_time = queue.first_time;
        let is_full = queue.drain(limit, session, |record, place| {
            if let Err(error) = self.events.put(record, session, batch) {
                let error = error.in_file(&self.names[place.part]).at_byte(place.offset);
                skip_record(error, record.header.size as u64, &self.context, batch)?;
            }
            Ok(!batch.is_full())
        })?;
        self.due = is_full.then_some(limit);
        Ok(is_full)
    }
}

#[cold]
fn skip_record(error: Error, size: u64, context: &ReadContext, batch: &mut Batch) -> Result<()> {
    batch.rollback();
    if error.kind() != ErrorKind::Invalid {
        return Err(error);
    }
    context.report.damage(error.skipping(size, 1))?;
    batch.push_mark(Mark::gap(None, size));
    Ok(())
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        &self.events.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        let filled = self.fill(batch, Patience::new(patience));
        batch.set_schema(&self.events.schema);
        let polled = filled.map_err(|error| error.in_file(&self.names[0]))?;
        Ok(if batch.is_empty() { polled } else { Polled::Batch })
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let session = &self.intake.session;
        vec![
            ("form", self.form.to_owned()),
            ("compression", if session.is_compressed { "zstd" } else { "none" }.to_owned()),
            ("byte order", session.endian.name().to_owned()),
        ]
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.intake.session.kernel.text()
    }

    fn files(&self) -> Vec<PathBuf> {
        self.files.clone()
    }
}
