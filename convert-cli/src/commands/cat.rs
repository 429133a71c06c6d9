//! `tracebridge cat`

use std::path::PathBuf;

use clap::Args;
use tracebridge::{Graph, Result, Target};

use crate::{
    Status,
    input::{ReadFlags, Session},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge cat run/                        Babeltrace's text; `tracebridge run/` does the same
  tracebridge cat sim.ctrace --format log     the lines of Chronon's trace_reader
  tracebridge cat run/ --format jsonl | jq .fields";

/// Print the events of traces
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Cat {
    /// Trace files, folders or archives; `-` is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The form of each line
    #[arg(long, default_value = "text", value_parser = ["text", "log", "jsonl"])]
    format: String,
    #[command(flatten)]
    read: ReadFlags,
}

impl Cat {
    pub fn run(self) -> Result<Status> {
        let session = Session::new(&self.read)?;
        let mut target = Target::new(&session.registry, "-", Some(&self.format))?;
        let options = (self.format == "jsonl").then(|| ("events-only".to_owned(), "true".to_owned()));
        target.context = session.write_context(options);
        Graph::new(session.open_all(&self.inputs)?).to(target).run()?;
        Ok(session.conclude())
    }
}
