//! Writes a recipe's trace through the graph, damages it on request, and states the answers.
//!
//! Both extras work by standing in for the target's format. So the damage is done before the
//! output is moved into place, and the answers are what that format's sink is given, or what is
//! read back from it.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use super::{Damage, Harm, Recipe};
use crate::{
    data::Batch,
    diagnostics::{Error, Result},
    format::{
        Confidence, Fit, Format, FormatInfo, Limits, Order, Output, Probe, ReadContext, Sink, Source,
        Storage, WriteContext,
    },
    graph::{Graph, Plan, Reader, Target, Written},
    io::{Input, Scratch},
    model::{Schema, StreamId},
};

/// A trace to be made for somebody's tests.
#[derive(Clone)]
#[non_exhaustive]
pub struct Fixture {
    /// Its events.
    pub recipe: Recipe,
    /// Where and how it is written.
    pub target: Target,
    /// How it is broken afterwards.
    pub damage: Option<Damage>,
    /// Where its intact events are listed, after a line of JSON about any damage.
    pub answers: Option<Target>,
    /// In whose terms they are listed.
    pub answer_form: AnswerForm,
}

/// The terms in which answers list events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AnswerForm {
    /// As the generator hands them to the format's writer. No reader has a part in them.
    #[default]
    Given,
    /// As a reader finds them in the undamaged fixture, with the format's own names, streams and types.
    Stored,
}

impl Fixture {
    /// An undamaged fixture without answers. Its target is made plain: it gets no origin record.
    pub fn new(recipe: Recipe, mut target: Target) -> Self {
        target.plain = true;
        Self { recipe, target, damage: None, answers: None, answer_form: AnswerForm::default() }
    }

    /// The steps that write it, before any damage.
    pub fn plan(&self) -> Result<Plan> {
        self.graph_to(self.target.clone())?.plan()
    }

    /// Writes the trace, and then its answers.
    pub fn write(&self) -> Result<(Written, Option<Harm>)> {
        if self.answers.is_some() && self.answer_form == AnswerForm::Stored {
            self.check_stored_answers()?;
        }
        Target::check_places([&self.target].into_iter().chain(&self.answers))?;
        let mut target = self.target.clone();
        let harm = Arc::new(OnceLock::new());
        if let Some(damage) = &self.damage {
            if target.verify {
                return Err(Error::usage("a damaged trace cannot be verified").remedy("leave out --verify"));
            }
            target.format = self.stand_in(Role::Damage(damage.clone(), Arc::clone(&harm)));
        }
        let written = self.graph_to(target)?.run()?.remove(0);
        if let Some(answers) = &self.answers {
            self.write_answers(answers, harm.get().cloned())?;
        }
        Ok((written, harm.get().cloned()))
    }

    fn check_stored_answers(&self) -> Result<()> {
        let info = self.target.format.info();
        let cause = match (info.reads, &self.damage) {
            (false, _) => format!("`{}` is not read, so it has no stored answers", info.name),
            (true, Some(_)) if !self.target.plain => {
                "a damaged fixture with an origin record has no stored answers".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Error::usage(cause).remedy("leave out --expect-form"))
    }

    fn write_answers(&self, answers: &Target, harm: Option<Harm>) -> Result<()> {
        // The first pass has given every warning.
        let context = WriteContext { report: Default::default(), ..self.target.context.clone() };
        let mut target = answers.clone();
        target.context = context.clone();
        target.plain = self.target.plain;
        target.split = self.target.split;
        target.verify = false;
        if self.answer_form == AnswerForm::Given {
            target.format = self.stand_in(Role::Answers(Box::new(answers.clone()), harm, AnswerForm::Given));
            return self.graph_to(target)?.run().map(drop);
        }
        // The fixture itself may be damaged, or gone down a pipe.
        let scratch = Scratch::in_temp_dir(&context.temp_dir)?;
        let (path, format) = (scratch.path().join("whole"), self.target.format.info().name);
        let mut whole = Target::new(&self.target.registry, &path, Some(format))?;
        whole.context = context;
        whole.plain = self.target.plain;
        whole.sync = false;
        let mut reading = whole.read_back_context(Limits::none());
        reading.as_stored = !whole.plain;
        self.graph_to(whole)?.run()?;
        target.format = self.stand_in(Role::Answers(Box::new(answers.clone()), harm, AnswerForm::Stored));
        Graph::new(Reader::open(&self.target.registry, &path, &reading)?).to(target).run().map(drop)
    }

    fn graph_to(&self, mut target: Target) -> Result<Graph> {
        let format = target.format.info().name;
        // A native file would not give back the recipe's own schema, as an origin record promises.
        target.context.made_up = target.plain && self.recipe.is_native_to(format);
        let source = self.recipe.source_as(if target.context.made_up { format } else { "" })?;
        target.context.layouts = source.layouts();
        target.plain = target.plain && !self.is_unreadable_if_plain(source.schema());
        Ok(Graph::new(Reader::from_source("generate events from the recipe", source)).to(target))
    }

    /// Whether the format has a record of its own, without which it is only a view.
    fn is_unreadable_if_plain(&self, schema: &Schema) -> bool {
        let fit = |plain| {
            let context = WriteContext { plain, report: Default::default(), ..self.target.context.clone() };
            self.target.format.fit(schema, &context).ok()
        };
        fit(true) == Some(Fit::View) && fit(false) == Some(Fit::Exact)
    }

    fn stand_in(&self, role: Role) -> Arc<dyn Format> {
        Arc::new(StandIn { format: Arc::clone(&self.target.format), role })
    }
}

/// Asks for a trace in just the shape that `format` asks for, and has another sink.
struct StandIn {
    format: Arc<dyn Format>,
    role: Role,
}

enum Role {
    Damage(Damage, Arc<OnceLock<Harm>>),
    Answers(Box<Target>, Option<Harm>, AnswerForm),
}

impl StandIn {
    /// Such events have the format's shape already.
    fn lists_stored_events(&self) -> bool {
        matches!(self.role, Role::Answers(.., AnswerForm::Stored))
    }
}

impl Format for StandIn {
    fn info(&self) -> FormatInfo {
        let info = self.format.info();
        let storage = if matches!(self.role, Role::Answers(..)) { Storage::File } else { info.storage };
        // What it writes is not meant to be read back.
        FormatInfo { storage, reads: false, ..info }
    }

    fn probe(&self, probe: Probe<'_>) -> Confidence {
        self.format.probe(probe)
    }

    fn open(&self, input: &Input, context: &ReadContext) -> Result<Box<dyn Source>> {
        self.format.open(input, context)
    }

    fn fit(&self, schema: &Schema, context: &WriteContext) -> Result<Fit> {
        if self.lists_stored_events() { Ok(Fit::View) } else { self.format.fit(schema, context) }
    }

    fn warn_of_misfit(&self, schema: &Schema, fit: &Fit, context: &WriteContext) {
        self.format.warn_of_misfit(schema, fit, context);
    }

    fn advice(&self, schema: &Schema, fit: &Fit, context: &WriteContext) -> Option<String> {
        self.format.advice(schema, fit, context)
    }

    fn order(&self, fit: &Fit) -> Order {
        if self.lists_stored_events() { Order::Trace } else { self.format.order(fit) }
    }

    fn create(
        &self,
        output: Output,
        schema: &Arc<Schema>,
        fit: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        match &self.role {
            Role::Damage(damage, harm) => {
                let (output, path, relay) = match output {
                    Output::Folder(folder) => (Output::Folder(folder.clone()), folder, None),
                    Output::Stream(out) => {
                        let scratch = Scratch::in_temp_dir(&context.temp_dir)?;
                        let path = scratch.path().join("whole");
                        (Output::Stream(Box::new(File::create(&path)?)), path, Some((out, scratch)))
                    }
                };
                let sink = self.format.create(output, schema, fit, context)?;
                let (format, damage, harm) = (Arc::clone(&self.format), damage.clone(), Arc::clone(harm));
                Ok(Box::new(DamagingSink { sink, format, damage, harm, path, relay }))
            }
            Role::Answers(answers, harm, _) => {
                let mut out = output.into_stream()?;
                harm.iter().try_for_each(|harm| writeln!(out, "{}", harm.to_json()))?;
                let sink =
                    answers.format.create(Output::Stream(out), schema, &Fit::View, &answers.context)?;
                Ok(Box::new(AnswersSink {
                    sink,
                    harm: harm.clone(),
                    positions: HashMap::new(),
                    kept: Batch::default(),
                }))
            }
        }
    }
}

/// The format's own sink, which damages what it wrote when it has finished.
struct DamagingSink {
    sink: Box<dyn Sink>,
    format: Arc<dyn Format>,
    damage: Damage,
    harm: Arc<OnceLock<Harm>>,
    path: PathBuf,
    /// A stream cannot be changed afterwards, so it gets a copy of the file at `path`.
    relay: Option<(Box<dyn Write + Send>, Scratch)>,
}

impl Sink for DamagingSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.sink.write(batch)
    }

    fn keeps_gaps(&self) -> bool {
        self.sink.keeps_gaps()
    }

    fn write_origin(&mut self, record: &[u8]) -> Result<()> {
        self.sink.write_origin(record)
    }

    fn bookmark(&mut self) -> Result<()> {
        self.sink.bookmark()
    }

    fn bookmarks(&self) -> Vec<Option<u64>> {
        self.sink.bookmarks()
    }

    fn seal(&mut self, schema: &Arc<Schema>) -> Result<crate::format::Seal> {
        self.sink.seal(schema)
    }

    fn finish(self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        self.sink.finish(schema)?;
        _ = self.harm.set(self.damage.apply(&*self.format, &self.path)?);
        if let Some((mut out, _scratch)) = self.relay {
            io::copy(&mut File::open(&self.path)?, &mut out)?;
            out.flush()?;
        }
        Ok(())
    }
}

/// Lists the events that any damage left intact.
struct AnswersSink {
    sink: Box<dyn Sink>,
    harm: Option<Harm>,
    /// How many events each stream has had, and the whole trace.
    positions: HashMap<Option<StreamId>, u64>,
    kept: Batch,
}

impl Sink for AnswersSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let Some(harm) = &self.harm else { return self.sink.write(batch) };
        self.kept.clear();
        self.kept.set_schema(batch.schema());
        for event in batch.events() {
            let is_hit = [None, Some(event.head.stream)].map(|stream| {
                let position = self.positions.entry(stream).or_default();
                *position += 1;
                harm.hits(stream, *position - 1)
            });
            if is_hit == [false; 2] {
                self.kept.push(event.head, event.values);
            }
        }
        self.sink.write(&mut self.kept)
    }

    fn write_origin(&mut self, _record: &[u8]) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        self.sink.finish(schema)
    }
}
