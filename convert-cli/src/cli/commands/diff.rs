//! `tracebridge diff`

use clap::Args;
use tracebridge::{
    Result,
    request::diff::{DiffFlags, Verdict},
};

use super::{print, print_json};
use crate::{help, input::Session, status::Status};

const EXAMPLES: &str = "\
Examples:
  tracebridge diff run/ run.heph
  tracebridge diff a.jsonl b.jsonl --ignore-metadata --ignore-times --ignore-field pid
  tracebridge diff expected.cdt actual.cdt --by-tick

Exit status: 0 if the traces are equal, 1 if they differ, 2 if they cannot be compared.";

/// Compare two traces of any formats
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_args = help::stages_only_in_long_help)]
pub struct Diff {
    #[command(flatten)]
    flags: DiffFlags,
}

impl Diff {
    pub fn run(self) -> Result<Status> {
        let session = Session::new(&self.flags.read)?;
        let readers = self.flags.open(&session)?;
        let verdict = session.with_progress(|| self.flags.compare(readers))?;
        session.conclude();
        let (is_equal, text) = match &verdict {
            Verdict::ByEvent(report) => (report.equal, report.to_string()),
            Verdict::ByTick(report) => (report.is_equal(), format!("{report}\n")),
        };
        if self.flags.json { print_json(&verdict) } else { print(text) }?;
        Ok(if is_equal { Status::Done } else { Status::Failed })
    }
}
