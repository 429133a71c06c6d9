//! `tracebridge diff`

use std::path::PathBuf;

use clap::Args;
use tracebridge::{Comparison, Result};

use super::{print, print_json};
use crate::{
    Status,
    input::{ReadFlags, Session},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge diff run/ run.heph
  tracebridge diff a.jsonl b.jsonl --ignore-metadata --ignore-times --ignore-field pid

Exit status: 0 if the traces are equal, 1 if they differ, 2 if they cannot be compared.";

/// Compare two traces of any formats
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The first trace
    a: PathBuf,
    /// The second trace
    b: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Compare only the events' names, times and values: no types, streams, marks or hints
    #[arg(long)]
    ignore_metadata: bool,
    /// Do not compare times and clocks
    #[arg(long)]
    ignore_times: bool,
    /// Do not compare the field with this name or dotted path; may be repeated
    #[arg(long, value_name = "FIELD")]
    ignore_field: Vec<String>,
    #[command(flatten)]
    read: ReadFlags,
}

impl Diff {
    pub fn run(self) -> Result<Status> {
        let session = Session::new(&self.read)?;
        let (mut a, mut b) = (session.open(&self.a)?, session.open(&self.b)?);
        let mut comparison = Comparison::default();
        (comparison.ignore_metadata, comparison.ignore_times) = (self.ignore_metadata, self.ignore_times);
        comparison.ignore_fields = self.ignore_field;
        let report = session.with_progress(a.size() + b.size(), || comparison.run(&mut a, &mut b))?;
        session.conclude();
        if self.json { print_json(&report) } else { print(report.to_string()) }?;
        Ok(if report.equal { Status::Done } else { Status::Failed })
    }
}
