//! `tracebridge migrate`

use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf};

use clap::Args;
use globset::{Glob, GlobSet};
use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;
use tracebridge::{Error, Result, WriteContext, codes};

use super::{print, print_json};
use crate::{
    Status,
    cli::key_value,
    input::SourceFlags,
    migrate::{
        manifest::{Entry, Fate, Settings, manifest_name},
        run::{Done, Migration},
        shard::Shard,
    },
    terminal::{counted, printable, say},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge migrate old/ new/ --to ctf2 --dry-run     see what would happen
  tracebridge migrate old/ new/ --to ctf2               run it again to resume
  tracebridge migrate old/ new/ --to ctf2 --salvage --copy-other
  tracebridge verify new/ --against old/                before you retire the originals

Exit status: 1 if anything failed, else 3 if anything was salvaged, else 0.";

/// Convert a whole archive, verify each output, and list everything in a manifest
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Migrate {
    /// The folder to search for traces; it is never changed
    #[arg(value_name = "SRC")]
    source: PathBuf,
    /// The folder in which its tree is mirrored
    #[arg(value_name = "DST")]
    destination: PathBuf,
    /// The format to write: any that can be read back
    #[arg(long, value_name = "FORMAT")]
    to: String,
    /// An option of that format; `tracebridge formats` lists them
    #[arg(short = 'O', long = "output-option", value_name = "KEY=VALUE", value_parser = key_value)]
    output_options: Vec<(String, String)>,
    /// Copy the files that are not traces
    #[arg(long)]
    copy_other: bool,
    /// Take only what matches, by its path, its name or a folder above it; may be repeated
    #[arg(long, value_name = "GLOB")]
    include: Vec<Glob>,
    /// Leave out what matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<Glob>,
    /// How many traces to convert at once [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Do only part K of N, from 1; `slurm` and `kubernetes/N` take K from the scheduler
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Say what would be done, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Replace files in DST that no migration made
    #[arg(long)]
    force: bool,
    /// Print the totals and every entry as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: SourceFlags,
}

#[derive(Default, Serialize)]
struct Total {
    count: u64,
    events: u64,
    source_bytes: u64,
    output_bytes: u64,
}

impl Migrate {
    pub fn run(self) -> Result<Status> {
        let migration = self.migration()?;
        let done = migration.run()?;
        let mut totals = BTreeMap::<Fate, Total>::new();
        for part in done.iter().flat_map(|done| done.entry.parts()) {
            let total = totals.entry(part.status).or_default();
            (total.count, total.events) = (total.count + 1, total.events + part.events.unwrap_or(0));
            total.source_bytes += part.source_files.iter().map(|file| file.bytes).sum::<u64>();
            total.output_bytes += part.output_files.iter().map(|file| file.bytes).sum::<u64>();
            tell(part);
        }
        if self.json {
            self.print_json(&done, &totals)?;
        } else {
            print(self.table(&done, &totals, migration.shard))?;
        }
        Ok(match totals.last_key_value() {
            Some((Fate::Failed, _)) => Status::Failed,
            Some((Fate::Salvaged, _)) => Status::Salvaged,
            _ => Status::Done,
        })
    }

    fn migration(&self) -> Result<Migration> {
        let registry = tracebridge::registry();
        let (mut context, format) = (self.read.context(&registry)?, registry.by_name(&self.to)?);
        let info = format.info();
        if !(info.reads && info.writes) {
            let cause = format!("`{}` is one-way, so nothing could prove that a trace was kept", info.name);
            return Err(Error::usage(cause).remedy("migrate to a format that is also read, such as ctf2"));
        }
        // A mistyped option is to fail now, and not once for each trace.
        let mut trial = WriteContext::default();
        trial.options = self.output_options.iter().cloned().collect();
        trial.options.check(info.write_options, &format!("the `{}` writer", info.name))?;
        format.fit(&Default::default(), &trial)?;
        let jobs = self.jobs.map_or(context.threads, usize::from);
        context.threads = (context.threads / jobs).max(1);
        let globs = |globs: &[Glob]| GlobSet::new(globs).map_err(|error| Error::usage(error.to_string()));
        let settings = Settings {
            to: info.name.to_owned(),
            from: context.format.clone(),
            input_options: self.read.options.iter().cloned().collect(),
            output_options: self.output_options.iter().cloned().collect(),
            limits: self.read.max.iter().cloned().collect(),
            as_stored: context.as_stored,
            salvage: self.read.salvage,
            copy_other: self.copy_other,
        };
        Ok(Migration {
            source: self.source.clone(),
            destination: self.destination.clone(),
            registry,
            context,
            settings,
            shard: self.shard.unwrap_or(Shard::WHOLE),
            jobs,
            include: globs(&self.include)?,
            exclude: globs(&self.exclude)?,
            force: self.force,
            dry_run: self.dry_run,
        })
    }

    fn print_json(&self, done: &[Done], totals: &BTreeMap<Fate, Total>) -> Result<()> {
        #[derive(Serialize)]
        struct Outcome<'a> {
            dry_run: bool,
            done_before: usize,
            totals: &'a BTreeMap<Fate, Total>,
            entries: Vec<&'a Entry>,
        }
        let (done_before, entries) = (done_before(done), done.iter().map(|done| &done.entry).collect());
        print_json(&Outcome { dry_run: self.dry_run, done_before, totals, entries })
    }

    fn table(&self, done: &[Done], totals: &BTreeMap<Fate, Total>, shard: Shard) -> String {
        let mut text = String::new();
        for part in done.iter().filter(|done| done.is_new && self.dry_run).flat_map(|done| done.entry.parts())
        {
            let output = part.output.as_ref().map_or_else(String::new, |output| format!(" -> {output}"));
            text += &format!(
                "{} ({}){output}\n",
                part.source,
                part.format.as_deref().unwrap_or(label(part.status))
            );
        }
        text += &format!("{:<12} {:>9} {:>14} {:>12} {:>12}\n", "", "count", "events", "source", "output");
        for (&fate, total) in totals.iter().rev() {
            let [count, events] = [total.count, total.events].map(|number| HumanCount(number).to_string());
            let [source, output] =
                [total.source_bytes, total.output_bytes].map(|bytes| HumanBytes(bytes).to_string());
            text += &format!("{:<12} {count:>9} {events:>14} {source:>12} {output:>12}\n", label(fate));
        }
        let before = counted(done_before(done) as u64, "source");
        if self.dry_run {
            return text + &format!("dry run: nothing was written; {before} would need no work\n");
        }
        let manifest = self.destination.join(manifest_name(shard));
        text + &format!(
            "{before} needed no work; the manifest is {}\n",
            printable(&manifest.to_string_lossy())
        )
    }
}

fn done_before(done: &[Done]) -> usize {
    done.iter().filter(|done| !done.is_new && done.entry.status != Fate::Skipped).count()
}

fn label(fate: Fate) -> &'static str {
    match fate {
        Fate::Skipped => "skipped",
        Fate::NotATrace => "not a trace",
        Fate::Copied => "copied",
        Fate::Unpacked => "unpacked",
        Fate::Converted => "converted",
        Fate::Salvaged => "salvaged",
        Fate::Failed => "failed",
    }
}

/// Says on stderr what needs the user's eye. The manifest has the rest.
fn tell(part: &Entry) {
    if let (Some(output), Some(_)) =
        (&part.output, part.findings.iter().find(|it| it.code == codes::NAME_COLLISION))
    {
        say(format_args!("renamed: {} becomes {output}, because its usual name would collide", part.source));
    }
    let cause = match part.status {
        Fate::Failed | Fate::Skipped => {
            part.findings.last().filter(|finding| finding.code != codes::EXCLUDED)
        }
        Fate::Salvaged => part.findings.iter().find(|finding| finding.severity == "error"),
        _ => None,
    };
    if let Some(cause) = cause {
        let remedy = cause
            .remedy
            .as_ref()
            .filter(|_| part.status == Fate::Failed)
            .map_or_else(String::new, |it| format!("; {it}"));
        say(format_args!("{}: {}", label(part.status), printable(&format!("{cause}{remedy}"))));
    }
}
