//! Finds the traces of an archive by the names and times of their events.

use std::{collections::BTreeMap, path::PathBuf};

use globset::GlobBuilder;
use serde::Serialize;
use tracebridge_core::{Batch, Error, Moment, ReadContext, Registry, Result, Source};

use super::{entry::Entry, manifest, parallel, path::RelativePath, proof::open_output};

/// A search of the destination of a migration, as `tracebridge list` does it.
///
/// It goes by the manifest, and opens only the outputs for which that lists no names.
#[derive(Clone)]
#[non_exhaustive]
pub struct Search {
    /// The destination of a migration.
    pub archive: PathBuf,
    /// Globs, of which the name of one of a trace's events has to match one. Empty for any trace.
    pub names: Vec<String>,
    /// A trace must not have ended before this.
    pub begin: Option<Moment>,
    /// A trace must have begun by this.
    pub end: Option<Moment>,
    /// How many threads may work at once. By default, one per core.
    pub threads: usize,
    /// Where packed outputs are unpacked.
    pub temp_dir: PathBuf,
    /// The formats to know. By default, the built-in ones.
    pub registry: Registry,
}

/// A trace that a [`Search`] found. It serialises as `list --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Found {
    /// Where the original was, below the source of the migration.
    pub source: RelativePath,
    /// Where the trace is, below the archive.
    pub output: RelativePath,
    /// The original's format.
    pub format: Option<String>,
    /// The size of the output.
    pub bytes: u64,
    /// All its events.
    pub events: u64,
    /// Its first moment.
    pub first_ns: Option<i128>,
    /// Its last moment.
    pub last_ns: Option<i128>,
    /// For a search by name: the number of events of each name that matches, at any time.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub names: BTreeMap<String, u64>,
}

impl Search {
    /// A search that finds every trace of `archive`.
    pub fn new(archive: impl Into<PathBuf>) -> Self {
        let defaults = ReadContext::default();
        Self {
            archive: archive.into(),
            names: Vec::new(),
            begin: None,
            end: None,
            threads: defaults.threads,
            temp_dir: defaults.temp_dir,
            registry: tracebridge_formats::registry(),
        }
    }

    /// The traces that match, in the order of their sources.
    ///
    /// # Errors
    /// If there is no whole manifest, or an output that has to be opened cannot be read.
    pub fn run(&self) -> Result<Vec<Found>> {
        let threads = self.threads.max(1);
        let entries = manifest::read_all(&self.archive, threads)?;
        let globs = self.names.iter().map(|name| GlobBuilder::new(name).backslash_escape(true).build());
        let globs: Vec<_> = globs.flatten().map(|glob| glob.compile_matcher()).collect();
        let search = self.clone();
        let look = move |entry: Entry| {
            // A name such as a format string is no valid glob, and still matches itself.
            let matches = |name: &str| {
                search.names.iter().any(|it| it == name) || globs.iter().any(|it| it.is_match(name))
            };
            let traces = entry.outputs().filter(|(_, part)| part.digest.is_some());
            traces
                .filter_map(|(output, part)| search.test(output, part, &matches).transpose())
                .collect::<Result<Vec<_>>>()
        };
        Ok(parallel::map(entries, threads, 1, look)?.concat())
    }

    fn test(
        &self,
        output: &RelativePath,
        part: &Entry,
        matches: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Found>> {
        if !self.overlaps(part)? {
            return Ok(None);
        }
        let mut names = BTreeMap::new();
        if !self.names.is_empty() {
            names = part.names.clone().map_or_else(|| self.count_names(output, matches), Ok)?;
            names.retain(|name, _| matches(name));
            if names.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(Found {
            source: part.source.clone(),
            output: output.clone(),
            format: part.format.clone(),
            bytes: part.output_files.iter().map(|file| file.bytes).sum(),
            events: part.events.unwrap_or(0),
            first_ns: part.first_ns,
            last_ns: part.last_ns,
            names,
        }))
    }

    fn overlaps(&self, part: &Entry) -> Result<bool> {
        let Some((first, last)) = part.first_ns.zip(part.last_ns) else {
            return Ok(self.begin.is_none() && self.end.is_none());
        };
        let resolve = |moment: &Option<Moment>| {
            moment.as_ref().map(|it| it.resolve(false, &mut || Ok(first))).transpose()
        };
        let (begin, end) =
            (resolve(&self.begin)?.unwrap_or(i128::MIN), resolve(&self.end)?.unwrap_or(i128::MAX));
        if begin > end {
            return Err(Error::usage("the time window ends before it begins").remedy("swap its two ends"));
        }
        Ok(begin <= last && first <= end)
    }

    fn count_names(
        &self,
        output: &RelativePath,
        matches: &dyn Fn(&str) -> bool,
    ) -> Result<BTreeMap<String, u64>> {
        let mut context = ReadContext::default();
        context.threads = 1;
        context.temp_dir.clone_from(&self.temp_dir);
        let mut reader = open_output(&self.registry, &output.below(&self.archive), &context)?;
        let (mut names, mut batch) = (BTreeMap::new(), Batch::default());
        while reader.read(&mut batch)? {
            let unfolded = batch.unfolded();
            let batch = unfolded.as_ref().unwrap_or(&batch);
            let mut counts = vec![0; batch.schema().classes().len()];
            batch.events().for_each(|event| counts[event.head.class.index()] += 1);
            for (class, count) in batch.schema().classes().iter().zip(counts) {
                if count > 0 && matches(&class.name) {
                    *names.entry(class.name.clone()).or_default() += count;
                }
            }
        }
        Ok(names)
    }
}
