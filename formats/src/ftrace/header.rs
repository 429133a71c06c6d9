//! What the comments before the events say.

use tracebridge_core::model::EnvValue;

use super::scan::{Scan, split};

#[derive(Default)]
pub struct Header {
    /// Such as `nop` or `function_graph`.
    pub tracer: Option<String>,
    release: Option<String>,
    cpu_count: Option<u64>,
    /// How many events the buffer held, and how many were written to it.
    pub counts: Option<(u64, u64)>,
}

fn counts(text: &[u8]) -> Option<(u64, u64)> {
    let mut scan = Scan(text);
    let held = scan.number()?;
    scan.expect("/")?;
    Some((held, scan.number()?))
}

impl Header {
    /// Takes in a comment, or a tool's word about the trace.
    pub fn add(&mut self, line: &[u8]) {
        let text = |text: &[u8]| Some(String::from_utf8_lossy(text.trim_ascii()).into_owned());
        if let Some(tracer) = line.strip_prefix(b"# tracer: ") {
            self.tracer = text(tracer);
        } else if let Some((_, version)) = split(line, " latency trace v") {
            self.release = split(version, " on ").and_then(|(_, release)| text(release));
        } else if let Some(rest) = line.strip_prefix(b"# entries-in-buffer/entries-written: ") {
            self.counts = counts(rest);
        } else if let Some(rest) = line.strip_prefix(b"# latency: ") {
            self.counts = split(rest, ", #").and_then(|(_, rest)| counts(rest));
        }
        if let Some(count) = line.strip_prefix(b"cpus=").or(split(line, "#P:").map(|(_, count)| count)) {
            self.cpu_count = Scan(count).number();
        }
    }

    pub fn environment(&self) -> Vec<(&'static str, EnvValue)> {
        let facts = [
            self.release.clone().map(|release| ("kernel_release", EnvValue::Text(release))),
            self.cpu_count.and_then(|count| Some(("cpu_count", EnvValue::Integer(count.try_into().ok()?)))),
        ];
        facts.into_iter().flatten().collect()
    }
}
