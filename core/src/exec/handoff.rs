//! A bounded queue between two threads of a pool, which run its tasks while they wait.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use super::pool::Pool;

pub(crate) struct Handoff<'a, T> {
    pool: &'a Pool,
    capacity: usize,
    state: Mutex<State<T>>,
}

struct State<T> {
    items: VecDeque<T>,
    is_closed: bool,
}

/// Closes a [`Handoff`] when its thread is done with it, also in a panic.
pub(crate) struct Closer<'a, T>(&'a Handoff<'a, T>);

impl<'a, T> Handoff<'a, T> {
    pub(crate) fn new(pool: &'a Pool, capacity: usize) -> Self {
        Self { pool, capacity, state: Mutex::new(State { items: VecDeque::new(), is_closed: false }) }
    }

    /// Waits for room or for the other side to go, and adds `item`.
    pub(crate) fn send(&self, item: T) {
        self.pool.wait_for(0, || {
            let state = self.lock();
            (state.is_closed || state.items.len() < self.capacity).then_some(())
        });
        self.lock().items.push_back(item);
        self.pool.notify();
    }

    /// Waits for the next item. Returns none once it is closed and empty.
    pub(crate) fn receive(&self) -> Option<T> {
        let item = self.pool.wait_for(0, || {
            let mut state = self.lock();
            let item = state.items.pop_front();
            (item.is_some() || state.is_closed).then_some(item)
        });
        self.pool.notify();
        item
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    pub(crate) fn closer(&'a self) -> Closer<'a, T> {
        Closer(self)
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for Closer<'_, T> {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.pool.notify();
    }
}
