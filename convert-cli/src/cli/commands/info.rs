//! `tracebridge info`

mod text;

use std::path::PathBuf;

use clap::Args;
use tracebridge::{
    Batch, Error, Order, Reader, Result, Source,
    generate::{Lookalike, Recipe},
    info::Summary,
};

use self::text::Text;
use super::{print, print_json};
use crate::{
    help,
    input::{ReadFlags, Session},
    status::Status,
};

const EXAMPLES: &str = "\
Examples:
  tracebridge info run/
  tracebridge info run.cdt --json | jq .events
  tracebridge info run.heph --digest        equal traces have equal digests, in any format
  tracebridge info run/ --metadata          CTF's metadata as text
  tracebridge info run/ --recipe > like.toml   for `generate`: the same classes, none of the values";

/// Describe a trace: format, clocks, time range, streams, classes and losses
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_args = help::stages_only_in_long_help)]
pub struct Info {
    /// A trace file, folder or archive; `-` is stdin
    input: PathBuf,
    /// Print the description as JSON
    #[arg(long)]
    json: bool,
    /// Also list each class with its id, level, source, template and field types, and streams and categories
    #[arg(short, long, conflicts_with_all = ["metadata", "recipe"])]
    verbose: bool,
    /// Also work out the content digest
    #[arg(long)]
    digest: bool,
    /// Print only the trace's own metadata, as text
    #[arg(long, conflicts_with_all = ["json", "digest"])]
    metadata: bool,
    /// Print only a recipe for a trace like this one, without its field values
    #[arg(long, conflicts_with_all = ["json", "digest", "metadata"])]
    recipe: bool,
    #[command(flatten)]
    read: ReadFlags,
}

impl Info {
    pub fn run(self) -> Result<Status> {
        let session = Session::new(&self.read)?;
        let mut reader = session.open(std::slice::from_ref(&self.input))?;
        if self.metadata {
            let none = || Error::unsupported(format!("a `{}` trace has no metadata text", reader.format()));
            print(
                reader
                    .metadata_text()
                    .ok_or_else(|| none().in_file(&self.input).remedy("try `info --json`"))?,
            )?;
            return Ok(session.conclude());
        }
        if self.recipe {
            print(session.with_progress(|| recipe_like(&mut reader))?.to_string())?;
            return Ok(session.conclude());
        }
        let summary = session.with_progress(|| match self.digest {
            true => Summary::with_digest(&mut reader, session.context.threads),
            false => Summary::of(&mut reader),
        })?;
        let summary =
            if self.verbose { summary.with_details(reader.schema(), &session.registry) } else { summary };
        if self.json { print_json(&summary) } else { print(Text(&summary).to_string()) }?;
        Ok(session.conclude())
    }
}

fn recipe_like(reader: &mut Reader) -> Result<Recipe> {
    reader.set_order(Order::PerStream);
    let mut lookalike = Lookalike::default();
    let mut batch = Batch::default();
    while reader.read(&mut batch)? {
        lookalike.add(&batch);
    }
    Ok(lookalike.finish(reader.schema()))
}
