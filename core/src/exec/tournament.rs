//! Keeps track of which lane of a merge has the earliest time.
//!
//! Which lane wins is as good as random, so a heap's branches are mostly foreseen wrongly. Here a new time
//! always meets the same few rivals on its way to the root, and only minimums are taken.

use std::hint::select_unpredictable;

use super::Lane;

/// A time above a lane, so that one comparison orders by both.
pub(super) type Key = i128;

const LANE_BITS: u32 = 30;
const ABSENT: Key = Key::MAX;

/// The earliest and the latest time that a key holds. Those of events lie between them.
pub(super) const EARLIEST: i128 = Key::MIN >> LANE_BITS;
const LATEST: i128 = (Key::MAX >> LANE_BITS) - 1;

/// A time for some of the lanes.
pub(super) struct Tournament {
    /// The root is at 1, the children of `n` at `2n` and `2n + 1`, and the second half has the lanes.
    tree: Vec<Key>,
}

impl Tournament {
    pub(super) fn new(lanes: usize) -> Self {
        Self { tree: vec![ABSENT; 2 * lanes.next_power_of_two()] }
    }

    /// Makes room for so many lanes.
    pub(super) fn grow(&mut self, lanes: usize) {
        if lanes > self.tree.len() / 2 {
            let old = std::mem::replace(self, Self::new(lanes));
            for (lane, &key) in old.tree[old.tree.len() / 2..].iter().enumerate() {
                self.put(lane, key);
            }
        }
    }

    /// The earliest time, and the lowest lane that has it.
    #[inline(always)]
    pub(super) fn first(&self) -> Option<(i128, Lane)> {
        let key = self.tree[1];
        (key != ABSENT).then_some((key >> LANE_BITS, lane_of(key)))
    }

    /// Gives `lane` the key of an event. Returns the lane that is first now.
    #[inline(always)]
    pub(super) fn set(&mut self, lane: Lane, key: Key) -> Lane {
        lane_of(self.put(lane, key))
    }

    /// Gives `lane` a time that may be any number.
    pub(super) fn set_clamped(&mut self, lane: Lane, time: i128) {
        self.set(lane, key_of(time.clamp(EARLIEST, LATEST), lane));
    }

    /// Takes the time of `lane` away. Returns whether it had one.
    pub(super) fn remove(&mut self, lane: Lane) -> bool {
        let had_time = self.tree[self.tree.len() / 2 + lane] != ABSENT;
        self.put(lane, ABSENT);
        had_time
    }

    /// Returns the new root.
    #[inline(always)]
    fn put(&mut self, lane: Lane, mut key: Key) -> Key {
        let mut node = self.tree.len() / 2 + lane;
        while node > 1 {
            self.tree[node] = key;
            key = lower(key, self.tree[node ^ 1]);
            node /= 2;
        }
        self.tree[1] = key;
        key
    }
}

/// The lower key, chosen half by half: the compiler would choose a whole one with a branch.
#[inline(always)]
fn lower(key: Key, rival: Key) -> Key {
    let half = |shift: u32| select_unpredictable(rival < key, (rival >> shift) as u64, (key >> shift) as u64);
    Key::from(half(64)) << 64 | Key::from(half(0))
}

#[inline(always)]
pub(super) fn key_of(time: i128, lane: Lane) -> Key {
    time << LANE_BITS | lane as Key
}

#[inline(always)]
fn lane_of(key: Key) -> Lane {
    key as Lane % (1 << LANE_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Clock;

    #[test]
    fn lanes_come_by_time_and_then_by_number() {
        let extreme = |offset_seconds, offset_cycles, raw| {
            let mut clock = Clock::new("slow", Some(1));
            (clock.offset_seconds, clock.offset_cycles) = (offset_seconds, offset_cycles);
            clock.timebase().nanos(raw)
        };
        let times = [7, extreme(i64::MAX, u64::MAX, u64::MAX), -3, 7, extreme(i64::MIN, 0, 0), EARLIEST];
        let mut tournament = Tournament::new(0);
        for (lane, &time) in times.iter().enumerate() {
            tournament.grow(lane + 1);
            tournament.set(lane, key_of(time, lane));
        }
        for lane in [5, 4, 2, 0, 3, 1] {
            assert_eq!(tournament.first(), Some((times[lane], lane)));
            assert!(tournament.remove(lane));
        }
        assert_eq!(tournament.first(), None);
    }
}
