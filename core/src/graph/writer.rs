//! The output side of the graph: adapters, a sink, and the move into place.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Target, split::part_path, verify::verify};
use crate::{
    compare::{Digest, Digester},
    data::Batch,
    diagnostics::{Error, ErrorKind, Result},
    format::{Fit, Order, Output, Storage},
    io::{Packer, Packing, Staged, WriteBehind, check_replaceable, size_of_tree},
    model::Schema,
    origin::{self, Adapter},
};

/// What became of one output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// Where it is.
    pub path: PathBuf,
    /// The name of its format.
    pub format: &'static str,
    /// The events of the trace.
    pub events: u64,
    /// Its size on disk; 0 for a pipe or a device.
    pub bytes: u64,
    /// What it does not keep, by kind and count.
    pub dropped: BTreeMap<&'static str, u64>,
    /// If it was verified, its digest.
    pub digest: Option<Digest>,
    /// If it was verified, the nanoseconds of its first and last moment.
    pub nanos: Option<(i128, i128)>,
}

/// An output that is being written. If it is dropped before [`Writer::finish`], nothing is left.
pub struct Writer {
    target: Target,
    fit: Fit,
    adapter: Box<dyn Adapter>,
    packer: Option<Packer>,
    staged: Option<Staged>,
    digester: Option<Digester>,
    events: u64,
}

/// An output that is complete, but not yet in place.
pub(super) struct Finished(Option<Staged>, Written);

impl Target {
    /// Checks the request, and asks the format how well it holds the trace.
    pub(super) fn fit(&self, schema: &Schema) -> Result<Fit> {
        let info = self.format.info();
        self.context.options.check(info.write_options, &format!("the `{}` writer", info.name))?;
        let fit = self.format.fit(schema, &self.context)?;
        if self.verify && (fit == Fit::View || self.is_stdout() || is_device(&self.path)) {
            let cause = format!("{} as `{}` cannot be read back", self.name().display(), info.name);
            return Err(Error::usage(cause).remedy("leave out --verify"));
        }
        Ok(fit)
    }

    pub(super) fn order(&self, fit: &Fit) -> Order {
        if self.verify || self.split.is_some() { Order::Trace } else { self.format.order(fit) }
    }

    pub(crate) fn check_place(&self, inputs: &[PathBuf]) -> Result<()> {
        if self.is_stdout() || is_device(&self.path) {
            return self
                .split
                .map_or(Ok(()), |_| Err(Error::usage("a pipe cannot be split").remedy("give a name to -o")));
        }
        let path = if self.split.is_some() { part_path(&self.path, 1) } else { self.path.clone() };
        check_replaceable(&path, self.force, inputs, &self.registry)
    }
}

impl Writer {
    /// Starts the output for a trace that begins with `schema`.
    pub fn create(target: Target, schema: &Arc<Schema>) -> Result<Self> {
        target.check_place(&[])?;
        let fit = target.fit(schema)?;
        Self::fitted(target, schema, fit)
    }

    /// Starts an output whose place and options have been checked.
    pub(super) fn fitted(target: Target, schema: &Arc<Schema>, fit: Fit) -> Result<Self> {
        let name = target.name().to_owned();
        Self::start(target, schema, fit).map_err(|error| blame(error, &name))
    }

    /// Writes a trace that is all in one batch.
    pub fn write_whole(target: Target, mut batch: Batch) -> Result<Written> {
        let schema = Arc::clone(batch.schema());
        let mut writer = Self::create(target, &schema)?;
        writer.write(&mut batch)?;
        writer.finish(&schema)
    }

    fn start(mut target: Target, schema: &Arc<Schema>, fit: Fit) -> Result<Self> {
        target.context.on_terminal |= target.is_stdout() && io::IsTerminal::is_terminal(&io::stdout());
        let is_direct = target.is_stdout() || is_device(&target.path);
        let mut staged = if is_direct { None } else { Some(Staged::new(&target.path)?) };
        staged.iter_mut().for_each(|staged| staged.sync = target.sync);
        let place = staged.as_ref().map_or_else(|| target.path.clone(), Staged::path);
        let (output, packer) = if target.format.info().storage == Storage::Folder {
            fs::create_dir(&place)?;
            (Output::Folder(place), None)
        } else {
            let stream: Box<dyn Write + Send> = match is_direct {
                true if target.is_stdout() => Box::new(io::stdout()),
                false if target.context.threads > 1 => {
                    Box::new(WriteBehind::new(File::create(place)?, target.context.threads))
                }
                _ => Box::new(File::create(place)?),
            };
            let packer = Packer::new(stream, Packing::of(&target.path))?;
            (Output::Stream(Box::new(packer.clone())), Some(packer))
        };
        let adapter = origin::adapt(&*target.format, output, schema, &fit, &target.context, target.plain)?;
        let digester = target.verify.then(|| Digester::on_threads(target.context.threads));
        Ok(Self { target, fit, adapter, packer, staged, digester, events: 0 })
    }

    /// Writes a batch. It may leave another in its place.
    pub fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.events += batch.len() as u64;
        if let Some(digester) = &mut self.digester {
            digester.add(batch);
        }
        self.adapter.write(batch).map_err(|error| blame(error, self.target.name()))
    }

    /// Passes on what was written so far, as far as the format allows.
    pub fn flush(&mut self) -> Result<()> {
        self.adapter.flush().map_err(|error| blame(error, self.target.name()))
    }

    /// Completes the output and moves it into place. `schema` is the final one.
    pub fn finish(self, schema: &Arc<Schema>) -> Result<Written> {
        self.complete(schema)?.commit()
    }

    /// Whether it goes to a pipe or a device, and not to a file that is moved into place.
    pub(super) fn is_piped(&self) -> bool {
        self.staged.is_none()
    }

    /// Whether what is written so far has reached its reader, as on a pipe.
    pub(super) fn is_direct(&self) -> bool {
        self.staged.is_none() && self.fit == Fit::View
    }

    pub(super) fn complete(self, schema: &Arc<Schema>) -> Result<Finished> {
        let Self { target, fit, adapter, packer, staged, digester, events } = self;
        let blame = |error| blame(error, target.name());
        let stored = adapter.finish(schema).map_err(blame)?;
        packer.map_or(Ok(()), Packer::finish).map_err(|error| blame(error.into()))?;
        let format = target.format.info().name;
        let (path, dropped) = (target.path.clone(), stored.dropped);
        let mut written = Written { path, format, events, bytes: 0, dropped, digest: None, nanos: None };
        if let Some(staged) = &staged {
            written.bytes = size_of_tree(&staged.path());
            if let Some(digester) = digester {
                let found = verify(&target, &fit, &staged.path(), &digester.finish(schema), stored.events)?;
                (written.digest, written.nanos) = (Some(found.digest), found.nanos);
            }
        }
        Ok(Finished(staged, written))
    }
}

impl Finished {
    pub(super) fn bytes(&self) -> u64 {
        self.1.bytes
    }

    pub(super) fn commit(self) -> Result<Written> {
        self.0.map_or(Ok(()), Staged::commit)?;
        Ok(self.1)
    }
}

/// Something like `/dev/null` or a named pipe, which is written to and never replaced.
fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|facts| !facts.is_file() && !facts.is_dir())
}

fn blame(error: Error, name: &Path) -> Error {
    match error.kind() {
        ErrorKind::Usage => error,
        ErrorKind::Io(
            io::ErrorKind::StorageFull | io::ErrorKind::FileTooLarge | io::ErrorKind::QuotaExceeded,
        ) => error.in_file(name).remedy("make room, or write elsewhere"),
        _ => error.in_file(name),
    }
}
