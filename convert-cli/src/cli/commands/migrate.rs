//! `tracebridge migrate`

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
    path::PathBuf,
};

use clap::Args;
use globset::Glob;
use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;
use tracebridge::{
    Error, FindingRecord, Result, codes,
    migrate::{Entry, Fate, Forecast, Migration, Outcome, Pack, Restoration, Shard},
};

use super::{print, print_json, restore};
use crate::{
    input::SourceFlags,
    status::Status,
    terminal::{self, counted, printable, say},
    values::key_value,
};

const EXAMPLES: &str = "\
Examples:
  tracebridge migrate old/ new/ --to parquet --dry-run     see what would happen, and the size
  tracebridge migrate old/ new/ --to parquet --copy-other  run it again to resume
  tracebridge migrate old/ new/ --to jsonl --pack zstd --salvage
  tracebridge verify new/ --against old/                   before you retire the originals
  tracebridge migrate new/ back/ --to original             gives the originals back

Exit status: 1 if anything failed, else 3 if anything was salvaged, else 0.";

/// What `--to` takes for the way back.
const ORIGINAL: &str = "original";

const CHOOSING: &str = "What to take";
const RUNNING: &str = "Running";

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
    /// The format to write: any that can be read back. With `original`, SRC is an earlier DST, and each
    /// trace is given back in its own format
    #[arg(long, value_name = "FORMAT")]
    to: String,
    /// An option of that format; `tracebridge formats` lists them
    #[arg(short = 'O', long = "output-option", value_name = "KEY=VALUE", value_parser = key_value)]
    output_options: Vec<(String, String)>,
    /// Also convert these formats, whose files otherwise count as no traces: timelines such as `chrome`, and
    /// those that are only read, such as `perf`. An original of the latter is copied beside its output
    #[arg(long, value_name = "FORMAT,...", value_delimiter = ',', help_heading = CHOOSING)]
    also: Vec<String>,
    /// Copy the files that are not traces
    #[arg(long, help_heading = CHOOSING)]
    copy_other: bool,
    /// Compress each converted trace as a whole: a folder becomes NAME.tar.zst
    #[arg(long, value_name = "HOW", value_parser = ["zstd"])]
    pack: Option<String>,
    /// Take only what matches, by its path, its name or a folder above it; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = CHOOSING)]
    include: Vec<Glob>,
    /// Leave out what matches; may be repeated
    #[arg(long, value_name = "GLOB", help_heading = CHOOSING)]
    exclude: Vec<Glob>,
    /// How many traces to convert at once [default: one per core]
    #[arg(short, long, value_name = "N", help_heading = RUNNING)]
    jobs: Option<NonZeroUsize>,
    /// Do only part K of N, from 1; `slurm` and `kubernetes/N` take K from the scheduler
    #[arg(long, value_name = "K/N", help_heading = RUNNING, hide_short_help = true)]
    shard: Option<Shard>,
    /// Say what would be done and about how large the outputs would be, and write nothing
    #[arg(short = 'n', long, help_heading = RUNNING)]
    dry_run: bool,
    /// Let outputs take the names of files in DST that no migration made; those are kept beside them.
    /// Forget traces whose original and output are both gone
    #[arg(long, help_heading = RUNNING, hide_short_help = true)]
    force: bool,
    /// Print the totals and every entry as JSON
    #[arg(long, help_heading = RUNNING)]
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

impl Total {
    fn add(&mut self, part: &Entry) {
        self.count += 1;
        self.events += part.events.unwrap_or(0);
        self.source_bytes += part.source_files.iter().map(|file| file.bytes).sum::<u64>();
        self.output_bytes += part.output_files.iter().map(|file| file.bytes).sum::<u64>();
    }
}

impl Migrate {
    pub fn run(self) -> Result<Status> {
        let migration = self.migration()?;
        if self.to.eq_ignore_ascii_case(ORIGINAL) {
            return restore::run(&restoration(migration)?, self.json);
        }
        let progress = &migration.progress;
        let outcome = terminal::with_progress(|| progress.total(), || progress.done(), || migration.run())?;
        let mut totals = BTreeMap::<Fate, Total>::new();
        for entry in &outcome.entries {
            for part in entry.parts() {
                totals.entry(part.status).or_default().add(part);
                tell(part, entry.is_new);
            }
        }
        if self.json {
            self.print_json(&outcome, &totals)?;
        } else {
            print(self.table(&outcome, &totals))?;
        }
        warn_if_larger(&outcome, &migration);
        tell_passed_over(&outcome, &migration);
        Ok(match outcome.worst() {
            Fate::Failed => Status::Failed,
            Fate::Salvaged => Status::Salvaged,
            _ => Status::Done,
        })
    }

    fn migration(&self) -> Result<Migration> {
        let mut migration = Migration::new(&self.source, &self.destination, &self.to);
        let context = self.read.context(&migration.registry)?;
        let patterns = |globs: &[Glob]| globs.iter().map(|glob| glob.glob().to_owned()).collect();
        migration.from = context.format;
        migration.also.clone_from(&self.also);
        migration.input_options = self.read.options.iter().cloned().collect();
        migration.output_options = self.output_options.iter().cloned().collect();
        migration.limits = self.read.max.iter().cloned().collect();
        migration.as_stored = context.as_stored;
        migration.salvage = self.read.salvage;
        migration.copy_other = self.copy_other;
        migration.pack = self.pack.as_ref().map(|_| Pack::Zstd);
        migration.include = patterns(&self.include);
        migration.exclude = patterns(&self.exclude);
        migration.shard = self.shard.unwrap_or(Shard::WHOLE);
        migration.force = self.force;
        migration.dry_run = self.dry_run;
        migration.jobs = self.jobs.map(usize::from);
        migration.threads = context.threads.max(migration.jobs.unwrap_or(1));
        migration.temp_dir = context.temp_dir;
        Ok(migration)
    }

    fn print_json(&self, outcome: &Outcome, totals: &BTreeMap<Fate, Total>) -> Result<()> {
        #[derive(Serialize)]
        struct Json<'a> {
            dry_run: bool,
            done_before: usize,
            totals: &'a BTreeMap<Fate, Total>,
            #[serde(skip_serializing_if = "Option::is_none")]
            estimate: Option<Forecast>,
            entries: &'a [Entry],
        }
        let (entries, estimate) = (&outcome.entries, outcome.forecast);
        print_json(&Json {
            dry_run: self.dry_run,
            done_before: done_before(entries),
            totals,
            estimate,
            entries,
        })
    }

    fn table(&self, outcome: &Outcome, totals: &BTreeMap<Fate, Total>) -> String {
        let mut text = String::new();
        for part in outcome.entries.iter().filter(|entry| entry.is_new && self.dry_run).flat_map(Entry::parts)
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
            let count = HumanCount(total.count).to_string();
            let mut sizes = [
                HumanCount(total.events).to_string(),
                HumanBytes(total.source_bytes).to_string(),
                HumanBytes(total.output_bytes).to_string(),
            ];
            // A dry run neither counts nor measures the sources that need work.
            let is_planned = |entry: &Entry| entry.is_new && entry.parts().iter().any(|it| it.status == fate);
            if self.dry_run && outcome.entries.iter().any(is_planned) {
                sizes.fill("-".to_owned());
            }
            let [events, source, output] = sizes;
            text += &format!("{:<12} {count:>9} {events:>14} {source:>12} {output:>12}\n", label(fate));
        }
        let before = counted(done_before(&outcome.entries) as u64, "source");
        if let Some(forecast) = outcome.forecast.filter(|forecast| forecast.source_bytes > 0) {
            let [source, output] = [forecast.source_bytes, forecast.output_bytes].map(HumanBytes);
            text +=
                &format!("by a sample, the new outputs would take about {output}, for {source} of sources\n");
        }
        if self.dry_run {
            return text + &format!("dry run: nothing was written; {before} would need no work\n");
        }
        text + &format!(
            "{before} needed no work; the manifest is {}\n",
            printable(&outcome.manifest.to_string_lossy())
        )
    }
}

/// The way back, with the settings of `migration` that apply to it.
fn restoration(migration: Migration) -> Result<Restoration> {
    let others = [
        ("-O", !migration.output_options.is_empty()),
        ("-I", !migration.input_options.is_empty()),
        ("--pack", migration.pack.is_some()),
        ("--from", migration.from.is_some()),
        ("--also", !migration.also.is_empty()),
        ("--as-stored", migration.as_stored),
        ("--salvage", migration.salvage),
        ("--force", migration.force),
    ];
    if let Some((flag, _)) = others.iter().find(|(_, is_given)| *is_given) {
        return Err(Error::usage(format!("{flag} does not go with --to {ORIGINAL}")).remedy("leave it out"));
    }
    let mut restoration = Restoration::new(migration.source, migration.destination);
    restoration.include = migration.include;
    restoration.exclude = migration.exclude;
    restoration.shard = migration.shard;
    restoration.dry_run = migration.dry_run;
    restoration.threads = migration.jobs.unwrap_or(migration.threads);
    restoration.temp_dir = migration.temp_dir;
    Ok(restoration)
}

fn warn_if_larger(outcome: &Outcome, migration: &Migration) {
    let mut total = Total::default();
    for entry in
        outcome.entries.iter().filter(|entry| entry.parts().iter().any(|it| it.output.is_some() && !it.kept))
    {
        entry
            .parts()
            .into_iter()
            .filter(|part| !part.kept && !part.original)
            .for_each(|part| total.add(part));
    }
    let (source, output, verb) = match outcome.forecast {
        Some(forecast) => (forecast.source_bytes, forecast.output_bytes, "would be"),
        None => (total.source_bytes, total.output_bytes, "is"),
    };
    if output <= source || !outcome.entries.iter().any(|entry| entry.is_new) {
        return;
    }
    let remedy = match (migration.to.eq_ignore_ascii_case("parquet"), migration.pack) {
        (false, None) => "large traces are smallest with --to parquet, and small ones with --pack zstd",
        (false, Some(_)) => "large traces are smallest with --to parquet",
        (true, None) => "small traces are smallest with --pack zstd",
        (true, Some(_)) => "each output carries its own schema, which outweighs a small trace",
    };
    let [source, output] = [source, output].map(HumanBytes);
    say(format_args!("warning: the archive {verb} larger than its sources, {output} for {source}; {remedy}"));
}

fn tell_passed_over(outcome: &Outcome, migration: &Migration) {
    let parts = outcome.entries.iter().flat_map(Entry::parts);
    let formats: Vec<_> = parts.filter_map(|part| part.passed_over).collect();
    if formats.is_empty() {
        return;
    }
    let files = counted(formats.len() as u64, "file");
    let names: BTreeSet<_> = formats.into_iter().chain(migration.also.iter().map(String::as_str)).collect();
    let names = Vec::from_iter(names).join(",");
    say(format_args!("note: {files} would be converted with --also {names}"));
}

fn done_before(entries: &[Entry]) -> usize {
    entries.iter().filter(|entry| !entry.is_new && entry.status != Fate::Skipped).count()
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
        _ => "other",
    }
}

/// Says on stderr what needs the user's eye. The manifest has the rest.
fn tell(part: &Entry, is_new: bool) {
    if let Some(output) = part.output.as_ref().filter(|_| part.kept) {
        if is_new {
            say(format_args!(
                "kept: {output} stays, because no newer output of {} holds all of it",
                part.source
            ));
        }
        return;
    }
    let needs_attention = |finding: &&FindingRecord| {
        // A stray file of a folder has a fate of its own, and the tracer's losses are none of ours.
        let is_accounted_for = finding.code == codes::STRAY_FILE && !part.members.is_empty();
        let is_quiet =
            [codes::NAME_COLLISION, codes::LOST_EVENTS, codes::LOST_PACKETS].contains(&&*finding.code);
        finding.is_warning() && !is_quiet && (part.status == Fate::Unpacked || !is_accounted_for)
    };
    for warning in part.findings.iter().filter(|_| is_new).filter(needs_attention) {
        say(format_args!("warning: {}", printable(&with_remedy(warning))));
    }
    if let (Some(output), Some(_)) =
        (&part.output, part.findings.iter().find(|it| is_new && it.code == codes::NAME_COLLISION))
    {
        // An output that keeps the whole name of its source needs no word.
        if *output != part.source {
            say(format_args!(
                "renamed: {} becomes {output}, because its usual name would collide",
                part.source
            ));
        }
    }
    let cause = match part.status {
        Fate::Failed | Fate::Skipped => {
            part.findings.last().filter(|finding| finding.code != codes::EXCLUDED)
        }
        Fate::Salvaged => part.findings.iter().find(|finding| !finding.is_warning()),
        _ => None,
    };
    if let Some(cause) = cause {
        let text = if part.status == Fate::Failed { with_remedy(cause) } else { cause.to_string() };
        say(format_args!("{}: {}", label(part.status), printable(&text)));
    }
}

fn with_remedy(finding: &FindingRecord) -> String {
    finding.remedy.as_ref().map_or_else(|| finding.to_string(), |remedy| format!("{finding}; {remedy}"))
}
