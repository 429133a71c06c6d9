//! Compares a destination with the originals, for `verify --against`.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use tracebridge_core::{Comparison, Error, ReadContext, Reader, Registry, Result, codes};

use super::{
    action::Action,
    convert::Converter,
    discover::{Item, Kind, discover, root_of},
    entry::{Entry, Fate},
    files::FileRecord,
    naming::Namer,
    parallel,
    path::RelativePath,
    problem::Problem,
    proof::open_output,
};

pub struct Originals {
    pub source: PathBuf,
    pub destination: PathBuf,
    pub registry: Registry,
    pub context: ReadContext,
    /// The hashes of all files in the destination.
    pub archived: HashSet<String>,
}

impl Originals {
    pub fn problems(self, entries: &[Arc<Entry>], threads: usize) -> Result<Vec<Problem>> {
        self.source.metadata().map_err(|error| Error::from(error).in_file(&self.source))?;
        let taken = self.registry.filtered(|format| {
            !format.is_side_format() || entries.iter().any(|entry| entry.options.takes(format))
        });
        let namer = Namer::new(&taken, &Default::default(), None, std::iter::empty());
        let items = discover(&taken, &self.source, namer.fresh(), &self.destination, threads).items;

        let mut unmatched: HashMap<_, _> = entries.iter().map(|entry| (&entry.source, entry)).collect();
        let mut pairs: Vec<_> =
            items.into_iter().map(|item| (unmatched.remove(&item.source).cloned(), item)).collect();
        // A run that took a folder for no trace has listed its files one by one.
        let mut single_files = Vec::new();
        for (_, folder) in &pairs {
            for file in folder.files() {
                let Some(entry) = unmatched.remove(file) else { continue };
                let item = Item {
                    source: file.clone(),
                    place: folder.place_of(file),
                    kind: Kind::File,
                    stem: entry.stem.clone(),
                    copy: file.clone(),
                    gave_way: false,
                };
                single_files.push((Some(Arc::clone(entry)), item));
            }
        }
        pairs.extend(single_files);
        let check = move |(entry, item): (Option<Arc<Entry>>, Item)| match entry {
            Some(entry) => self.compare(&item, &entry, &namer),
            None if matches!(item.kind, Kind::Skipped(_)) => Ok(Vec::new()),
            None => Ok(vec![Problem::new(
                codes::NOT_MIGRATED,
                &item.source,
                "the manifest does not list this source",
            )]),
        };
        let mut problems = parallel::map(pairs, threads, 1, check)?.concat();
        for entry in unmatched.into_values().filter(|entry| !entry.source_files.is_empty()) {
            problems.push(Problem::new(
                "source-missing",
                &entry.source,
                "the original is not there to compare",
            ));
        }
        Ok(problems)
    }

    fn compare(&self, item: &Item, entry: &Entry, namer: &Namer) -> Result<Vec<Problem>> {
        let mut problems = failures(entry, codes::NOT_MIGRATED);
        if matches!(entry.status, Fate::Skipped | Fate::Failed) {
            // A source that was not left out on request has come to be there since.
            if entry.status == Fate::Skipped && !entry.is_excluded() && !item.files().is_empty() {
                problems.push(Problem::new(
                    codes::NOT_MIGRATED,
                    &item.source,
                    "it was skipped when migrated",
                ));
            }
            return Ok(problems);
        }
        let root = root_of(&self.source);
        let mut changed: HashSet<_> = item.files().iter().collect();
        for file in &entry.source_files {
            if file.is_intact(root).unwrap_or(false) {
                changed.remove(&file.path);
            } else {
                changed.insert(&file.path);
            }
        }
        let detail = "it is not as it was when migrated";
        problems.extend(changed.into_iter().map(|path| Problem::new(codes::SOURCE_CHANGED, path, detail)));
        if !problems.is_empty() {
            return Ok(problems);
        }
        let converter = Converter {
            registry: &self.registry,
            context: &entry.options.read_context(&self.context)?,
            settings: &entry.options,
            namer,
            action: &Compare { originals: self, entry },
        };
        Ok(failures(&converter.entry(item), codes::DIFFERENT))
    }
}

/// A problem of this `kind` for each part of `entry` that failed.
fn failures(entry: &Entry, kind: &'static str) -> Vec<Problem> {
    let problem = |part: &Entry| match part.findings.last() {
        Some(last) if last.code == codes::NOT_MIGRATED => {
            Problem::new(codes::NOT_MIGRATED, &part.source, &last.cause)
        }
        last => Problem::new(kind, &part.source, last.map_or("", |last| &last.cause)),
    };
    entry.parts().into_iter().filter(|part| part.status == Fate::Failed).map(problem).collect()
}

/// Compares each trace of a source with the output that `entry` lists for it.
struct Compare<'a> {
    originals: &'a Originals,
    entry: &'a Entry,
}

impl Compare<'_> {
    /// Fails unless the output at `place` is the same trace as `original`.
    fn compare(&self, mut original: Reader, place: &RelativePath, context: &ReadContext) -> Result<()> {
        let Originals { registry, destination, .. } = self.originals;
        let mut output = open_output(registry, &place.below(destination), context)?;
        let mut comparison = Comparison::default();
        // Salvage and options such as another packet size change the marks, and no event.
        comparison.ignore_metadata =
            context.report.is_salvaging() || !self.entry.options.output_options.is_empty();
        match comparison.run(&mut original, &mut output)?.first {
            None => Ok(()),
            Some(first) => {
                Err(Error::invalid(codes::DIFFERENT, format!("`{place}` differs from it in {}", first.path)))
            }
        }
    }
}

impl Action for Compare<'_> {
    fn on_trace(&self, original: Reader, context: &ReadContext, found: &mut Entry) -> Result<()> {
        let is_its_output = |part: &Entry| part.source == found.source && part.digest.is_some() && !part.kept;
        let Some((place, _)) = self.entry.outputs().find(|(_, part)| is_its_output(part)) else {
            return Err(Error::invalid(codes::NOT_MIGRATED, "the manifest lists no output for this trace"));
        };
        self.compare(original, place, context)
    }

    /// Such a trace would be lost with its original, unless an earlier run has copied or converted it.
    fn on_left_behind(&self, original: &Path, format: &str, found: &Entry) -> Result<()> {
        let Originals { registry, context, archived, .. } = self.originals;
        let is_copied = archived.contains(&FileRecord::read(original, found.source.clone())?.blake2b);
        let holds_it = |(place, part): (&RelativePath, &Entry)| {
            let compare = || self.compare(Reader::open(registry, original, context)?, place, context);
            part.source == found.source && part.digest.is_some() && compare().is_ok()
        };
        if is_copied || self.entry.outputs().any(holds_it) {
            return Ok(());
        }
        let cause = format!(
            "the archive lacks this `{format}` trace; migrate with --also {format}, or with --copy-other"
        );
        Err(Error::invalid(codes::NOT_MIGRATED, cause))
    }
}
