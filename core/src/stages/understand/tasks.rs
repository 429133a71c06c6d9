//! Follows the threads of each traced machine, to tell in which one an event happened.

use rustc_hash::FxHashMap;

use crate::{
    data::Facts,
    model::{Fact, Phase, StreamId, TraceId},
};

/// Threads and CPUs that are remembered. Kernels rarely have more at once.
const MOST_TASKS: usize = 1 << 17;
const LONGEST_NAME: usize = 256;
/// Linux keeps so many bytes of a program's name.
const PROGRAM_NAME: usize = 15;

/// A machine, as the first trace with its name.
pub(super) type Host = TraceId;

#[derive(Debug, Default)]
pub(super) struct Task {
    pub(super) process: Option<u64>,
    pub(super) name: Vec<u8>,
    /// When it was last heard of, by the count of all such news.
    heard: u64,
}

/// What the events so far have told about threads.
#[derive(Debug, Default)]
pub(super) struct Tasks {
    known: FxHashMap<(Host, u64), Task>,
    /// The thread on each CPU, if any, and the stream that said so.
    running: FxHashMap<(Host, u64), (Option<u64>, StreamId)>,
    news: u64,
}

/// Where an event happened.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) host: Host,
    pub(super) cpu: Option<u64>,
    pub(super) stream: StreamId,
}

impl Tasks {
    /// Takes in what a scheduler's event tells.
    pub(super) fn learn(&mut self, site: Site, phase: Phase, facts: &Facts<'_>) {
        // A run comes after the switches that began and ended it.
        if phase == Phase::Running {
            return;
        }
        if let Some(previous) = facts.id(Fact::Previous) {
            self.rename(site.host, previous, facts.text(Fact::PreviousName));
        }
        let task = facts.id(Fact::Task);
        if let Some(tid) = task {
            if phase == Phase::Birth {
                self.known.remove(&(site.host, tid));
            }
            let program =
                facts.text(Fact::TaskProgram).rsplit(|&byte| byte == b'/').next().unwrap_or_default();
            self.rename(site.host, tid, &program[..program.len().min(PROGRAM_NAME)]);
            let known = self.rename(site.host, tid, facts.text(Fact::TaskName));
            known.process = facts.id(Fact::TaskProcess).or(known.process);
        }
        if let (Phase::Switch, Some(cpu)) = (phase, site.cpu) {
            if self.running.len() == MOST_TASKS {
                self.running.clear();
            }
            self.running.insert((site.host, cpu), (task, site.stream));
        }
    }

    /// Takes in what an event tells of the time before all events: the first word on anything stands.
    pub(super) fn learn_start(&mut self, site: Site, phase: Phase, facts: &Facts<'_>) {
        let previous = facts.id(Fact::Previous);
        if let (Phase::Switch, Some(cpu)) = (phase, site.cpu) {
            self.running.entry((site.host, cpu)).or_insert((previous, site.stream));
        }
        let tasks = [
            (previous, None, Fact::PreviousName),
            (facts.id(Fact::Task), facts.id(Fact::TaskProcess), Fact::TaskName),
        ];
        for (tid, process, name) in tasks {
            let Some(tid) = tid else { continue };
            let is_named = !self.name(site.host, Some(tid)).is_empty();
            let known = self.rename(site.host, tid, if is_named { &[] } else { facts.text(name) });
            known.process = known.process.or(process);
        }
    }

    /// Forgets who runs on the CPUs of a stream that has lost events, or of all streams.
    pub(super) fn doubt(&mut self, lossy: Option<StreamId>) {
        for (thread, stream) in self.running.values_mut() {
            thread.take_if(|_| lossy.is_none_or(|lossy| lossy == *stream));
        }
    }

    /// The thread that runs where an event happened. 0 is the idle task.
    #[inline]
    pub(super) fn running(&self, site: Site) -> Option<u64> {
        self.running.get(&(site.host, site.cpu?))?.0
    }

    #[inline]
    pub(super) fn get(&self, host: Host, tid: Option<u64>) -> Option<&Task> {
        self.known.get(&(host, tid?))
    }

    /// A thread's name, which is empty if it is not known.
    #[inline]
    pub(super) fn name(&self, host: Host, tid: Option<u64>) -> &[u8] {
        self.get(host, tid).map_or(&[], |task| &task.name)
    }

    /// Notes that a thread was heard of, under `name` unless that is empty.
    pub(super) fn rename(&mut self, host: Host, tid: u64, name: &[u8]) -> &mut Task {
        self.news += 1;
        if self.known.len() == MOST_TASKS {
            let oldest_kept = self.news.saturating_sub(MOST_TASKS as u64 / 2);
            self.known.retain(|_, known| known.heard >= oldest_kept);
        }
        let known = self.known.entry((host, tid)).or_default();
        known.heard = self.news;
        if !name.is_empty() {
            name[..name.len().min(LONGEST_NAME)].clone_into(&mut known.name);
        }
        known
    }
}
