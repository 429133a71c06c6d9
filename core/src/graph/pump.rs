//! Plans a conversion, and moves its batches from the reader to the writers.

use std::{
    sync::{Arc, mpsc},
    thread,
};

use super::{Plan, Reader, Split, Target, Writer, Written, split::Splitter, writer::Finished};
use crate::{
    data::Batch,
    diagnostics::Result,
    format::{Fit, Order, Source},
    model::Schema,
    origin,
};

/// Batches that the reading thread may be ahead.
const READ_AHEAD: usize = 4;

/// One reader and any number of outputs, written in one pass.
pub struct Graph {
    reader: Reader,
    targets: Vec<Target>,
}

impl Graph {
    /// A graph that has no output yet.
    pub fn new(reader: Reader) -> Self {
        Self { reader, targets: Vec::new() }
    }

    /// Adds an output.
    #[must_use]
    pub fn to(mut self, mut target: Target) -> Self {
        target.context.thinned |= self.reader.about().thinned;
        self.targets.push(target);
        self
    }

    /// The steps that [`Graph::run`] would take.
    pub fn plan(&self) -> Result<Plan> {
        let (mut plan, fits) = (self.reader.about().plan.clone(), self.fits()?);
        if self.order(&fits) == Order::PerStream {
            plan.then("keep the streams apart: nothing needs them merged");
        }
        let trunk = plan.last();
        for (target, fit) in self.targets.iter().zip(&fits) {
            let mut steps = Vec::from_iter(target.split.map(Split::describe));
            steps.extend(origin::describe(fit, target.plain));
            steps.push(format!("write {} as {}", target.name().display(), target.format.info().name));
            steps.extend(target.verify.then(|| "read it back and compare".to_owned()));
            let mut steps = steps.into_iter();
            plan.after(trunk, steps.next().unwrap_or_default());
            steps.for_each(|step| plan.then(step));
        }
        Ok(plan)
    }

    /// Converts. No output is moved into place before all are complete.
    pub fn run(mut self) -> Result<Vec<Written>> {
        self.targets.iter().try_for_each(|target| target.check_place(&self.reader.about().paths))?;
        let fits = self.fits()?;
        self.reader.set_order(self.order(&fits));
        let in_parallel = self.targets.iter().any(|target| target.context.threads > 1);
        let schema = Arc::clone(self.reader.schema());
        let open = |(target, fit): (Target, Fit)| match target.split {
            Some(split) => {
                Splitter::new(target, split, &self.reader.about().paths).map(|it| Outlet::Parts(Box::new(it)))
            }
            None => Writer::fitted(target, &schema, fit).map(|it| Outlet::Whole(Box::new(it))),
        };
        let mut writers: Vec<_> = self.targets.into_iter().zip(fits).map(open).collect::<Result<_>>()?;
        let mut copy = Batch::default();
        let write = |batch: &mut Batch| {
            let Some((last, others)) = writers.split_last_mut() else { return Ok(()) };
            for writer in others {
                copy.clone_from(batch);
                writer.write(&mut copy)?;
            }
            last.write(batch)
        };
        let read =
            if in_parallel { pump_ahead(&mut self.reader, write) } else { pump(&mut self.reader, write) }?;
        let schema = self.reader.schema();
        if let Err(failure) = read {
            // A listing shows everything up to the damage.
            writers.into_iter().filter(Outlet::is_direct).for_each(|writer| _ = writer.complete(schema));
            return Err(failure);
        }
        let finished: Vec<_> =
            writers.into_iter().map(|writer| writer.complete(schema)).collect::<Result<_>>()?;
        finished.into_iter().flatten().map(Finished::commit).collect()
    }

    fn fits(&self) -> Result<Vec<Fit>> {
        self.targets.iter().map(|target| target.fit(self.reader.schema())).collect()
    }

    fn order(&self, fits: &[Fit]) -> Order {
        let any_merges = self.targets.iter().zip(fits).any(|(target, fit)| target.order(fit) == Order::Trace);
        if any_merges { Order::Trace } else { Order::PerStream }
    }
}

/// Where the batches for one target go.
enum Outlet {
    Whole(Box<Writer>),
    Parts(Box<Splitter>),
}

impl Outlet {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        match self {
            Self::Whole(writer) => writer.write(batch),
            Self::Parts(splitter) => splitter.write(batch),
        }
    }

    fn is_direct(&self) -> bool {
        matches!(self, Self::Whole(writer) if writer.is_direct())
    }

    fn complete(self, schema: &Arc<Schema>) -> Result<Vec<Finished>> {
        match self {
            Self::Whole(writer) => Ok(vec![writer.complete(schema)?]),
            Self::Parts(splitter) => splitter.complete(schema),
        }
    }
}

/// The outer error is a writer's, the inner one the reader's.
type Pumped = Result<Result<()>>;

fn pump(reader: &mut Reader, mut write: impl FnMut(&mut Batch) -> Result<()>) -> Pumped {
    let mut batch = Batch::default();
    loop {
        let outcome = reader.read(&mut batch);
        if !batch.is_empty() {
            write(&mut batch)?;
        }
        if outcome != Ok(true) {
            return Ok(outcome.map(drop));
        }
    }
}

/// Like [`pump`], with the reader on a thread of its own.
fn pump_ahead(reader: &mut Reader, mut write: impl FnMut(&mut Batch) -> Result<()>) -> Pumped {
    thread::scope(|scope| {
        let (send_full, full) = mpsc::sync_channel(READ_AHEAD);
        let (send_spare, spare) = mpsc::channel();
        let reading = thread::Builder::new().spawn_scoped(scope, move || {
            pump(reader, |batch| {
                let next = std::mem::replace(batch, spare.try_recv().unwrap_or_default());
                // The writing side hangs up only when it has an error of its own to report.
                send_full.send(next).map_err(|_| std::io::Error::other("the output has stopped").into())
            })
        })?;
        for mut batch in full {
            write(&mut batch)?;
            _ = send_spare.send(batch);
        }
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
