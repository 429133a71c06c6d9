//! What to migrate, where to, and how.

use std::{collections::BTreeMap, path::PathBuf};

use tracebridge_core::{Error, ReadContext, Registry, Result, WriteContext};

use super::{
    entry::{Pack, Settings},
    optional,
    outcome::{Outcome, Progress},
    own_files::manifest_name,
    run::{self, Job, Selection},
    shard::Shard,
};

/// The migration of a tree of traces into a mirror of it, as `tracebridge migrate` does it.
///
/// The options that decide an output's bytes are plain text, because the manifest records them.
#[derive(Clone)]
#[non_exhaustive]
pub struct Migration {
    /// The folder to search for traces, or one trace. It is never changed.
    pub source: PathBuf,
    /// The folder in which the tree is mirrored.
    pub destination: PathBuf,
    /// The format to write: any that can be read back.
    pub to: String,
    /// The format of every source. With none, each is recognised by its content.
    pub from: Option<String>,
    /// The further formats to convert, whose files otherwise count as no traces: timelines, and those that
    /// are only read. An original of the latter is also copied, since it could not be given back.
    pub also: Vec<String>,
    /// The readers' options, as for `-I`.
    pub input_options: BTreeMap<String, String>,
    /// The writer's options, as for `-O`.
    pub output_options: BTreeMap<String, String>,
    /// Changes to the limits on input, as for `--max`: `"length"` to `"1G"`, say.
    pub limits: BTreeMap<String, String>,
    /// Whether to read converted files as their format's own tools see them.
    pub as_stored: bool,
    /// Whether to keep the intact events of a damaged trace.
    pub salvage: bool,
    /// Whether to copy the files that are not traces.
    pub copy_other: bool,
    /// How to compress each converted trace as a whole.
    pub pack: Option<Pack>,
    /// Globs for what to take, by its path, its name or a folder above it. Empty for everything.
    pub include: Vec<String>,
    /// Globs for what to leave out.
    pub exclude: Vec<String>,
    /// The part of the work to do.
    pub shard: Shard,
    /// Whether outputs may take the names of files that no migration made. Those are then kept beside them.
    pub force: bool,
    /// Whether only to find out what would be done.
    pub dry_run: bool,
    /// How many threads may work at once. By default, one per core.
    pub threads: usize,
    /// How many traces to convert at once. By default, and at most, one per thread.
    pub jobs: Option<usize>,
    /// Where unpacked input and sorts go.
    pub temp_dir: PathBuf,
    /// The formats to know. By default, the built-in ones.
    pub registry: Registry,
    /// Counts the work as it is done.
    pub progress: Progress,
}

impl Migration {
    /// A migration of all below `source` to the format called `to`, with default settings.
    pub fn new(source: impl Into<PathBuf>, destination: impl Into<PathBuf>, to: &str) -> Self {
        let defaults = ReadContext::default();
        Self {
            source: source.into(),
            destination: destination.into(),
            to: to.to_owned(),
            from: None,
            also: Vec::new(),
            input_options: BTreeMap::new(),
            output_options: BTreeMap::new(),
            limits: BTreeMap::new(),
            as_stored: false,
            salvage: false,
            copy_other: false,
            pack: None,
            include: Vec::new(),
            exclude: Vec::new(),
            shard: Shard::WHOLE,
            force: false,
            dry_run: false,
            threads: defaults.threads,
            jobs: None,
            temp_dir: defaults.temp_dir,
            registry: tracebridge_formats::registry(),
            progress: Progress::default(),
        }
    }

    /// Does what earlier runs have not done yet.
    ///
    /// # Errors
    /// If the settings are wrong, or the destination cannot be used. A source that cannot be
    /// converted is no error: the others go on, and [`Outcome::worst`] tells.
    pub fn run(&self) -> Result<Outcome> {
        let settings = self.settings()?;
        let mut context = settings.read_context(&self.progress.reading)?;
        context.threads = self.threads.max(1);
        context.temp_dir.clone_from(&self.temp_dir);
        let (entries, forecast) = run::run(Job {
            source: self.source.clone(),
            destination: self.destination.clone(),
            registry: self.registry.clone(),
            jobs: self.jobs.unwrap_or(context.threads).clamp(1, context.threads),
            context,
            settings,
            selection: Selection::new(&self.include, &self.exclude)?,
            shard: self.shard,
            force: self.force,
            dry_run: self.dry_run,
            progress: self.progress.clone(),
        })?;
        Ok(Outcome { entries, forecast, manifest: self.destination.join(manifest_name(self.shard)) })
    }

    /// Checks the options, so that a mistyped one fails now and not once for each trace.
    fn settings(&self) -> Result<Settings> {
        let format = self.registry.by_name(&self.to)?;
        let info = format.info();
        if !info.reads || !info.writes || info.is_side_format() {
            let cause = format!("`{}` is one-way, so nothing could prove that a trace was kept", info.name);
            return Err(Error::usage(cause).remedy("migrate to a format that is also read, such as parquet"));
        }
        let mut trial = WriteContext::default();
        trial.options = self.output_options.clone().into_iter().collect();
        trial.options.check(info.write_options, &format!("the `{}` writer", info.name))?;
        format.fit(&Default::default(), &trial)?;

        let formats = self.registry.formats().iter();
        let known: Vec<_> = formats.flat_map(|format| format.info().read_options).copied().collect();
        let input_options: tracebridge_core::Options = self.input_options.clone().into_iter().collect();
        input_options.check(&known, "any format's reader")?;
        Ok(Settings {
            to: info.name.to_owned(),
            from: self.from.clone(),
            also: optional::checked_names(&self.registry, &self.also)?,
            input_options: self.input_options.clone(),
            output_options: self.output_options.clone(),
            limits: self.limits.clone(),
            as_stored: self.as_stored,
            salvage: self.salvage,
            copy_other: self.copy_other,
            pack: self.pack,
        })
    }
}
