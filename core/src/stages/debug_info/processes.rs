//! Which binary each process has at which addresses.

use std::{collections::BTreeMap, sync::Arc};

use rustc_hash::FxHashMap;

use super::binaries::{BinaryId, Identity};
use crate::model::TraceId;

/// Beyond so many mappings, the processes that have been quiet for longest are forgotten.
const MOST_MAPPINGS: usize = 1 << 18;

/// A process's trace and number.
pub(super) type ProcessId = (TraceId, u64);

/// A binary in the memory of a process.
#[derive(Clone)]
pub(super) struct Mapping {
    pub(super) start: u64,
    pub(super) size: u64,
    pub(super) placement: Placement,
    /// Whether nothing at all is shown unless the file is the right one.
    pub(super) hides: bool,
    /// The address of the event that told of it. That one is shown all the same, as Babeltrace has it cached.
    pub(super) told_at: Option<u64>,
    pub(super) identity: Arc<Identity>,
    /// The file that `identity` led to, once it has been looked for.
    pub(super) binary: Option<BinaryId>,
}

/// How the addresses of a mapping relate to those of its binary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    /// They are the same.
    Fixed,
    /// Those of the binary count from its start.
    Relocated,
    /// It starts at this offset in the file.
    Part { offset: u64 },
}

impl Mapping {
    /// Its identity, to be changed.
    pub(super) fn identity_mut(&mut self) -> &mut Identity {
        self.binary = None;
        Arc::make_mut(&mut self.identity)
    }

    fn end(&self) -> u64 {
        self.start.saturating_add(self.size)
    }

    /// What is left of a part of a file before and after `other`. A whole binary is gone altogether.
    fn remains(&self, other: &Self) -> impl Iterator<Item = Self> {
        [(self.start, other.start), (other.end(), self.end())].into_iter().filter_map(|(start, end)| {
            let Placement::Part { offset } = self.placement else { return None };
            let size = end.checked_sub(start).filter(|&size| size > 0)?;
            let placement = Placement::Part { offset: offset.wrapping_add(start - self.start) };
            Some(Self { start, size, placement, ..self.clone() })
        })
    }
}

/// By their starts.
type Mappings = BTreeMap<u64, Mapping>;

#[derive(Default)]
struct Process {
    mappings: Mappings,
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
    pub(super) fn load(&mut self, process: ProcessId, mapping: Mapping) {
        // Several events may tell of one load, and then the first stands.
        let is_same = |old: &mut Mapping| old.identity.path == mapping.identity.path;
        let is_whole = !matches!(mapping.placement, Placement::Part { .. });
        if is_whole && self.starting_at(process, mapping.start).is_some_and(is_same) {
            return;
        }
        let mut mappings = self.take(process);
        while let Some((&start, old)) = mappings.range(..mapping.end()).next_back()
            && old.end() > mapping.start
        {
            let remains: Vec<_> = old.remains(&mapping).map(|rest| (rest.start, rest)).collect();
            mappings.remove(&start);
            mappings.extend(remains);
        }
        mappings.insert(mapping.start, mapping);
        self.set(process, mappings);
    }

    /// A new thread has the same number as its parent, and changes nothing.
    pub(super) fn fork(&mut self, parent: ProcessId, child: ProcessId) {
        if parent != child {
            let inherited = self.all.get(&parent).map(|parent| parent.mappings.clone());
            self.reset(child);
            self.set(child, inherited.unwrap_or_default());
        }
    }

    pub(super) fn unload(&mut self, process: ProcessId, start: u64) {
        let mut mappings = self.take(process);
        mappings.remove(&start);
        self.set(process, mappings);
    }

    pub(super) fn reset(&mut self, process: ProcessId) {
        self.take(process);
    }

    fn take(&mut self, process: ProcessId) -> Mappings {
        let mappings = self.all.remove(&process).unwrap_or_default().mappings;
        self.mappings -= mappings.len();
        mappings
    }

    /// Gives `mappings` to a process that has none.
    fn set(&mut self, process: ProcessId, mappings: Mappings) {
        if !mappings.is_empty() {
            self.uses += 1;
            self.mappings += mappings.len();
            self.all.insert(process, Process { mappings, last_use: self.uses });
        }
        if self.mappings > MOST_MAPPINGS {
            self.forget_older_half();
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn part(start: u64, size: u64, path: &str) -> Mapping {
        let identity = Identity { path: path.into(), ..Identity::default() }.into();
        let placement = Placement::Part { offset: 1000 };
        Mapping { start, size, placement, hides: false, told_at: None, identity, binary: None }
    }

    /// The file at `address`, and the offset in it.
    fn seen(processes: &mut Processes, pid: u64, address: u64) -> Option<(char, u64)> {
        let mapping = processes.find((TraceId(0), pid), address)?;
        let Placement::Part { offset } = mapping.placement else { return None };
        Some((mapping.identity.path[0].into(), offset + address - mapping.start))
    }

    #[test]
    fn a_later_mapping_cuts_an_earlier_one_but_not_in_a_child() {
        let mut processes = Processes::default();
        processes.load((TraceId(0), 1), part(100, 100, "a"));
        processes.fork((TraceId(0), 1), (TraceId(0), 2));
        processes.load((TraceId(0), 1), part(120, 10, "b"));
        let wanted = [None, Some(('a', 1019)), Some(('b', 1000)), Some(('a', 1030)), None];
        assert_eq!([99, 119, 120, 130, 200].map(|address| seen(&mut processes, 1, address)), wanted);
        assert_eq!(seen(&mut processes, 2, 120), Some(('a', 1020)));
    }

    #[test]
    fn quiet_processes_are_forgotten_first() {
        let mut processes = Processes::default();
        (0..1024).for_each(|page| processes.load((TraceId(0), 0), part(page, 1, "a")));
        for pid in 1..=(MOST_MAPPINGS / 1024) as u64 {
            assert!(seen(&mut processes, 0, 0).is_some() && !processes.has_forgotten);
            processes.fork((TraceId(0), 0), (TraceId(0), pid));
        }
        assert!(processes.has_forgotten);
        assert_eq!([0, 1].map(|pid| seen(&mut processes, pid, 0).is_some()), [true, false]);
    }
}
