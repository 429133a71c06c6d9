//! One event per line, as Babeltrace 2 prints it. Specified in `spec/text.md`.

mod escape;
mod heading;
mod line;
mod plan;
mod settings;
#[cfg(test)]
mod tests;
mod time;

use std::{io::Write, sync::Arc};

use tracebridge_core::{Batch, Fit, Format, FormatInfo, Output, Result, Sink, WriteContext, model::Schema};

use self::{line::LinePrinter, settings::Settings};
use crate::{
    shared::listing::Listing,
    shared::terminal::{self, Syntax},
};

/// One event per line, as Babeltrace 2 prints it.
pub struct Text;

impl Format for Text {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new("text", "One event per line, as Babeltrace 2 prints it");
        info.holds = "times, names and values, for reading by eye";
        info.extensions = &["txt"];
        info.writes = true;
        info.write_options = settings::OPTIONS;
        info
    }

    fn fit(&self, _schema: &Schema, context: &WriteContext) -> Result<Fit> {
        Settings::new(&context.options).map(|_| Fit::View)
    }

    fn create(
        &self,
        output: Output,
        _: &Arc<Schema>,
        _: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let printer = LinePrinter::new(Settings::new(&context.options)?, &context.report);
        let stream = terminal::guarded(output, Syntax::ColouredLines, context)?;
        Ok(Box::new(TextSink(Listing::new(stream, printer, None, context.threads))))
    }
}

struct TextSink(Listing<LinePrinter, Box<dyn Write + Send>>);

impl Sink for TextSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    fn finish(self: Box<Self>, _schema: &Arc<Schema>) -> Result<()> {
        self.0.finish().map(drop)
    }
}
