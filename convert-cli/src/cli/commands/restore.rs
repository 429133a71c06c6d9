//! `tracebridge migrate --to original`

use std::collections::BTreeMap;

use serde::Serialize;
use tracebridge::{
    Result,
    migrate::{Likeness, Restoration, Restored},
};

use super::{print, print_json};
use crate::{
    status::Status,
    terminal::{self, printable},
};

pub fn run(restoration: &Restoration, as_json: bool) -> Result<Status> {
    let progress = &restoration.progress;
    let entries = terminal::with_progress(|| progress.total(), || progress.done(), || restoration.run())?;
    let mut totals = BTreeMap::<Likeness, u64>::new();
    entries.iter().for_each(|entry| *totals.entry(entry.status).or_default() += 1);
    if as_json {
        #[derive(Serialize)]
        struct Json<'a> {
            totals: &'a BTreeMap<Likeness, u64>,
            entries: &'a [Restored],
        }
        print_json(&Json { totals: &totals, entries: &entries })?;
    } else {
        let sums: Vec<_> =
            totals.iter().map(|(&status, count)| format!("{count} {}", label(status))).collect();
        let last = if sums.is_empty() { "nothing matches".to_owned() } else { sums.join(", ") };
        print(entries.iter().map(line).collect::<String>() + &last + "\n")?;
    }
    Ok(match totals.keys().next_back() {
        Some(Likeness::Failed) => Status::Failed,
        Some(Likeness::Salvaged) => Status::Salvaged,
        _ => Status::Done,
    })
}

fn line(entry: &Restored) -> String {
    let place = entry.place.as_ref().filter(|place| **place != entry.source);
    let place = place.map(|place| format!(" -> {place}")).unwrap_or_default();
    let detail =
        if entry.detail.is_empty() { String::new() } else { format!(": {}", printable(&entry.detail)) };
    format!("{:<12} {}{place}{detail}\n", label(entry.status), entry.source)
}

fn label(status: Likeness) -> &'static str {
    match status {
        Likeness::Planned => "to restore",
        Likeness::Identical => "identical",
        Likeness::Equal => "equal",
        Likeness::NotArchived => "not archived",
        Likeness::Salvaged => "salvaged",
        _ => "failed",
    }
}
