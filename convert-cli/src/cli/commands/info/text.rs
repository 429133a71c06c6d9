//! What `info` prints without `--json`.

use std::fmt;

use indicatif::{HumanBytes, HumanCount};
use serde_json::{Map, Value};
use tracebridge::{
    info::{Count, Details, Summary},
    model::Role,
};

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
            host(&trace.environment).map_or(Ok(()), |host| row("host", host))?;
            tracer(&trace.environment).map_or(Ok(()), |tracer| row("tracer", tracer))?;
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
        if let Some(missing) = summary.missing_by_counter.filter(|&missing| missing > 0) {
            row("counters skip", counted(missing, "event"))?;
        }
        if summary.gaps > 0 {
            row("salvaged", counted(summary.gaps, "gap"))?;
        }
        summary.digest.iter().try_for_each(|digest| row("digest", digest.clone()))?;
        if let Some(details) = &summary.details {
            return write_details(out, summary, details);
        }
        write_counts(out, "streams", &summary.streams)?;
        write_counts(out, "classes", &summary.classes)
    }
}

fn first_of(environment: &Map<String, Value>, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|&key| environment.get(key)).map(plain).filter(|text| !text.is_empty())
}

fn host(environment: &Map<String, Value>) -> Option<String> {
    first_of(environment, &["hostname", "host"])
}

/// The tracer's name and version.
fn tracer(environment: &Map<String, Value>) -> Option<String> {
    let name = first_of(environment, &["tracer_name", "producer_impl"])?;
    let numbers = [&["tracer_major"][..], &["tracer_minor"], &["tracer_patchlevel", "tracer_patch"]];
    let numbers: Vec<_> = numbers.into_iter().map_while(|keys| first_of(environment, keys)).collect();
    let version =
        first_of(environment, &["tracer_version", "producer_impl_version"]).unwrap_or(numbers.join("."));
    Some(format!("{name} {version}").trim_end().to_owned())
}

fn write_details(out: &mut fmt::Formatter<'_>, summary: &Summary, details: &Details) -> fmt::Result {
    for (trace, facts) in summary.traces.iter().zip(&details.traces) {
        if !trace.environment.is_empty() {
            writeln!(
                out,
                "{}",
                format!("\nenvironment {}", printable(&trace.path)).trim_end().to_owned() + ":"
            )?;
        }
        for (name, value) in &trace.environment {
            writeln!(out, "    {}", printable(&format!("{name} = {}", plain(value))))?;
        }
        for (title, items) in facts.iter().filter_map(|(title, fact)| Some((title, fact.as_array()?))) {
            if !items.is_empty() {
                writeln!(out, "\n{title} ({}):", items.len())?;
            }
            items
                .iter()
                .filter_map(Value::as_object)
                .try_for_each(|item| writeln!(out, "    {}", listed(item)))?;
        }
    }
    writeln!(out, "\nstreams ({}):", HumanCount(details.streams.len() as u64))?;
    for (count, stream) in summary.streams.iter().zip(&details.streams) {
        let facts =
            if stream.facts.is_empty() { String::new() } else { format!(" ({})", listed(&stream.facts)) };
        writeln!(out, "{:>15} {}{facts}", HumanCount(count.events).to_string(), shown(&stream.name))?;
    }
    writeln!(out, "\nclasses ({}):", HumanCount(details.classes.len() as u64))?;
    for class in &details.classes {
        writeln!(out, "{:>15} {}", HumanCount(class.events).to_string(), shown(&class.name))?;
        if !class.facts.is_empty() {
            writeln!(out, "{:17} {}", "", listed(&class.facts))?;
        }
        for field in &class.fields {
            let scope = if field.scope == Role::Payload { "" } else { "context." };
            let called = field.called.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
            writeln!(
                out,
                "{:19} {}",
                "",
                printable(&format!("{scope}{}{called}: {}", field.name, field.ty))
            )?;
        }
    }
    Ok(())
}

/// Facts on one line, without the empty ones.
fn listed(facts: &Map<String, Value>) -> String {
    let facts = facts.iter().filter(|(_, fact)| fact.as_str() != Some(""));
    let facts: Vec<_> =
        facts.map(|(name, fact)| format!("{} {}", name.replace('_', " "), plain(fact))).collect();
    printable(&facts.join(", ")).to_string()
}

fn shown(name: &str) -> String {
    printable(if name.is_empty() { "(no name)" } else { name }).to_string()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn write_counts(out: &mut fmt::Formatter<'_>, title: &str, counts: &[Count]) -> fmt::Result {
    writeln!(out, "\n{title} ({}):", HumanCount(counts.len() as u64))?;
    for count in counts.iter().take(LISTED) {
        let name: String = shown(&count.name).chars().take(100).collect();
        writeln!(out, "{:>15} {name}", HumanCount(count.events).to_string())?;
    }
    if counts.len() > LISTED {
        writeln!(out, "{:>15} and {} more; --json lists all", "", counts.len() - LISTED)
    } else {
        Ok(())
    }
}
