//! `tracebridge diff`

use std::path::PathBuf;

use clap::Args;
use tracebridge::{Comparison, Result};
use tracebridge_formats::cdt::diff_by_tick_with;

use super::{print, print_json};
use crate::{
    input::{ReadFlags, Session},
    status::Status,
};

const EXAMPLES: &str = "\
Examples:
  tracebridge diff run/ run.heph
  tracebridge diff a.jsonl b.jsonl --ignore-metadata --ignore-times --ignore-field pid
  tracebridge diff expected.cdt actual.cdt --by-tick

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
    /// Find the first tick at which two CDT recordings diverge, as the game's `dbg diff` does
    #[arg(long, conflicts_with_all = ["ignore_metadata", "ignore_times"])]
    by_tick: bool,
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
        let mut readers = session.open_each(&[self.a.clone(), self.b.clone()])?;
        let (mut a, mut b) = (readers.remove(0), readers.remove(0));
        let mut comparison = Comparison::default();
        (comparison.ignore_metadata, comparison.ignore_times) = (self.ignore_metadata, self.ignore_times);
        comparison.ignore_fields = self.ignore_field;
        if self.by_tick {
            let report = session.with_progress(|| diff_by_tick_with(&mut a, &mut b, &comparison))?;
            session.conclude();
            if self.json { print_json(&report) } else { print(format!("{report}\n")) }?;
            return Ok(if report.is_equal() { Status::Done } else { Status::Failed });
        }
        let report = session.with_progress(|| comparison.run(&mut a, &mut b))?;
        session.conclude();
        if self.json { print_json(&report) } else { print(report.to_string()) }?;
        Ok(if report.equal { Status::Done } else { Status::Failed })
    }
}
