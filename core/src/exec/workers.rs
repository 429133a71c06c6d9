//! Runs jobs on several threads and gives back their results in order.

use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
};

type Work<J, R> = Box<dyn FnMut(J) -> R + Send>;
type Order<J, R> = (J, mpsc::SyncSender<R>);

/// A queue of jobs whose results come out in the order in which the jobs went in.
///
/// The caller bounds memory: it takes a result whenever [`Workers::is_busy`]. Buffers are reused
/// by sending them along with a job and back with its result. Threads start only once a second
/// job is waiting, so small traces start none.
///
/// The calling thread is one of the workers: it takes jobs while it waits for a result. If it slept
/// instead, each wake-up would push a worker off its core.
pub struct Workers<J, R> {
    /// How many threads are yet to be started.
    unstarted: usize,
    enough_jobs: usize,
    new_work: Box<dyn Fn() -> Work<J, R> + Send>,
    own_work: Work<J, R>,
    queue: Arc<Queue<Order<J, R>>>,
    results: VecDeque<mpsc::Receiver<R>>,
    handles: Vec<JoinHandle<()>>,
}

impl<J: Send + 'static, R: Send + 'static> Workers<J, R> {
    /// Workers that each call `new_work` once, so that they can keep state such as a compressor.
    /// With `threads` at 1, jobs run on the calling thread.
    pub fn new<F>(threads: usize, new_work: impl Fn() -> F + Send + 'static) -> Self
    where
        F: FnMut(J) -> R + Send + 'static,
    {
        Self {
            unstarted: threads.saturating_sub(1),
            enough_jobs: if threads > 1 { 2 * threads } else { 1 },
            own_work: Box::new(new_work()),
            new_work: Box::new(move || Box::new(new_work())),
            queue: Arc::new(Queue { waiting: Mutex::new(Some(VecDeque::new())), changed: Condvar::new() }),
            results: VecDeque::new(),
            handles: Vec::new(),
        }
    }

    /// Whether enough jobs are waiting to keep every thread at work.
    pub fn is_busy(&self) -> bool {
        self.results.len() >= self.enough_jobs
    }

    /// Adds a job.
    pub fn submit(&mut self, job: J) {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.queue.push((job, sender));
        self.results.push_back(receiver);
        if self.results.len() > 1 {
            self.start_threads();
        }
    }

    /// Waits for the result of the oldest job, if there is one.
    ///
    /// # Panics
    /// If that job panicked.
    pub fn next_result(&mut self) -> Option<R> {
        let oldest = self.results.pop_front()?;
        loop {
            if let Ok(result) = oldest.try_recv() {
                return Some(result);
            }
            match self.queue.pop() {
                Some((job, result)) => _ = result.send((self.own_work)(job)),
                None => return Some(oldest.recv().expect("a worker thread panicked")),
            }
        }
    }

    fn start_threads(&mut self) {
        for _ in 0..std::mem::take(&mut self.unstarted) {
            let (queue, mut work) = (Arc::clone(&self.queue), (self.new_work)());
            let spawned = thread::Builder::new().spawn(move || {
                while let Some((job, result)) = queue.wait() {
                    _ = result.send(work(job));
                }
            });
            // Where the system has no more threads, fewer do the same work.
            self.handles.extend(spawned);
        }
    }
}

impl<J, R> Drop for Workers<J, R> {
    fn drop(&mut self) {
        self.queue.close();
        for handle in self.handles.drain(..) {
            _ = handle.join();
        }
    }
}

/// Unlike with a channel, one thread can look for an item while another waits for one.
struct Queue<T> {
    /// None once it is closed.
    waiting: Mutex<Option<VecDeque<T>>>,
    changed: Condvar,
}

impl<T> Queue<T> {
    fn lock(&self) -> MutexGuard<'_, Option<VecDeque<T>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, item: T) {
        if let Some(waiting) = &mut *self.lock() {
            waiting.push_back(item);
        }
        self.changed.notify_one();
    }

    fn pop(&self) -> Option<T> {
        self.lock().as_mut()?.pop_front()
    }

    /// The next item, or none once it is closed.
    fn wait(&self) -> Option<T> {
        let is_empty = |waiting: &mut Option<VecDeque<T>>| waiting.as_ref().is_some_and(VecDeque::is_empty);
        let waited = self.changed.wait_while(self.lock(), is_empty);
        waited.unwrap_or_else(PoisonError::into_inner).as_mut()?.pop_front()
    }

    fn close(&self) {
        *self.lock() = None;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_their_jobs() {
        for threads in [1, 2, 5] {
            let (mut workers, mut results) = (Workers::new(threads, || |job: u32| job * 2), Vec::new());
            for job in 0..100 {
                if workers.is_busy() {
                    results.extend(workers.next_result());
                }
                workers.submit(job);
            }
            results.extend(std::iter::from_fn(|| workers.next_result()));
            assert_eq!(results, (0..100).map(|job| job * 2).collect::<Vec<_>>());
        }
    }
}
