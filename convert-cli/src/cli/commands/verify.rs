//! `tracebridge verify`

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;
use tracebridge::{
    Result,
    migrate::{Verdict, Verification},
};

use super::{print, print_json};
use crate::{
    status::Status,
    terminal::{counted, printable, say},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge verify new/
  tracebridge verify new/ --deep --against old/

Exit status: 0 if all is as listed, else 1.";

/// Check a migrated archive for changed, missing and extra files
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// The destination of `tracebridge migrate`
    #[arg(value_name = "DST")]
    destination: PathBuf,
    /// Also decode each trace, and compare its content digest
    #[arg(long)]
    deep: bool,
    /// Also compare with the originals, event by event; one that was not migrated is a problem
    #[arg(long, value_name = "SRC")]
    against: Option<PathBuf>,
    /// How many traces to check at once [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Where unpacked input and sorts go [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER")]
    temp_dir: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Verify {
    pub fn run(self) -> Result<Status> {
        let mut verification = Verification::new(self.destination);
        verification.deep = self.deep;
        verification.against = self.against;
        verification.threads = self.jobs.map_or(verification.threads, usize::from);
        verification.temp_dir = self.temp_dir.unwrap_or(verification.temp_dir);
        let verdict = verification.run()?;
        if self.json { print_json(&verdict) } else { print(listing(&verdict)) }?;
        if verification.against.is_some() && verdict.left_alone > 0 && verdict.problems.is_empty() {
            let files = counted(verdict.left_alone as u64, "file");
            say(format_args!(
                "note: the archive lacks {files} of no trace format; `migrate --copy-other` adds such files"
            ));
        }
        Ok(if verdict.problems.is_empty() { Status::Done } else { Status::Failed })
    }
}

fn listing(verdict: &Verdict) -> String {
    let lines =
        verdict.problems.iter().map(|it| format!("{}: {}: {}\n", it.kind, it.path, printable(&it.detail)));
    let [files, traces, problems] =
        [(verdict.files, "file"), (verdict.traces, "trace"), (verdict.problems.len(), "problem")]
            .map(|(count, thing)| counted(count as u64, thing));
    let mut text = lines.collect::<String>() + &format!("checked {files} of {traces}: {problems}\n");
    if verdict.failed > 0 {
        text += &format!(
            "the manifest lists {} that could not be migrated\n",
            counted(verdict.failed as u64, "source")
        );
    }
    if verdict.excluded > 0 {
        let sources = counted(verdict.excluded as u64, "source");
        text += &format!("the manifest lists {sources} left out by --include or --exclude, with no output\n");
    }
    text
}
