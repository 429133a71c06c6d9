//! The names that a timeline declares for its threads and processes.

use rustc_hash::FxHashMap;

use super::tasks::Host;
use crate::{data::Facts, model::Fact};

/// Further names are not kept.
const MOST_NAMES: usize = 1 << 18;
const LONGEST_NAME: usize = 256;

#[derive(Default)]
struct Process {
    name: Vec<u8>,
    label: Vec<u8>,
    /// The name, and then the label.
    shown: Vec<u8>,
}

/// A thread's number holds only within its process here.
#[derive(Default)]
pub(super) struct Declared {
    processes: FxHashMap<(Host, Option<u64>), Process>,
    threads: FxHashMap<(Host, Option<u64>, Option<u64>), Vec<u8>>,
}

impl Declared {
    /// Takes in a declaration. The last word on a name stands.
    pub(super) fn learn(&mut self, host: Host, facts: &Facts<'_>) {
        if self.processes.len() + self.threads.len() >= MOST_NAMES {
            return;
        }
        let told = |fact| {
            Some(facts.text(fact)).filter(|it| !it.is_empty()).map(|it| &it[..it.len().min(LONGEST_NAME)])
        };
        let pid = facts.id(Fact::Process);
        if let Some(name) = told(Fact::ThreadName) {
            self.threads.insert((host, pid, facts.id(Fact::Thread).or(pid)), name.to_vec());
        }
        let (name, label) = (told(Fact::ProcessName), told(Fact::Track));
        if name.or(label).is_some() {
            let process = self.processes.entry((host, pid)).or_default();
            name.into_iter().for_each(|name| name.clone_into(&mut process.name));
            label.into_iter().for_each(|label| label.clone_into(&mut process.label));
            process.shown = [&process.name[..], b" ", &process.label].concat().trim_ascii().to_vec();
        }
    }

    #[inline]
    pub(super) fn process(&self, host: Host, pid: Option<u64>) -> Option<&[u8]> {
        self.processes.get(&(host, pid)).map(|process| &process.shown[..])
    }

    #[inline]
    pub(super) fn thread(&self, host: Host, pid: Option<u64>, tid: Option<u64>) -> Option<&[u8]> {
        self.threads.get(&(host, pid, tid.or(pid))).map(Vec::as_slice)
    }
}
