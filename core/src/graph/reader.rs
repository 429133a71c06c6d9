//! The input side of the graph: an open trace, and what is known about it.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{Plan, losses::losses, pieces::Piece, stage_runner::StageRunner};
use crate::{
    data::Batch,
    diagnostics::{Error, Result},
    format::{Order, Polled, ReadContext, Registry, Source, Stage, Upstream, Window, upstream},
    io::{Inputs, Scratch, Streamed},
    model::Schema,
    stages::EditSummary,
};

/// Opens the same trace once more, without a word to the user.
pub(super) type Reopen = Arc<dyn Fn() -> Result<Box<dyn Upstream>> + Send + Sync>;

/// A trace that is open for reading: unpacked, recognised, raised and filtered.
pub struct Reader {
    source: Box<dyn Upstream>,
    /// Batches that were read early, to see how the trace starts.
    peeked: VecDeque<Batch>,
    about: About,
}

/// What a reader knows beside its events.
#[derive(Default)]
pub(super) struct About {
    pub(super) format: &'static str,
    /// What the user calls it, unless it is made of several inputs.
    pub(super) name: Option<PathBuf>,
    pub(super) facts: Vec<(&'static str, String)>,
    /// What its format advises if its clock relates to no other.
    pub(super) clock_remedy: Option<&'static str>,
    pub(super) plan: Plan,
    /// What no output may replace.
    pub(super) inputs: Inputs,
    /// Whether some input may be over the default limits.
    pub(super) has_raised_limits: bool,
    /// Present while it is one stored trace as it is, which could be a piece of a larger one.
    pub(super) piece: Option<Piece>,
    /// The bytes of the inputs on disk, and the other inputs.
    pub(super) size: u64,
    pub(super) streamed: Vec<Streamed>,
    /// Whether some input may keep us waiting, and whether it may also never end.
    pub(super) is_live: bool,
    pub(super) is_capture: bool,
    /// Whether its schema may gain traces after the start, as when a process joins a session.
    pub(super) may_gain_traces: bool,
    pub(super) has_datagrams: bool,
    pub(super) thinned: bool,
    pub(super) is_edited: bool,
    /// Whether its threads have been found, and its spans joined.
    pub(super) has_spans: bool,
    /// Whether every source can skip classes, and no stage stands between.
    pub(super) skips_classes: bool,
    /// Set at the end if a filter has let no event pass, and names something that the trace lacks.
    pub(super) filter_mistake: Arc<OnceLock<Error>>,
    pub(super) edit_summary: Option<EditSummary>,
    /// The formats that patch their hints after an edit.
    pub(super) registry: Registry,
    /// Whether a stage has the streams merged, whatever the outputs need.
    pub(super) needs_trace_order: bool,
    /// The settings that it was opened with, for stages and for warning of the tracer's losses.
    pub(super) context: Option<ReadContext>,
    pub(super) reopen: Option<Reopen>,
    pub(super) scratch: Vec<Scratch>,
}

impl About {
    /// Takes in what is known of one more input.
    pub(super) fn absorb(&mut self, other: About) {
        self.skips_classes = other.skips_classes && (self.skips_classes || self.plan.last().is_none());
        self.name = other.name.filter(|_| self.plan.last().is_none());
        self.format = other.format;
        self.clock_remedy = self.clock_remedy.or(other.clock_remedy);
        self.facts = other.facts;
        self.context = other.context;
        self.needs_trace_order |= other.needs_trace_order;
        self.plan.append(other.plan);
        self.inputs.extend(other.inputs);
        self.has_raised_limits |= other.has_raised_limits;
        self.size += other.size;
        self.streamed.extend(other.streamed);
        self.is_live |= other.is_live;
        self.is_capture |= other.is_capture;
        self.may_gain_traces |= other.may_gain_traces;
        self.has_datagrams |= other.has_datagrams;
        self.thinned |= other.thinned;
        self.is_edited |= other.is_edited;
        if !other.registry.formats().is_empty() {
            self.registry = other.registry;
        }
        self.scratch.extend(other.scratch);
    }
}

impl Reader {
    /// Reads from any source. `label` says what it is, for `--explain`.
    pub fn from_source(label: &str, source: impl Source + 'static) -> Self {
        let mut about = About { thinned: source.is_thinned(), ..About::default() };
        about.plan.then(label);
        Self::assemble(upstream(Box::new(source)), about)
    }

    /// Passes the trace through `stage`.
    pub fn then(self, stage: impl Stage + 'static) -> Result<Self> {
        let mut about = About::default();
        let source = self.into_member(&mut about);
        Some(stage.describe())
            .filter(|step| !step.is_empty())
            .into_iter()
            .for_each(|step| about.plan.then(step));
        let effects = stage.effects();
        about.thinned |= effects.drops_events;
        about.needs_trace_order |= effects.needs_trace_order;
        about.skips_classes = false;
        about.reopen = None;
        about.piece = None;
        let mut runner =
            StageRunner::new(source, Box::new(stage), &about.context.clone().unwrap_or_default())?;
        runner.is_live = about.is_live;
        Ok(Self::assemble(Box::new(runner), about))
    }

    /// The name of the format that it is stored in; empty if it is not one stored trace.
    pub fn format(&self) -> &'static str {
        self.about.format
    }

    /// The bytes that there are to read, after unpacking. Of a pipe, those that have come so far.
    ///
    /// Until a compressed file is read, this costs a pass over it. [`crate::ReadContext::bytes_expected`] is free.
    pub fn size(&self) -> u64 {
        self.about.size + self.about.streamed.iter().map(Streamed::size).sum::<u64>()
    }

    pub(super) fn assemble(source: Box<dyn Upstream>, about: About) -> Self {
        Self { source, peeked: VecDeque::new(), about }
    }

    /// Becomes the input of a further reader, which takes over what is known in `about`.
    pub(super) fn into_member(mut self, about: &mut About) -> Box<dyn Upstream> {
        std::mem::swap(&mut self.about, about);
        self.about.name.clone_from(&about.name);
        upstream(Box::new(self))
    }

    pub(super) fn about(&self) -> &About {
        &self.about
    }

    pub(super) fn about_mut(&mut self) -> &mut About {
        &mut self.about
    }

    /// Whether its streams come merged, whatever order is asked for.
    pub(super) fn is_always_merged(&self) -> bool {
        self.about.needs_trace_order || self.about.is_capture || !self.peeked.is_empty()
    }

    pub(super) fn name(&self) -> &Path {
        self.about.name.as_deref().unwrap_or(Path::new("trace"))
    }

    /// Reads ahead until `find` finds something. The batches are still to come.
    pub(super) fn peek<T>(&mut self, mut find: impl FnMut(&Batch) -> Option<T>) -> Result<Option<T>> {
        let mut found = self.peeked.iter().find_map(&mut find);
        while found.is_none() {
            let mut batch = Batch::default();
            if !self.source.read(&mut batch).map_err(|error| self.name_file(error))? {
                break;
            }
            found = find(&batch);
            self.peeked.push_back(batch);
        }
        Ok(found)
    }

    pub(super) fn name_file(&self, error: Error) -> Error {
        match &self.about.name {
            Some(name) => error.in_file(name),
            None => error,
        }
    }
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        self.source.schema()
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        self.about.piece = None;
        let outcome = match self.peeked.pop_front() {
            Some(peeked) => {
                *batch = peeked;
                batch.set_schema(self.source.schema());
                Ok(Polled::Batch)
            }
            None => self.source.poll(batch, patience),
        };
        if let Some(context) = &self.about.context {
            losses(batch, self.about.has_datagrams)
                .for_each(|loss| context.report.warn(self.name_file(loss)));
        }
        outcome.map_err(|error| self.name_file(error))
    }

    fn set_order(&mut self, order: Order) {
        if self.peeked.is_empty() && !self.about.is_capture {
            self.source.set_order(order);
        }
    }

    fn narrow(&mut self, window: &Window) {
        if self.peeked.is_empty() {
            self.source.narrow(window);
        }
    }

    fn is_thinned(&self) -> bool {
        self.about.thinned
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        [self.about.facts.clone(), self.source.facts()].concat()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.source.metadata_text()
    }
}
