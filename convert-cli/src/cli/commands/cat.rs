//! `tracebridge cat`

use std::path::PathBuf;

use clap::Args;
use tracebridge::{Graph, Result, Target};

use super::print;
use crate::{
    input::{ReadFlags, Session},
    status::Status,
    terminal::printable,
    text_flags::TextFlags,
};

const EXAMPLES: &str = "\
Examples:
  tracebridge cat run/                        Babeltrace's text; `tracebridge run/` does the same
  tracebridge cat sim.ctrace --format log     the lines of Chronon's trace_reader
  tracebridge cat run/ --format jsonl | jq .fields
  tracebridge cat net://localhost             lists the sessions of an LTTng relay; give one's URL to follow it
  tracebridge cat --follow /dev/ttyACM0 -I metadata=metadata --salvage";

/// Print the events of traces
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Cat {
    /// Trace files, folders, archives or URLs; `-` is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The form of each line
    #[arg(long, default_value = "text", value_parser = ["text", "log", "jsonl", "csv"])]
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
        if let [only] = &self.inputs[..]
            && let Some(lines) = session.registry.list(only, &session.context)
        {
            return print(lines?.iter().map(|line| printable(line) + "\n").collect::<String>())
                .map(|()| Status::Done);
        }
        session.context.prompt = true;
        session.filter.utc = self.text.clock_gmt;
        let mut target = Target::new(&session.registry, "-", Some(&self.format))?;
        let option = match self.format.as_str() {
            "jsonl" => Some(("events-only", "true")),
            "csv" => Some(("bom", "false")),
            _ => None,
        };
        let options = option.map(|(key, value)| (key.to_owned(), value.to_owned()));
        target.context = session.write_context(self.text.write_options(self.format == "text").chain(options));
        Graph::new(session.open(&self.inputs)?).to(target).run()?;
        Ok(session.conclude())
    }
}
