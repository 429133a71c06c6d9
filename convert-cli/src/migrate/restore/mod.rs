//! Gives the traces and files of an archive back in their own formats, under their own names and dates.

mod places;
mod write;

use std::path::PathBuf;

use serde::Serialize;
use tracebridge_core::{Error, ReadContext, Registry, Result};

use self::{places::Task, write::Restorer};
use super::{manifest, outcome::Progress, parallel, path::RelativePath, run::Selection, shard::Shard};

/// The way back from a migration, as `tracebridge migrate --to original` does it.
///
/// It replaces no file, so running it again goes on where it ended.
#[derive(Clone)]
#[non_exhaustive]
pub struct Restoration {
    /// The destination of a migration. It is never changed.
    pub archive: PathBuf,
    /// The folder in which the original tree is made again.
    pub destination: PathBuf,
    /// Globs for what to take, by its original path, its name or a folder above it. Empty for everything.
    pub include: Vec<String>,
    /// Globs for what to leave out.
    pub exclude: Vec<String>,
    /// The part of the work to do.
    pub shard: Shard,
    /// Whether only to say what would go where.
    pub dry_run: bool,
    /// How many threads may work at once. By default, one per core.
    pub threads: usize,
    /// Where packed outputs are unpacked, and sorts go.
    pub temp_dir: PathBuf,
    /// The formats to know. By default, the built-in ones.
    pub registry: Registry,
    /// Counts the work as it is done, in bytes of the archive.
    pub progress: Progress,
}

/// How near to its original something came back. The worst comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Likeness {
    /// Nothing was written, because this is a dry run.
    Planned,
    /// Every file has the hash that the manifest gives for the original.
    Identical,
    /// It is the same trace, in other bytes.
    Equal,
    /// The migration did not take it.
    NotArchived,
    /// The original was damaged, and this has its intact events.
    Salvaged,
    /// It could not be given back.
    Failed,
}

/// What became of one trace or file. It serialises as `migrate --to original --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// Where the original was, below the source of the migration.
    pub source: RelativePath,
    /// Where it is now, below the destination.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<RelativePath>,
    /// Its format, if it is a trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// How near it is to the original.
    pub status: Likeness,
    /// What differs, or what went wrong.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

impl Restoration {
    /// The restoration of all that `archive` holds, with default settings.
    pub fn new(archive: impl Into<PathBuf>, destination: impl Into<PathBuf>) -> Self {
        let defaults = ReadContext::default();
        Self {
            archive: archive.into(),
            destination: destination.into(),
            include: Vec::new(),
            exclude: Vec::new(),
            shard: Shard::WHOLE,
            dry_run: false,
            threads: defaults.threads,
            temp_dir: defaults.temp_dir,
            registry: tracebridge_formats::registry(),
            progress: Progress::default(),
        }
    }

    /// Restores, and says what became of each source, in their order.
    ///
    /// # Errors
    /// If there is no whole manifest, or the destination cannot be used. A trace that cannot be given
    /// back is no error: the others go on, and its [`Restored::status`] tells.
    pub fn run(&self) -> Result<Vec<Restored>> {
        let threads = self.threads.max(1);
        let entries = manifest::read_all(&self.archive, threads)?;
        let selection = Selection::new(&self.include, &self.exclude)?;
        let mut tasks = places::tasks(&entries, &self.registry);
        tasks.retain(|task| self.shard.owns(task.part.source.bytes()) && selection.wants(&task.part.source));
        self.refuse_overlap()?;
        self.progress.start(tasks.iter().map(Task::stored_bytes).sum());
        let jobs = threads.min(tasks.len()).max(1);
        let mut context = ReadContext::default();
        context.threads = threads / jobs;
        context.temp_dir.clone_from(&self.temp_dir);
        let restorer = Restorer { settings: self.clone(), context };
        parallel::map(tasks, jobs, 1, move |task| Ok(restorer.restore(&task)))
    }

    fn refuse_overlap(&self) -> Result<()> {
        let destination = std::path::absolute(&self.destination)?;
        let existing = destination.ancestors().find_map(|folder| folder.canonicalize().ok());
        if existing
            .is_some_and(|real| self.archive.canonicalize().is_ok_and(|archive| real.starts_with(archive)))
        {
            return Err(
                Error::usage("the destination is the archive, or lies inside it").remedy("choose another")
            );
        }
        Ok(())
    }
}
