//! One run of a migration: what is left to do, doing it, and listing the result.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use globset::GlobSet;
use tracebridge::{Error, ReadContext, Registry, Result, Scratch, codes};

use super::{
    convert::{Action, Converter, Look, Stage, with_cause},
    discover::{Item, discover, root_of},
    files::{FileFacts, Relative, changed, modified},
    in_parallel,
    manifest::{Entry, Fate, Settings},
    naming::Namer,
    shard::Shard,
    state::{self, Destination, History, Known},
};
use crate::terminal;

/// Failures that the same source may not meet next time.
const WORTH_RETRYING: [&str; 4] =
    [codes::IO, codes::OUTPUT_EXISTS, codes::VERIFY_FAILED, codes::SOURCE_CHANGED];

pub struct Migration {
    pub source: PathBuf,
    pub destination: PathBuf,
    pub registry: Registry,
    pub context: ReadContext,
    pub settings: Settings,
    pub shard: Shard,
    pub jobs: usize,
    /// Empty for everything.
    pub include: GlobSet,
    pub exclude: GlobSet,
    pub force: bool,
    pub dry_run: bool,
}

/// An entry of the manifest, and whether this run had to work for it.
pub struct Done {
    pub entry: Entry,
    pub is_new: bool,
}

/// What every job of a run shares.
struct Run<'a> {
    migration: &'a Migration,
    /// The folder that source paths count from.
    root: &'a Path,
    history: History,
    own_outputs: HashSet<Relative>,
    namer: Namer,
    /// None in a dry run.
    destination: Option<Destination>,
}

impl Migration {
    /// Returns the entries in the order of their sources.
    pub fn run(&self) -> Result<Vec<Done>> {
        let real_source =
            self.source.canonicalize().map_err(|error| Error::from(error).in_file(&self.source))?;
        if self.destination.canonicalize().is_ok_and(|real| real_source.starts_with(real)) {
            return Err(Error::usage("the source is the destination, or lies inside it")
                .remedy("choose another destination"));
        }
        let destination =
            (!self.dry_run).then(|| Destination::lock(&self.destination, self.shard)).transpose()?;
        let history = History::read(&self.destination, self.jobs)?;
        let format = self.registry.by_name(&self.settings.to)?.info();
        let namer = Namer::new(&self.registry, &format, history.entries.values().map(|known| &known.entry));
        let (own_outputs, root) = (history.outputs(), root_of(&self.source));
        let run = Run { migration: self, root, history, own_outputs, namer: namer.fresh(), destination };
        let mut items = discover(&self.registry, &self.source, namer, &self.destination, self.jobs);
        items.retain(|item| self.shard.owns(item.source.bytes()));
        run.complete(items)
    }

    fn is_wanted(&self, source: &Relative) -> bool {
        // A glob may name the item or any folder above it, by its path or by its name alone.
        let path = source.below(Path::new(""));
        let matches = |globs: &GlobSet| {
            path.ancestors()
                .any(|it| globs.is_match(it) || it.file_name().is_some_and(|name| globs.is_match(name)))
        };
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }
}

impl Run<'_> {
    fn complete(mut self, items: Vec<Item>) -> Result<Vec<Done>> {
        let migration = self.migration;
        let checked = in_parallel(&items, migration.jobs, |item| Ok((item, self.settled(item))))?;
        let (mut done, mut pending) = (Vec::new(), Vec::new());
        for (item, settled) in checked {
            let size = |path: &Relative| path.below(self.root).metadata().map_or(0, |facts| facts.len());
            match settled {
                Some(entry) => done.push(Done { entry, is_new: false }),
                None => pending.push((item, item.files().iter().map(size).sum::<u64>())),
            }
        }
        // The largest go first, so that no job is left alone with one at the end.
        pending.sort_by_key(|&(item, size)| (std::cmp::Reverse(size), &item.source));
        let (total, progress) = (pending.iter().map(|(_, size)| size).sum(), AtomicU64::new(0));
        let work = |(item, size)| {
            let entry = self.migrate(item)?;
            progress.fetch_add(size, Ordering::Relaxed);
            Ok(Done { entry, is_new: true })
        };
        let so_far = || progress.load(Ordering::Relaxed).max(migration.context.bytes_read());
        done.extend(terminal::with_progress(total, so_far, || in_parallel(pending, migration.jobs, work))?);
        let found: HashSet<_> = items.iter().map(|item| &item.source).collect();
        // Originals may have been retired by now. Their outputs stay, and stay listed.
        let earlier = self
            .history
            .entries
            .values()
            .map(|known| &known.entry)
            .filter(|it| migration.shard.owns(it.source.bytes()));
        let retired = earlier
            .clone()
            .filter(|entry| !found.contains(&entry.source) && entry.all_output_files().next().is_some());
        done.extend(retired.map(|entry| Done { entry: entry.clone(), is_new: false }));
        done.sort_by(|a, b| a.entry.source.cmp(&b.entry.source));
        let Some(destination) = self.destination.take() else { return Ok(done) };
        let (entries, is_new): (Vec<_>, Vec<_>) =
            done.into_iter().map(|done| (done.entry, done.is_new)).unzip();
        let superseded =
            self.history.superseded.iter().filter(|entry| migration.shard.owns(entry.source.bytes()));
        destination.finish(&entries, &obsolete(earlier.chain(superseded), &entries))?;
        Ok(entries.into_iter().zip(is_new).map(|(entry, is_new)| Done { entry, is_new }).collect())
    }

    /// The item's entry, if it needs no work.
    fn settled(&self, item: &Item) -> Option<Entry> {
        let known = self.history.entries.get(&item.source);
        if !self.migration.is_wanted(&item.source) {
            let excluded = || {
                with_cause(item, Fate::Skipped, &Error::invalid(codes::EXCLUDED, "it is left out on request"))
            };
            return Some(known.map_or_else(excluded, |known| known.entry.clone()));
        }
        let Known { entry, listed } = known?;
        let is_retried = |part: &&Entry| {
            part.status == Fate::Failed
                && part.findings.last().is_some_and(|it| WORTH_RETRYING.contains(&&*it.code))
        };
        let same_files =
            !item.files().is_empty() && entry.source_files.iter().map(|file| &file.path).eq(item.files());
        if !same_files || !self.has_same_result(entry) || entry.parts().iter().any(is_retried) {
            return None;
        }
        let mut entry = Entry { options: self.migration.settings.clone(), ..entry.clone() };
        for file in &mut entry.source_files {
            let facts =
                file.path.below(self.root).metadata().ok().filter(|facts| facts.len() == file.bytes)?;
            if modified(&facts) != file.modified
                || listed.zip(changed(&facts)).is_none_or(|((began, _), changed)| changed >= began)
            {
                *file = FileFacts::read_source(self.root, &file.path)
                    .ok()
                    .filter(|now| now.blake2b == file.blake2b)?;
            }
        }
        for file in entry.all_output_files() {
            let facts = file
                .path
                .below(&self.migration.destination)
                .metadata()
                .ok()
                .filter(|facts| facts.len() == file.bytes)?;
            if listed.zip(changed(&facts)).is_none_or(|((_, ended), changed)| changed >= ended) {
                file.is_intact(&self.migration.destination).ok().filter(|&intact| intact)?;
            }
        }
        Some(entry)
    }

    /// Whether today's options would do to `entry` what its own did.
    fn has_same_result(&self, entry: &Entry) -> bool {
        let (now, mut then) = (&self.migration.settings, entry.options.clone());
        let has = |fates: &[Fate]| entry.parts().iter().any(|part| fates.contains(&part.status));
        if !has(&[Fate::Failed, Fate::Salvaged]) {
            (then.salvage, then.limits) = (now.salvage, now.limits.clone());
        }
        if !has(&[Fate::NotATrace, Fate::Copied]) {
            then.copy_other = now.copy_other;
        }
        then == *now
    }

    /// Fails only if the journal cannot be written. An item's own failure is its entry.
    fn migrate(&self, item: &Item) -> Result<Entry> {
        let Some(destination) = &self.destination else { return Ok(self.convert(item, &Look)) };
        let (migration, scratch) = (self.migration, Scratch::new(&destination.work_folder())?);
        let read_sources = || {
            item.files()
                .iter()
                .map(|path| FileFacts::read_source(self.root, path))
                .collect::<Result<Vec<_>>>()
        };
        let (mut entry, source_files) = match read_sources() {
            Ok(files) => (
                self.convert(
                    item,
                    &Stage {
                        registry: &migration.registry,
                        settings: &migration.settings,
                        folder: scratch.path(),
                    },
                ),
                files,
            ),
            Err(cause) => (with_cause(item, Fate::Failed, &cause), Vec::new()),
        };
        if let Err(cause) = self.check_ready(&entry, &source_files) {
            entry = with_cause(item, Fate::Failed, &cause);
        }
        let finish = |entry: Entry| Entry {
            source_files: source_files.clone(),
            stem: item.stem.clone(),
            options: migration.settings.clone(),
            tracebridge: env!("CARGO_PKG_VERSION").to_owned(),
            ..entry
        };
        let outputs: Vec<_> = entry.parts().into_iter().filter_map(|part| part.output.clone()).collect();
        let entry = finish(self.with_earlier_outputs(entry));
        destination.note(&entry)?;
        match outputs.iter().try_for_each(|output| self.move_into_place(output, scratch.path())) {
            Ok(()) => Ok(entry),
            Err(cause) => Ok(finish(with_cause(item, Fate::Failed, &cause.into()))),
        }
    }

    fn convert(&self, item: &Item, action: &dyn Action) -> Entry {
        let Migration { registry, context, settings, .. } = self.migration;
        Converter { registry, context, settings, namer: &self.namer, action }.entry(item)
    }

    fn check_ready(&self, entry: &Entry, sources: &[FileFacts]) -> Result<()> {
        let is_same = |file: &FileFacts| {
            file.path
                .below(self.root)
                .metadata()
                .is_ok_and(|now| now.len() == file.bytes && modified(&now) == file.modified)
        };
        if !sources.iter().all(is_same) {
            return Err(Error::invalid(codes::SOURCE_CHANGED, "it changed while it was read")
                .remedy("run again once it is finished"));
        }
        let is_foreign = |output: &&Relative| {
            !self.own_outputs.contains(output)
                && output.below(&self.migration.destination).symlink_metadata().is_ok()
        };
        match entry.parts().into_iter().filter_map(|part| part.output.as_ref()).find(is_foreign) {
            Some(output) if !self.migration.force => {
                let cause = format!("`{output}` is in the destination already, and no migration made it");
                Err(Error::invalid(codes::OUTPUT_EXISTS, cause)
                    .remedy("move it away, or pass --force to replace it"))
            }
            _ => Ok(()),
        }
    }

    /// If a source has gone bad, what was made of it earlier may be the only sound copy, so it stays.
    fn with_earlier_outputs(&self, mut entry: Entry) -> Entry {
        let Some(known) = self.history.entries.get(&entry.source) else { return entry };
        let is_lost = |part: &&Entry| {
            let has_heir =
                entry.parts().iter().any(|heir| heir.source == part.source && heir.output.is_some());
            let is_there = |file: &FileFacts| file.is_intact(&self.migration.destination).unwrap_or(false);
            part.output.is_some() && !has_heir && part.output_files.iter().all(is_there)
        };
        let kept: Vec<_> = known.entry.parts().into_iter().filter(is_lost).cloned().collect();
        entry.members.extend(kept.into_iter().map(|part| Entry {
            members: Vec::new(),
            source_files: Vec::new(),
            ..part
        }));
        entry
    }

    fn move_into_place(&self, output: &Relative, staging: &Path) -> std::io::Result<()> {
        let place = output.below(&self.migration.destination);
        fs::create_dir_all(place.parent().unwrap_or(&place))?;
        if place.is_dir() || output.below(staging).is_dir() {
            state::remove(&place)?;
        }
        fs::rename(output.below(staging), place)
    }
}

/// The outputs of `earlier` entries that now have another in their stead.
fn obsolete<'a>(earlier: impl Iterator<Item = &'a Entry>, current: &[Entry]) -> Vec<Relative> {
    let current: Vec<_> =
        current.iter().flat_map(Entry::parts).filter(|part| part.output.is_some()).collect();
    let sources: HashSet<_> = current.iter().map(|part| &part.source).collect();
    let places = current.iter().filter_map(|part| Some(part.output.as_ref()?.below(Path::new(""))));
    let in_use: HashSet<PathBuf> =
        places.flat_map(|place| place.ancestors().map(Path::to_owned).collect::<Vec<_>>()).collect();
    let replaced = earlier.flat_map(Entry::parts).filter(|part| sources.contains(&part.source));
    replaced
        .filter_map(|part| part.output.clone())
        .filter(|output| !in_use.contains(&output.below(Path::new(""))))
        .collect()
}
