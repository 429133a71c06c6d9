//! Warns of CPUs whose first switch comes late, as it does in a cut of a longer trace.
//!
//! A timeline draws a run from the switch that starts it. So it lacks the thread that ran before a CPU's first
//! switch, which in a short cut can be the busiest of all.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use super::tasks::Host;
use crate::{
    data::Facts,
    diagnostics::{Error, codes},
    model::{Fact, StreamId, TraceId},
};

/// A CPU is warned of if more than one in so many parts of the trace's time is missing.
const PARTS: i128 = 10;

#[derive(Default)]
pub(super) struct LateStarts {
    /// The time of each trace's first event on a CPU, in nanoseconds.
    starts: BTreeMap<TraceId, i128>,
    /// The CPUs that have events at the start.
    cpus: BTreeMap<(Host, u64), Cpu>,
}

struct Cpu {
    trace: TraceId,
    stream: StreamId,
    first_switch: Option<Switch>,
}

struct Switch {
    nanos: i128,
    /// The name and id of the thread that it stops, unless that is unknown or the idle task.
    previous: Option<String>,
}

impl LateStarts {
    /// Takes in one of the first events of a trace that has a scheduler.
    pub(super) fn see(
        &mut self,
        host: Host,
        trace: TraceId,
        stream: StreamId,
        nanos: i128,
        facts: &Facts<'_>,
    ) {
        // An event without a CPU may describe the machine, long before the recording starts.
        let Some(cpu) = facts.id(Fact::Cpu) else { return };
        self.starts.entry(trace).or_insert(nanos);
        if facts.id(Fact::Thread) != Some(0) {
            self.cpus.entry((host, cpu)).or_insert(Cpu { trace, stream, first_switch: None });
        }
    }

    /// Takes in the first switch of a CPU.
    #[cold]
    pub(super) fn switch(&mut self, cpu: (Host, u64), nanos: i128, facts: &Facts<'_>) {
        let name = String::from_utf8_lossy(facts.text(Fact::PreviousName));
        let previous =
            facts.id(Fact::Previous).filter(|&tid| tid != 0).map(|tid| format!("`{name}` ({tid})"));
        if let Some(cpu) = self.cpus.get_mut(&cpu) {
            cpu.first_switch.get_or_insert(Switch { nanos, previous });
        }
    }

    /// The warning for the CPU that lacks most. `shown` gives the times that a stream of a trace shows, from its start.
    pub(super) fn warning(&self, shown: impl Fn(TraceId, StreamId, i128) -> Range<i128>) -> Option<Error> {
        let mut late = Vec::new();
        for (&(_, number), cpu) in &self.cpus {
            let Range { start, end } = shown(cpu.trace, cpu.stream, self.starts[&cpu.trace]);
            let (until, thread) = match &cpu.first_switch {
                Some(Switch { previous: None, .. }) => continue,
                Some(Switch { nanos, previous: Some(thread) }) => (end.min(*nanos), Some(thread)),
                None => (end, None),
            };
            if start < until && (until - start) * PARTS > end - start {
                late.push((thread.is_some(), until - start, end - start, number, thread));
            }
        }
        // A CPU without any switch may well be idle, so one with a known thread goes first.
        let &(_, missing, whole, cpu, thread) = late.iter().max()?;
        let reason = match thread {
            Some(thread) => format!("the switch to {thread} is not in the trace"),
            None => "the trace has no switch there".to_owned(),
        };
        let [missing, whole] =
            [missing, whole].map(|it| Duration::from_nanos(it.try_into().unwrap_or(u64::MAX)));
        let others =
            if late.len() > 1 { format!("; {} CPUs have such a gap", late.len()) } else { String::new() };
        let cause = format!(
            "the timeline shows no thread on CPU {cpu} for the first {missing:.1?} of {whole:.1?}, because {reason}{others}"
        );
        let remedy = "if this is a cut, make the timeline from the whole trace, with --begin and --duration";
        Some(Error::invalid(codes::UNPAIRED, cause).remedy(remedy))
    }
}
