//! The flags of a comparison, and its result.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use tracebridge_formats::cdt::{TickReport, diff_by_tick_with};

use super::input::{ReadFlags, Session};
use crate::{Comparison, DiffReport, Reader, Result};

#[derive(Args)]
pub struct DiffFlags {
    /// The first trace
    a: PathBuf,
    /// The second trace
    b: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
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
    pub read: ReadFlags,
}

/// What a comparison found. It serialises as `diff --json` prints it.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Verdict {
    ByEvent(Box<DiffReport>),
    ByTick(TickReport),
}

impl DiffFlags {
    pub fn inputs(&self) -> [PathBuf; 2] {
        [self.a.clone(), self.b.clone()]
    }

    pub fn open(&self, session: &Session) -> Result<(Reader, Reader)> {
        let mut readers = session.open_each(&self.inputs())?;
        Ok((readers.remove(0), readers.remove(0)))
    }

    pub fn compare(&self, (mut a, mut b): (Reader, Reader)) -> Result<Verdict> {
        let mut comparison = Comparison::default();
        comparison.ignore_metadata = self.ignore_metadata;
        comparison.ignore_times = self.ignore_times;
        comparison.ignore_fields.clone_from(&self.ignore_field);
        if self.by_tick {
            return diff_by_tick_with(&mut a, &mut b, &comparison).map(Verdict::ByTick);
        }
        comparison.run(&mut a, &mut b).map(|report| Verdict::ByEvent(Box::new(report)))
    }
}
