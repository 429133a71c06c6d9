//! Carries into a window of a timeline what still holds at its start: each counter's value, and each CPU's thread.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    data::{Batch, ByClass, Event, Finder, Head},
    model::{Class, Fact, Phase},
};

/// Further counters start without a value.
const MOST_HELD: usize = 1 << 16;
const LARGEST: usize = 512;

/// The last event of each kind before the window. They come in the order of time.
#[derive(Default)]
pub(super) struct LastValues {
    finders: ByClass<Finder>,
    /// Each with its number among all.
    held: FxHashMap<u64, (u64, Head, Vec<u8>)>,
    count: u64,
}

impl LastValues {
    /// Takes in a counter or a switch from before the window, which starts at the raw time `start`.
    pub(super) fn hold(&mut self, event: Event<'_>, class: &Class, start: u64) {
        let Some(semantics) = class.semantics.as_ref().filter(|_| event.values.len() <= LARGEST) else {
            return;
        };
        let facts =
            self.finders.get(event.head.class.index(), || Finder::of(class, semantics)).read(event.values);
        let key = match semantics.on_cpu || semantics.phase == Phase::Switch {
            true => FxBuildHasher.hash_one((class.trace, &class.name, facts.id(Fact::Cpu))),
            false => {
                let ids = [Fact::Process, Fact::Key, Fact::Track, Fact::Name].map(|fact| facts.key(fact));
                FxBuildHasher.hash_one((event.head.class, ids))
            }
        };
        self.count += 1;
        if self.held.len() < MOST_HELD || self.held.contains_key(&key) {
            self.held
                .insert(key, (self.count, Head { time: Some(start), ..event.head }, event.values.to_vec()));
        }
    }

    /// The window has begun: adds what is held to `out`, at the window's start.
    #[inline]
    pub(super) fn carry_in(&mut self, out: &mut Batch) {
        if self.held.is_empty() {
            return;
        }
        let mut held: Vec<_> = std::mem::take(&mut self.held).into_values().collect();
        held.sort_unstable_by_key(|&(number, ..)| number);
        held.iter().for_each(|(_, head, values)| out.push(*head, values));
    }
}
