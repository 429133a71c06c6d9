//! What the command and the Python module both tell their users.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use crate::{Error, Finding, Report, Severity};

/// Findings of one code beyond this many are left to `check`.
const SHOWN_PER_CODE: u32 = 10;

/// Calls `show` with the findings of `report` as they come: the first few of each code, and then a
/// warning that more follow.
pub fn show_first_findings(report: &Report, show: impl Fn(Finding) + Send + 'static) {
    let shown = Mutex::new(HashMap::new());
    report.listen(move |finding| {
        let mut shown = shown.lock().unwrap_or_else(PoisonError::into_inner);
        let count: &mut u32 = shown.entry(finding.code).or_default();
        *count += 1;
        if *count == SHOWN_PER_CODE + 1 {
            let cause = format!("more of `{}` follow; `tracebridge check` lists them", finding.code);
            let mut more = crate::Error::invalid(finding.code, cause).finding().clone();
            more.severity = Severity::Warning;
            show(more);
        } else if *count <= SHOWN_PER_CODE {
            let mut finding = finding.clone();
            if finding.severity != Severity::Warning {
                // The remedy of damage is to salvage, which is under way.
                finding.remedy = None;
            }
            show(finding);
        }
    });
}

/// What salvage skipped, if there was damage.
pub fn salvaged(report: &Report) -> Option<String> {
    if !report.is_damaged() {
        return None;
    }
    let (bytes, events) = report.skipped();
    let bytes = (bytes > 0).then(|| counted(bytes, "byte"));
    let events = (events > 0).then(|| format!("at least {}", counted(events, "event")));
    let skipped: Vec<_> = bytes.into_iter().chain(events).collect();
    Some(match skipped.is_empty() {
        true => "the input is damaged".to_owned(),
        false => format!("the input is damaged; skipped {}", skipped.join(" and ")),
    })
}

/// Such as `1 event` or `1,980,158 events`.
pub fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// The first paragraph of what `clap` says, on one line.
pub fn usage_error(error: clap::Error) -> Error {
    let text = error.to_string();
    let lines: Vec<_> = text.lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    Error::usage(lines.join(" ").trim_start_matches("error: "))
}
