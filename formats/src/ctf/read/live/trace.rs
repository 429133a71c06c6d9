//! A trace whose metadata is still arriving. What the schema has of it stays as it is, and only grows.

use std::{path::PathBuf, sync::Arc};

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Error, Limit, ReadContext, Report, Result, codes,
    model::{ClassId, ClockId, Schema, TraceId},
};

use crate::ctf::{
    dialects,
    hints::{self, Hint, Metadata, TraceHint},
    metadata::tree::TraceClass,
    model,
    read::{program::Program, settings::Settings, traces::covers},
};

pub(super) struct LiveTrace {
    path: String,
    /// What messages call its metadata.
    pub(super) file: PathBuf,
    bytes: Vec<u8>,
    /// How many of `bytes` the last sound parse had.
    parsed: usize,
    has_grown: bool,
    /// Why the metadata so far cannot be used. More of it may mend that.
    pub(super) fault: Option<Error>,
    /// Whether there will be no more of it.
    pub(super) is_complete: bool,
    pub(super) described: Option<Described>,
}

/// A trace as far as it is in the schema.
pub(super) struct Described {
    pub(super) id: TraceId,
    pub(super) program: Arc<Program>,
    pub(super) clocks: Vec<ClockId>,
    pub(super) text: String,
    /// Whether the trace can be written as the metadata has it.
    pub(super) has_hints: bool,
    /// By the ids of the stream class and the event class.
    classes: FxHashMap<(u64, u64), ClassId>,
}

/// Where a trace is described, and how.
pub(super) struct Catalog<'a> {
    pub(super) schema: &'a mut Arc<Schema>,
    pub(super) settings: &'a Settings,
    pub(super) context: &'a ReadContext,
    /// Whether the input has one link and one metadata, from the start.
    pub(super) is_single: bool,
}

impl LiveTrace {
    pub(super) fn new(path: String, file: PathBuf) -> Self {
        let (bytes, fault, described) = (Vec::new(), None, None);
        Self { path, file, bytes, parsed: 0, has_grown: false, fault, is_complete: false, described }
    }

    pub(super) fn add(&mut self, bytes: &[u8], is_anew: bool, context: &ReadContext) -> Result<()> {
        if is_anew {
            self.bytes.clear();
            self.parsed = 0;
        }
        self.bytes.extend_from_slice(bytes);
        self.has_grown |= !bytes.is_empty();
        let fits = context.limits.check(Limit::MetadataSize, self.bytes.len() as u64, "the metadata's size");
        fits.map_err(|error| error.in_file(&self.file))
    }

    pub(super) fn complete(&mut self) {
        self.has_grown |= self.described.is_none() && !self.bytes.is_empty() && !self.is_complete;
        self.is_complete = true;
    }

    /// Adds to the schema what the metadata has gained. Returns whether there is a new program.
    pub(super) fn refresh(&mut self, catalog: Catalog<'_>) -> Result<bool> {
        if !std::mem::take(&mut self.has_grown) {
            return Ok(false);
        }
        let (file, tree) = match self.parse(catalog.context) {
            Ok(parsed) => parsed,
            Err(fault) => {
                self.fault = Some(fault.in_file(&self.file));
                return Ok(false);
            }
        };
        self.fault = None;
        self.parsed = self.bytes.len();
        // Until it has an event class, its environment and clock may be still to come.
        let has_events = tree.streams.iter().any(|stream| !stream.events.is_empty());
        match &self.described {
            None if !has_events && !self.is_complete => return Ok(false),
            Some(old) if covers(&old.program.tree, &tree) => return Ok(false),
            Some(old) if !covers(&tree, &old.program.tree) => {
                let cause = "the metadata has changed classes that it had declared before";
                let error = Error::invalid(codes::BAD_METADATA, cause).remedy("start a new capture");
                return Err(error.in_file(&self.file));
            }
            _ => {}
        }
        self.describe(file, tree, catalog).map(|()| true)
    }

    /// Parses the whole text, or else what is new if that is the whole once more, as after `lttng clear`.
    fn parse(&mut self, context: &ReadContext) -> Result<(Metadata, Arc<TraceClass>)> {
        let parse = |bytes: &[u8], report: &Report| {
            let text = dialects::unpack(bytes, &context.limits)?;
            let tree = Arc::new(dialects::parse(&text, &context.limits, report)?);
            Ok((Metadata::of(text), tree))
        };
        let quiet = Report::default();
        let whole = parse(&self.bytes, &quiet);
        if self.described.is_none()
            && (self.is_complete && whole.is_err() || whole.is_ok() && quiet.count() > 0)
        {
            return parse(&self.bytes, &context.report.for_file(&self.file));
        }
        whole.or_else(|fault: Error| {
            let again = Some(&self.bytes[self.parsed..]).filter(|_| self.parsed > 0);
            let parsed = again.and_then(|bytes| parse(bytes, &quiet).ok()).ok_or(fault)?;
            self.bytes.drain(..self.parsed);
            Ok(parsed)
        })
    }

    fn describe(&mut self, file: Metadata, tree: Arc<TraceClass>, catalog: Catalog<'_>) -> Result<()> {
        let Catalog { schema, settings, context, is_single } = catalog;
        let (schema, old) = (Arc::make_mut(schema), self.described.take());
        let id = old.as_ref().map_or(TraceId(schema.traces().len() as u32), |old| old.id);
        let (mut clocks, mut classes) = old.map(|old| (old.clocks, old.classes)).unwrap_or_default();
        let keys = model::event_classes(&tree).into_iter().map(|(stream, event)| (stream.id, event.id));
        let ids: Vec<_> = (keys.zip(model::classes(&tree, id)))
            .map(|(key, class)| *classes.entry(key).or_insert_with(|| schema.add_class(class)))
            .collect();
        context.limits.check(Limit::Classes, schema.classes().len() as u64, "the number of event classes")?;
        for clock in settings.clocks(&tree).into_iter().skip(clocks.len()) {
            clocks.push(schema.add_clock(clock));
        }
        let program = Arc::new(Program::with_classes(tree, ids.into_iter(), context.limits));
        // Hints list all classes and streams in a reader's order, which late ones would upset.
        let has_hints = is_single
            && program.streams.len() == 1
            && !program.names_senders()
            && settings.time_key.is_none();
        let text = file.text.clone();
        if id.index() == schema.traces().len() {
            let mut trace = model::trace(&program.tree);
            trace.path.clone_from(&self.path);
            if has_hints {
                trace.hints =
                    TraceHint { metadata: vec![file], pieces: vec![hints::Piece::default()], misfit: None }
                        .to_hints();
            }
            schema.add_trace(trace);
        }
        self.described = Some(Described { id, program, clocks, text, has_hints, classes });
        Ok(())
    }

    /// Why the events that have arrived cannot be read.
    pub(super) fn lack(&self) -> Error {
        let missing = || {
            Error::invalid(codes::MISSING_METADATA, "there are events, but no metadata for them")
                .in_file(&self.file)
        };
        self.fault.clone().unwrap_or_else(missing)
    }
}
