//! The output side of the graph: adapters, a sink, and the move into place.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Target,
    outlet::Outlet,
    oversize,
    split::{part_path, with_suffix},
    verify::{Checker, verify},
};
use crate::{
    compare::Digest,
    data::Batch,
    diagnostics::{Error, ErrorKind, Result, codes},
    format::{Fit, Order, WriteContext},
    io::{Staged, check_apart, check_replaceable, size_of_tree},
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
    /// How the format's own tools could be served better, if the user has left a choice open.
    pub advice: Option<String>,
    /// If it was verified, its digest.
    pub digest: Option<Digest>,
    /// If it was verified, the nanoseconds of its first and last moment.
    pub nanos: Option<(i128, i128)>,
    /// If it was verified, and its classes tell: the number of events of each name.
    #[doc(hidden)]
    pub names: Option<BTreeMap<String, u64>>,
}

/// An output that is being written. If it is dropped before [`Writer::finish`], nothing is left.
pub struct Writer {
    target: Target,
    fit: Fit,
    adapter: Box<dyn Adapter>,
    outlet: Outlet,
    checker: Option<Checker>,
    events: u64,
    has_large_batch: bool,
    copy: Batch,
}

/// An output that is complete, but not yet in place.
pub(super) struct Finished {
    /// None for a pipe.
    staged: Option<Staged>,
    target: Target,
    pub(super) written: Written,
}

impl Target {
    /// Checks the request, and asks the format how well it holds the trace.
    pub(super) fn fit(&self, schema: &Schema) -> Result<Fit> {
        let info = self.format.info();
        self.context.options.check(info.write_options, &format!("the `{}` writer", info.name))?;
        let mut fit = self.format.fit(schema, &WriteContext { plain: self.plain, ..self.context.clone() })?;
        if matches!(fit, Fit::Lowered(_)) {
            fit = origin::fit_apart(&*self.format, schema, &self.context)?.unwrap_or(fit);
        }
        if self.verify && fit == Fit::View && info.is_timeline {
            let cause = format!(
                "{} as `{}` cannot be read back: it is a one-way view",
                self.name().display(),
                info.name
            );
            let remedy =
                "leave out --verify; only one trace of that very format can be proven, with no spans joined";
            return Err(Error::usage(cause).remedy(remedy));
        }
        if self.verify && self.is_edited && info.derives_fields {
            let cause =
                format!("an edited trace as `{}` cannot be proven: its names are looked up anew", info.name);
            return Err(Error::usage(cause).remedy("leave out --verify"));
        }
        if self.verify && (fit == Fit::View || self.is_piped()) {
            let cause = format!("{} as `{}` cannot be read back", self.name().display(), info.name);
            return Err(Error::usage(cause).remedy("leave out --verify"));
        }
        Ok(fit)
    }

    pub(super) fn order(&self, fit: &Fit) -> Order {
        let needs_merge = self.verify || self.split.is_some() || matches!(fit, Fit::Apart { .. });
        if needs_merge { Order::Trace } else { self.format.order(fit) }
    }

    pub(crate) fn check_place(&self) -> Result<()> {
        match (self.is_piped(), self.split) {
            (true, Some(_)) => Err(Error::usage("a pipe cannot be split").remedy("give a name to -o")),
            (true, None) => Ok(()),
            (false, _) => check_replaceable(&self.first_path(), self.force, &self.inputs, &self.registry),
        }
    }

    /// Fails unless each of `targets` may be written where it is, whichever comes first.
    pub(crate) fn check_places<'a>(targets: impl Iterator<Item = &'a Self> + Clone) -> Result<()> {
        if targets.clone().filter(|target| target.is_stdout()).count() > 1 {
            return Err(Error::usage("the output `-` is given twice"));
        }
        let paths: Vec<_> = targets.clone().filter(|it| !it.is_piped()).map(Self::first_path).collect();
        check_apart(paths.iter().map(PathBuf::as_path))?;
        targets.into_iter().try_for_each(Self::check_place)
    }

    /// Fails if the output, which is empty because of a filter's `mistake`, would replace something.
    pub(super) fn refuse_emptying(&self, mistake: &Error) -> Result<()> {
        let path = self.first_path();
        // An empty capture gets another name.
        if self.is_piped() || self.is_capture || path.symlink_metadata().is_err() {
            return Ok(());
        }
        let cause = format!("this is not replaced by an empty trace: {}", mistake.finding().cause);
        let remedy = "correct the filter, or remove the output first";
        Err(Error::invalid(codes::OUTPUT_EXISTS, cause).in_file(path).remedy(remedy))
    }

    fn first_path(&self) -> PathBuf {
        if self.split.is_some() { part_path(&self.path, 1) } else { self.path.clone() }
    }
}

impl Writer {
    /// Starts the output for a trace that begins with `schema`.
    pub fn create(target: Target, schema: &Arc<Schema>) -> Result<Self> {
        target.check_place()?;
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
        writer.take(&mut batch)?;
        writer.finish(&schema)
    }

    fn start(mut target: Target, schema: &Arc<Schema>, fit: Fit) -> Result<Self> {
        target.context.plain = target.plain;
        target.context.on_terminal |= target.is_stdout() && io::stdout().is_terminal();
        let (outlet, output) = Outlet::open(&target)?;
        target.format.warn_of_misfit(schema, &fit, &target.context);
        let adapter = origin::adapt(&target.format, output, schema, &fit, &target.context, target.plain)?;
        let checker = target.verify.then(|| Checker::new(&target, &fit));
        Ok(Self {
            target,
            fit,
            adapter,
            outlet,
            checker,
            events: 0,
            has_large_batch: false,
            copy: Batch::default(),
        })
    }

    /// Writes a batch. It may leave another in its place.
    pub fn write(&mut self, batch: &mut Batch) -> Result<()> {
        // Programs set the schema of their batch once, or write one batch to several outputs.
        let mut copy = std::mem::take(&mut self.copy);
        copy.clone_from(batch);
        let outcome = self.take(&mut copy);
        self.copy = copy;
        outcome
    }

    /// The same without a copy: it does leave another batch.
    pub(super) fn take(&mut self, batch: &mut Batch) -> Result<()> {
        self.target.context.canceller.check()?;
        self.events += batch.len() as u64;
        self.has_large_batch |= oversize::is_large(batch);
        if let Some(checker) = &mut self.checker {
            checker.add(batch);
        }
        self.adapter.write(batch).map_err(|error| blame(error, self.target.name()))
    }

    /// Passes on what was written so far, as far as the format allows.
    pub fn flush(&mut self) -> Result<()> {
        self.adapter
            .flush()
            .and_then(|()| self.outlet.flush())
            .map_err(|error| blame(error, self.target.name()))
    }

    /// Completes the output and moves it into place. `schema` is the final one.
    pub fn finish(self, schema: &Arc<Schema>) -> Result<Written> {
        Ok(Finished::commit_all(vec![self.complete(schema)?])?.remove(0))
    }

    /// Whether it goes to a pipe or a device, and not to a file that is moved into place.
    pub(super) fn is_piped(&self) -> bool {
        self.outlet.place().is_none()
    }

    /// Whether what is written so far has reached its reader, as on a pipe.
    pub(super) fn is_direct(&self) -> bool {
        self.is_piped() && self.fit == Fit::View
    }

    pub(super) fn complete(self, schema: &Arc<Schema>) -> Result<Finished> {
        let Self { target, fit, adapter, outlet, checker, events, has_large_batch, .. } = self;
        let blame = |error| blame(error, target.name());
        let stored = adapter.finish(schema).map_err(blame)?;
        let staged = outlet.close(&target).map_err(blame)?;
        let place = staged.as_ref().map(Staged::path);
        let mut written = Written {
            path: target.path.clone(),
            format: target.format.info().name,
            events,
            bytes: place.as_deref().map_or(0, size_of_tree),
            dropped: stored.dropped,
            advice: target.format.advice(schema, &fit, &target.context),
            digest: None,
            nanos: None,
            names: None,
        };
        if let Some((checker, place)) = checker.zip(place.as_deref()) {
            let found = verify(&target, &fit, place, checker, schema, stored.events)?;
            written.digest = Some(found.digest);
            written.nanos = found.nanos;
            written.names = found.names;
        }
        let is_read_later = fit != Fit::View && target.format.info().reads;
        let needed_limits = target.has_raised_limits && place.is_some();
        let is_elaborate = || [schema].into_iter().chain(&stored.schema).any(|it| oversize::is_elaborate(it));
        if is_read_later && (has_large_batch || needed_limits || is_elaborate()) {
            oversize::warn_if_over_limits(&target, place.as_deref());
        }
        Ok(Finished { staged, target, written })
    }
}

impl Finished {
    /// Moves `outputs` into place, or none of them if one may not be.
    pub(super) fn commit_all(mut outputs: Vec<Self>) -> Result<Vec<Written>> {
        outputs.iter().try_for_each(|output| output.target.context.canceller.check())?;
        outputs.iter_mut().filter(|output| output.target.is_capture).for_each(Self::step_aside);
        // Something may have come to be in the way meanwhile, and only now are all parts known.
        Target::check_places(outputs.iter().map(|output| &output.target))?;
        let commit = |output: Self| output.staged.map_or(Ok(()), Staged::commit).map(|()| output.written);
        outputs.into_iter().map(commit).collect()
    }

    /// A capture cannot be made again, and an empty one is not worth another's place. So if something is in the
    /// way, both are kept.
    fn step_aside(&mut self) {
        self.target.force &= self.written.events > 0;
        let is_in_the_way =
            |target: &Target| target.check_place().is_err_and(|it| it.finding().code == codes::OUTPUT_EXISTS);
        let Some(staged) = self.staged.as_mut().filter(|_| is_in_the_way(&self.target)) else { return };
        let (wanted, mut number) = (self.target.path.clone(), 1);
        while self.target.path.symlink_metadata().is_ok() {
            number += 1;
            self.target.path = with_suffix(&wanted, &format!("~{number}"));
        }
        staged.rename(&self.target.path);
        self.written.path.clone_from(&self.target.path);
        let why =
            if self.written.events == 0 { "the capture is empty" } else { "the name was taken meanwhile" };
        let cause =
            format!("{why}, so this is kept, and the capture is called `{}`", self.target.path.display());
        self.target.context.report.warn(Error::invalid(codes::NAME_COLLISION, cause).in_file(wanted));
    }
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
