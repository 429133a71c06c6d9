//! The input side of the graph: from a path to the trace that the user means.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::{Plan, losses::losses, staging::Staging};
use crate::{
    data::Batch,
    diagnostics::{Error, Report, Result, codes},
    format::{
        Format, Input, Order, Polled, ReadContext, Registry, Source, Stage, Upstream, Window, upstream,
    },
    io::{Scratch, Unpacked, size_of_tree},
    model::Schema,
    origin,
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
    name: Option<PathBuf>,
    facts: Vec<(&'static str, String)>,
    pub(super) plan: Plan,
    pub(super) paths: Vec<PathBuf>,
    size: u64,
    pub(super) thinned: bool,
    /// Where to warn of the tracer's losses.
    report: Option<Report>,
    pub(super) reopen: Option<Reopen>,
    scratch: Vec<Scratch>,
}

impl About {
    /// Takes in what is known of one more input.
    pub(super) fn absorb(&mut self, other: About) {
        self.name = other.name.filter(|_| self.plan.last().is_none());
        (self.format, self.facts, self.report) = (other.format, other.facts, other.report);
        self.plan.append(other.plan);
        self.paths.extend(other.paths);
        self.size += other.size;
        self.thinned |= other.thinned;
        self.scratch.extend(other.scratch);
    }
}

impl Reader {
    /// Opens the file, folder or archive at `path`; `-` is standard input.
    pub fn open(registry: &Registry, path: impl AsRef<Path>, context: &ReadContext) -> Result<Self> {
        let path = path.as_ref();
        let chosen = context.format.as_deref().map(|name| registry.by_name(name)).transpose()?;
        let unpacked = Unpacked::new(path, context)?;
        let input = unpacked.input;
        let format = chosen.map_or_else(|| recognise(registry, &input), Ok)?;
        let mut about = About {
            format: format.info().name,
            name: Some(input.name.clone()),
            paths: vec![path.to_owned()],
            size: size_of_tree(&input.path),
            thinned: context.report.is_salvaging(),
            report: Some(context.report.clone()),
            scratch: unpacked.scratch.into_iter().collect(),
            ..About::default()
        };
        if !unpacked.layers.is_empty() {
            about.plan.then(format!("unpack {} ({})", input.name.display(), unpacked.layers.join(", ")));
            about.facts.push(("packed", unpacked.layers.join(", ")));
        }
        about.plan.then(format!("read {} as {}", input.name.display(), about.format));
        let (source, has_origin) = open_raised(&*format, &input, context)?;
        about.thinned |= source.is_thinned();
        if has_origin {
            about
                .facts
                .push(("origin record", if context.as_stored { "ignored" } else { "used" }.to_owned()));
        }
        if has_origin && !context.as_stored {
            about.plan.then("raise to the original trace, by the origin record");
        }
        let context = context.clone();
        about.reopen =
            Some(Arc::new(move || open_raised(&*format, &input, &context.aside()).map(|opened| opened.0)));
        Ok(Self::assemble(source, about))
    }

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
        about.plan.then(stage.describe());
        (about.thinned, about.reopen) = (true, None);
        Ok(Self::assemble(Box::new(Staging::new(source, Box::new(stage))?), about))
    }

    /// The name of the format that it is stored in; empty if it is not one stored trace.
    pub fn format(&self) -> &'static str {
        self.about.format
    }

    /// The bytes that there are to read, after unpacking.
    pub fn size(&self) -> u64 {
        self.about.size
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

    pub(super) fn name(&self) -> &Path {
        self.about.name.as_deref().unwrap_or(Path::new("trace"))
    }

    /// Reads ahead until `find` finds something. The batches are still to come.
    pub(super) fn peek<T>(&mut self, find: impl Fn(&Batch) -> Option<T>) -> Result<Option<T>> {
        let mut found = self.peeked.iter().find_map(&find);
        while found.is_none() {
            let mut batch = Batch::default();
            if !self.source.read(&mut batch)? {
                break;
            }
            found = find(&batch);
            self.peeked.push_back(batch);
        }
        Ok(found)
    }

    fn name_file(&self, error: Error) -> Error {
        self.about.name.iter().fold(error, Error::in_file)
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
        let outcome = match self.peeked.pop_front() {
            Some(peeked) => {
                *batch = peeked;
                batch.set_schema(self.source.schema());
                Ok(Polled::Batch)
            }
            None => self.source.poll(batch, patience),
        };
        if let Some(report) = &self.about.report {
            losses(batch).for_each(|loss| report.warn(self.name_file(loss)));
        }
        outcome.map_err(|error| self.name_file(error))
    }

    fn set_order(&mut self, order: Order) {
        if self.peeked.is_empty() {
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

/// Also says whether the input has an origin record.
fn open_raised(
    format: &dyn Format,
    input: &Input,
    context: &ReadContext,
) -> Result<(Box<dyn Upstream>, bool)> {
    let open = || {
        let source = format.open(input, context)?;
        let has_origin = source.has_origin();
        let raises = has_origin && !context.as_stored;
        Ok((if raises { origin::raise(source, &input.name, context)? } else { upstream(source) }, has_origin))
    };
    open().map_err(|error: Error| error.in_file(&input.name))
}

fn recognise(registry: &Registry, input: &Input) -> Result<Arc<dyn Format>> {
    if let Some((format, _)) = registry.recognise(input)? {
        return Ok(format);
    }
    let (cause, remedy) = if input.path.is_dir() {
        ("this folder is not a trace", "name one trace file in it, or convert them all with `migrate`")
    } else if size_of_tree(&input.path) == 0 {
        ("the file is empty", "if it is a trace without events, name its format with --from")
    } else {
        ("the content is of no known trace format", "if it is a damaged trace, try --from FORMAT --salvage")
    };
    Err(Error::invalid(codes::UNKNOWN_FORMAT, cause).in_file(&input.name).remedy(remedy))
}
