//! Which binary each process has at which addresses.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::binaries::{BinaryId, Identity};
use crate::model::TraceId;

/// Beyond so many mappings, the processes that have been quiet for longest are forgotten.
const MOST_MAPPINGS: usize = 1 << 19;

/// A process's trace and number.
pub(super) type ProcessId = (TraceId, u64);

/// A binary in the memory of a process.
#[derive(Clone)]
pub(super) struct Mapping {
    pub(super) start: u64,
    pub(super) size: u64,
    /// Whether the binary's own addresses count from `start`.
    pub(super) is_relocated: bool,
    /// Whether nothing at all is shown unless the file is the right one.
    pub(super) hides: bool,
    pub(super) identity: Identity,
    /// The file that `identity` led to, once it has been looked for.
    pub(super) binary: Option<BinaryId>,
}

impl Mapping {
    /// Its identity, to be changed.
    pub(super) fn identity_mut(&mut self) -> &mut Identity {
        self.binary = None;
        &mut self.identity
    }
}

#[derive(Default)]
struct Process {
    /// By their starts.
    mappings: BTreeMap<u64, Mapping>,
    last_use: u64,
}

#[derive(Default)]
pub(super) struct Processes {
    all: FxHashMap<ProcessId, Process>,
    mappings: usize,
    uses: u64,
    pub(super) has_forgotten: bool,
}

impl Processes {
    /// The mapping that `address` lies in.
    #[inline]
    pub(super) fn find(&mut self, process: ProcessId, address: u64) -> Option<&mut Mapping> {
        let process = self.all.get_mut(&process)?;
        self.uses += 1;
        process.last_use = self.uses;
        let (_, mapping) = process.mappings.range_mut(..=address).next_back()?;
        (address - mapping.start < mapping.size).then_some(mapping)
    }

    pub(super) fn starting_at(&mut self, process: ProcessId, start: u64) -> Option<&mut Mapping> {
        self.all.get_mut(&process)?.mappings.get_mut(&start)
    }

    /// Adds `mapping` in place of any that it overlaps, whose unloading was not recorded.
    /// Several events may tell of one load, and then the first stands.
    pub(super) fn load(&mut self, process: ProcessId, mapping: Mapping) {
        if self
            .starting_at(process, mapping.start)
            .is_some_and(|old| old.identity.path == mapping.identity.path)
        {
            return;
        }
        if self.mappings >= MOST_MAPPINGS {
            self.forget_older_half();
        }
        self.uses += 1;
        let process = self.all.entry(process).or_default();
        process.last_use = self.uses;
        let end = mapping.start.saturating_add(mapping.size);
        while let Some((&start, old)) = process.mappings.range(..end).next_back()
            && start.saturating_add(old.size) > mapping.start
        {
            process.mappings.remove(&start);
            self.mappings -= 1;
        }
        self.mappings += usize::from(process.mappings.insert(mapping.start, mapping).is_none());
    }

    pub(super) fn unload(&mut self, process: ProcessId, start: u64) {
        let Some(Process { mappings, .. }) = self.all.get_mut(&process) else { return };
        self.mappings -= usize::from(mappings.remove(&start).is_some());
        if mappings.is_empty() {
            self.all.remove(&process);
        }
    }

    pub(super) fn reset(&mut self, process: ProcessId) {
        self.mappings -= self.all.remove(&process).map_or(0, |it| it.mappings.len());
    }

    #[cold]
    fn forget_older_half(&mut self) {
        let mut by_age: Vec<_> = self.all.iter().map(|(&id, process)| (process.last_use, id)).collect();
        by_age.sort_unstable();
        for (_, id) in by_age {
            if self.mappings > MOST_MAPPINGS / 2 {
                self.reset(id);
            }
        }
        self.has_forgotten = true;
    }
}
