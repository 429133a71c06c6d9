//! The latest answers by process and address. Most events repeat one, and then need no look-up at all.

use super::{processes::ProcessId, resolver::Lookup};

const SLOT_BITS: u32 = 12;
/// Longer answers are not worth their memory.
const LONGEST: usize = 1024;

type Key = (u64, ProcessId, u64, Lookup);

pub(super) struct Recent {
    slots: Vec<(Option<Key>, Vec<u8>)>,
    /// Part of each key, so that raising it forgets all.
    generation: u64,
}

impl Default for Recent {
    fn default() -> Self {
        Self { slots: vec![(None, Vec::new()); 1 << SLOT_BITS], generation: 0 }
    }
}

impl Recent {
    /// For when a process's mappings have changed.
    pub(super) fn forget(&mut self) {
        self.generation += 1;
    }

    /// Appends the answer that is remembered, or else lets `look_up` append one.
    #[inline]
    pub(super) fn put(
        &mut self,
        (process, address, lookup): (ProcessId, u64, Lookup),
        out: &mut Vec<u8>,
        look_up: impl FnOnce(&mut Vec<u8>),
    ) {
        let mixed = (address ^ process.1 << 40 ^ (lookup as u64) << 60).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (known, answer) = &mut self.slots[(mixed >> (64 - SLOT_BITS)) as usize];
        let key = Some((self.generation, process, address, lookup));
        if *known == key {
            return out.extend_from_slice(answer);
        }
        let start = out.len();
        look_up(out);
        if out.len() - start <= LONGEST {
            *known = key;
            answer.clear();
            answer.extend_from_slice(&out[start..]);
        }
    }
}
