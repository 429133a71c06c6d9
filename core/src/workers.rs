//! Runs jobs on several threads and gives back their results in order.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread::{self, JoinHandle},
};

type Work<J, R> = Box<dyn FnMut(J) -> R + Send>;
type Order<J, R> = (J, mpsc::SyncSender<R>);

/// A queue of jobs whose results come out in the order in which the jobs went in.
///
/// The caller bounds memory: it takes a result whenever [`Workers::is_busy`]. Buffers are reused
/// by sending them along with a job and back with its result. Threads start only once a second
/// job is waiting, so small traces start none.
pub struct Workers<J, R> {
    threads: usize,
    new_work: Box<dyn Fn() -> Work<J, R> + Send>,
    own_work: Work<J, R>,
    /// A job for the calling thread. It is older than any in `results`.
    held: Option<J>,
    results: VecDeque<mpsc::Receiver<R>>,
    orders: Option<mpsc::Sender<Order<J, R>>>,
    handles: Vec<JoinHandle<()>>,
}

impl<J: Send + 'static, R: Send + 'static> Workers<J, R> {
    /// Workers that each call `new_work` once, so that they can keep state such as a compressor.
    /// With `threads` at 1, jobs run on the calling thread.
    pub fn new<F>(threads: usize, new_work: impl Fn() -> F + Send + 'static) -> Self
    where
        F: FnMut(J) -> R + Send + 'static,
    {
        let own_work = Box::new(new_work());
        let new_work = Box::new(move || Box::new(new_work()) as Work<J, R>);
        Self {
            threads,
            new_work,
            own_work,
            held: None,
            results: VecDeque::new(),
            orders: None,
            handles: Vec::new(),
        }
    }

    /// Whether enough jobs are waiting to keep every thread at work.
    pub fn is_busy(&self) -> bool {
        let enough = if self.threads > 1 { 2 * self.threads } else { 1 };
        self.results.len() + usize::from(self.held.is_some()) >= enough
    }

    /// Adds a job.
    pub fn submit(&mut self, job: J) {
        if self.orders.is_none() && self.held.is_none() && self.results.is_empty() {
            self.held = Some(job);
            return;
        }
        if self.orders.is_none() && self.threads > 1 {
            self.start_threads();
        }
        for job in self.held.take().into_iter().chain([job]) {
            let (sender, receiver) = mpsc::sync_channel(1);
            // A send fails only if a worker panicked, which `next_result` passes on.
            match &self.orders {
                Some(orders) => _ = orders.send((job, sender)),
                None => _ = sender.send((self.own_work)(job)),
            }
            self.results.push_back(receiver);
        }
    }

    /// Waits for the result of the oldest job, if there is one.
    ///
    /// # Panics
    /// If that job panicked.
    pub fn next_result(&mut self) -> Option<R> {
        match self.held.take() {
            Some(job) => Some((self.own_work)(job)),
            None => Some(self.results.pop_front()?.recv().expect("a worker thread panicked")),
        }
    }

    fn start_threads(&mut self) {
        let (sender, receiver) = mpsc::channel::<Order<J, R>>();
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..self.threads {
            let (receiver, mut work) = (Arc::clone(&receiver), (self.new_work)());
            let next_order = move || receiver.lock().unwrap_or_else(PoisonError::into_inner).recv();
            let spawned = thread::Builder::new().spawn(move || {
                while let Ok((job, result)) = next_order() {
                    _ = result.send(work(job));
                }
            });
            // Where the system has no more threads, fewer do the same work.
            self.handles.extend(spawned);
        }
        if self.handles.is_empty() { self.threads = 1 } else { self.orders = Some(sender) }
    }
}

impl<J, R> Drop for Workers<J, R> {
    fn drop(&mut self) {
        self.orders = None;
        for handle in self.handles.drain(..) {
            _ = handle.join();
        }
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
