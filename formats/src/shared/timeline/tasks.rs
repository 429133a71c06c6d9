//! Follows the threads of each traced machine, to tell in which one an event happened.

use rustc_hash::FxHashMap;
use tracebridge_core::model::{Schema, StreamId, TraceId};

use super::facts::{Fact, Facts, Kernel};

/// Threads and CPUs that are remembered. Kernels rarely have more at once.
const MOST_TASKS: usize = 1 << 17;

/// A machine, as the first trace with its `hostname`.
pub(super) type Host = TraceId;

/// The row of the timeline on which something belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Place {
    Thread {
        host: Host,
        pid: u64,
        tid: u64,
    },
    /// What happens on a CPU outside any thread.
    Cpu(Host, u64),
    /// Which thread runs on a CPU, for formats without scheduling tracks.
    Running(Host, u64),
    Stream(StreamId),
    Substream(StreamId, u64),
    Losses(TraceId),
}

#[derive(Debug, Default)]
struct Known {
    pid: Option<u64>,
    name: Vec<u8>,
    /// When it was last heard of, by the count of all such news.
    heard: u64,
}

/// What the events so far have told about threads.
#[derive(Debug, Default)]
pub(super) struct Tasks {
    hosts: Vec<Host>,
    known: FxHashMap<(Host, u64), Known>,
    running: FxHashMap<(Host, u64), u64>,
    news: u64,
}

impl Tasks {
    #[inline]
    pub fn host(&mut self, schema: &Schema, stream: StreamId) -> Host {
        let hostname = |trace: usize| {
            let trace = schema.traces().get(trace)?;
            trace.env("hostname").or(trace.env("host"))
        };
        let trace = schema[stream].trace.index();
        while self.hosts.len() <= trace {
            let own = self.hosts.len();
            let first = hostname(own).and_then(|name| (0..own).find(|&other| hostname(other) == Some(name)));
            self.hosts.push(TraceId(first.unwrap_or(own) as u32));
        }
        self.hosts[trace]
    }

    /// Takes in what a kernel event tells. The survey passes `is_early`: it wants the state at the
    /// start of the trace, so the first word on anything stands.
    pub fn learn(&mut self, host: Host, kernel: Kernel, facts: &Facts<'_>, is_early: bool) {
        let (task, pid) = (facts.task(), facts.id(Fact::TaskPid));
        if kernel != Kernel::Death {
            self.note(host, task.tid.into(), pid, task.name, is_early);
        }
        if let (Kernel::Switch, Some(cpu)) = (kernel, facts.id(Fact::Cpu)) {
            let next = facts.next_task();
            self.note(host, next.tid.into(), None, next.name, is_early);
            if self.running.len() == MOST_TASKS {
                self.running.clear();
            }
            let running = self.running.entry((host, cpu)).or_insert(task.tid.into());
            if !is_early {
                *running = next.tid.into();
            }
        }
    }

    /// The thread in which an event happened, by its context or else by its CPU. 0 is the idle task.
    #[inline]
    pub fn tid(&self, host: Host, facts: &Facts<'_>) -> Option<u64> {
        let on_cpu = || self.running.get(&(host, facts.id(Fact::Cpu)?)).copied();
        facts.id(Fact::Tid).or_else(on_cpu).or(facts.id(Fact::Pid))
    }

    /// The place of an event.
    #[inline]
    pub fn place(&self, host: Host, stream: StreamId, facts: &Facts<'_>) -> Place {
        match (self.tid(host, facts), facts.id(Fact::Cpu)) {
            (Some(0), Some(cpu)) if self.running.contains_key(&(host, cpu)) => Place::Cpu(host, cpu),
            (Some(tid), _) => {
                let pid = facts.id(Fact::Pid).or_else(|| self.known.get(&(host, tid))?.pid);
                Place::Thread { host, pid: pid.unwrap_or(tid), tid }
            }
            (None, _) => {
                facts.word(Fact::Substream).map_or(Place::Stream(stream), |id| Place::Substream(stream, id))
            }
        }
    }

    /// A thread's name, which is empty if the kernel has not told it.
    pub fn name(&self, host: Host, tid: u64) -> &[u8] {
        self.known.get(&(host, tid)).map_or(&[], |known| &known.name)
    }

    fn note(&mut self, host: Host, tid: u64, pid: Option<u64>, name: &[u8], is_early: bool) {
        self.news += 1;
        if self.known.len() == MOST_TASKS {
            let oldest_kept = self.news.saturating_sub(MOST_TASKS as u64 / 2);
            self.known.retain(|_, known| known.heard >= oldest_kept);
        }
        let known = self.known.entry((host, tid)).or_default();
        known.heard = self.news;
        known.pid = if is_early { known.pid.or(pid) } else { pid.or(known.pid) };
        if !name.is_empty() && (!is_early || known.name.is_empty()) {
            super::tracks::clipped(name).clone_into(&mut known.name);
        }
    }
}
