//! One run of a migration: what is left to do, doing it, and listing the result.

use std::{
    cell::Cell,
    cmp::Reverse,
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use globset::{Glob, GlobSet};
use tracebridge_core::{Error, ReadContext, Registry, Result, Scratch, codes};

use super::{
    action::{Action, Look, WriteOutputs},
    commit::Moves,
    convert::Converter,
    destination::Destination,
    discover::{Item, discover, root_of},
    entry::{Entry, Fate, Settings},
    estimate::{self, Estimate},
    files::{FileRecord, modified},
    history::{History, recover},
    links::SourceGuard,
    naming::Namer,
    outcome::{Forecast, Progress},
    owners::Owners,
    parallel,
    path::RelativePath,
    placement::Placer,
    settled::Resumer,
    shard::Shard,
};

/// Checking that a source needs no work mostly takes a few system calls.
const CHECKS_PER_JOB: usize = 8;

/// A migration whose settings are checked.
pub struct Job {
    pub source: PathBuf,
    pub destination: PathBuf,
    pub registry: Registry,
    /// Its `threads` are for all traces together.
    pub context: ReadContext,
    pub settings: Settings,
    pub selection: Selection,
    pub shard: Shard,
    /// The most traces to convert at once.
    pub jobs: usize,
    pub force: bool,
    pub dry_run: bool,
    pub progress: Progress,
}

pub struct Selection {
    /// Empty for everything.
    include: GlobSet,
    exclude: GlobSet,
}

impl Selection {
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self> {
        let set = |patterns: &[String]| {
            let globs: Result<Vec<_>, _> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
            globs.and_then(GlobSet::new).map_err(|error| Error::usage(error.to_string()))
        };
        Ok(Self { include: set(include)?, exclude: set(exclude)? })
    }

    pub fn wants(&self, source: &RelativePath) -> bool {
        // A glob may name the item or any folder above it, by its path or by its name alone.
        let path = source.below(Path::new(""));
        let matches = |globs: &GlobSet| {
            path.ancestors()
                .any(|it| globs.is_match(it) || it.file_name().is_some_and(|name| globs.is_match(name)))
        };
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }
}

/// What every thread of a run shares.
struct Run {
    job: Job,
    /// The folder that source paths count from.
    root: PathBuf,
    history: History,
    namer: Namer,
    guard: SourceGuard,
    owners: Mutex<Owners>,
    /// None in a dry run.
    destination: Option<Destination>,
}

/// Returns the entries in the order of their sources, and after a dry run what the new outputs would take.
pub fn run(job: Job) -> Result<(Vec<Entry>, Option<Forecast>)> {
    let real_source = job.source.canonicalize().map_err(|error| Error::from(error).in_file(&job.source))?;
    if job.destination.canonicalize().is_ok_and(|real| real_source.starts_with(real)) {
        return Err(Error::usage("the source is the destination, or lies inside it")
            .remedy("choose another destination"));
    }
    let destination = (!job.dry_run).then(|| Destination::lock(&job.destination, job.shard)).transpose()?;
    let mut history = History::read(&job.destination, job.shard, job.jobs)?;
    let format = job.registry.by_name(&job.settings.to)?.info();
    let taken = job.registry.filtered(|format| job.settings.takes(format));
    let namer =
        Namer::new(&taken, &format, job.settings.pack, history.entries.values().map(|known| &known.entry));
    let fresh_namer = namer.fresh();
    let mut found = discover(&taken, &job.source, namer, &job.destination, job.jobs);
    found.items.retain(|item| job.shard.owns(item.source.bytes()));

    // An option can name one more input, as `-I metadata=FILE` does.
    let option_files = job.settings.input_options.values().filter_map(|value| fs::canonicalize(value).ok());
    let inputs = option_files.filter(|path| path.is_file()).chain(found.linked).chain([real_source]);
    let run = Arc::new(Run {
        root: root_of(&job.source).to_owned(),
        namer: fresh_namer,
        guard: SourceGuard::new(inputs, &job.destination),
        owners: Mutex::new(std::mem::take(&mut history.owners)),
        history,
        destination,
        job,
    });
    let (entries, forecast) = run.complete(found.items)?;
    if let Some(destination) = &run.destination {
        destination.finish(&entries)?;
    }
    Ok((entries, forecast))
}

impl Run {
    fn complete(self: &Arc<Self>, items: Vec<Item>) -> Result<(Vec<Entry>, Option<Forecast>)> {
        let mut entries = self.retired(&items);
        let mut pending = Vec::new();
        let run = Arc::clone(self);
        let check = move |item: Item| Ok((run.settled(&item), item));
        for (settled, item) in parallel::map(items, self.job.jobs, CHECKS_PER_JOB, check)? {
            match settled {
                Some(entry) => entries.push(entry),
                None => pending.push((self.size_of(&item), item)),
            }
        }
        // The largest go first, so that no thread is left alone with one at the end.
        pending.sort_by_key(|&(size, _)| Reverse(size));
        let forecast = self.job.dry_run.then(|| self.forecast(&pending)).transpose()?;
        self.job.progress.start(pending.iter().map(|(size, _)| size).sum());

        // Where there are fewer traces than threads, each gets several.
        let jobs = self.job.jobs.min(pending.len()).max(1);
        let context = self.context(self.job.context.threads / jobs);
        let run = Arc::clone(self);
        entries.extend(parallel::map(pending, jobs, 1, move |(size, item)| {
            let entry = run.migrate(&item, &context)?;
            run.job.progress.advance(size);
            Ok(Entry { is_new: true, ..entry })
        })?);
        entries.sort_by(|one, other| one.source.cmp(&other.source));
        Ok((entries, forecast))
    }

    /// `pending` are the items that need work, each with its size.
    fn forecast(&self, pending: &[(u64, Item)]) -> Result<Forecast> {
        // One thread reads no further than it converts, and a fresh context counts only these bytes.
        let mut context = self.job.settings.read_context(&ReadContext::default())?;
        context.threads = 1;
        context.temp_dir.clone_from(&self.job.context.temp_dir);
        let sizes: Vec<_> = pending.iter().map(|(size, _)| *size).collect();
        let mut forecast = Forecast::default();
        for (index, stands_for) in estimate::samples(&sizes) {
            let Job { registry, settings, .. } = &self.job;
            let estimate = Estimate { registry, settings, suffix: &self.namer.suffix, bytes: Cell::new(0.0) };
            let (size, item) = &pending[index];
            if self.converter(&estimate, &context).entry(item).outputs().next().is_some() {
                forecast.source_bytes += stands_for;
                forecast.output_bytes +=
                    (estimate.bytes.get() * stands_for as f64 / (*size).max(1) as f64) as u64;
            }
        }
        Ok(forecast)
    }

    fn context(&self, threads: usize) -> ReadContext {
        let mut context = self.job.context.clone();
        context.threads = threads;
        context
    }

    fn size_of(&self, item: &Item) -> u64 {
        let size = |path: &RelativePath| path.below(&self.root).metadata().map_or(0, |facts| facts.len());
        item.files().iter().map(size).sum()
    }

    /// The entries of originals that are gone. Their outputs stay, and stay listed.
    fn retired(&self, items: &[Item]) -> Vec<Entry> {
        let found: HashSet<_> = items.iter().map(|item| &item.source).collect();
        let is_retired = |entry: &&Entry| {
            !found.contains(&entry.source)
                && self.job.shard.owns(entry.source.bytes())
                && entry.outputs().next().is_some()
        };
        // An original that went bad and was then removed has nothing left to fail.
        let without_failure = |entry: &Entry| match entry.status {
            _ if self.job.force && self.is_all_gone(entry) => forgotten(entry),
            Fate::Failed => Entry::holder(&entry.source, entry.all_as_kept()),
            _ => entry.clone(),
        };
        let entries = self.history.entries.values().map(|known| &known.entry);
        entries.filter(is_retired).map(without_failure).collect()
    }

    fn is_all_gone(&self, entry: &Entry) -> bool {
        !entry.outputs().any(|(place, _)| place.is_present(&self.job.destination))
    }

    /// The item's entry, if it needs no work.
    fn settled(&self, item: &Item) -> Option<Entry> {
        let known = self.history.entries.get(&item.source);
        if !self.job.selection.wants(&item.source) {
            let cause = Error::invalid(codes::EXCLUDED, "it is left out on request");
            let excluded = || Entry::with_cause(&item.source, Fate::Skipped, &cause);
            return Some(known.map_or_else(excluded, |known| known.entry.clone()));
        }
        let known = known?;
        let context = self.context(1);
        let resumer = Resumer {
            source_root: &self.root,
            destination: &self.job.destination,
            stamps: &self.history.stamps,
            looker: self.converter(&Look, &context),
        };
        resumer.settled(item, known)
    }

    /// Fails only if the destination's own files cannot be written. An item's failure is its entry.
    fn migrate(&self, item: &Item, context: &ReadContext) -> Result<Entry> {
        let Some(destination) = &self.destination else {
            return Ok(self.converter(&Look, context).entry(item));
        };
        let scratch = Scratch::new(&destination.work_folder())?;
        let entry = self.stage(item, scratch.path(), context);
        let staging = destination.take_over(scratch)?;
        let entry = self.place(entry, destination, &staging, context);
        _ = fs::remove_dir_all(staging);
        entry
    }

    /// Converts the item into the folder `staging`.
    fn stage(&self, item: &Item, staging: &Path, context: &ReadContext) -> Entry {
        let failed = |cause: &Error| Entry::with_cause(&item.source, Fate::Failed, cause);
        let sources = item.files().iter().map(|path| FileRecord::read_source(&self.root, path));
        let (mut entry, source_files) = match sources.collect::<Result<Vec<_>>>() {
            Ok(sources) => {
                let action = WriteOutputs::new(&self.job.registry, &self.job.settings, staging);
                (self.converter(&action, context).entry(item), sources)
            }
            Err(cause) => (failed(&cause), Vec::new()),
        };
        let is_unchanged = |file: &FileRecord| {
            let now = file.path.below(&self.root).metadata();
            now.is_ok_and(|now| now.len() == file.bytes && modified(&now) == file.modified)
        };
        if !source_files.iter().all(is_unchanged) {
            let cause = Error::invalid(codes::SOURCE_CHANGED, "it changed while it was read");
            entry = failed(&cause.remedy("run again once it is finished"));
        }
        Entry {
            source_files,
            stem: item.stem.clone(),
            options: self.job.settings.clone(),
            tracebridge: env!("CARGO_PKG_VERSION").to_owned(),
            ..entry
        }
    }

    /// Moves the outputs of `entry` from `staging` into the destination.
    fn place(
        &self,
        entry: Entry,
        destination: &Destination,
        staging: &Path,
        context: &ReadContext,
    ) -> Result<Entry> {
        let before = self.history.entries.get(&entry.source).map(|known| &known.entry);
        let failure = |cause: &Error, left: Option<&Entry>| Entry {
            members: left.map(Entry::all_as_kept).unwrap_or_default(),
            source_files: entry.source_files.clone(),
            stem: entry.stem.clone(),
            options: entry.options.clone(),
            tracebridge: entry.tracebridge.clone(),
            ..Entry::with_cause(&entry.source, Fate::Failed, cause)
        };
        let placer = Placer {
            root: &self.job.destination,
            staging,
            registry: &self.job.registry,
            context,
            guard: &self.guard,
            owners: &self.owners,
            announced: &self.history.announced,
            force: self.job.force,
        };
        let moves = match placer.plan(entry.clone(), before) {
            Ok(moves) => moves,
            Err(cause) => Moves { entry: failure(&cause, before), ..Moves::default() },
        };
        let announcements = moves.announcements();
        announcements.iter().try_for_each(|line| destination.note(line))?;
        match moves.make(destination, staging) {
            Ok(()) => Ok(moves.entry),
            Err(cause) => {
                let left = recover(destination.root(), before, &announcements);
                Ok(failure(&cause, left.as_ref().map(|known| &known.entry)))
            }
        }
    }

    fn converter<'a>(&'a self, action: &'a dyn Action, context: &'a ReadContext) -> Converter<'a> {
        let Job { registry, settings, .. } = &self.job;
        Converter { registry, context, settings, namer: &self.namer, action }
    }
}

/// The last word on a source of which nothing is left. The next run does not list it.
fn forgotten(entry: &Entry) -> Entry {
    let cause = Error::invalid(codes::OUTPUT_GONE, "it and its output are gone, and are no longer listed");
    Entry::with_cause(&entry.source, Fate::Skipped, &cause)
}
