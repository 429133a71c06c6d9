//! `tracebridge info`

mod summary;

use std::path::PathBuf;

use clap::Args;
use tracebridge::{Batch, Census, Digester, Error, Order, Result, Source, generate::Lookalike};

use self::summary::Summary;
use super::{print, print_json};
use crate::{
    Status,
    input::{ReadFlags, Session},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge info run/
  tracebridge info run.cdt --json | jq .events
  tracebridge info run.heph --digest        equal traces have equal digests, in any format
  tracebridge info run/ --metadata          CTF's metadata as text
  tracebridge info run/ --recipe > like.toml   for `generate`: the same classes and mix, none of the values";

/// Describe a trace: format, clocks, time range, streams, classes and losses
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Info {
    /// A trace file, folder or archive; `-` is stdin
    input: PathBuf,
    /// Print the description as JSON
    #[arg(long)]
    json: bool,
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
        if !self.digest {
            reader.set_order(Order::PerStream);
        }
        let (mut census, mut digester) = (Census::default(), self.digest.then(Digester::default));
        let mut lookalike = self.recipe.then(Lookalike::default);
        session.with_progress(|| -> Result<()> {
            let mut batch = Batch::default();
            while reader.read(&mut batch)? {
                census.add(&batch);
                digester.iter_mut().for_each(|digester| digester.add(&batch));
                lookalike.iter_mut().for_each(|lookalike| lookalike.add(&batch));
            }
            Ok(())
        })?;
        if let Some(lookalike) = lookalike {
            return print(lookalike.finish(reader.schema()).to_string()).map(|()| session.conclude());
        }
        let summary =
            Summary::new(&reader, &census, digester.map(|digester| digester.finish(reader.schema())));
        if self.json { print_json(&summary) } else { print(summary.to_string()) }?;
        Ok(session.conclude())
    }
}
