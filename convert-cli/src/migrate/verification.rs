//! Checks a destination against its manifests, and against the originals.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Serialize;
use tracebridge_core::{Batch, Digester, ReadContext, Registry, Result, Source, codes};

use super::{
    entry::{Entry, Fate},
    files::{FileRecord, files_below},
    manifest, originals, own_files, parallel,
    path::RelativePath,
    problem::Problem,
    proof::open_output,
    shard::Shard,
};

/// Missing shards beyond this many are not named one by one.
const LISTED_SHARDS: usize = 10_000;

/// A check of a migrated archive, as `tracebridge verify` does it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Verification {
    /// The destination of a [`Migration`](super::Migration).
    pub destination: PathBuf,
    /// Whether to also decode each trace, and compare its content digest.
    pub deep: bool,
    /// The originals to compare with, event by event.
    pub against: Option<PathBuf>,
    /// How many threads may work at once. By default, one per core.
    pub threads: usize,
    /// Where unpacked input and sorts go.
    pub temp_dir: PathBuf,
    /// The formats to know. By default, the built-in ones.
    pub registry: Registry,
}

/// What a [`Verification`] found. It serialises as `verify --json` prints it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// How many files the manifests list.
    pub files: usize,
    /// How many traces they list.
    pub traces: usize,
    /// How many sources they list as failed.
    pub failed: usize,
    /// How many sources were left out on request. That is no problem, but they have no output.
    pub excluded: usize,
    /// How many sources counted as no traces, and were not copied.
    #[serde(skip)]
    #[doc(hidden)]
    pub left_alone: usize,
    /// Sorted by path. With none, all is as listed.
    pub problems: Vec<Problem>,
}

impl Verification {
    /// A check of the files in `destination` against their hashes.
    pub fn new(destination: impl Into<PathBuf>) -> Self {
        let defaults = ReadContext::default();
        Self {
            destination: destination.into(),
            deep: false,
            against: None,
            threads: defaults.threads,
            temp_dir: defaults.temp_dir,
            registry: tracebridge_formats::registry(),
        }
    }

    /// Makes the check. It changes no file.
    ///
    /// # Errors
    /// If there is no manifest, or it cannot be read. All else is a [`Problem`].
    pub fn run(&self) -> Result<Verdict> {
        let threads = self.threads.max(1);
        let shards = own_files::shards_with_manifest(&self.destination);
        let mut problems = self.shard_problems(&shards)?;
        let mut entries = Vec::new();
        for &shard in &shards {
            let own = manifest::read(&self.destination.join(own_files::manifest_name(shard)), threads)?;
            problems.extend(self.list_problem(shard, &own)?);
            entries.extend(own.into_iter().map(Arc::new));
        }
        let files: Vec<_> = entries.iter().flat_map(|entry| entry.all_output_files()).collect();
        problems.extend(self.extra_files(&files)?);

        let verification = self.clone();
        let check = move |entry: Arc<Entry>| {
            let parts = entry.parts().into_iter();
            Ok(parts.flat_map(|part| verification.output_problems(part)).collect::<Vec<_>>())
        };
        problems.extend(parallel::map(entries.clone(), threads, 1, check)?.into_iter().flatten());
        if let Some(source) = &self.against {
            let originals = originals::Originals {
                source: source.clone(),
                destination: self.destination.clone(),
                registry: self.registry.clone(),
                context: self.context(),
                archived: files.iter().map(|file| file.blake2b.clone()).collect(),
            };
            problems.extend(originals.problems(&entries, threads)?);
        }
        problems.sort();

        let parts: Vec<_> = entries.iter().flat_map(|entry| entry.parts()).collect();
        let is_left_alone =
            |part: &&&Entry| part.status == Fate::NotATrace && part.outputs().next().is_none();
        Ok(Verdict {
            files: files.len(),
            traces: parts.iter().filter(|part| part.digest.is_some()).count(),
            failed: parts.iter().filter(|part| part.status == Fate::Failed).count(),
            excluded: parts.iter().filter(|part| part.is_excluded()).count(),
            left_alone: parts.iter().filter(is_left_alone).count(),
            problems,
        })
    }

    /// For reading one trace, on the thread that checks it.
    fn context(&self) -> ReadContext {
        let mut context = ReadContext::default();
        context.threads = 1;
        context.temp_dir.clone_from(&self.temp_dir);
        context
    }

    fn shard_problems(&self, finished: &[Shard]) -> Result<Vec<Problem>> {
        let unfinished = own_files::shards_with_journal(&self.destination);
        let Some(count) = finished.iter().chain(&unfinished).map(|shard| shard.count).max() else {
            return Err(manifest::missing(&self.destination));
        };
        let problem = |kind, shard: Shard, detail: &str| {
            let which =
                if shard == Shard::WHOLE { "the migration".to_owned() } else { format!("shard {shard}") };
            Problem::new(kind, &own_files::manifest_name(shard), format!("{which} {detail}"))
        };
        let all = (1..=count).map(|number| Shard { number, count });
        let missing = all.filter(|shard| !finished.contains(shard) && !unfinished.contains(shard));
        let missing =
            missing.take(LISTED_SHARDS).map(|it| problem("missing-shard", it, "is missing; run it"));
        let not_ended = unfinished.iter().map(|&it| problem("unfinished", it, "has not ended; run it again"));
        Ok(missing.chain(not_ended).collect())
    }

    /// The checksum list has the manifest's own hash, so each guards the other.
    fn list_problem(&self, shard: Shard, entries: &[Entry]) -> Result<Option<Problem>> {
        let name = own_files::manifest_name(shard);
        let list_name = own_files::checksums_name(shard);
        let itself =
            FileRecord::read(&self.destination.join(&name), RelativePath::default().join(name.as_bytes()))?;
        let wanted =
            manifest::checksum_list(entries.iter().flat_map(Entry::all_output_files).chain([&itself]));
        Ok(match std::fs::read(self.destination.join(&list_name)) {
            Err(error) => Some(Problem::new("missing", &list_name, error.to_string())),
            Ok(list) if list != wanted => {
                Some(Problem::new("changed", &name, format!("it does not agree with {list_name}")))
            }
            Ok(_) => None,
        })
    }

    fn extra_files(&self, listed: &[&FileRecord]) -> Result<Vec<Problem>> {
        let listed: HashSet<_> = listed.iter().map(|file| &file.path).collect();
        let is_ours = |path: &RelativePath| {
            own_files::is_reserved(path) || path.below(Path::new("")).starts_with(own_files::FOLDER)
        };
        let present = files_below(&self.destination.canonicalize()?, &RelativePath::default())?;
        let extra = present.iter().filter(|path| !listed.contains(path) && !is_ours(path));
        Ok(extra.map(|path| Problem::new("extra", path, "the manifest does not list it")).collect())
    }

    fn output_problems(&self, part: &Entry) -> Vec<Problem> {
        let check = |file: &FileRecord| match file.is_intact(&self.destination) {
            Ok(true) => None,
            Ok(false) => {
                Some(Problem::new("changed", &file.path, "its BLAKE2b is not the one in the manifest"))
            }
            Err(error) if file.path.below(&self.destination).exists() => {
                Some(Problem::new("unreadable", &file.path, &error.finding().cause))
            }
            Err(_) => Some(Problem::new("missing", &file.path, "the manifest lists it")),
        };
        let mut problems: Vec<_> = part.output_files.iter().filter_map(check).collect();
        if let (true, Some(output), Some(wanted)) = (self.deep, &part.output, &part.digest) {
            match self.digest(output) {
                Ok(digest) if digest == *wanted => {}
                Ok(_) => {
                    let detail = "its content digest is not the one in the manifest";
                    problems.push(Problem::new(codes::DIFFERENT, output, detail));
                }
                Err(error) => problems.push(Problem::new("unreadable", output, &error.finding().cause)),
            }
        }
        problems
    }

    fn digest(&self, output: &RelativePath) -> Result<String> {
        let mut reader = open_output(&self.registry, &output.below(&self.destination), &self.context())?;
        let mut digester = Digester::default();
        let mut batch = Batch::default();
        while reader.read(&mut batch)? {
            digester.add(&batch);
        }
        Ok(digester.finish(reader.schema()).to_string())
    }
}
