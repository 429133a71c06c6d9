//! `tracebridge check`

use std::path::PathBuf;

use clap::Args;
use tracebridge::{Batch, ErrorKind, Finding, FindingRecord, Order, Report, Result, Severity, Source};

use super::{print, print_json};
use crate::{
    help,
    input::{ReadFlags, Session},
    status::Status,
    terminal::{counted, printable},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge check run/
  tracebridge check crashed.ctrace --json | jq '.findings[].code'

Exit status: 0 if the trace is sound, even with warnings; 1 if it is damaged (3 with --salvage).";

/// Decode a whole trace, and list everything that is wrong with it
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_args = help::stages_only_in_long_help)]
pub struct Check {
    /// A trace file, folder or archive; `-` is stdin
    input: PathBuf,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadFlags,
}

impl Check {
    pub fn run(self) -> Result<Status> {
        let mut session = Session::quiet(&self.read)?;
        // Only salvage reads on to the findings after the first.
        session.context.report = Report::salvaging();
        session.context.thorough = true;
        let mut events = 0;
        let fatal = match self.decode(&session, &mut events) {
            Err(error) if error.kind() == ErrorKind::Usage => return Err(error),
            outcome => outcome.err(),
        };
        let report = &session.context.report;
        let mut findings = report.findings();
        let unlisted = report.count() - findings.len() as u64;
        findings.extend(fatal.iter().map(|error| error.finding().clone()));
        let (verdict, status) = match (&fatal, report.is_damaged()) {
            (Some(_), _) => ("unreadable", Status::Failed),
            (None, true) => {
                ("damaged", if self.read.source.salvage { Status::Salvaged } else { Status::Failed })
            }
            (None, false) => ("ok", Status::Done),
        };
        if self.json {
            let findings: Vec<_> = findings.iter().map(FindingRecord::from).collect();
            print_json(&serde_json::json!({
                "status": verdict,
                "events": events,
                "findings": findings,
                "unlisted_findings": unlisted,
            }))?;
        } else {
            print(self.listing(&findings, unlisted, verdict, events))?;
        }
        Ok(status)
    }

    fn decode(&self, session: &Session, events: &mut u64) -> Result<()> {
        let (mut reader, mut batch) = (session.open(std::slice::from_ref(&self.input))?, Batch::default());
        reader.set_order(Order::PerStream);
        let outcome = session.with_progress(|| {
            while reader.read(&mut batch)? {
                *events += batch.len() as u64;
            }
            Ok(())
        });
        // Freeing a large schema piece by piece takes a tenth of a short run. The process ends next.
        std::mem::forget(reader);
        outcome
    }

    fn listing(&self, findings: &[Finding], unlisted: u64, verdict: &str, events: u64) -> String {
        let line = |finding: &Finding| {
            format!("{} [{}] {finding}\n", FindingRecord::from(finding).severity, finding.code)
        };
        let mut listing: String = findings.iter().map(line).collect();
        if unlisted > 0 {
            listing += &format!("and {} of the same kinds\n", counted(unlisted, "more finding"));
        }
        let warnings = findings.iter().filter(|finding| finding.severity == Severity::Warning).count();
        let (errors, warnings) =
            (counted((findings.len() - warnings) as u64, "error"), counted(warnings as u64, "warning"));
        let name = printable(&self.input.to_string_lossy());
        listing + &format!("{name}: {verdict}, {}, {errors}, {warnings}\n", counted(events, "event"))
    }
}
