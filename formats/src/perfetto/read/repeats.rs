//! Remembers what recent track events were read as. Most events of a program repeat an earlier one byte for byte,
//! since their times lie outside them and their texts are interned.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use tracebridge_core::{Event, model::ClassId};

const SLOTS: usize = 1024;
/// Longer events rarely repeat.
const LONGEST: usize = 96;

#[derive(Clone, Default)]
struct Slot {
    /// The era in which it was filled. 0 is before all.
    era: u64,
    message: Vec<u8>,
    class: ClassId,
    values: Vec<u8>,
}

pub(super) struct Repeats {
    slots: Vec<Slot>,
    era: u64,
}

impl Default for Repeats {
    fn default() -> Self {
        Self { slots: vec![Slot::default(); SLOTS], era: 1 }
    }
}

#[inline(always)]
fn index_of(message: &[u8]) -> usize {
    FxBuildHasher.hash_one(message) as usize % SLOTS
}

impl Repeats {
    /// Says that the same bytes may mean something else from now on: on another sequence, or with another state.
    #[inline]
    pub fn forget(&mut self) {
        self.era += 1;
    }

    /// The class and the values of the event that `message` was last read as.
    #[inline(always)]
    pub fn get(&self, message: &[u8]) -> Option<(ClassId, &[u8])> {
        let slot = &self.slots[index_of(message)];
        (slot.era == self.era && slot.message == message).then_some((slot.class, &slot.values))
    }

    /// Remembers an event that depends on nothing but its bytes and the state, and changes no state.
    #[inline]
    pub fn add(&mut self, message: &[u8], event: Event<'_>) {
        if message.len() <= LONGEST && event.values.len() <= 8 * LONGEST {
            let slot = &mut self.slots[index_of(message)];
            slot.era = self.era;
            slot.class = event.head.class;
            message.clone_into(&mut slot.message);
            event.values.clone_into(&mut slot.values);
        }
    }
}
