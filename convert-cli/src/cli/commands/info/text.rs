//! What `info` prints without `--json`.

use std::fmt;

use indicatif::{HumanBytes, HumanCount};
use serde_json::Value;
use tracebridge::info::{Count, Summary};

use crate::terminal::{counted, printable};

/// Longer lists of streams and classes are cut short.
const LISTED: usize = 40;

pub struct Text<'a>(pub &'a Summary);

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(summary) = self;
        let mut row =
            |label: &str, text: String| writeln!(out, "{:<15} {}", format!("{label}:"), printable(&text));
        row("format", format!("{}, {}", summary.format, HumanBytes(summary.bytes)))?;
        summary.storage.iter().try_for_each(|(name, fact)| row(&name.replace('_', " "), plain(fact)))?;
        for trace in &summary.traces {
            if ![summary.format, ""].contains(&trace.original_format.as_str()) {
                row("converted from", trace.original_format.clone())?;
            }
            let names = [Some(&trace.path), trace.name.as_ref(), trace.uid.as_ref()];
            let names: Vec<_> =
                names.into_iter().flatten().filter(|name| !name.is_empty()).cloned().collect();
            if !names.is_empty() {
                row("trace", names.join(", "))?;
            }
        }
        for clock in &summary.clocks {
            let rate = clock
                .frequency
                .map_or("no frequency".to_owned(), |hertz| format!("{} Hz", HumanCount(hertz)));
            row(
                "clock",
                format!("{}, {rate}{}", clock.name, if clock.unix_epoch { ", from 1970" } else { "" }),
            )?;
        }
        row("events", HumanCount(summary.events).to_string())?;
        if let (Some(first), Some(last)) = (&summary.first, &summary.last) {
            let has_rate = summary.clocks.iter().any(|clock| clock.frequency.is_some());
            let span = if has_rate {
                format!(" ({:.6} s)", (last.ns - first.ns) as f64 / 1e9)
            } else {
                String::new()
            };
            row("time", format!("{} to {}{span}", first.text, last.text))?;
        }
        row(
            "tracer lost",
            format!("{}, {}", counted(summary.lost_events, "event"), counted(summary.lost_packets, "packet")),
        )?;
        if summary.gaps > 0 {
            row("salvaged", counted(summary.gaps, "gap"))?;
        }
        summary.digest.iter().try_for_each(|digest| row("digest", digest.clone()))?;
        write_counts(out, "streams", &summary.streams)?;
        write_counts(out, "classes", &summary.classes)
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn write_counts(out: &mut fmt::Formatter<'_>, title: &str, counts: &[Count]) -> fmt::Result {
    writeln!(out, "\n{title} ({}):", HumanCount(counts.len() as u64))?;
    for count in counts.iter().take(LISTED) {
        let name: String = printable(if count.name.is_empty() { "(no name)" } else { &count.name })
            .chars()
            .take(100)
            .collect();
        writeln!(out, "{:>15} {name}", HumanCount(count.events).to_string())?;
    }
    if counts.len() > LISTED {
        writeln!(out, "{:>15} and {} more; --json lists all", "", counts.len() - LISTED)
    } else {
        Ok(())
    }
}
