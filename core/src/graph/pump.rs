//! Plans a conversion and runs it: one reader, and a writer for each output.

use std::sync::Arc;

use super::{
    Plan, Reader, Split, Target, Written,
    deferred::LateWriter,
    flow::{self, Delivery},
    split::{Splitter, warn_of_stale_parts},
    writer::Finished,
};
use crate::{
    data::Batch,
    diagnostics::{ErrorKind, Result, codes},
    format::{Fit, Order, Source},
    model::Schema,
    origin,
};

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
        target.has_raised_limits = self.reader.about().has_raised_limits;
        target.is_edited = self.reader.about().is_edited;
        target.context.has_spans = self.reader.about().has_spans;
        target.is_capture = self.reader.about().is_capture;
        target.may_gain_traces = self.reader.about().may_gain_traces;
        Arc::make_mut(&mut target.inputs).extend(self.reader.about().inputs.clone());
        self.targets.push(target);
        self
    }

    /// The steps that [`Graph::run`] would take.
    pub fn plan(&self) -> Result<Plan> {
        let (mut plan, fits) = (self.reader.about().plan.clone(), self.fits()?);
        if self.order(&fits) == Order::PerStream && !self.reader.is_always_merged() {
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
    ///
    /// A capture cannot be made again. So each of its parts is in place as soon as it is complete, and if its
    /// input fails, the outputs are kept with what has arrived.
    pub fn run(self) -> Result<Vec<Written>> {
        Self::run_all(vec![self])
    }

    /// Runs `graphs` one after the other, and moves no output into place before all are complete.
    #[doc(hidden)]
    pub fn run_all(mut graphs: Vec<Self>) -> Result<Vec<Written>> {
        Target::check_places(graphs.iter().flat_map(|graph| &graph.targets))?;
        let mut outputs = Outputs::default();
        for graph in &mut graphs {
            graph.write(&mut outputs)?;
        }
        outputs.commit()
    }

    fn write(&mut self, outputs: &mut Outputs) -> Result<()> {
        let fits = self.fits()?;
        self.reader.set_order(self.order(&fits));
        let threads = self.targets.iter().map(|target| target.context.threads).max().unwrap_or(1);
        let schema = Arc::clone(self.reader.schema());
        let open = |(target, fit): (Target, Fit)| match target.split {
            Some(split) => Splitter::new(target, split).map(|it| Branch::Parts(Box::new(it))),
            None => LateWriter::new(target, &schema, fit).map(Branch::Whole),
        };
        let mut writers: Vec<_> = self.targets.iter().cloned().zip(fits).map(open).collect::<Result<_>>()?;
        let mut copy = Batch::default();
        let mut has_events = false;
        let write = |delivery: Delivery<&mut Batch>| {
            let batch = match delivery {
                Delivery::Batch(batch) => batch,
                Delivery::Flush => return writers.iter_mut().try_for_each(Branch::flush),
                Delivery::Watermark(nanos) => return writers.iter_mut().try_for_each(|it| it.reach(nanos)),
            };
            has_events |= batch.events().len() > 0;
            let Some((last, others)) = writers.split_last_mut() else { return Ok(()) };
            for writer in others {
                copy.clone_from(batch);
                writer.write(&mut copy)?;
            }
            last.write(batch)
        };
        let read = flow::run(&mut self.reader, threads, write)?;
        let schema = self.reader.schema();
        let Err(failure) = read else {
            if let Some(mistake) = self.reader.about().filter_mistake.get() {
                self.targets.iter().try_for_each(|target| target.refuse_emptying(mistake))?;
            }
            return outputs.complete(writers, &self.targets, schema);
        };
        // An edit that fails may have missed a secret.
        let is_input_at_fault =
            failure.kind() != ErrorKind::Usage && failure.finding().code != codes::NO_MATCH;
        if self.reader.about().is_capture && has_events && is_input_at_fault {
            outputs.complete(writers, &self.targets, schema)?;
            std::mem::take(outputs).commit()?;
            let has_files = self.targets.iter().any(|target| !target.is_piped());
            return Err(if has_files {
                failure.and_remedy("the output is kept, with all that arrived")
            } else {
                failure
            });
        }
        // A listing shows everything up to the damage.
        for mut writer in writers {
            if writer.is_direct() {
                _ = writer.complete(schema);
            }
        }
        Err(failure)
    }

    fn fits(&self) -> Result<Vec<Fit>> {
        self.targets.iter().map(|target| target.fit(self.reader.schema())).collect()
    }

    fn order(&self, fits: &[Fit]) -> Order {
        let any_merges = self.targets.iter().zip(fits).any(|(target, fit)| target.order(fit) == Order::Trace);
        if any_merges { Order::Trace } else { Order::PerStream }
    }
}

/// The outputs that are complete.
#[derive(Default)]
struct Outputs {
    in_place: Vec<Written>,
    waiting: Vec<Finished>,
    /// Each target that is split, with the number of its parts.
    series: Vec<(Target, usize)>,
}

impl Outputs {
    fn complete(&mut self, writers: Vec<Branch>, targets: &[Target], schema: &Arc<Schema>) -> Result<()> {
        for (writer, target) in writers.into_iter().zip(targets) {
            let (in_place, waiting) = writer.complete(schema)?;
            self.series.extend(target.split.map(|_| (target.clone(), in_place.len() + waiting.len())));
            self.in_place.extend(in_place);
            self.waiting.extend(waiting);
        }
        Ok(())
    }

    fn commit(mut self) -> Result<Vec<Written>> {
        self.in_place.extend(Finished::commit_all(self.waiting)?);
        self.series.iter().for_each(|(target, parts)| warn_of_stale_parts(target, *parts));
        Ok(self.in_place)
    }
}

/// Where the batches for one target go.
enum Branch {
    Whole(LateWriter),
    Parts(Box<Splitter>),
}

impl Branch {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        match self {
            Self::Whole(writer) => writer.take(batch),
            Self::Parts(splitter) => splitter.write(batch),
        }
    }

    /// Nobody sees a file before it is moved into place, so only pipes and devices are flushed.
    fn flush(&mut self) -> Result<()> {
        let Self::Whole(writer) = self else { return Ok(()) };
        writer.direct().filter(|writer| writer.is_piped()).map_or(Ok(()), |writer| writer.flush())
    }

    /// Takes note that no later event is before `nanos`.
    fn reach(&mut self, nanos: i128) -> Result<()> {
        if let Self::Parts(splitter) = self { splitter.reach(nanos) } else { Ok(()) }
    }

    fn is_direct(&mut self) -> bool {
        let Self::Whole(writer) = self else { return false };
        writer.direct().is_some_and(|writer| writer.is_direct())
    }

    /// The outputs that are in place already, and those that are still to be moved there.
    fn complete(self, schema: &Arc<Schema>) -> Result<(Vec<Written>, Vec<Finished>)> {
        match self {
            Self::Whole(writer) => Ok((Vec::new(), vec![writer.complete(schema)?])),
            Self::Parts(splitter) => splitter.complete(schema),
        }
    }
}
