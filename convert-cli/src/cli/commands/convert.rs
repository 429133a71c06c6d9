//! `tracebridge convert`

use std::{collections::HashSet, time::Instant};

use clap::Args;
use indicatif::{HumanBytes, HumanCount};
use tracebridge::{
    Graph, Plan, Result, Written, codes,
    request::convert::{ConvertFlags, Explain, Passes},
};

use super::print;
use crate::{
    edit_summary,
    input::Session,
    signals,
    status::Status,
    terminal::{counted, printable, say},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge convert run/ -o run.ctrace              the extension chooses the format
  tracebridge convert run.ctrace -o back --to ctf     gives the original trace back
  tracebridge convert run/ -o run.pftrace -o run.jsonl.zst
  tracebridge convert run/ -o cut.pftrace --begin +2s --duration 50ms --name 'sched_*'
  tracebridge convert run/ -o safe --to ctf --anonymize
  tracebridge convert tcp-listen://:9000 -o run.heph --split-time 1m
  tracebridge convert crashed.cdt -o saved.cdt --salvage
  tracebridge convert run/ -o big --to ctf -O byte-order=big --verify";

/// Convert traces to another format
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Convert {
    #[command(flatten)]
    flags: ConvertFlags,
}

impl Convert {
    pub fn run(self) -> Result<Status> {
        let Self { flags } = self;
        let (started, session) = (Instant::now(), Session::new(&flags.read)?);
        let is_unfollowed_pipe = session.comes_once(&flags.inputs) && !session.is_capture(&flags.inputs);
        if !is_unfollowed_pipe {
            return convert(&flags, &session, started);
        }
        signals::say_on_abort(
            "interrupted: no file is written, and a pipe cannot be read again; with --follow, what has arrived is kept",
        );
        convert(&flags, &session, started).map_err(|error| match error.finding().code {
            codes::TRUNCATED => error.and_remedy("with --follow, what has arrived from a pipe is kept"),
            _ => error,
        })
    }
}

fn convert(flags: &ConvertFlags, session: &Session, started: Instant) -> Result<Status> {
    let Passes { graphs, edit_summary } = flags.plan(session)?;
    let edit_summary = edit_summary.filter(|_| !flags.quiet);
    if let Some(explain) = flags.explain {
        let plans = graphs.iter().map(Graph::plan).collect::<Result<Vec<_>>>()?;
        let text = |plan: &Plan| if let Explain::Dot = explain { plan.to_dot() } else { plan.to_string() };
        return print(plans.iter().map(text).collect::<String>()).map(|()| Status::Done);
    }
    let mut outputs = session.with_progress(|| flags.run(graphs))?;
    // The parts of a split all have the same advice.
    let mut given = HashSet::new();
    for written in outputs.iter_mut().rev() {
        written.advice.take_if(|advice| !given.insert(advice.clone()));
    }
    for written in outputs {
        list_dropped(&written);
        if !flags.quiet {
            summarise(&written, started);
        }
    }
    edit_summary.iter().for_each(edit_summary::summarise);
    Ok(session.conclude())
}

/// Says what an output does not keep.
pub fn list_dropped(written: &Written) {
    if !written.dropped.is_empty() {
        say(format_args!("{} does not keep:", printable(&written.path.to_string_lossy())));
        written
            .dropped
            .iter()
            .for_each(|(kind, count)| say(format_args!("  {kind}: {}", HumanCount(*count))));
    }
}

/// Says what was written, and how long that took.
pub fn summarise(written: &Written, started: Instant) {
    let size = if written.bytes == 0 { String::new() } else { format!(", {}", HumanBytes(written.bytes)) };
    say(format_args!(
        "wrote {} to {} ({}{size}{}) in {:.2} s",
        counted(written.events, "event"),
        printable(&written.path.to_string_lossy()),
        written.format,
        if written.digest.is_some() { ", verified" } else { "" },
        started.elapsed().as_secs_f64(),
    ));
    written.advice.iter().for_each(|advice| say(format_args!("note: {advice}")));
}
