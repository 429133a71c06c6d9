//! Checks a destination against its manifests, and against the originals.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use serde::Serialize;
use tracebridge::{Batch, Comparison, Digester, Error, ReadContext, Reader, Registry, Result, Source, codes};

use super::{
    convert::{Action, Converter},
    discover::{Item, Kind, discover, root_of},
    files::{FileFacts, Relative, files_below},
    in_parallel,
    manifest::{self, Entry, Fate},
    naming::Namer,
    shard::Shard,
    state::{self, shards_with_journal, shards_with_manifest},
};

pub struct Audit {
    pub destination: PathBuf,
    pub registry: Registry,
    pub context: ReadContext,
    pub jobs: usize,
    pub deep: bool,
    pub against: Option<PathBuf>,
}

#[derive(Default, Serialize)]
pub struct Verdict {
    pub files: usize,
    pub traces: usize,
    /// Sources that the manifest lists as failed.
    pub failed: usize,
    pub problems: Vec<Problem>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub path: String,
    pub kind: &'static str,
    pub detail: String,
}

fn problem(kind: &'static str, path: &impl ToString, detail: impl Into<String>) -> Problem {
    Problem { path: path.to_string(), kind, detail: detail.into() }
}

impl Audit {
    pub fn run(&self) -> Result<Verdict> {
        let (root, shards) = (&self.destination, shards_with_manifest(&self.destination));
        let mut verdict = Verdict { problems: self.shard_problems(&shards)?, ..Verdict::default() };
        let mut entries = Vec::new();
        for &shard in &shards {
            let own = manifest::read(&root.join(manifest::manifest_name(shard)), self.jobs)?;
            verdict.problems.extend(self.list_problem(shard, &own)?);
            entries.extend(own);
        }
        let parts: Vec<_> = entries.iter().flat_map(Entry::parts).collect();
        let files: Vec<_> = entries.iter().flat_map(Entry::all_output_files).collect();
        (verdict.files, verdict.failed) =
            (files.len(), parts.iter().filter(|part| part.status == Fate::Failed).count());
        verdict.traces = parts.iter().filter(|part| part.digest.is_some()).count();
        verdict.problems.extend(self.extra_files(&files)?);
        let found = in_parallel(&parts, self.jobs, |part| Ok(self.output_problems(part)))?;
        verdict.problems.extend(found.into_iter().flatten());
        if let Some(source) = &self.against {
            verdict.problems.extend(self.source_problems(source, &entries)?);
        }
        verdict.problems.sort();
        Ok(verdict)
    }

    fn shard_problems(&self, shards: &[Shard]) -> Result<Vec<Problem>> {
        let unfinished = shards_with_journal(&self.destination);
        let Some(count) = shards.iter().chain(&unfinished).map(|shard| shard.count).max() else {
            return Err(Error::invalid(codes::BAD_MANIFEST, "there is no manifest in this folder")
                .in_file(&self.destination)
                .remedy("give the destination of `tracebridge migrate`"));
        };
        let describe = |shard: Shard| {
            let name = manifest::manifest_name(shard);
            let which = if count == 1 { "the migration".to_owned() } else { format!("shard {shard}") };
            match (unfinished.contains(&shard), shards.contains(&shard)) {
                (true, _) => {
                    Some(problem("unfinished", &name, format!("{which} has not ended; run it again")))
                }
                (false, false) => {
                    Some(problem("missing-shard", &name, format!("{which} is missing; run it")))
                }
                (false, true) => None,
            }
        };
        Ok((1..=count).filter_map(|number| describe(Shard { number, count })).take(10_000).collect())
    }

    /// The checksum list has the manifest's own hash, so each guards the other.
    fn list_problem(&self, shard: Shard, entries: &[Entry]) -> Result<Option<Problem>> {
        let (name, list_name) = (manifest::manifest_name(shard), manifest::checksums_name(shard));
        let itself =
            FileFacts::read(&self.destination.join(&name), Relative::default().join(name.as_bytes()))?;
        let wanted =
            manifest::checksum_list(entries.iter().flat_map(Entry::all_output_files).chain([&itself]));
        Ok(match std::fs::read(self.destination.join(&list_name)) {
            Err(error) => Some(problem("missing", &list_name, error.to_string())),
            Ok(list) if list != wanted => {
                Some(problem("changed", &name, format!("it does not agree with {list_name}")))
            }
            Ok(_) => None,
        })
    }

    fn extra_files(&self, listed: &[&FileFacts]) -> Result<Vec<Problem>> {
        let listed: HashSet<_> = listed.iter().map(|file| &file.path).collect();
        let is_ours = |path: &Relative| {
            super::naming::is_reserved(path) || path.below(Path::new("")).starts_with(state::FOLDER)
        };
        let present = files_below(&self.destination.canonicalize()?, &Relative::default())?;
        let extra = present.iter().filter(|path| !listed.contains(path) && !is_ours(path));
        Ok(extra.map(|path| problem("extra", path, "the manifest does not list it")).collect())
    }

    fn output_problems(&self, part: &Entry) -> Vec<Problem> {
        let check = |file: &FileFacts| match file.is_intact(&self.destination) {
            Ok(true) => None,
            Ok(false) => Some(problem("changed", &file.path, "its BLAKE2b is not the one in the manifest")),
            Err(error) if file.path.below(&self.destination).exists() => {
                Some(problem("unreadable", &file.path, &error.finding().cause))
            }
            Err(_) => Some(problem("missing", &file.path, "the manifest lists it")),
        };
        let mut problems: Vec<_> = part.output_files.iter().filter_map(check).collect();
        if let (true, Some(output), Some(wanted)) = (self.deep, &part.output, &part.digest) {
            match self.digest(output) {
                Ok(digest) if digest == *wanted => {}
                Ok(_) => problems.push(problem(
                    codes::DIFFERENT,
                    output,
                    "its content digest is not the one in the manifest",
                )),
                Err(error) => problems.push(problem("unreadable", output, &error.finding().cause)),
            }
        }
        problems
    }

    fn open(&self, output: &Relative) -> Result<Reader> {
        let mut context = self.context.clone();
        context.limits = tracebridge::Limits::none();
        Reader::open(&self.registry, output.below(&self.destination), &context)
    }

    fn digest(&self, output: &Relative) -> Result<String> {
        let (mut reader, mut digester, mut batch) =
            (self.open(output)?, Digester::default(), Batch::default());
        while reader.read(&mut batch)? {
            digester.add(&batch);
        }
        Ok(digester.finish(reader.schema()).to_string())
    }

    fn source_problems(&self, source: &Path, entries: &[Entry]) -> Result<Vec<Problem>> {
        source.metadata().map_err(|error| Error::from(error).in_file(source))?;
        let namer = Namer::new(&self.registry, &Default::default(), std::iter::empty());
        let items = discover(&self.registry, source, namer.fresh(), &self.destination, self.jobs);
        let by_source: HashMap<_, _> = entries.iter().map(|entry| (&entry.source, entry)).collect();
        let check = |item: &Item| match by_source.get(&item.source) {
            Some(entry) => self.original_problems(root_of(source), item, entry, &namer),
            None if matches!(item.kind, Kind::Skipped(_)) => Ok(Vec::new()),
            None => {
                Ok(vec![problem(codes::NOT_MIGRATED, &item.source, "the manifest does not list this source")])
            }
        };
        let mut problems: Vec<_> = in_parallel(&items, self.jobs, check)?.into_iter().flatten().collect();
        let found: HashSet<_> = items.iter().map(|item| &item.source).collect();
        let gone =
            entries.iter().filter(|entry| !found.contains(&entry.source) && !entry.source_files.is_empty());
        problems.extend(
            gone.map(|entry| {
                problem("source-missing", &entry.source, "the original is not there to compare")
            }),
        );
        Ok(problems)
    }

    fn original_problems(
        &self,
        root: &Path,
        item: &Item,
        entry: &Entry,
        namer: &Namer,
    ) -> Result<Vec<Problem>> {
        let failures = |entry: &Entry, kind| -> Vec<_> {
            let failed = entry.parts().into_iter().filter(|part| part.status == Fate::Failed);
            failed
                .map(|part| problem(kind, &part.source, part.findings.last().map_or("", |it| &it.cause)))
                .collect()
        };
        if matches!(entry.status, Fate::Skipped | Fate::Failed) {
            return Ok(failures(entry, codes::NOT_MIGRATED));
        }
        let is_same = |path: &&Relative| {
            entry.source_files.iter().any(|it| it.path == **path && it.is_intact(root).unwrap_or(false))
        };
        let all: HashSet<_> =
            item.files().iter().chain(entry.source_files.iter().map(|file| &file.path)).collect();
        let changed = all.into_iter().filter(|path| !is_same(path));
        let mut problems: Vec<_> = changed
            .map(|path| problem(codes::SOURCE_CHANGED, path, "it is not as it was when migrated"))
            .collect();
        problems.extend(failures(entry, codes::NOT_MIGRATED));
        if problems.is_empty() {
            let (settings, action) = (&entry.options, &Compare { audit: self, entry });
            let context = &settings.read_context(&self.context);
            problems = failures(
                &Converter { registry: &self.registry, context, settings, namer, action }.entry(item),
                codes::DIFFERENT,
            );
        }
        Ok(problems)
    }
}

/// Compares each trace of a source with the output that `entry` lists for it.
struct Compare<'a> {
    audit: &'a Audit,
    entry: &'a Entry,
}

impl Action for Compare<'_> {
    fn on_trace(&self, mut original: Reader, context: &ReadContext, found: &mut Entry) -> Result<()> {
        let listed =
            self.entry.parts().into_iter().find(|part| part.source == found.source && part.digest.is_some());
        let output = listed.and_then(|part| part.output.as_ref());
        let output = output.ok_or_else(|| {
            Error::invalid(codes::NOT_MIGRATED, "the manifest lists no output for this trace")
        })?;
        let mut comparison = Comparison::default();
        // Salvage and options such as another packet size change the marks, and no event.
        comparison.ignore_metadata =
            context.report.is_salvaging() || !self.entry.options.output_options.is_empty();
        match comparison.run(&mut original, &mut self.audit.open(output)?)?.first {
            None => Ok(()),
            Some(first) => {
                Err(Error::invalid(codes::DIFFERENT, format!("`{output}` differs from it in {}", first.path)))
            }
        }
    }
}
