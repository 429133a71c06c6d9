//! What `info` says about a trace, as JSON and as text.

use std::fmt;

use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;
use serde_json::{Map, Value};
use tracebridge::{
    Census, Digest, Reader, Source,
    model::{Clock, MarkKind, Schema, StreamId, Trace},
};

use crate::terminal::{counted, printable};

/// Longer lists of streams and classes are cut short in the text.
const LISTED: usize = 40;

#[derive(Serialize)]
pub struct Summary {
    format: &'static str,
    bytes: u64,
    storage: Map<String, Value>,
    events: u64,
    first: Option<Moment>,
    last: Option<Moment>,
    lost_events: u64,
    lost_packets: u64,
    gaps: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    traces: Vec<TraceFacts>,
    clocks: Vec<ClockFacts>,
    streams: Vec<Count>,
    /// Classes of one name count together, the most frequent first.
    classes: Vec<Count>,
}

#[derive(Serialize)]
struct Moment {
    time: u64,
    ns: i128,
    text: String,
}

#[derive(Serialize)]
struct TraceFacts {
    path: String,
    original_format: String,
    name: Option<String>,
    uid: Option<String>,
    environment: Map<String, Value>,
}

#[derive(Serialize)]
struct ClockFacts {
    name: String,
    frequency: Option<u64>,
    offset_ns: i128,
    unix_epoch: bool,
}

#[derive(Serialize)]
struct Count {
    name: String,
    events: u64,
}

impl Summary {
    pub fn new(reader: &Reader, census: &Census, digest: Option<Digest>) -> Self {
        let schema = reader.schema();
        let [first, last] =
            census.range(schema).map_or([None, None], |range| range.map(|it| Some(Moment::new(schema, it))));
        let marks = |kind| census.marks.get(&kind).copied().unwrap_or_default();
        let stream_events = census.streams.iter().map(|stream| stream.events).chain(std::iter::repeat(0));
        let streams = schema.streams().iter().zip(stream_events);
        Self {
            format: reader.format(),
            bytes: reader.size(),
            storage: reader
                .facts()
                .into_iter()
                .map(|(name, fact)| (name.replace(' ', "_"), fact.into()))
                .collect(),
            events: census.events,
            first,
            last,
            lost_events: marks(MarkKind::LostEvents).1,
            lost_packets: marks(MarkKind::LostPackets).1,
            gaps: marks(MarkKind::Gap).0,
            digest: digest.map(|digest| digest.to_string()),
            traces: schema.traces().iter().map(|trace| TraceFacts::new(trace)).collect(),
            clocks: schema.clocks().iter().map(|clock| ClockFacts::new(clock)).collect(),
            streams: streams.map(|(stream, events)| Count { name: stream.name.clone(), events }).collect(),
            classes: classes_by_name(schema, census),
        }
    }
}

fn classes_by_name(schema: &Schema, census: &Census) -> Vec<Count> {
    let mut by_name = std::collections::BTreeMap::<&str, u64>::new();
    for (index, class) in schema.classes().iter().enumerate() {
        *by_name.entry(&class.name).or_default() += census.classes.get(index).copied().unwrap_or(0);
    }
    let mut counts: Vec<_> =
        by_name.into_iter().map(|(name, events)| Count { name: name.to_owned(), events }).collect();
    counts.sort_by_key(|count| std::cmp::Reverse(count.events));
    counts
}

impl Moment {
    fn new(schema: &Schema, (stream, time): (StreamId, u64)) -> Self {
        let text = schema[stream].clock.map_or_else(|| time.to_string(), |clock| schema[clock].moment(time));
        Self { time, ns: schema.timebase(stream).nanos(time), text }
    }
}

impl TraceFacts {
    fn new(trace: &Trace) -> Self {
        let environment =
            trace.environment.iter().map(|(key, value)| (key.clone(), serde_json::json!(value))).collect();
        let (path, original_format) = (trace.path.clone(), trace.format.clone());
        Self { path, original_format, name: trace.name.clone(), uid: trace.uid.clone(), environment }
    }
}

impl ClockFacts {
    fn new(clock: &Clock) -> Self {
        let offset_ns = clock.timebase().nanos(0);
        Self { name: clock.name.clone(), frequency: clock.frequency, offset_ns, unix_epoch: clock.unix_epoch }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row =
            |label: &str, text: String| writeln!(out, "{:<15} {}", format!("{label}:"), printable(&text));
        row("format", format!("{}, {}", self.format, HumanBytes(self.bytes)))?;
        self.storage.iter().try_for_each(|(name, fact)| row(&name.replace('_', " "), plain(fact)))?;
        for trace in &self.traces {
            if ![self.format, ""].contains(&trace.original_format.as_str()) {
                row("converted from", trace.original_format.clone())?;
            }
            let names = [Some(&trace.path), trace.name.as_ref(), trace.uid.as_ref()];
            let names: Vec<_> =
                names.into_iter().flatten().filter(|name| !name.is_empty()).cloned().collect();
            if !names.is_empty() {
                row("trace", names.join(", "))?;
            }
        }
        for clock in &self.clocks {
            let rate = clock
                .frequency
                .map_or("no frequency".to_owned(), |hertz| format!("{} Hz", HumanCount(hertz)));
            row(
                "clock",
                format!("{}, {rate}{}", clock.name, if clock.unix_epoch { ", from 1970" } else { "" }),
            )?;
        }
        row("events", HumanCount(self.events).to_string())?;
        if let (Some(first), Some(last)) = (&self.first, &self.last) {
            let has_rate = self.clocks.iter().any(|clock| clock.frequency.is_some());
            let span = if has_rate {
                format!(" ({:.6} s)", (last.ns - first.ns) as f64 / 1e9)
            } else {
                String::new()
            };
            row("time", format!("{} to {}{span}", first.text, last.text))?;
        }
        row(
            "tracer lost",
            format!("{}, {}", counted(self.lost_events, "event"), counted(self.lost_packets, "packet")),
        )?;
        if self.gaps > 0 {
            row("salvaged", counted(self.gaps, "gap"))?;
        }
        self.digest.iter().try_for_each(|digest| row("digest", digest.clone()))?;
        write_counts(out, "streams", &self.streams)?;
        write_counts(out, "classes", &self.classes)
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
