//! The one view of a trace that every timeline format shows: which tracks there are, and which
//! slices, instants and counters lie on them. Specified in `spec/perfetto.md`.
//!
//! This is not a format. It draws what the model states, whatever the source was, and tells a [`Canvas`]
//! what to draw; a format only has to spell that in its own bytes.
//!
//! Some choices need a look ahead, such as where time starts and which numbers to plot. So the first events
//! are held back and surveyed, and only then drawn.

mod arguments;
mod canvas;
mod classes;
mod counters;
mod lanes;
mod names;
mod painter;
mod places;
mod rows;
mod scheduler;
mod series;
mod sheet;
mod stated;
mod survey;
#[cfg(test)]
pub(crate) mod tests;
mod times;
mod tracks;
mod understanding;

use std::{io::Write, mem, sync::Arc};

pub(crate) use canvas::*;
use classes::Classes;
use painter::Painter;
use survey::Survey;
use tracebridge_core::{
    Batch, Filter, OptionInfo, Report, Result, Sink, Stage, Understand, WriteContext, model::Schema,
};
use understanding::Understanding;

use super::{profiles, sequence::CounterGaps};

/// The `-O` options of every timeline format.
pub(crate) const OPTIONS: &[OptionInfo] = &[
    OptionInfo::new(
        "counters",
        "auto|none|FIELD,...",
        "numeric fields to plot, such as `kills` or `cache.*`; by default some that vary, if the trace has no slices",
    ),
    OptionInfo::new("pair", "none|ENTRY..EXIT[@FIELD],...", "the same as --pair, for this output alone"),
];

/// Fails if an option is malformed.
pub(crate) fn check_options(context: &WriteContext) -> Result<()> {
    Classes::new(&context.options)?;
    understanding(context).map(drop)
}

/// Whether an option asks for what only the view does.
pub(crate) fn is_asked_for(context: &WriteContext) -> bool {
    OPTIONS.iter().any(|option| context.options.text(option.name).is_some())
}

/// The stage that finds threads and spans, unless that has run before the filters.
fn understanding(context: &WriteContext) -> Result<Option<Understand>> {
    let mut filter = Filter::default();
    filter.for_timeline = true;
    filter.pairs.extend(context.options.text("pair").map(str::to_owned));
    let is_needed = !context.has_spans || !filter.pairs.is_empty();
    is_needed.then(|| Understand::new(&filter, profiles::BUILT_IN, &context.report)).transpose()
}

/// A sink that draws on `canvas`, and writes its bytes to `output`.
pub(crate) fn sink<C: Canvas>(
    canvas: C,
    output: Box<dyn Write + Send>,
    schema: &Arc<Schema>,
    context: &WriteContext,
) -> Result<Box<dyn Sink>> {
    let mut stage = understanding(context)?;
    if let Some(stage) = &mut stage {
        stage.adapt(schema)?;
        stage.sort_timelines(&context.temp_dir, context.threads);
    }
    let classes = Classes::new(&context.options)?;
    let (survey, report) = (Some(Survey::default()), context.report.clone());
    Ok(Box::new(Timeline {
        understanding: stage.map(|stage| Understanding::new(stage, context.threads)),
        survey,
        held: Vec::new(),
        classes,
        painter: Painter::new(canvas),
        counter_gaps: (!context.thinned).then(CounterGaps::default),
        output,
        report,
    }))
}

struct Timeline<C> {
    understanding: Option<Understanding>,
    /// Until drawing starts.
    survey: Option<Survey>,
    /// The batches that have been surveyed, but not drawn.
    held: Vec<Batch>,
    classes: Classes,
    painter: Painter<C>,
    /// None after a filter, whose gaps are not the tracer's.
    counter_gaps: Option<CounterGaps>,
    output: Box<dyn Write + Send>,
    report: Report,
}

impl<C: Canvas> Timeline<C> {
    fn take(&mut self, batch: &Batch) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let Some(survey) = &mut self.survey else { return self.draw(batch) };
        survey.look_at(batch, &mut self.classes);
        // A copy takes only the memory that it needs, however small the batch.
        self.held.push(batch.clone());
        if survey.is_full() { self.start_drawing(batch.schema()) } else { Ok(()) }
    }

    fn start_drawing(&mut self, schema: &Schema) -> Result<()> {
        if let Some(survey) = self.survey.take() {
            self.classes.settle_counters(&survey);
            self.painter.start(survey, schema);
        }
        mem::take(&mut self.held).iter().try_for_each(|batch| self.draw(batch))
    }

    fn draw(&mut self, batch: &Batch) -> Result<()> {
        self.counter_gaps.iter_mut().for_each(|gaps| gaps.add(batch));
        self.painter.draw(batch, &mut self.classes);
        self.write_out()
    }

    fn write_out(&mut self) -> Result<()> {
        let bytes = self.painter.canvas().bytes();
        self.output.write_all(bytes)?;
        bytes.clear();
        Ok(())
    }
}

impl<C: Canvas> Sink for Timeline<C> {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(understanding) = &mut self.understanding {
            understanding.exchange(batch)?;
        }
        self.take(batch)
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        if let Some(understanding) = self.understanding.take() {
            understanding.finish(schema, |batch| self.take(batch))?;
        }
        self.start_drawing(schema)?;
        self.counter_gaps
            .iter()
            .flat_map(CounterGaps::marks)
            .for_each(|mark| self.painter.draw_loss(schema, &mark));
        self.painter.finish(&self.report);
        self.classes.warn_of_unused_options(&self.report);
        self.write_out()?;
        Ok(self.output.flush()?)
    }
}
