//! What the comments before the events say.

use tracebridge_core::model::EnvValue;

use super::scan::{Scan, split};

/// Viewers go by the kernel's release to tell what the number of a task's state means.
const ASSUMED_RELEASE: &str = "4.14.0 (assumed, for the numbers of task states)";

#[derive(Default)]
pub struct Header {
    /// Such as `nop` or `function_graph`.
    pub tracer: Option<String>,
    release: Option<String>,
    cpu_count: Option<u64>,
    /// How many events the buffers held, if that is said. Several traces may follow each other.
    pub held: Option<u64>,
    /// How many were overwritten, and have no mark yet.
    pub overwritten: u64,
}

impl Header {
    /// Takes in `HELD/WRITTEN`.
    fn add_counts(&mut self, text: &[u8]) -> Option<()> {
        let mut scan = Scan(text);
        let held = scan.number()?;
        scan.expect("/")?;
        self.overwritten = self.overwritten.saturating_add(scan.number()?.saturating_sub(held));
        self.held = Some(held.saturating_add(self.held.unwrap_or(0)));
        Some(())
    }

    /// Takes in a comment, or a tool's word about the trace.
    pub fn add(&mut self, line: &[u8]) {
        let text = |text: &[u8]| Some(String::from_utf8_lossy(text.trim_ascii()).into_owned());
        if let Some(tracer) = line.strip_prefix(b"# tracer: ") {
            self.tracer = text(tracer);
        } else if let Some((_, version)) = split(line, " latency trace v") {
            self.release = split(version, " on ").and_then(|(_, release)| text(release));
        } else if let Some(rest) = line.strip_prefix(b"# entries-in-buffer/entries-written: ") {
            self.add_counts(rest);
        } else if let Some(rest) = line.strip_prefix(b"# latency: ") {
            split(rest, ", #").and_then(|(_, rest)| self.add_counts(rest));
        }
        if let Some(count) = line.strip_prefix(b"cpus=").or(split(line, "#P:").map(|(_, count)| count)) {
            self.cpu_count = Scan(count).number();
        }
    }

    pub fn environment(&self) -> Vec<(&'static str, EnvValue)> {
        let facts = [
            Some(match &self.release {
                Some(release) => ("kernel_release", EnvValue::Text(release.clone())),
                None => ("release", EnvValue::Text(ASSUMED_RELEASE.to_owned())),
            }),
            self.cpu_count.and_then(|count| Some(("cpu_count", EnvValue::Integer(count.try_into().ok()?)))),
        ];
        facts.into_iter().flatten().collect()
    }
}
