//! The input side of the graph: from a path to the trace that the user means.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Plan, losses::losses, staging::Staging};
use crate::{
    Batch, Error, Format, Input, Order, ReadContext, Registry, Report, Result, Source, Stage, Window,
    files::{Scratch, size_of_tree, unpack},
    model::Schema,
    origin,
};

/// A trace that is open for reading: unpacked, recognised, raised and filtered.
pub struct Reader {
    source: Box<dyn Source>,
    about: About,
}

/// What a reader knows beside its events.
#[derive(Default)]
pub(super) struct About {
    pub(super) format: &'static str,
    pub(super) facts: Vec<(&'static str, String)>,
    pub(super) plan: Plan,
    pub(super) paths: Vec<PathBuf>,
    pub(super) size: u64,
    pub(super) thinned: bool,
    pub(super) report: Option<Report>,
    pub(super) scratch: Vec<Scratch>,
}

impl Reader {
    /// Opens the file, folder or archive at `path`; `-` is standard input.
    pub fn open(registry: &Registry, path: impl AsRef<Path>, context: &ReadContext) -> Result<Self> {
        let path = path.as_ref();
        let chosen = context.format.as_deref().map(|name| registry.by_name(name)).transpose()?;
        let unpacked = unpack(path, context)?;
        let input = &unpacked.input;
        let format = chosen.map_or_else(|| recognise(registry, input), Ok)?;
        let name = format.info().name;
        let mut about = About {
            format: name,
            paths: vec![path.to_owned()],
            size: size_of_tree(&input.path),
            thinned: context.report.is_salvaging(),
            report: Some(context.report.clone()),
            ..About::default()
        };
        if !unpacked.layers.is_empty() {
            about.plan.then(format!("unpack {} ({})", input.name.display(), unpacked.layers.join(", ")));
            about.facts.push(("packed", unpacked.layers.join(", ")));
        }
        about.plan.then(format!("read {} as {name}", input.name.display()));
        let mut source = format.open(input, context).map_err(|error| error.in_file(&input.name))?;
        if source.has_origin() {
            about
                .facts
                .push(("origin record", if context.as_stored { "ignored" } else { "used" }.to_owned()));
            if !context.as_stored {
                about.plan.then("raise to the original trace, by the origin record");
                source = origin::raise(source, &input.name, context)
                    .map_err(|error| error.in_file(&input.name))?;
            }
        }
        about.paths.push(input.name.clone());
        about.scratch.extend(unpacked.scratch);
        Ok(Self { source, about })
    }

    /// Reads from any source. `label` says what it is, for `--explain`.
    pub fn from_source(label: &str, source: impl Source + 'static) -> Self {
        let mut about = About::default();
        about.plan.then(label);
        Self { source: Box::new(source), about }
    }

    /// Passes the trace through `stage`.
    pub fn then(mut self, stage: impl Stage + 'static) -> Result<Self> {
        self.about.plan.then(stage.describe());
        self.about.thinned = true;
        self.about.facts.extend(self.source.facts());
        Ok(Self { source: Box::new(Staging::new(self.source, Box::new(stage))?), about: self.about })
    }

    /// The name of the format that it is stored in.
    pub fn format(&self) -> &'static str {
        self.about.format
    }

    /// The bytes that there are to read, after unpacking.
    pub fn size(&self) -> u64 {
        self.about.size
    }

    pub(super) fn about(&self) -> &About {
        &self.about
    }

    fn name_file(&self, error: Error) -> Error {
        match self.about.paths.last() {
            Some(name) if !self.about.format.is_empty() => error.in_file(name),
            _ => error,
        }
    }
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        self.source.schema()
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        let outcome = self.source.read(batch);
        if let Some(report) = &self.about.report {
            losses(batch).for_each(|loss| report.warn(self.name_file(loss)));
        }
        outcome.map_err(|error| self.name_file(error))
    }

    fn set_order(&mut self, order: Order) {
        self.source.set_order(order);
    }

    fn narrow(&mut self, window: &Window) {
        self.source.narrow(window);
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        [self.about.facts.clone(), self.source.facts()].concat()
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        self.source.metadata_text()
    }
}

fn recognise(registry: &Registry, input: &Input) -> Result<Arc<dyn Format>> {
    if let Some((format, _)) = registry.recognise(input)? {
        return Ok(format);
    }
    let (cause, remedy) = if input.path.is_dir() {
        (
            "this folder holds no trace that is a folder",
            "name a trace file in it, or convert all with `migrate`",
        )
    } else if size_of_tree(&input.path) == 0 {
        ("the file is empty", "if it is a trace without events, name its format with --from")
    } else {
        ("the content is of no known trace format", "if it is a damaged trace, try --from FORMAT --salvage")
    };
    Err(Error::invalid("unknown-format", cause).in_file(&input.name).remedy(remedy))
}
