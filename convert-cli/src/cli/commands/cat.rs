//! `tracebridge cat`

use std::path::PathBuf;

use clap::Args;
use tracebridge::{Graph, Result, Target};

use crate::{
    input::{ReadFlags, Session},
    status::Status,
    text_flags::TextFlags,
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
    #[command(flatten)]
    text: TextFlags,
}

impl Cat {
    pub fn run(mut self) -> Result<Status> {
        self.read.source.options.extend(self.text.read_options());
        let mut session = Session::new(&self.read)?;
        session.context.prompt = true;
        session.filter.utc = self.text.clock_gmt;
        let mut target = Target::new(&session.registry, "-", Some(&self.format))?;
        let options = (self.format == "jsonl").then(|| ("events-only".to_owned(), "true".to_owned()));
        target.context = session.write_context(self.text.write_options(self.format == "text").chain(options));
        Graph::new(session.open(&self.inputs)?).to(target).run()?;
        Ok(session.conclude())
    }
}
