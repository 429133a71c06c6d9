//! The threads that all parts of one graph share.
//!
//! A graph is built on one thread, and every [`Workers`](super::Workers) made there joins the same
//! pool. So `threads` bounds the whole graph, and no format has to pass a handle around. A job that
//! builds a graph of its own, as in a migration, gets a pool of its own.

use std::{
    cell::RefCell,
    collections::VecDeque,
    io,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak},
    thread::{self, JoinHandle, Scope, ScopedJoinHandle},
};

use crate::format::Limits;

thread_local! {
    /// The pool that new work on this thread joins, for as long as anything uses it.
    static CURRENT: RefCell<Weak<Pool>> = const { RefCell::new(Weak::new()) };
}

/// Tells the tasks of one queue from those of another.
pub(crate) type Owner = usize;

struct Task {
    owner: Owner,
    run: Box<dyn FnOnce() + Send>,
}

/// Runs tasks on up to `size` threads, counting those that wait for them. Dropping it ends its threads.
pub(crate) struct Pool {
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes a thread of the pool.
    task_added: Condvar,
    /// Wakes the threads in [`Pool::wait_for`].
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    size: usize,
    /// The threads beside the pool's own that count against `size`: its maker, and those of `spawn`.
    outsiders: usize,
    threads: Vec<JoinHandle<()>>,
    /// How many of the pool's own threads have no task.
    idle: usize,
    /// How many threads sleep in [`Pool::wait_for`].
    waiting: usize,
    has_long_jobs: bool,
    is_closed: bool,
}

impl Pool {
    /// The pool of this thread, grown to `threads` if it was smaller.
    pub(crate) fn join(threads: usize) -> Arc<Self> {
        let pool = CURRENT.with_borrow(Weak::upgrade).unwrap_or_else(|| {
            let state = Mutex::new(State { outsiders: 1, ..State::default() });
            Arc::new(Self { shared: Arc::new(Shared { state, ..Shared::default() }) })
        });
        CURRENT.set(Arc::downgrade(&pool));
        let mut state = pool.shared.lock();
        state.size = state.size.max(threads);
        drop(state);
        pool
    }

    /// Adds a task, which must not panic. Without `may_start_thread`, it may wait until it is needed.
    pub(crate) fn add(&self, owner: Owner, run: Box<dyn FnOnce() + Send>, may_start_thread: bool) {
        let mut state = self.shared.lock();
        state.tasks.push_back(Task { owner, run });
        if state.tasks.len() <= state.idle {
            drop(state);
            return self.shared.task_added.notify_one();
        }
        if may_start_thread && state.outsiders + state.threads.len() < state.size {
            let shared = Arc::clone(&self.shared);
            // Where the system has no more threads, fewer do the same work.
            if let Ok(thread) = builder("pool").spawn(move || shared.serve()) {
                state.threads.push(thread);
                state.idle += 1;
            }
        }
        self.shared.wake_waiters(state);
    }

    /// Notes that some tasks take as long as many batches do.
    pub(crate) fn expect_long_jobs(&self) {
        self.shared.lock().has_long_jobs = true;
    }

    pub(crate) fn has_long_jobs(&self) -> bool {
        self.shared.lock().has_long_jobs
    }

    /// Drops the tasks of `owner` that have not started.
    pub(crate) fn cancel(&self, owner: Owner) {
        let mut state = self.shared.lock();
        let (cancelled, kept): (VecDeque<_>, _) = state.tasks.drain(..).partition(|task| task.owner == owner);
        state.tasks = kept;
        drop(state);
        drop(cancelled);
    }

    /// Waits until `find` finds something. It is asked again after each task and each [`Pool::notify`].
    ///
    /// Meanwhile this thread runs the tasks that no idle thread will take, those of `owner` first.
    /// If it slept instead, its share of the pool would lie unused.
    pub(crate) fn wait_for<T>(&self, owner: Owner, mut find: impl FnMut() -> Option<T>) -> T {
        let mut state = self.shared.lock();
        loop {
            if let Some(found) = find() {
                return found;
            }
            if let Some(task) = state.take_surplus(owner) {
                drop(state);
                state = self.shared.run(task);
            } else {
                state.waiting += 1;
                state = self.shared.progressed.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.waiting -= 1;
            }
        }
    }

    /// Tells the threads in [`Pool::wait_for`] to look again.
    pub(crate) fn notify(&self) {
        self.shared.wake_waiters(self.shared.lock());
    }

    /// Starts a thread for work that lasts as long as the graph. It takes the place of one of the pool's.
    pub(crate) fn spawn<'scope, T: Send + 'scope>(
        self: &'scope Arc<Self>,
        scope: &'scope Scope<'scope, '_>,
        name: &str,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> io::Result<ScopedJoinHandle<'scope, T>> {
        self.shared.lock().outsiders += 1;
        builder(name).spawn_scoped(scope, move || {
            CURRENT.set(Arc::downgrade(self));
            let outcome = work();
            self.shared.lock().outsiders -= 1;
            outcome
        })
    }
}

fn builder(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.into()).stack_size(Limits::STACK_SIZE)
}

impl Drop for Pool {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.is_closed = true;
        let threads = std::mem::take(&mut state.threads);
        drop(state);
        self.shared.task_added.notify_all();
        // A task may hold the last use of its own pool, and no thread can wait for itself.
        for thread in threads.into_iter().filter(|thread| thread.thread().id() != thread::current().id()) {
            _ = thread.join();
        }
    }
}

impl State {
    /// A task that no idle thread is going to take.
    fn take_surplus(&mut self, owner: Owner) -> Option<Task> {
        if self.tasks.len() <= self.idle {
            return None;
        }
        let position = self.tasks.iter().position(|task| task.owner == owner);
        self.tasks.remove(position.unwrap_or(0))
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake_waiters(&self, state: MutexGuard<'_, State>) {
        let any_waits = state.waiting > 0;
        drop(state);
        if any_waits {
            self.progressed.notify_all();
        }
    }

    /// Runs a task outside this thread's pool, and tells those who wait for it.
    fn run(&self, task: Task) -> MutexGuard<'_, State> {
        let own_pool = CURRENT.take();
        (task.run)();
        CURRENT.set(own_pool);
        let state = self.lock();
        if state.waiting > 0 {
            self.progressed.notify_all();
        }
        state
    }

    /// The life of one of the pool's own threads.
    fn serve(&self) {
        let mut state = self.lock();
        while !state.is_closed {
            match state.tasks.pop_front() {
                Some(task) => {
                    state.idle -= 1;
                    drop(state);
                    state = self.run(task);
                    state.idle += 1;
                }
                None => state = self.task_added.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }
}
