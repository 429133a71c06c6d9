//! The flags of a conversion, and the outputs that they stand for.

use std::{num::NonZeroU64, path::PathBuf};

use clap::{Args, ValueEnum};

pub use super::passes::Passes;
use tracebridge_core::temp_file;

use super::{
    input::{ReadFlags, Session},
    values::{key_value, span},
    wording::counted,
};
use crate::{Error, Graph, Result, Split, Storage, Target, Written, parse_size};

#[derive(Args)]
pub struct ConvertFlags {
    /// Trace files, folders, archives or URLs; `-` is stdin
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// The file or folder to write; `-` is stdout. Repeat it to write several in one pass
    #[arg(short, long = "output", required = true, value_name = "OUTPUT")]
    outputs: Vec<PathBuf>,
    /// The format to write: once for all outputs, or once for each [default: by the extension]
    #[arg(long, value_name = "FORMAT")]
    to: Vec<String>,
    /// An option of the output's format; `tracebridge formats` lists them
    #[arg(short = 'O', long = "output-option", value_name = "KEY=VALUE", value_parser = key_value)]
    output_options: Vec<(String, String)>,
    /// Store no origin record, and list what that drops
    #[arg(long, hide_short_help = true)]
    plain: bool,
    /// Read the output back and compare it before it is moved into place
    #[arg(long)]
    verify: bool,
    /// Print the plan, and convert nothing
    #[arg(long, value_name = "AS", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    #[arg(hide_short_help = true)]
    pub explain: Option<Explain>,
    /// Replace an existing file or trace
    #[arg(long)]
    force: bool,
    /// Print no summary
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    split: SplitFlags,
    #[command(flatten)]
    pub read: ReadFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Splitting into OUTPUT-0001, OUTPUT-0002, ...")]
#[group(multiple = false)]
struct SplitFlags {
    /// Start a new part after so many events
    #[arg(long, value_name = "N", alias = "split-count", hide_short_help = true)]
    split_events: Option<NonZeroU64>,
    /// Start a new part at each multiple of a span such as 10s
    #[arg(long, value_name = "SPAN", value_parser = span)]
    split_time: Option<u64>,
    /// Keep each part within a size such as 100M
    #[arg(long, value_name = "SIZE", value_parser = size)]
    split_size: Option<u64>,
}

impl SplitFlags {
    fn split(&self) -> Option<Split> {
        let by_events = self.split_events.map(|count| Split::Events(count.get()));
        by_events.or(self.split_time.map(Split::Nanos)).or(self.split_size.map(Split::Bytes))
    }
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size(text).filter(|&bytes| bytes > 0).ok_or("write it like 4096, 64K or 100M")
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Explain {
    /// Numbered steps
    Text,
    /// A graph for Graphviz
    #[value(alias = "graphviz")]
    Dot,
}

impl ConvertFlags {
    /// Opens the inputs, and plans the way to the outputs.
    pub fn plan(&self, session: &Session) -> Result<Passes> {
        let targets = self.targets(session)?;
        self.warn_of_bad_temp_dir(session);
        Passes::plan(session, &self.inputs, targets)
    }

    /// A capture may need its temporary folder only after hours. Even opening it waits for its first bytes.
    fn warn_of_bad_temp_dir(&self, session: &Session) {
        let is_stored = self.outputs.iter().any(|path| path.as_os_str() != "-");
        if is_stored
            && session.is_capture(&self.inputs)
            && let Err(error) = temp_file(&session.context.temp_dir)
        {
            let warning = Error::from(error).and_remedy("a long capture needs it, and is lost without it");
            session.context.report.warn(warning);
        }
    }

    /// Converts. The outputs come in the order in which they were named.
    pub fn run(&self, graphs: Vec<Graph>) -> Result<Vec<Written>> {
        let mut outputs = Graph::run_all(graphs)?;
        outputs.sort_by_key(|written| self.outputs.iter().position(|path| *path == written.path));
        Ok(outputs)
    }

    fn targets(&self, session: &Session) -> Result<Vec<Target>> {
        if self.to.len() > 1 && self.to.len() != self.outputs.len() {
            let cause = format!(
                "there are {} --to for {}",
                self.to.len(),
                counted(self.outputs.len() as u64, "output")
            );
            return Err(Error::usage(cause).remedy("give --to once, or once for each -o"));
        }
        let mut targets: Vec<Target> = Vec::new();
        for (index, path) in self.outputs.iter().enumerate() {
            let format = self.to.get(index).or(self.to.first());
            let mut target = Target::new(&session.registry, path, format.map(String::as_str))?;
            (target.plain, target.force, target.verify) = (self.plain, self.force, self.verify);
            // Stdout beside a series of parts shows it all.
            target.split = self.split.split().filter(|_| self.outputs.len() == 1 || path.as_os_str() != "-");
            let by_name = Target::new(&session.registry, path, None).map(|it| it.format().info());
            let chosen = target.format().info();
            if let Ok(other) = by_name
                && self.to.len() < self.outputs.len()
                && other.storage == Storage::File
                && other.name != chosen.name
                && path.as_os_str() != "-"
            {
                let cause =
                    format!("the one --to is for every output, so this is written as `{}`", chosen.name);
                let warning =
                    Error::usage(cause).remedy(format!("for `{}`, give --to once for each -o", other.name));
                session.context.report.warn(warning.in_file(path));
            }
            targets.push(target);
        }
        let takes =
            |target: &Target, key: &str| target.format().info().write_options.iter().any(|it| it.name == key);
        let claimed: Vec<_> =
            self.output_options.iter().map(|(key, _)| targets.iter().any(|it| takes(it, key))).collect();
        for target in &mut targets {
            // An option that no output takes goes to all, so that it is refused with a suggestion.
            let options = self
                .output_options
                .iter()
                .zip(&claimed)
                .filter(|((key, _), claimed)| !**claimed || takes(target, key));
            target.context =
                session.write_context(options.map(|(option, _)| option.clone()).collect::<Vec<_>>());
        }
        Ok(targets)
    }
}
