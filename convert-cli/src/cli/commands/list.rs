//! `tracebridge list`

use std::{num::NonZeroUsize, path::PathBuf};

use clap::Args;
use indicatif::{HumanBytes, HumanCount};
use tracebridge::{
    Moment, Result,
    migrate::{Found, Search},
    model::Clock,
};

use super::{print, print_json};
use crate::{
    status::Status,
    terminal::{counted, say},
};

const EXAMPLES: &str = "\
Examples:
  tracebridge list archive/
  tracebridge list archive/ --name 'sched_*' --begin 2026-03-01T00:00Z --end 2026-04-01T00:00Z
  tracebridge list archive/ --name oom_kill --json | jq -r '.[].output'";

/// The start of the year 2000. The manifest does not say what a clock counts from, and no uptime is as long.
const EARLIEST_DATE: i128 = 946_684_800_000_000_000;

/// A longer name sticks out, rather than push all other lines apart.
const WIDEST: usize = 70;

/// List the traces of a migrated archive, by the names and times of their events
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct List {
    /// The destination of `tracebridge migrate`
    #[arg(value_name = "DST")]
    archive: PathBuf,
    /// Only traces with an event whose name matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    name: Vec<String>,
    /// Only traces that have not ended before this time
    #[arg(short, long, value_name = "TIME", allow_negative_numbers = true)]
    begin: Option<Moment>,
    /// Only traces that have begun by this time
    #[arg(short, long, value_name = "TIME", allow_negative_numbers = true)]
    end: Option<Moment>,
    /// How many traces to open at once, where the manifest lists no names [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Where unpacked input goes [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER")]
    temp_dir: Option<PathBuf>,
    /// Print the traces as JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self) -> Result<Status> {
        let mut search = Search::new(self.archive);
        search.names = self.name;
        search.begin = self.begin;
        search.end = self.end;
        search.threads = self.jobs.map_or(search.threads, usize::from);
        search.temp_dir = self.temp_dir.unwrap_or(search.temp_dir);
        let found = search.run()?;
        if self.json {
            print_json(&found)?;
        } else if found.is_empty() {
            say(format_args!("no trace matches"));
        } else {
            print(table(&found))?;
        }
        Ok(Status::Done)
    }
}

/// A line for each trace, with its columns lined up.
fn table(found: &[Found]) -> String {
    let rows: Vec<_> = found.iter().map(cells).collect();
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).filter(|&width| width <= WIDEST).max().unwrap_or(0)
    };
    let [output, format, size, range, events] = std::array::from_fn(width);
    let line = |[a, b, c, d, e, matching]: &[String; 6]| {
        format!("{a:<output$}  {b:<format$}  {c:>size$}  {d:<range$}  {e:>events$}{matching}\n")
    };
    rows.iter().map(line).collect()
}

fn cells(trace: &Found) -> [String; 6] {
    let range = trace
        .first_ns
        .zip(trace.last_ns)
        .map(|(first, last)| format!("{} to {}", moment(first), moment(last)));
    let matching = Some(trace.names.values().sum::<u64>()).filter(|&count| count > 0);
    [
        trace.output.to_string(),
        trace.format.clone().unwrap_or_default(),
        HumanBytes(trace.bytes).to_string(),
        range.unwrap_or_else(|| "no times".to_owned()),
        counted(trace.events, "event"),
        matching.map(|count| format!(", {} of that name", HumanCount(count))).unwrap_or_default(),
    ]
}

fn moment(nanos: i128) -> String {
    let mut clock = Clock::new("", Some(1_000_000_000));
    clock.unix_epoch = nanos >= EARLIEST_DATE;
    clock.set_offset(nanos);
    clock.moment(0)
}
