//! Gives rows to the spans that a timeline keeps apart from its threads.
//!
//! Each such span has a key, and there are as many keys as requests or promises. So a key has a row only while
//! it is in use, and then leaves it to the next key of the same name.

use std::{cmp::Reverse, collections::BinaryHeap, hash::BuildHasher};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::places::Host;

/// With more rows, all are forgotten. Spans then share a row's lanes, which is still a true picture.
const MOST_ROWS: usize = 1 << 15;

/// A key within its trace.
type Key = (Host, u64);

#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub pid: Option<u64>,
    /// Tells it from the other rows of its process.
    pub id: u64,
    busy_until: u64,
}

/// The rows of one name in one process: when each is free, its id, and the key that has it.
type Pool = BinaryHeap<Reverse<(u64, u64, u64)>>;

#[derive(Default)]
pub(super) struct Rows {
    in_use: FxHashMap<Key, Row>,
    pools: FxHashMap<(Host, Option<u64>, u64), Pool>,
    count: usize,
}

impl Rows {
    /// The row for a span, and whether it starts a turn there. Spans come in the order of their starts.
    pub fn place(&mut self, key: Key, pid: Option<u64>, name: &[u8], start: u64, end: u64) -> (Row, bool) {
        if let Some(row) = self.in_use.get(&key).filter(|row| start < row.busy_until) {
            return (*row, false);
        }
        if self.count == MOST_ROWS {
            *self = Self::default();
        }
        let (host, name) = (key.0, FxBuildHasher.hash_one(name));
        let pool = self.pools.entry((host, pid, name)).or_default();
        let id = match pool.peek() {
            Some(&Reverse((free_from, id, last_key))) if free_from <= start => {
                pool.pop();
                if self.in_use.get(&(host, last_key)).is_some_and(|row| row.id == id) {
                    self.in_use.remove(&(host, last_key));
                }
                id
            }
            _ => {
                self.count += 1;
                name.wrapping_add(pool.len() as u64)
            }
        };
        pool.push(Reverse((end, id, key.1)));
        let row = Row { pid, id, busy_until: end };
        self.in_use.insert(key, row);
        (row, true)
    }
}
